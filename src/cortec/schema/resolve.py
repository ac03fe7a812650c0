"""Resolving the names in a schema to axes, which also checks that they fit together."""

from collections.abc import Iterable, Mapping
from typing import Annotated

from pydantic import Field

from cortec import limits
from cortec.errors import quoted
from cortec.schema.axis import Axes, Axis, cell_count
from cortec.schema.band import Band
from cortec.schema.base import Frozen, Text, require_distinct
from cortec.schema.column import Column
from cortec.schema.rules import Condition, matching_bins, rule_axes

_Names = Annotated[tuple[Text, ...], Field(max_length=10)]


class Workload(Frozen):
    cohorts: _Names | None = None
    levels: tuple[_Names, ...] | None = Field(
        default=None, min_length=1, max_length=limits.MAX_LEVELS
    )
    links: tuple[tuple[Text, Text], ...] = Field(default=(), max_length=limits.MAX_LINKS)


class Layout:
    """A schema's names resolved to axes. It stands apart so that `Schema` promises little."""

    def __init__(
        self,
        columns: Mapping[str, Column],
        bands: Mapping[str, Band],
        target: str | None,
        forbid: Iterable[Mapping[str, Condition]],
        workload: Workload,
    ) -> None:
        self.names = tuple(columns)
        self.columns = tuple(columns.values())
        self.axes: Axes = tuple(
            Axis(index, tuple(range(column.size)), column.labels, name)
            for index, (name, column) in enumerate(columns.items())
        )
        self.named = {axis.name: axis for axis in self.axes}
        """Every column and band, by name."""
        for name, band in bands.items():
            if band.column not in columns:
                raise ValueError(f"bands.{name}: there is no column {quoted(band.column)}.")
            index = self.named[band.column].column
            try:
                self.named[name] = band.axis(name, index, self.columns[index])
            except ValueError as error:
                raise ValueError(f"bands.{name}: {error}") from None
        self.target = None if target is None else self.named[target]
        self.outcome: Axes = () if self.target is None else (self.target,)
        """The target's axis, or nothing: what a table "by outcome" has as its last axis."""
        self.features: Axes = tuple(axis for axis in self.axes if axis is not self.target)
        self.rows_by_bin: dict[int, tuple[int, ...]] = {}
        """For a column that tells how many rows a person has, the most that each bin allows."""
        self.rules = tuple(self._rule(rule, n) for n, rule in enumerate(forbid, 1))
        self.cohorts = (
            None
            if workload.cohorts is None
            else self._workload(workload.cohorts, "cohorts", limits.MAX_COHORTS)
        )
        most = limits.MAX_TABLE_CELLS // cell_count(self.outcome)
        self.levels = tuple(
            dict.fromkeys(self._workload(level, "levels", most) for level in workload.levels or ())
        )
        self.links = tuple(
            dict.fromkeys(self._workload(sorted(pair), "links", most) for pair in workload.links)
        )

    def _axis(self, name: str, key: str) -> Axis:
        if name not in self.named:
            raise ValueError(f"{key}: there is no column or band {quoted(name)}.")
        return self.named[name]

    def _workload(self, names: Iterable[str], key: str, most: int) -> Axes:
        key = f"workload.{key}"
        axes = tuple(self._axis(name, key) for name in names)
        require_distinct((self.names[axis.column] for axis in axes), key)
        if self.target and any(axis.column == self.target.column for axis in axes):
            raise ValueError(f"{key}: leave the target out. Tables are split by it anyway.")
        if cell_count(axes) > most:
            raise ValueError(
                f"{key}: {' by '.join(quoted(axis.name) for axis in axes)} has "
                f"{cell_count(axes):,} cells, over the limit of {most:,}. Use bands."
            )
        return axes

    def _rule(self, rule: Mapping[str, Condition], number: int) -> Axes:
        key = f"forbid, rule {number}"
        if not rule:
            raise ValueError(f"{key}: it names no column, and so would forbid every row.")
        bins: dict[int, set[int]] = {}
        for name, condition in rule.items():
            axis = self._axis(name, key)
            try:
                matched = matching_bins(condition, axis, self.columns[axis.column])
            except ValueError as error:
                raise ValueError(f"{key}: {error}") from None
            bins[axis.column] = bins.get(axis.column, matched) & matched
        if not all(bins.values()):
            raise ValueError(f"{key}: its entries for one column share no value. Correct one.")
        # An entry that lists every value says nothing, and its axis would have an empty place.
        narrowing = {i: held for i, held in bins.items() if len(held) < self.axes[i].size}
        if not narrowing:
            raise ValueError(f"{key}: it lists every value, and so would leave no possible row.")
        return rule_axes(narrowing, self.axes)
