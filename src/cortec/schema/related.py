"""Tables beneath a table of people, and the flat views through which they are counted.

The *people's view* has a row for each person: their own columns and, for each table beneath, their
number of rows and the value that those rows start from. Each table beneath has a *view* with a row
for each of its rows, which also holds all that comes before that row: the person, the row's
position, and the person's first and previous rows. Those columns are the view's *context*.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from cortec import limits
from cortec.errors import quoted
from cortec.schema.band import Band
from cortec.schema.base import Frozen, Text, Whole
from cortec.schema.column import Column
from cortec.schema.derived import Derived
from cortec.schema.resolve import Layout, Workload, WorkloadBeneath
from cortec.schema.rules import Condition

_EXACT_ROWS = 20  # numbers of rows up to this have a bin each, and larger ones share
_GROWTH = 1.25  # of those shared bins, so that a person's weight is within a fifth of the most


class RelatedTable(Frozen):
    """A table with any number of rows for each person, none too."""

    description: str = Field(default="", max_length=10_000)
    person: Text = Field(min_length=1)
    max_rows_per_person: Whole = Field(ge=1, le=limits.MAX_RELATED_ROWS)
    order: Text | None = Field(default=None, min_length=1)
    columns: dict[str, Column] = Field(min_length=1, max_length=limits.MAX_RELATED_COLUMNS)
    bands: dict[str, Band] = Field(default_factory=dict, max_length=limits.MAX_COLUMNS)
    derived: dict[str, Derived] = Field(default_factory=dict, max_length=limits.MAX_COLUMNS)
    output: tuple[Text, ...] = ()
    workload: WorkloadBeneath = Field(default_factory=WorkloadBeneath)
    forbid: tuple[dict[str, Condition], ...] = Field(default=(), max_length=limits.MAX_RULES)

    @model_validator(mode="before")
    @classmethod
    def _check_shape(cls, table: object) -> object:
        if isinstance(table, Mapping) and ("tables" in table or "parent" in table):
            raise ValueError(
                "tables nest only one deep. Give each row of the deeper table its person's key, "
                "and declare it beside this one."
            )
        if isinstance(table, Mapping) and isinstance(table.get("person"), list | tuple):
            raise ValueError(
                "`person` names one column. A row that belongs to several people, as in a "
                "many-to-many table, cannot be protected for each of them: give it one owner."
            )
        return table

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        order = (self.order or "").casefold()
        if order == self.person.casefold():
            raise ValueError("`order`: the key is the same in all of a person's rows. Name a time.")
        for name in (name for name in (*self.columns, *self.derived) if name.casefold() == order):
            column = self.columns.get(self.order or "")
            if column is None or column.nullable or column.special or column.after:
                raise ValueError(
                    f"`order`: spell it {quoted(name)}, and give every row a value there. It takes "
                    "no `nullable`, `special`, `after` or formula."
                )
        return self


@dataclass(frozen=True)
class Clock:
    """The released column that orders a person's rows, and the two that are worked out of it."""

    column: int
    start: int
    """The person's first value, among the people's columns."""
    gap: int
    """The distance from the row before."""


class View:
    """A table beneath, flattened. Attributes that name columns give their places in `layout`."""

    def __init__(self, name: str, table: RelatedTable, owner: str, people: Layout) -> None:
        self.name, self.limit = name, table.max_rows_per_person
        self.ordered = table.order is not None
        self._columns: dict[str, Column] = {}
        taken = {*table.columns, *table.bands, *table.derived}
        self.person = self._add(
            (f"{owner}.{key}" if key in taken else key, _copy(column))
            for key, column in zip(people.names, people.columns, strict=True)
        )
        """The people's view, column for column."""
        self.rows = people.names.index(_rows_name(name))
        self.position, self.remaining = self._add(
            [
                ("(position)", _whole(_doubling(1, self.limit))),
                ("(rows after it)", _whole([0, 1, 2, max(self.limit - 1, 2)])),
            ]
        )
        order = table.order if table.order in table.columns else None
        drawn = {key: column for key, column in table.columns.items() if key != order}
        self.first = self._add((f"{key} (first row)", or_none(drawn[key])) for key in drawn)
        if order is not None:
            drawn = {f"{order} (gap)": _gaps(table.columns[order]), **drawn}
        self.previous = self._add((f"{key} (row before)", or_none(drawn[key])) for key in drawn)
        gap = self._add(list(drawn.items())[: order is not None])
        self.own = self._add(table.columns.items())
        self.clock = None
        if order is not None:
            column = self.own[list(table.columns).index(order)]
            self.clock = Clock(column, people.names.index(_start_name(name, order)), gap[0])
        self.copied = (*gap, *(own for own in self.own if not self.clock or own != column))
        """The columns of which the next row holds a copy, matching `previous`."""
        self.layout = Layout(
            self._columns,
            table.bands,
            None,
            table.forbid,
            Workload(**table.workload.model_dump()),
            table.derived,
            context=range(min((*gap, *self.own))),
        )
        self.layout.weight = people.weight
        self.layout.incidental = self.layout.context - frozenset(self.person)
        if self.limit > 1:
            self.layout.standing = tuple(zip(self.previous, self.copied, strict=True))
        if self.clock:
            self.layout.timed = tuple(self.layout.axes[c] for c in (gap[0], self.clock.column))
        self.layout.rows_by_bin = {self.rows: self.rows_by_bin}
        self._check_rules()

    @cached_property
    def grid(self) -> Layout:
        """The layout with the row's own numbers and dates cut on their public grid."""
        return self.layout.gridded(self.own)

    @property
    def copies(self) -> list[tuple[int, int, int | None]]:
        """Each copied column, with its copies from the row before and from the first row."""
        firsts = [None] * (self.clock is not None) + [*self.first]
        return list(zip(self.copied, self.previous, firsts, strict=True))

    @property
    def rows_by_bin(self) -> tuple[int, ...]:
        """The most rows that a person has, by the bin of their number of rows."""
        return tuple(high for _, high in self.layout.columns[self.rows].spans)

    def _add(self, columns: Iterable[tuple[str, Column]]) -> tuple[int, ...]:
        start = len(self._columns)
        for name, column in columns:
            if name in self._columns:
                raise ValueError(f"the name {quoted(name)} is taken. Rename that column.")
            self._columns[name] = column
        return tuple(range(start, len(self._columns)))

    def _check_rules(self) -> None:
        for number, rule in enumerate(self.layout.rules, 1):
            if not any(axis.column in self.copied for axis in rule):
                raise ValueError(
                    f"forbid, rule {number}: name a column of this table other than its `order`."
                )


def summaries(name: str, table: RelatedTable) -> dict[str, Column]:
    """What the people's view holds of one table beneath."""
    limit = table.max_rows_per_person
    edges = list(range(min(limit, _EXACT_ROWS) + 1))
    while edges[-1] < limit:
        edges.append(min(round(edges[-1] * _GROWTH), limit))
    # The limit has a bin of its own: the noisy count of people whose rows may have been cut short.
    columns = {_rows_name(name): _whole([*edges, limit])}
    if table.order in table.columns:
        columns[_start_name(name, table.order)] = or_none(table.columns[table.order])
    return columns


def spans_of(column: Column) -> tuple[tuple[int, int], ...]:
    """Each bin's lowest and highest tick. The values of a category are one tick apart."""
    return column.spans or tuple((place, place) for place in range(len(column.values)))


def bins_at(column: Column, ticks: NDArray[np.integer]) -> NDArray[np.intp]:
    return np.searchsorted([low for low, _ in spans_of(column)[1:]], ticks, side="right")


def _rows_name(table: str) -> str:
    return f"{table} (rows)"


def _start_name(table: str, order: str) -> str:
    return f"{table} (first {order})"


def _copy(column: Column, **changes: object) -> Column:
    """The same bins, free of the column that it may come after."""
    keys = column.model_dump(exclude_defaults=True)
    if column.after:
        keys |= {"type": column.kind, "after": None, "format": None, "missing": ()}
    return Column.model_validate(keys | changes)


def or_none(column: Column) -> Column:
    """A column whose last bin also stands for a row that does not exist."""
    return _copy(column, nullable=True)


def _whole(edges: list[int]) -> Column:
    return Column(type="integer", edges=tuple(edges))


def _doubling(low: int, high: int) -> list[int]:
    """Edges from `low` to `high`, of bins that are 1, 1, 1, 2, 4 and so on wide."""
    steps = [0, 1, *(2**power + 1 for power in range(high.bit_length()))]
    return [*dict.fromkeys(low + step for step in steps if low + step <= high), high]


def _gaps(order: Column) -> Column:
    """The ticks from one row to the next. A first row has none."""
    spans = spans_of(order)
    ticks = _doubling(0, spans[-1][1] - spans[0][0])
    return Column(type="integer", edges=tuple(ticks), nullable=True)
