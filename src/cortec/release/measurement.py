"""The one form in which the model and the estimates read a release, whatever its format.

A measurement says that the rows in each cell of some axes add up to about so much. A cohort is one
more axis, and a cell that no mechanism counted has a vast variance.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cortec.release.mechanism import Mechanism, Purpose, Vector
from cortec.release.noisy import NoisyTable, Part
from cortec.schema.amount import ONE, Amount
from cortec.schema.axis import Axes, Axis, cell_count
from cortec.schema.grid import carried, starts
from cortec.schema.partition import cell_index, joined, refines
from cortec.schema.resolve import Layout

Floats = NDArray[np.float64]

UNMEASURED = 1e40
"""The variance of a cell that was not counted."""


@dataclass(frozen=True, eq=False)
class Measurement:
    """An unbiased sum of `amount` over the rows in each cell. Both arrays are flattened."""

    axes: Axes
    counts: Floats
    variance: Floats
    amount: Amount = ONE
    purpose: Purpose = "link"

    @property
    def crossing(self) -> bool:
        """Whether the junction tree leaves it out."""
        return self.purpose == "crossing"

    def summed(self, axes: Axes) -> "Measurement":
        """The same rows, over coarser or fewer axes."""
        if axes == self.axes:
            return self
        index, size = cell_index(self.axes, axes), cell_count(axes)
        counts, variance = (
            np.bincount(index, own, size).astype(np.float64) for own in (self.counts, self.variance)
        )
        return Measurement(axes, counts, variance, self.amount, self.purpose)


@dataclass(frozen=True, eq=False)
class Measured:
    """All that was measured of one view."""

    layout: Layout
    tables: tuple[Measurement, ...]
    laplace: bool
    """Whether the noise is Laplace's, and not Gaussian."""
    amount: Amount = ONE
    """What a row adds to the view's ordinary tables. Beneath, it is the row's part of a person."""
    unit: int = 1
    """In a view beneath, the most that all of one person's rows add up to."""
    vectors: tuple[Vector, ...] = ()

    @classmethod
    def of(cls, grid: Layout, tables: Sequence[NoisyTable], ran: Sequence[Mechanism] = ()) -> Self:
        """`tables` are over `grid`, but for the axes of their cohorts, which are as declared.

        Of the mechanisms that `ran` on this view, the vector sums are kept.
        """
        # A part that is measured twice over the same axes starts a second measurement.
        turns: Counter[object] = Counter()
        alike: dict[object, list[NoisyTable]] = {}
        for table in tables:
            turns[key := (table.part, table.axes, table.amount)] += 1
            alike.setdefault((table.part.axes, *key[1:], turns[key]), []).append(table)
        found = tuple(one for group in alike.values() for one in _measurements(grid, group))
        laplace = not any(table.noise.concentrated for table in tables)
        made = cls(grid, found, laplace, vectors=_pooled(ran))
        if grid.context and tables:
            return replace(made, amount=tables[0].amount, unit=tables[0].noise.sensitivity)
        return made

    def counts(self) -> list[Measurement]:
        """The tables with the ordinary amount, divided by `unit`, so that they count rows or
        people."""
        return [
            replace(one, counts=one.counts / self.unit, variance=one.variance / self.unit**2)
            for one in self.tables
            if one.amount == self.amount
        ]

    def linked_layout(self) -> Layout:
        """The layout with the cuts that tie a column to others, and without those of details."""
        grid = self.layout
        cuts: dict[int, set[int]] = {}
        for axis in {axis for one in self.tables if len(one.axes) > 1 for axis in one.axes}:
            if not refines(grid.over((grid.declared.axes[axis.column],))[0], axis):
                ticks = starts(grid.columns[axis.column])
                found = {ticks[bins[0]] for bins in axis.groups if bins[0] < len(ticks)}
                cuts[axis.column] = found | cuts.get(axis.column, set())
        ordered = {index: sorted(ticks) for index, ticks in cuts.items()}
        return grid.declared.refined(ordered) if ordered else grid.declared

    def on(self, layout: Layout) -> Self:
        """Over a coarser cutting. An axis that it cannot hold becomes its declared column.

        Amounts stay as they are.
        """
        grid = self.layout

        @cache
        def lowered(axis: Axis) -> tuple[Axis, Axis]:
            """Over the grid, and then over `layout`."""
            fine, coarse = grid.columns[axis.column], layout.columns[axis.column]
            if not refines(carried(layout.axes[axis.column], coarse, fine), axis):
                (axis,) = grid.over((grid.declared.axes[axis.column],))
            return axis, carried(axis, fine, coarse)

        tables = []
        for one in self.tables:
            both = [lowered(axis) for axis in one.axes]
            summed = one.summed(tuple(own[0] for own in both))
            tables.append(replace(summed, axes=tuple(own[1] for own in both)))
        return replace(self, layout=layout, tables=tuple(tables))


def _pooled(ran: Sequence[Mechanism]) -> tuple[Vector, ...]:
    """The vector sums. One that a later step measured again is averaged by inverse variance."""
    alike: dict[object, list[Vector]] = {}
    for one in (one for one in ran if isinstance(one, Vector)):
        alike.setdefault((one.function, one.norm, one.amount), []).append(one)
    found = []
    for first, *others in alike.values():
        if others:
            weights = [one.scale**-2 for one in (first, *others)]
            sums = np.average([one.sums for one in (first, *others)], axis=0, weights=weights)
            whole = tuple(np.rint(sums).clip(-9e18, 9e18).astype(np.int64).tolist())
            first = first.model_copy(update={"sums": whole, "scale": sum(weights) ** -0.5})
        found.append(first)
    return tuple(found)


def _measurements(grid: Layout, tables: Sequence[NoisyTable]) -> Iterator[Measurement]:
    """Merge the tables that cohorts have over the same axes, with the cohort as further axes."""
    first, cells = tables[0], [_cells(table) for table in tables]
    purpose, rule = first.purpose, grid.over(first.part.axes)
    if not rule:
        yield Measurement(first.axes, *cells[0], first.amount, purpose)
        return
    counts = np.zeros((cell_count(rule), cell_count(first.axes)))
    variance = np.full(counts.shape, UNMEASURED)
    for table, own in zip(tables, cells, strict=True):
        if len(table.part.cells) == 1:
            counts[table.part.cells], variance[table.part.cells] = own
    scope = (*rule, *first.axes)
    axes = joined(axis for axis in scope if axis != grid.target)
    axes += grid.outcome if grid.target in scope else ()
    index = cell_index(axes, scope)
    yield Measurement(axes, counts.ravel()[index], variance.ravel()[index], first.amount, purpose)
    # A remainder spans several cells, and is known as everyone less the other cohorts.
    if _with_remainder([table.part for table in tables]):
        everyone, noise = np.sum(cells, axis=0)
        yield Measurement(first.axes, everyone, noise, first.amount, purpose)


def _with_remainder(parts: Sequence[Part]) -> bool:
    return len(parts) < sum(len(part.cells) for part in parts) == cell_count(parts[0].axes)


def _cells(table: NoisyTable) -> tuple[Floats, Floats]:
    counts = table.counts.astype(np.float64)
    variance = np.full(counts.shape, table.variance)
    if table.omitted_class is not None:
        counts = np.insert(counts, table.omitted_class, 0, axis=-1)
        variance = np.insert(variance, table.omitted_class, UNMEASURED, axis=-1)
    return counts.ravel(), variance.ravel()
