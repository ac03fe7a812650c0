"""Selection: keeping the rows of a pool that together match the release best.

This is the paper's Algorithm 2: rake the pool, sample from it, and refine by swapping rows. The
counts to match are the fitted model's, which are the released ones made consistent.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cortec.model.distribution import Distribution
from cortec.model.numeric import Codes, Floats, ratio, sums
from cortec.model.rows.balance import HISTOGRAM_WEIGHT, cell_weights, pair_scopes
from cortec.model.rows.coarsen import pair_views
from cortec.release.measurement import UNMEASURED
from cortec.release.model import Release, contents
from cortec.schema.cells import row_cells
from cortec.schema.partition import Index

_MOST_ENTRIES = 2e7  # the limit on pool rows times marginals, which bounds the memory
_WORK = 1.5e8  # cells compared while swapping: more matches better, and takes longer
_RAKES = 10


@dataclass(frozen=True, eq=False)
class _Goal:
    """A marginal whose `shares` the selected rows should match."""

    cells: Index
    """Each pool row's cell."""
    shares: Floats
    weight: float


def select(
    release: Release, model: Distribution, pool: Codes, n: int, rng: np.random.Generator
) -> Index:
    """The indices of exactly n different rows of `pool`, in random order."""
    from cortec.decode.kernels import swap_rows

    size, linked = pool.shape[1], release.method == "linked"
    if size < n:
        raise ValueError("the pool must hold at least n rows")
    goals = _released_goals(release, model, pool)
    classes = row_cells(pool, model.layout.outcome)
    chosen = _rake_and_sample(goals, classes, n, rng).astype(np.int32)
    if linked:
        goals += _pair_goals(model, pool)
    starts = np.cumsum([0, *(len(goal.shares) for goal in goals)])
    cells = np.empty((size, len(goals)), dtype=np.int32)
    for place, goal in enumerate(goals):
        cells[:, place] = goal.cells + starts[place]
    target = n * np.concatenate([goal.shares for goal in goals])
    weight = np.repeat([goal.weight for goal in goals], np.diff(starts)) * cell_weights(target)
    excess = np.bincount(cells[chosen].ravel(), minlength=len(target)).astype(float) - target
    taken = np.zeros(size, dtype=np.bool_)
    taken[chosen] = True
    for _ in range(int(np.clip(_WORK / (size * len(goals)), 3, 100))):
        seats, rivals = _proposals(pool, classes, chosen, rng)
        swap_rows(cells, chosen, excess, weight, linked, seats, rivals, taken)
    return rng.permutation(chosen).astype(np.intp)


def _released_goals(release: Release, model: Distribution, pool: Codes) -> list[_Goal]:
    layout = model.layout
    goals = []
    for table in contents(release).measured(None).on(layout).counts():
        # The cells that no mechanism counted are one cell together.
        counted = table.variance < UNMEASURED
        place = np.where(counted, np.cumsum(counted) - 1, counted.sum())
        shares = sums(place, model.table(table.axes).ravel(), 0)
        goals.append(_Goal(place[row_cells(pool, table.axes)], shares, 1.0))
    whole = [(axis, *layout.outcome) for axis in layout.features] + [layout.outcome]
    weight = HISTOGRAM_WEIGHT if release.method == "linked" else 1.0
    return goals + [_Goal(row_cells(pool, a), model.table(a).ravel(), weight) for a in whole]


def _pair_goals(model: Distribution, pool: Codes) -> list[_Goal]:
    """Pairs of columns, by outcome and not: all of them, unless the table is too wide."""
    scopes = pair_scopes(
        pair_views(model, 0.0), model.layout.outcome, _MOST_ENTRIES / pool.shape[1]
    )
    return [
        _Goal(row_cells(pool, axes), table.ravel(), 1.0)
        for axes, table in zip(scopes, model.tables(scopes), strict=True)
    ]


def _rake_and_sample(goals: list[_Goal], classes: Index, n: int, rng: np.random.Generator) -> Index:
    """A systematic sample, with inclusion probabilities that are raked to every goal."""
    weights = np.full(len(classes), n / len(classes))
    for _ in range(_RAKES):
        for goal in goals:
            now = sums(goal.cells, weights, len(goal.shares))
            # A pool can lack cells that a goal wants. Bounded steps stop that emptying the others.
            weights *= np.clip(ratio(n * goal.shares, now), 0.1, 10)[goal.cells]
        weights = _capped(weights, n)
    order = np.lexsort((rng.random(len(classes)), classes))
    picked = np.diff(np.floor(np.cumsum(weights[order]) + rng.random()), prepend=0) > 0
    # Rounding error can pick one row too few or too many.
    return order[np.argsort(~picked, kind="stable")[:n]]


def _capped(weights: Floats, n: int) -> Floats:
    """Weights scaled to sum to n, with none over one, so that they are probabilities."""
    weights = np.maximum(weights / weights.max(), 1e-12)
    falling = np.sort(weights)[::-1]
    factors = (n - np.arange(n)) / np.cumsum(falling[::-1])[::-1][:n]
    factor = float(factors[np.argmax(factors * falling[:n] <= 1 + 1e-12)])
    return np.asarray(np.minimum(weights * factor, 1.0))


def _proposals(
    pool: Codes, classes: Index, chosen: NDArray[np.int32], rng: np.random.Generator
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Pair each pool row with a similar chosen row, since such a swap disturbs fewest cells.

    Rows are similar if they sort together on a few random columns, and usually on the target.
    """
    key = classes.astype(np.int64) if rng.random() < 0.9 else np.zeros(len(classes), np.int64)
    for column in rng.permutation(len(pool))[: rng.integers(min(len(pool), 8) + 1)]:
        key = key * 61 + pool[column]
    seats = np.argsort(key[chosen], kind="stable")
    first, stop = (np.searchsorted(key[chosen][seats], key, side) for side in ("left", "right"))
    near = rng.integers(first - 1, stop + 1)
    rivals = rng.permutation(len(key))
    return seats[np.clip(near, 0, len(seats) - 1)][rivals].astype(np.int32), rivals.astype(np.int32)
