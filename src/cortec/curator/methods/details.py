"""Choosing finer bins for numbers and dates than the schema declares, from released counts alone.

A *detail* is a histogram of one column on such bins.
"""

from itertools import pairwise

import numpy as np

from cortec.model.distribution import Distribution
from cortec.model.numeric import Floats
from cortec.schema.axis import Axes, Axis, regroup
from cortec.schema.grid import Ticks, cells_in, room_in_bins, starts
from cortec.schema.resolve import Layout

# A detail's cells hold at least this many standard deviations of noise, on average. A smaller value
# gives more cells, each noisier.
_CLEAR = 1.5
_FEWEST = 5  # cells in even a small bin, enough to show the slope of a tail
# A bin is split for use with other columns only if each part holds this many standard deviations of
# noise. That is much more than a detail needs, because the other columns divide it again.
_SHARP = 30
_SHARP_PLACES = 48  # roughly the most bins that a number may have in a marginal with other columns


def cut(layout: Layout, index: int, ticks: Ticks) -> Axis:
    """An axis for column `index` whose bins start at these ticks."""
    column = layout.columns[index]
    firsts = np.flatnonzero(np.isin(starts(column), ticks)).tolist()
    ends = pairwise([*firsts, *range(len(column.spans), column.size + 1)])
    return regroup(layout.axes[index], column, (range(*run) for run in ends))


def detail_axis(grid: Layout, index: int, counts: Floats, deviation: float) -> Axis:
    """Split each declared bin into as many cells as its count allows, at this noise `deviation`."""
    column = grid.declared.columns[index]
    room = room_in_bins(column)
    ticks = [
        tick
        for bin_, count in enumerate(counts[: len(column.spans)])
        for tick in cells_in(
            column, bin_, min(max(int(count / (_CLEAR * deviation)), _FEWEST), room)
        )
    ]
    return cut(grid, index, tuple(ticks))


def sharp_views(model: Distribution, views: Axes, deviation: float) -> Axes:
    """`views`, with each number's bins split wherever both parts are well above the noise.

    `deviation` is the standard deviation of the noise on a count, as a share of all rows.
    """
    layout, least = model.layout, max(_SHARP * deviation, 1 / _SHARP_PLACES)
    sharper = []
    for view in views:
        full, column = layout.axes[view.column], layout.columns[view.column]
        declared, shares = layout.named[full.name], model.table((full,))
        ticks = []
        ranges = len(layout.declared.columns[view.column].spans)
        for bins in declared.groups[:ranges]:
            so_far, remaining = np.inf, shares[list(bins)].sum()
            for bin_ in bins:
                if bin_ == bins[0] or (
                    min(so_far + shares[bin_] / 2, remaining) >= least and so_far >= least / 2
                ):
                    ticks.append(column.spans[bin_][0])
                    so_far = 0.0
                so_far, remaining = so_far + shares[bin_], remaining - shares[bin_]
        sharper.append(cut(layout, view.column, tuple(ticks)) if len(ticks) > ranges else view)
    return tuple(sharper)
