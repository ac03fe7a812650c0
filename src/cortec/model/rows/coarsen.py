"""Merging a column's bins into fewer, to keep marginals small. It reads only released numbers."""

from typing import Protocol

import numpy as np

from cortec.model.numeric import Floats
from cortec.schema.axis import Axes, Axis, cell_count, regroup
from cortec.schema.resolve import Layout

_MOST_PLACES = 32  # bins of one column, in a marginal with other columns
_MOST_PAIR_CELLS = 3e6  # cells in all marginals of two columns by the target, together


class Tabulated(Protocol):
    @property
    def layout(self) -> Layout: ...

    def table(self, axes: Axes) -> Floats: ...


def by_class(model: Tabulated, axis: Axis) -> Floats:
    """The model's shares of a column by the target, with shape (bins, classes)."""
    return model.table((axis, *model.layout.outcome)).reshape(axis.size, -1)


def pair_views(model: Tabulated, least_share: float) -> Axes:
    """An axis for each column but the target, coarse enough for all pairs to be counted."""
    layout = model.layout
    room = (_MOST_PAIR_CELLS / cell_count(layout.outcome)) ** 0.5 / len(layout.axes)
    most = int(np.clip(room, 2, _MOST_PLACES))
    return tuple(
        merge_bins(layout, axis, by_class(model, axis), most, least_share)
        for axis in layout.over(layout.declared.axes)
        if axis != layout.target
    )


def whole_views(layout: Layout, views: Axes) -> Axes:
    """`views`, with merging undone for categories and small integers, while the cells allow."""
    room = (2 * _MOST_PAIR_CELLS / cell_count(layout.outcome)) ** 0.5 - sum(v.size for v in views)
    whole = {}
    for view in sorted(views, key=lambda view: len(view.group_of)):
        axis = layout.axes[view.column]
        spans = layout.columns[view.column].spans
        if len(spans) <= _MOST_PLACES and all(a == b for a, b in spans) and axis.size <= room:
            whole[view], room = axis, room - axis.size
    return tuple(whole.get(view, view) for view in views)


def merge_bins(layout: Layout, axis: Axis, counts: Floats, most: int, least_share: float) -> Axis:
    """Merge bins of `axis` until at most `most` remain, each with `least_share` of the rows.

    `counts` has shape (bins, classes). The smallest bin is merged first, into a small bin with
    similar class rates. A bin of an ordered column may only join a neighbour. A bin of missing
    values has no neighbours, and may join any.
    """
    column = layout.columns[axis.column]
    shares = np.maximum(counts, 0) + 1e-9 * max(float(counts.sum()), 1e-9)
    shares = shares / shares.sum()
    groups = [list(bins) for bins in axis.groups]
    in_order = len(column.values if column.ordered else column.spans)
    while len(groups) > 1:
        mass = shares.sum(axis=1)
        small = int(mass.argmin())
        if len(groups) <= most and mass[small] >= least_share:
            break
        rates = shares / mass[:, None]
        cost = mass * (1 + 4 * np.abs(rates - rates[small]).sum(axis=1))
        if groups[small][0] < in_order:
            cost[np.abs(np.arange(len(groups)) - small) > 1] = np.inf
            cost[[group[0] >= in_order for group in groups]] = 1e9
        cost[small] = np.inf
        keep, drop = sorted((small, int(cost.argmin())))
        groups[keep] += groups.pop(drop)
        shares[keep] += shares[drop]
        shares = np.delete(shares, drop, axis=0)
    return axis if len(groups) == axis.size else regroup(layout.axes[axis.column], column, groups)
