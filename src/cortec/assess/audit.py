"""An empirical lower bound on epsilon, from many real releases of two neighbouring tables.

The pair is the worst case for these methods: so few columns that the budget is spread over few
mechanisms, and one extra person who stands alone in an otherwise empty cell of every table. The
attacker knows both tables and scores each release by its likelihood ratio. A first set of runs
picks the threshold; only the other runs are scored, so the confidence is not spoiled by the choice.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from cortec.curator.count.memory import CodedCounter
from cortec.curator.settings import Settings
from cortec.curator.unpaid import measure
from cortec.progress import log, step
from cortec.release.contents import NoisyTable, Part
from cortec.release.model import contents
from cortec.schema.axis import Axes
from cortec.schema.model import Schema

FALSE_ALARM = 1e-6  # the chance of a bound above the true epsilon: rare enough for CI

_BATCH = 250  # runs sent to a worker at once, so that sending costs little
_IN_PROCESS = 2_000  # runs too few to be worth starting workers for
_PILOT_SHARE = 0.2  # picks the threshold; most runs are left to narrow the bound

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Audit:
    method: str
    epsilon: float
    """What the releases claim."""
    epsilon_lower_bound: float
    confidence: float
    runs: int
    """Releases of each of the two tables."""
    passed: bool
    """Whether the bound is within the claim."""


def run_audit(settings: Settings, runs: int) -> Audit:
    from joblib import Parallel, delayed

    sizes = [min(_BATCH, runs - done) for done in range(0, runs, _BATCH)]
    workers = Parallel(n_jobs=1 if runs <= _IN_PROCESS else -1, return_as="generator")
    batches = []
    with step("Releasing both tables", runs) as advance:
        for batch in workers(delayed(_scores)(settings, size) for size in sizes):
            batches.append(batch)
            advance(batch.shape[1])
    without, with_ = np.hstack(batches)
    bound, claim = lower_bound(without, with_), float(settings.budget.epsilon)
    return Audit(settings.method, claim, bound, 1 - FALSE_ALARM, runs, bound <= claim)


def lower_bound(without: Floats, with_: Floats) -> float:
    """Epsilon is at least this, given the attacker's scores on runs without and with the person."""
    pilot = int(len(without) * _PILOT_SHARE)
    scored = len(without) - pilot
    best = (-np.inf, without, with_, 0.0)
    # Either table can be the one that an event gives away.
    for likely, unlikely in ((with_, without), (-without, -with_)):
        cuts = np.unique(np.quantile(likely[:pilot], np.linspace(0, 0.98, 99), method="lower"))
        # The pilot's rates, one false positive the worse, stand in for those of the scored runs.
        hits, false = (_at_least(own[:pilot], cuts) for own in (likely, unlikely))
        bounds = _bounds(
            hits * scored / pilot, np.minimum(false + 1, pilot) * scored / pilot, scored
        )
        if bounds.max() > best[0]:
            best = (bounds.max(), likely, unlikely, cuts[bounds.argmax()])
    _, likely, unlikely, cut = best
    hits, false = (_at_least(own[pilot:], np.array([cut])) for own in (likely, unlikely))
    return max(float(_bounds(hits, false, scored)[0]), 0.0)


def _at_least(scores: Floats, cuts: Floats) -> Floats:
    return len(scores) - np.searchsorted(np.sort(scores), cuts).astype(np.float64)


def _bounds(hits: Floats, false: Floats, runs: int) -> Floats:
    """The log of the least ratio of two rates that their Clopper-Pearson intervals allow."""
    from scipy.special import betaincinv

    low = np.where(hits > 0, betaincinv(hits, runs - hits + 1, FALSE_ALARM / 2), 1e-300)
    high = np.where(false < runs, betaincinv(false + 1, runs - false, 1 - FALSE_ALARM / 2), 1.0)
    return np.asarray(np.log(low / high))


@cache
def _neighbours() -> tuple[Schema, tuple[CodedCounter, CodedCounter]]:
    two = {"type": "category", "values": ["no", "yes"]}
    schema = Schema.from_dict(
        {
            "name": "audit",
            "target": "outcome",
            "positive": "yes",
            "privacy": {"max_rows_per_person": 1},
            "columns": {"trait": two, "outcome": two},
        }
    )
    cells = np.array([[0, 0, 1, 1], [0, 1, 0, 1]], dtype=np.uint8)
    without, with_ = (CodedCounter(np.repeat(cells, [500, 500, 500, n], axis=1)) for n in (0, 1))
    return schema, (without, with_)


def _scores(settings: Settings, runs: int) -> Floats:
    """The attacker's score for each of `runs` releases of each table."""
    schema, counters = _neighbours()
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        releases = ((measure(c, schema, settings) for _ in range(runs)) for c in counters)
        return np.array([[_score(contents(r).tables) for r in own] for own in releases])
    finally:
        log.setLevel(level)


def _score(tables: Sequence[NoisyTable]) -> float:
    """The log-likelihood ratio of the table with the person to the one without."""
    total = 0.0
    for table in tables:
        without, with_ = _truths(table.part, table.axes, table.omitted_class)
        gain = np.abs(table.counts - without) - np.abs(table.counts - with_)
        total += gain.sum() / table.noise.scale
    return round(total, 9)


@cache
def _truths(part: Part, axes: Axes, omitted: int | None) -> list[NDArray[np.int64]]:
    return [
        part.counts_within(counter.count([(*part.axes, *axes)])[0], omitted)
        for counter in _neighbours()[1]
    ]
