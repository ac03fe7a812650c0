"""Coarser views of a column, chosen from released numbers alone."""

from typing import Protocol

import numpy as np

from cortec.model.numeric import Floats
from cortec.schema.axis import Axes, Axis, cell_count, regroup
from cortec.schema.resolve import Layout

_MOST_PLACES = 32  # of one column, in a table with other columns
_MOST_PAIR_CELLS = 3e6  # in all pair-by-outcome tables together


class Tabulated(Protocol):
    @property
    def layout(self) -> Layout: ...

    def table(self, axes: Axes) -> Floats: ...


def by_class(model: Tabulated, axis: Axis) -> Floats:
    """The model's shares of a column, as (places, classes)."""
    return model.table((axis, *model.layout.outcome)).reshape(axis.size, -1)


def pair_views(model: Tabulated, least_share: float) -> Axes:
    """Each column but the target, with its rare bins merged and not too many places left."""
    layout = model.layout
    room = (_MOST_PAIR_CELLS / cell_count(layout.outcome)) ** 0.5 / len(layout.axes)
    most = int(np.clip(room, 2, _MOST_PLACES))
    return tuple(
        merge_bins(layout, axis, by_class(model, axis), most, least_share)
        for axis in layout.over(layout.declared.axes)
        if axis != layout.target
    )


def whole_views(layout: Layout, views: Axes) -> Axes:
    """`views`, but with categories and short runs of integers whole, while there is room."""
    room = (2 * _MOST_PAIR_CELLS / cell_count(layout.outcome)) ** 0.5 - sum(v.size for v in views)
    whole = {}
    for view in sorted(views, key=lambda view: len(view.group_of)):
        axis = layout.axes[view.column]
        spans = layout.columns[view.column].spans
        if len(spans) <= _MOST_PLACES and all(a == b for a, b in spans) and axis.size <= room:
            whole[view], room = axis, room - axis.size
    return tuple(whole.get(view, view) for view in views)


def merge_bins(layout: Layout, axis: Axis, counts: Floats, most: int, least_share: float) -> Axis:
    """Merge places of `axis` until at most `most` remain, each with `least_share` of the rows.

    `counts` is (places, classes). The smallest place goes first. A number joins its smaller
    neighbour, and a category the one that costs least to join: a small one with like outcomes.
    Missing values of a number have no neighbour, and join one only when they are too few.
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
