"""Finding the values of one column that settle another, as a town settles its region.

Shrinking cell by cell leaves a few rows in every empty cell. Across a whole slice of a table the
evidence is stronger: all its rows are in one cell, and the others sum to no more than noise.
"""

import itertools

import numpy as np
from numpy.typing import NDArray

from cortec.model.numeric import Floats, ratio, sums
from cortec.release.measurement import Measurement
from cortec.schema.partition import cell_index
from cortec.schema.resolve import Layout

_TELLING = 6.0  # deviations: a slice tells only if independence would put this much elsewhere
# Deviations of what was seen elsewhere. The first is for a slice that no others bear out.
_SURE, _EMPTY, _REFUTED = 2.0, 2.5, 4.0
_NESTED = 0.9  # if this much of the telling slices is settled, so are those too small to tell


def settle(layout: Layout, table: Measurement, cells: Floats, laplace: bool) -> Floats:
    """`cells`, emptied where the noisy table shows that one column settles another."""
    for pair in itertools.permutations((axis for axis in table.axes if axis != layout.target), 2):
        index, noisy = cell_index(table.axes, pair), table.summed(pair)
        seen, variance, now = (
            each.reshape(pair[0].size, -1)
            for each in (noisy.counts, noisy.variance, sums(index, cells, 0))
        )
        # A range of a number is seldom alone: its neighbours hold a few rows too.
        spans = layout.columns[pair[1].column].spans
        alone = np.array(
            [
                own[0] >= len(spans) or (len(own) == 1 and len(set(spans[own[0]])) == 1)
                for own in pair[1].groups
            ]
        )
        cells = cells * ratio(_settled(seen, variance, now, alone, laplace), now).ravel()[index]
    return cells


def _settled(
    seen: Floats, variance: Floats, now: Floats, alone: NDArray[np.bool_], laplace: bool
) -> Floats:
    """One slice by itself may settle only on the places that can stand `alone`."""
    totals, overall = now.sum(axis=1, keepdims=True), ratio(now.sum(axis=0), now.sum())
    apart, at_zero = (np.abs(seen - rows) / np.sqrt(variance) for rows in (totals, 0))
    odds = np.sqrt(2) * (at_zero - apart) if laplace else (at_zero**2 - apart**2) / 2
    odds = np.where(now > 0, odds + np.log(overall + 1e-12), -1e300)
    elsewhere = np.arange(seen.shape[1]) != odds.argmax(axis=1)[:, None]
    noise = np.sqrt((variance * elsewhere).sum(axis=1)) + 1e-9
    summed = (seen * elsewhere).sum(axis=1) / noise
    # One cell stands out of heavy-tailed noise at about twice the deviations that a sum does.
    strays = np.maximum(summed, (seen * elsewhere / np.sqrt(variance)).max(axis=1) / 2)
    telling = (totals * overall * elsewhere).sum(axis=1) / noise > _TELLING
    nested = telling.sum() > 2 and (strays[telling] < _EMPTY).mean() >= _NESTED
    # Strays that each slice hides in its noise can show when the slices are taken together.
    empty = summed[telling & (strays < _EMPTY)]
    nested = nested and empty.sum() < _EMPTY * len(empty) ** 0.5
    sure = strays < _REFUTED if nested else telling & (strays < _SURE) & alone[odds.argmax(axis=1)]
    # Squared, because a guess at the likelier cell misplaces fewer rows than a spread does. No cell
    # becomes quite zero, so that `--where` and later tables can still reach it.
    chances = np.exp(2 * (odds - odds.max(axis=1, keepdims=True))) + 1e-8
    settled = totals * chances / chances.sum(axis=1, keepdims=True)
    return np.where(sure[:, None], settled, now)
