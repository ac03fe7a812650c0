"""Finding values of one column that determine another, as a town determines its region.

Shrinking each cell separately leaves a few rows in every empty cell. A *slice*, the cells with one
value of the first column, gives stronger evidence: all its rows are in one cell, and the others sum
to no more than noise. Those others are then emptied. Like any test this can err, and empty a real
cell whose count is no larger than a few standard deviations of the noise.
"""

import itertools

import numpy as np
from numpy.typing import NDArray

from cortec.model.numeric import Floats, ratio, sums
from cortec.release.measurement import Measurement
from cortec.schema.partition import cell_index
from cortec.schema.resolve import Layout

# A slice is informative only if, were the columns independent, its other cells would hold this many
# standard deviations of noise.
_TELLING = 6.0
# Limits on a slice's other cells, in standard deviations of noise. A lone slice is emptied under
# the first. If most slices are under the second, the columns are nested, and all under the third
# are emptied. Lower limits spare more small real cells, and leave more rows in cells that are truly
# empty.
_SURE, _EMPTY, _REFUTED = 1.0, 2.5, 4.0
_NESTED = 0.9  # the share of informative slices that must be empty for the columns to be nested


def settle(layout: Layout, table: Measurement, cells: Floats, laplace: bool) -> Floats:
    """The denoised `cells`, emptied where the noisy table shows one column determining another."""
    for pair in itertools.permutations((axis for axis in table.axes if axis != layout.target), 2):
        index, noisy = cell_index(table.axes, pair), table.summed(pair)
        seen, variance, denoised = (
            array.reshape(pair[0].size, -1)
            for array in (noisy.counts, noisy.variance, sums(index, cells, 0))
        )
        # Only a category or a single value is exact. A range usually spills into its neighbours.
        spans = layout.columns[pair[1].column].spans
        exact = np.array(
            [
                bins[0] >= len(spans) or (len(bins) == 1 and len(set(spans[bins[0]])) == 1)
                for bins in pair[1].groups
            ]
        )
        settled = _settled(seen, variance, denoised, exact, laplace)
        cells = cells * ratio(settled, denoised).ravel()[index]
    return cells


def _settled(
    seen: Floats, variance: Floats, denoised: Floats, exact: NDArray[np.bool_], laplace: bool
) -> Floats:
    """The `denoised` counts with each determined slice moved into one cell. Slices are rows.

    Unless the columns are nested, that cell must be one of the `exact` values.
    """
    totals = denoised.sum(axis=1, keepdims=True)
    overall = ratio(denoised.sum(axis=0), denoised.sum())
    # For each cell, the log-odds that it holds its whole slice. The likeliest is the candidate.
    apart, at_zero = (np.abs(seen - rows) / np.sqrt(variance) for rows in (totals, 0))
    log_odds = np.sqrt(2) * (at_zero - apart) if laplace else (at_zero**2 - apart**2) / 2
    log_odds = np.where(denoised > 0, log_odds + np.log(overall + 1e-12), -1e300)
    elsewhere = np.arange(seen.shape[1]) != log_odds.argmax(axis=1)[:, None]
    noise = np.sqrt((variance * elsewhere).sum(axis=1)) + 1e-9
    summed = (seen * elsewhere).sum(axis=1) / noise
    # Under heavy-tailed noise, a single cell needs about twice the z-score that a sum does.
    strays = np.maximum(summed, (seen * elsewhere / np.sqrt(variance)).max(axis=1) / 2)
    informative = (totals * overall * elsewhere).sum(axis=1) / noise > _TELLING
    nested = informative.sum() > 2 and (strays[informative] < _EMPTY).mean() >= _NESTED
    # Rows that the noise hides in each slice can still show in the sum over all slices.
    empty = summed[informative & (strays < _EMPTY)]
    nested = nested and empty.sum() < _EMPTY * len(empty) ** 0.5
    lone = informative & (strays < _SURE) & exact[log_odds.argmax(axis=1)]
    sure = strays < _REFUTED if nested else lone
    # The odds are squared, because favouring the likelier cell misplaces fewer rows. No cell
    # becomes exactly zero, so that `--where` and later marginals can still reach it.
    chances = np.exp(2 * (log_odds - log_odds.max(axis=1, keepdims=True))) + 1e-8
    settled = totals * chances / chances.sum(axis=1, keepdims=True)
    return np.where(sure[:, None], settled, denoised)
