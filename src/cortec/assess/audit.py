"""An empirical lower bound on epsilon, from many real releases of two neighbouring tables.

The pair is the worst case for these methods: so few columns that the budget is spread over few
mechanisms, and one extra person who stands alone in an otherwise empty cell of every table. With
`links`, it has two more columns, and rows enough for details, links and crossings.

The attacker knows both tables and scores each release by its likelihood ratio, whole and round by
round. A first set of runs picks the score and its threshold. Only the other runs count, so the
confidence is not spoiled by the choice.
"""

import logging
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from cortec.curator.count.memory import CodedCounter
from cortec.curator.settings import Settings
from cortec.curator.unpaid import measure
from cortec.progress import log, step
from cortec.release.contents import ALL_ROWS, Part
from cortec.release.mechanism import StoredAxes, Table
from cortec.release.model import Release, contents
from cortec.schema.model import Schema, gridded, layout

FALSE_ALARM = 1e-6  # the chance of a bound above the true epsilon: rare enough for CI

_LINKED_ROWS = 4_000  # in each of twelve cells: at epsilon 1, enough for every round
_ROUNDS = ("histogram", "detail", "link", "crossing")  # each also scored alone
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
    delta: float = 0.0


def run_audit(settings: Settings, runs: int, *, links: bool = False) -> Audit:
    from joblib import Parallel, delayed

    most = _BATCH // 25 if links else _BATCH
    sizes = [min(most, runs - done) for done in range(0, runs, most)]
    workers = Parallel(n_jobs=1 if runs <= _IN_PROCESS and not links else -1, return_as="generator")
    batches = []
    with step("Releasing both tables", runs) as advance:
        for batch in workers(delayed(_scores)(settings, links, size) for size in sizes):
            batches.append(batch)
            advance(batch.shape[1])
    without, with_ = np.hstack(batches)
    claim, delta = float(settings.budget.epsilon), float(settings.budget.delta)
    bound = lower_bound(without, with_, delta)
    return Audit(settings.method, claim, bound, 1 - FALSE_ALARM, runs, bound <= claim, delta)


def lower_bound(without: Floats, with_: Floats, delta: float = 0.0) -> float:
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
        bounds = _bounds(
            hits * scored / pilot, np.minimum(false + 1, pilot) * scored / pilot, scored, delta
        )
        # A short pilot may part the tables perfectly by luck, so the wider margin settles a tie.
        gaps = likely[:pilot] - unlikely[:pilot]
        merit = (float(bounds.max()), float(gaps.mean() / (gaps.std() + 1e-9)))
        if merit > best[0]:
            best = (merit, likely, unlikely, cuts[bounds.argmax()])
    _, likely, unlikely, cut = best
    hits, false = (_at_least(own[pilot:], np.array([cut])) for own in (likely, unlikely))
    return max(float(_bounds(hits, false, scored, delta)[0]), 0.0)


def _at_least(scores: Floats, cuts: Floats) -> Floats:
    return len(scores) - np.searchsorted(np.sort(scores), cuts).astype(np.float64)


def _bounds(hits: Floats, false: Floats, runs: int, delta: float) -> Floats:
    """The log of the least ratio of two rates that their Clopper-Pearson intervals allow."""
    from scipy.special import betaincinv

    low = np.where(hits > 0, betaincinv(hits, runs - hits + 1, FALSE_ALARM / 2), 1e-300)
    high = np.where(false < runs, betaincinv(false + 1, runs - false, 1 - FALSE_ALARM / 2), 1.0)
    return np.asarray(np.log(np.maximum(low - delta, 1e-300) / high))


@cache
def _neighbours(links: bool) -> tuple[Schema, tuple[CodedCounter, CodedCounter]]:
    """Two tables. The second has one more person, in the last bin of every column."""
    two = {"type": "category", "values": ["no", "yes"]}
    columns: dict[str, object] = {"trait": two, "outcome": two}
    cells, rows = np.array([[0, 0, 1], [0, 1, 0]]), 500
    if links:
        columns |= {"habit": two, "age": {"type": "integer", "edges": [0, 2, 3]}}
        # Habit follows from no one column, so that only a table of three or four can show it.
        cells = np.array([(a, b, (a + b + c) % 2, c) for a, b, c in np.ndindex(2, 2, 3)]).T
        rows = _LINKED_ROWS
    document = {"name": "audit", "target": "outcome", "positive": "yes", "columns": columns}
    schema = Schema.from_dict(document | {"privacy": {"max_rows_per_person": 1}})
    person = [[axis.size - 1] for axis in layout(gridded(schema)).axes]
    without = np.repeat(cells, rows, axis=1)
    tables = without.astype(np.uint8), np.hstack([without, person]).astype(np.uint8)
    return schema, (CodedCounter(tables[0]), CodedCounter(tables[1]))


def _scores(settings: Settings, links: bool, runs: int) -> Floats:
    """The attacker's score for each of `runs` releases of each table."""
    schema, counters = _neighbours(links)
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        releases = (
            (measure(c, schema, settings, fine=links) for _ in range(runs)) for c in counters
        )
        return np.array([[_score(release, links) for release in own] for own in releases])
    finally:
        log.setLevel(level)


def _score(release: Release, links: bool) -> Floats:
    """The log-likelihood ratio of the table with the person to the one without; then by round."""
    parts = {part.name: part for part in (ALL_ROWS, *contents(release).cohorts)}
    totals = np.zeros(1 + len(_ROUNDS))
    for table in release.mechanisms:
        if isinstance(table, Table):
            truths = _truths(links, parts[table.covers], table.axes, table.omitted_class)
            apart = np.abs(np.array(table.counts) - truths) / table.scale
            without, with_ = (apart**2 / 2 if table.noise.concentrated else apart).sum(axis=1)
            totals[[True, *(table.purpose == own for own in _ROUNDS)]] += without - with_
    return totals.round(9)


@cache
def _truths(links: bool, part: Part, stored: StoredAxes, omitted: str | None) -> Floats:
    schema, counters = _neighbours(links)
    axes = tuple(axis.resolve(layout(gridded(schema))) for axis in stored)
    class_ = None if omitted is None else axes[-1].labels.index(omitted)
    tables = (counter.count([(*part.axes, *axes)])[0] for counter in counters)
    return np.array([part.counts_within(table, class_).ravel() for table in tables], np.float64)
