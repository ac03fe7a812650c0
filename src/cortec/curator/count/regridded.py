"""A counter of rows that are coded on the fine grid, for axes over any coarser cutting of it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from cortec.curator.count.counter import Counter
from cortec.curator.count.packing import Counts
from cortec.schema.amount import Amount
from cortec.schema.axis import Axes, Axis
from cortec.schema.grid import carried
from cortec.schema.resolve import Layout


class Regridded:
    def __init__(self, counter: Counter, grid: Layout, coarser: Layout) -> None:
        self._counter, self.add_up = counter, counter.add_up

        @cache  # equal axes may differ in name and labels, so those are part of the key
        def lifted(axis: Axis, name: str, labels: tuple[str, ...]) -> Axis:
            fine = grid.columns[axis.column]
            on_grid = len(axis.group_of) == fine.size
            return axis if on_grid else carried(axis, coarser.columns[axis.column], fine)

        self._lifted = lifted

    def on_grid(self, axes: Axes) -> Axes:
        return tuple(self._lifted(axis, axis.name, axis.labels) for axis in axes)

    def count(self, tables: Sequence[Axes], amounts: Sequence[Amount] = ()) -> list[Counts]:
        added = [replace(amount, axes=self.on_grid(amount.axes)) for amount in amounts]
        return self._counter.count([self.on_grid(axes) for axes in tables], added)
