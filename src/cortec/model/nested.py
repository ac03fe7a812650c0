"""Finding the values of one column that settle another, as a town settles its region.

Shrinking cell by cell leaves a few rows in every empty cell. Across a whole slice of a table the
evidence is stronger: all its rows are in one cell, and the others sum to no more than noise.
"""

import itertools

import numpy as np

from cortec.model.junction import Floats, ratio, sums
from cortec.model.tree import cell_index
from cortec.schema.axis import Axes, cell_count
from cortec.schema.resolve import Layout

_EMPTIED = 1e-8  # of a slice. Not zero, so that `--where` and later tables can still reach a cell
_TELLING = 6.0  # deviations: a slice tells only if independence would put this much elsewhere
_TELLING_RANGE = 20.0  # to settle on a range of a number, whose neighbours seldom are quite empty
_EMPTY, _REFUTED = 2.5, 4.0  # deviations of what was seen elsewhere
_NESTED = 0.9  # if this much of the telling slices is settled, so are those too small to tell


def settle(
    layout: Layout, axes: Axes, noisy: tuple[Floats, Floats], cells: Floats, laplace: bool
) -> Floats:
    """`cells`, emptied where the noisy (counts, variances) show that a value settles another."""
    for pair in itertools.permutations((axis for axis in axes if axis != layout.target), 2):
        ranges = len(layout.columns[pair[1].column].spans)
        least = np.array(
            [_TELLING_RANGE if own[0] < ranges else _TELLING for own in pair[1].groups]
        )
        index, size = cell_index(axes, pair), cell_count(pair)
        seen, variance, now = (
            sums(index, each, size).reshape(pair[0].size, -1) for each in (*noisy, cells)
        )
        cells = cells * ratio(_settled(seen, variance, now, least, laplace), now).ravel()[index]
    return cells


def _settled(seen: Floats, variance: Floats, now: Floats, least: Floats, laplace: bool) -> Floats:
    """`least` is how telling a slice must be to settle on each place, unless nearly all settle."""
    totals, overall = now.sum(axis=1, keepdims=True), now.sum(axis=0) / now.sum()
    apart, at_zero = (np.abs(seen - rows) / np.sqrt(variance) for rows in (totals, 0))
    odds = np.sqrt(2) * (at_zero - apart) if laplace else (at_zero**2 - apart**2) / 2
    odds = np.where(now > 0, odds + np.log(overall + 1e-12), -1e300)
    elsewhere = np.arange(seen.shape[1]) != odds.argmax(axis=1)[:, None]
    noise = np.sqrt((variance * elsewhere).sum(axis=1)) + 1e-9
    strays = np.maximum(
        (seen * elsewhere).sum(axis=1) / noise,
        # One cell stands out of heavy-tailed noise at about twice the deviations that a sum does.
        (seen * elsewhere / np.sqrt(variance)).max(axis=1) / 2,
    )
    expected = (totals * overall * elsewhere).sum(axis=1) / noise
    telling, empty = expected > _TELLING, strays < _EMPTY
    nested = telling.sum() > 2 and empty[telling].mean() >= _NESTED
    settled = strays < _REFUTED if nested else empty & (expected > least[odds.argmax(axis=1)])
    # Squared, because a guess at the likelier cell misplaces fewer rows than a spread does.
    chances = np.exp(2 * (odds - odds.max(axis=1, keepdims=True))) + _EMPTIED
    return np.where(settled[:, None], totals * chances / chances.sum(axis=1, keepdims=True), now)
