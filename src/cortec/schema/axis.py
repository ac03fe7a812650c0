"""An axis of a table of counts: one column, at its own bins or a coarser view of them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from cortec.schema.column import Column


@dataclass(frozen=True)
class Axis:
    """A partition of one column's bins. Axes that group the same bins alike are equal."""

    column: int
    """The column's place in the schema."""
    group_of: tuple[int, ...]
    """For each of the column's bins, its place on this axis."""
    labels: tuple[str, ...] = field(compare=False)
    name: str = field(compare=False)
    """The name of the column, or of the band that this axis stands for."""

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        """Kept, since a fit looks axes up a million times, and `group_of` may be long."""
        return hash((self.column, self.group_of))

    @cached_property
    def size(self) -> int:
        return len(self.labels)

    @cached_property
    def groups(self) -> tuple[tuple[int, ...], ...]:
        """For each place on this axis, the column's bins that it holds."""
        members: list[list[int]] = [[] for _ in self.labels]
        for bin_, group in enumerate(self.group_of):
            members[group].append(bin_)
        return tuple(map(tuple, members))

    @cached_property
    def is_full(self) -> bool:
        return self.group_of == tuple(range(len(self.group_of)))


Axes = tuple[Axis, ...]


def full_axis(index: int, name: str, column: Column) -> Axis:
    """The axis that gives each bin of the column at `index` a place of its own."""
    return Axis(index, tuple(range(column.size)), column.labels, name)


def shape_of(axes: Iterable[Axis]) -> tuple[int, ...]:
    return tuple([axis.size for axis in axes])


def cell_count(axes: Iterable[Axis]) -> int:
    return math.prod(shape_of(axes))


def regroup(full: Axis, column: Column, groups: Iterable[Sequence[int]]) -> Axis:
    """A coarser view of the column on axis `full`, in the order of its bins, with labels."""
    ordered = sorted(sorted(group) for group in groups)
    place = {bin_: index for index, group in enumerate(ordered) for bin_ in group}
    return Axis(
        full.column,
        tuple(place[bin_] for bin_ in range(column.size)),
        tuple(_label(column, group) for group in ordered),
        full.name,
    )


def _label(column: Column, bins: Sequence[int]) -> str:
    if bins[-1] < len(column.spans) and bins[-1] - bins[0] + 1 == len(bins):
        return column.range_label(bins[0], bins[-1])
    if len(bins) > 4:
        return f"{column.labels[bins[0]]}, {column.labels[bins[1]]} or {len(bins) - 2} others"
    return " or ".join(column.labels[bin_] for bin_ in bins)
