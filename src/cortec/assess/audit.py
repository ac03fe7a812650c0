"""An empirical lower bound on epsilon, from many real releases of neighbouring tables.

Each pair of neighbours (`audit_pairs.py`) is released many times, and an attacker scores each
release (`audit_scores.py`). A first set of runs picks the score and its threshold. Only the other
runs count, so the confidence is not spoiled by the choice. The pairs share the chance of a false
alarm equally, so the confidence holds for the largest of their bounds.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from cortec.assess.audit_pairs import Pair
from cortec.assess.audit_scores import scores
from cortec.curator.settings import Settings
from cortec.model.numeric import Floats
from cortec.progress import log, step

FALSE_ALARM = 1e-6  # the chance of a bound above the true epsilon: rare enough for CI

_PILOT_SHARE = 0.2  # picks the threshold; most runs are left to narrow the bound


@dataclass(frozen=True)
class Audit:
    method: str
    epsilon: float
    """What the releases claim."""
    epsilon_lower_bound: float
    """The largest that any pair gave."""
    confidence: float
    """That no pair's bound is above the true epsilon."""
    runs: int
    """Releases of each of the two flat tables. Slower pairs take fewer."""
    passed: bool
    """Whether the bound is within the claim."""
    delta: float = 0.0


def run_audit(settings: Settings, runs: int, pairs: Sequence[Pair]) -> Audit:
    claim, delta = float(settings.budget.epsilon), float(settings.budget.delta)
    started = [(pair, _start(pair, settings, pair.runs(runs))) for pair in pairs]
    bound = 0.0
    # The shortest pairs come first, so that this process runs them while workers run the others.
    for pair, coming in sorted(started, key=lambda each: each[0].runs(runs)):
        batches = []
        with step(f"Releasing both tables of the {pair.name} pair", pair.runs(runs)) as advance:
            for batch in coming:
                batches.append(batch)
                advance(batch.shape[1])
        without, with_ = np.hstack(batches)
        found = lower_bound(without, with_, delta, FALSE_ALARM / len(pairs))
        log.info(
            f"The {pair.name} pair gives a lower bound of {found:.3f}, "
            f"from {len(without):,} releases of each table."
        )
        bound = max(bound, found)
    return Audit(settings.method, claim, bound, 1 - FALSE_ALARM, runs, bound <= claim, delta)


def _start(pair: Pair, settings: Settings, runs: int) -> Iterable[Floats]:
    """Batches of scores. Workers begin at once, and this process when a batch is asked for."""
    from joblib import Parallel, delayed

    sizes = [min(pair.batch, runs - done) for done in range(0, runs, pair.batch)]
    if runs <= pair.most_in_process:
        return (scores(pair, settings, size) for size in sizes)
    workers = Parallel(n_jobs=-1, return_as="generator")
    batches: Iterable[Floats] = workers(delayed(scores)(pair, settings, size) for size in sizes)
    return batches


def lower_bound(
    without: Floats, with_: Floats, delta: float = 0.0, false_alarm: float = FALSE_ALARM
) -> float:
    """Epsilon is at least this, given the attacker's scores on runs without and with the person."""
    pilot = int(len(without) * _PILOT_SHARE)
    kinds = list(zip(*(np.atleast_2d(own.T) for own in (without, with_)), strict=True))
    scored = len(without) - pilot
    best = ((-np.inf, 0.0), without, with_, 0.0)
    # Either table can be the one that an event gives away.
    for likely, unlikely in [*((b, a) for a, b in kinds), *((-a, -b) for a, b in kinds)]:
        cuts = np.unique(np.quantile(likely[:pilot], np.linspace(0, 0.98, 99), method="lower"))
        # The pilot's rates, one false positive the worse, stand in for those of the scored runs.
        hits, false = (_at_least(own[:pilot], cuts) for own in (likely, unlikely))
        hits, false = hits * scored / pilot, np.minimum(false + 1, pilot) * scored / pilot
        bounds = _bounds(hits, false, scored, delta, false_alarm)
        # A short pilot may part the tables perfectly by luck, so the wider margin settles a tie.
        gaps = likely[:pilot] - unlikely[:pilot]
        merit = (float(bounds.max()), float(gaps.mean() / (gaps.std() + 1e-9)))
        if merit > best[0]:
            best = (merit, likely, unlikely, cuts[bounds.argmax()])
    _, likely, unlikely, cut = best
    # A cut right at one of the pilot's scores would miss the later runs that fall just under it.
    if len(under := unlikely[:pilot][unlikely[:pilot] < cut]):
        cut = (cut + under.max()) / 2
    hits, false = (_at_least(own[pilot:], np.array([cut])) for own in (likely, unlikely))
    return max(float(_bounds(hits, false, scored, delta, false_alarm)[0]), 0.0)


def _at_least(scores: Floats, cuts: Floats) -> Floats:
    return len(scores) - np.searchsorted(np.sort(scores), cuts).astype(np.float64)


def _bounds(hits: Floats, false: Floats, runs: int, delta: float, false_alarm: float) -> Floats:
    """The log of the least ratio of two rates that their Clopper-Pearson intervals allow."""
    from scipy.special import betaincinv

    low = np.where(hits > 0, betaincinv(hits, runs - hits + 1, false_alarm / 2), 1e-300)
    high = np.where(false < runs, betaincinv(false + 1, runs - false, 1 - false_alarm / 2), 1.0)
    return np.asarray(np.log(np.maximum(low - delta, 1e-300) / high))
