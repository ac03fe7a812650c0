"""Where to cut numbers and dates finer than their declared bins, from released numbers alone."""

from itertools import pairwise

import numpy as np

from cortec.model.distribution import Distribution
from cortec.model.numeric import Floats
from cortec.schema.axis import Axes, Axis, regroup
from cortec.schema.grid import Ticks, cells_in, room_in_bins, starts
from cortec.schema.resolve import Layout

_CLEAR = 1.5  # deviations of noise that a cell of a detail should hold on average
_FEWEST = 5  # cells in a bin however small: its ends and its middle tell the slope of a tail
_SHARP = 30  # deviations that each part of a split bin holds, since a link cuts it again
_SHARP_PLACES = 48  # about as many as a number may have in a link


def cut(layout: Layout, index: int, ticks: Ticks) -> Axis:
    """The view of a column whose places start at these of its ticks."""
    column = layout.columns[index]
    firsts = np.flatnonzero(np.isin(starts(column), ticks)).tolist()
    ends = pairwise([*firsts, *range(len(column.spans), column.size + 1)])
    return regroup(layout.axes[index], column, (range(*run) for run in ends))


def detail_axis(grid: Layout, index: int, counts: Floats, deviation: float) -> Axis:
    """Each declared bin in as many cells as its `counts` can bear."""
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
    """`views`, but with each number's bins split wherever both parts stand clear of noise.

    `deviation` is that of the noise on a count, as a share of all rows.
    """
    layout, least = model.layout, max(_SHARP * deviation, 1 / _SHARP_PLACES)
    found = []
    for view in views:
        full, column = layout.axes[view.column], layout.columns[view.column]
        declared, shares = layout.named[full.name], model.table((full,))
        ticks = []
        ranges = len(layout.declared.columns[view.column].spans)
        for bins in declared.groups[:ranges]:
            held, left = np.inf, shares[list(bins)].sum()
            for bin_ in bins:
                if bin_ == bins[0] or (
                    min(held + shares[bin_] / 2, left) >= least and held >= least / 2
                ):
                    ticks.append(column.spans[bin_][0])
                    held = 0.0
                held, left = held + shares[bin_], left - shares[bin_]
        found.append(cut(layout, view.column, tuple(ticks)) if len(ticks) > ranges else view)
    return tuple(found)
