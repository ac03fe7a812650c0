"""The flat views through which related tables are counted.

The *people's view* has a row for each person: their own columns and, for each table beneath, their
number of rows and the value that those rows start from. Each table beneath has a *view* with a row
for each of its rows, which also holds all that comes before that row: the rows above it, its
position, the first and previous rows of its parent, and summaries of the tables beside it. Those
columns are the view's *context*. A row's *parent* is the person, or the row between the two.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from cortec import limits
from cortec.errors import quoted
from cortec.schema.axis import Axes, Axis, cell_count
from cortec.schema.cells import Places, narrow_cells
from cortec.schema.column import Column
from cortec.schema.grid import doubling, spans_of, whole_numbers
from cortec.schema.keys import Condition, Summary, Workload
from cortec.schema.resolve import Layout
from cortec.schema.summaries import Summarised, offered, or_none, rows_name, start_name
from cortec.schema.table import RelatedTable

_MOST_BESIDE = 40  # summaries of earlier tables in one view: each is a candidate with every column


class View:
    """A table beneath, flattened. Attributes that name columns give their places in `layout`."""

    def __init__(
        self,
        name: str,
        table: RelatedTable,
        columns: Mapping[str, Column],
        people: tuple[str, Layout],
        parent: "View | None" = None,
        earlier: Sequence["View"] = (),
    ) -> None:
        """`columns` are the table's own, with those that are added for any tables beneath it."""
        self.name, self.parent, self.limit = name, parent, table.limit
        self.owner = parent.name if parent else None
        """The name of the table between this one and the people, if there is one."""
        self.reach: int = self.limit * (parent.reach if parent else 1)
        """The most rows of one person."""
        self.ordered = table.order is not None
        self._columns: dict[str, Column] = {}
        above = parent.layout if parent else people[1]
        self.sources: tuple[int, ...] = (
            (*parent.above, *parent.own) if parent else tuple(range(len(above.names)))
        )
        """For each column `above`, its place in the parent's view."""
        self.above: tuple[int, ...] = self._add(self._from_above(table, above, people[0]))
        """The people's view, column for column, and then the columns of any row between."""
        self.parent_own: tuple[int, ...] = self.above[len(parent.above) if parent else 0 :]
        self.rows = self.sources.index(above.names.index(rows_name(name)))
        counter = list(self._columns.values())[self.rows]
        self.rows_by_bin = tuple(high for _, high in counter.spans)
        """The most rows that a parent has, by the bin of its number of rows."""
        # The guarantee rests on this column's bins, so no other may ever stand in for it.
        if counter.summary != Summary(table=name, count=True):
            raise ValueError(f"the name {quoted(rows_name(name))} is taken. Rename that column.")
        self.position, self.remaining = self._add(
            [
                ("(position)", whole_numbers(doubling(1, max(self.limit, 2)))),
                ("(rows after it)", whole_numbers([0, 1, 2, max(self.limit - 1, 2)])),
            ]
        )
        order = table.order if table.order in columns else None
        drawn = {key: column for key, column in columns.items() if key != order}
        self.first = self._add((f"{key} (first row)", or_none(drawn[key])) for key in drawn)
        if order is not None:
            drawn = {f"{order} (gap)": _gaps(columns[order]), **drawn}
        self.previous = self._add((f"{key} (row before)", or_none(drawn[key])) for key in drawn)
        gap = self._add(list(drawn.items())[: order is not None])
        self.own: tuple[int, ...] = self._add(columns.items())
        self.written = self.own[: len(table.columns)]
        """Those of its own columns that the schema declares."""
        self.timed = order is not None
        """Whether the column that orders a parent's rows is released."""
        self.time = self.start = self.gap = -1
        """The ordering column, the parent's first value of it, and the gap since the row before.
        All three are -1 unless the view is `timed`."""
        if order is not None:
            self.time, self.gap = self.own[list(columns).index(order)], gap[0]
            self.start = self.sources.index(above.names.index(start_name(name, order)))
        self.copied = (*gap, *(place for place in self.own if place != self.time))
        """The columns of which the next row holds a copy, matching `previous`."""
        offers = [own for view in reversed(earlier) for own in view._offers()]
        offers = sorted(offers, key=lambda own: own[2].kind == "count")[:_MOST_BESIDE]
        beside = self._add(own[:2] for own in offers)
        self.beside = tuple(replace(o[2], place=i) for o, i in zip(offers, beside, strict=True))
        """Summaries of the earlier tables beneath the same parent."""
        layout = Layout(
            self._columns,
            table.bands,
            None,
            (),
            Workload(**table.workload.model_dump()),
            table.derived,
            context=(*range(min((*gap, *self.own))), *beside),
        )
        self.layout: Layout = layout
        layout.weight = people[1].weight
        layout.positive = {key: own for key, own in above.positive.items() if key not in columns}
        layout.beside = frozenset(beside)
        layout.incidental = layout.context - set(self.above)
        if self.limit > 1:
            layout.standing = tuple(zip(self.previous, self.copied, strict=True))
        if self.timed:
            layout.timed = tuple(layout.axes[c] for c in (self.gap, self.time))
        layout.rows_by_bin = above.rows_by_bin | {self.rows: self.rows_by_bin}
        layout.forbidden = tuple(self._rule(rule, n) for n, rule in enumerate(table.forbid, 1))
        stated = tuple(own for rule in layout.forbidden for own in self._with_kin(rule))
        layout.stated, layout.rules = layout.stated + stated, layout.rules + stated
        self.summaries = tuple(
            Summarised.of(layout, place, self.own)
            for place in self.above
            if (summary := layout.columns[place].summary) and summary.table == name
        )
        """The columns above that are worked out from these rows."""
        self.steering = tuple(
            own
            for own in self.summaries
            if own.place in self.parent_own and own.place not in (self.rows, self.start)
        )
        """The parent's summaries that drawn rows are steered to match. This leaves out the number
        of rows and the first time, which every table has."""
        self.unique = tuple(self._own(key, "unique") for key in table.unique)
        layout.steered = tuple(self._steered())

    @cached_property
    def grid(self) -> Layout:
        """The layout with the row's own numbers and dates cut on their public grid."""
        return self.layout.gridded(self.own)

    @property
    def copies(self) -> list[tuple[int, int, int | None]]:
        """Each copied column, with its copies from the row before and from the first row."""
        firsts = [None] * self.timed + [*self.first]
        return list(zip(self.copied, self.previous, firsts, strict=True))

    @property
    def same_time(self) -> Axes:
        """If `timed`, an axis whose last place holds the rows at the same time as the one
        before."""
        return self.layout.narrowing({self.gap: {0}}) if self.timed else ()

    @property
    def distinct(self) -> Axes:
        """The axes on which `unique` is kept. Of a time, it only matters whether it ties."""
        others = tuple(self.layout.axes[place] for place in self.unique if place != self.time)
        return (*(self.same_time if self.time in self.unique else ()), *others)

    @property
    def exacting(self) -> bool:
        """Whether drawn rows must still be held to a summary, a limit or `unique`."""
        return bool(self.unique or self.layout.bounds or len(self.summaries) > 1 + self.timed)

    def rests_on(self, axes: Iterable[Axis]) -> list[str]:
        """The tables that give a model of these axes its context: its parent, and some beside."""
        columns = {axis.column for axis in axes}
        sides = (own.table for own in self.beside if own.place in columns)
        return list(dict.fromkeys((*filter(None, [self.owner]), *sides)))

    def count_of(self, match: Axes) -> int | None:
        """The parent's column that counts these rows, if there is one."""
        counts = (own.place for own in self.steering if own.kind == "count" and own.match == match)
        return next(counts, None) if match else self.rows

    def copy_earlier(self, layout: Layout, codes: Places, parent: NDArray[np.intp]) -> None:
        """Fill in the copies of earlier rows. Each parent's rows lie together, and in order."""
        here, starts = np.arange(len(parent)), np.searchsorted(parent, parent)
        for column, *copies in self.copies:
            bins = narrow_cells(codes, layout.over((self.layout.axes[column],)))
            for copy, rows in zip(copies, (here - 1, starts), strict=True):
                if copy is not None:
                    none = np.uint16(layout.columns[copy].size - 1)
                    codes[copy] = np.where(here == starts, none, bins[rows])

    def home(self, place: int) -> "tuple[View | None, int]":
        """The view in which a column is drawn, or None for the people's, and its place there."""
        if place not in self.above:
            return self, place
        return self.parent.home(self.sources[place]) if self.parent else (None, place)

    def _add(self, columns: Iterable[tuple[str, Column]]) -> tuple[int, ...]:
        start = len(self._columns)
        for name, column in columns:
            if name in self._columns:
                raise ValueError(f"the name {quoted(name)} is taken. Rename that column.")
            self._columns[name] = column
        return tuple(range(start, len(self._columns)))

    def _from_above(
        self, table: RelatedTable, above: Layout, people: str
    ) -> Iterator[tuple[str, Column]]:
        """The columns above. One whose name this table also has gets its own table's as a
        prefix."""
        taken, names = {*table.columns, *table.bands, *table.derived}, {}
        for place in self.sources:
            owner = self.parent.name if self.parent and place in self.parent.own else people
            key = above.names[place]
            names[key] = f"{owner}.{key}" if key in taken else key
        for key, column in ((above.names[i], above.columns[i]) for i in self.sources):
            free = {"at_least": None, "at_most": None, "after": names.get(column.after or "")}
            yield names[key], column.model_copy(update=free)

    def _offers(self) -> Iterator[tuple[str, Column, Summarised]]:
        own = [place for place in self.written if place in self.copied]
        return (o for o in offered(self.name, self.layout, own, self.limit) if len(o[0]) < 200)

    def _own(self, name: str, key: str) -> int:
        if name not in self.layout.names or self.layout.names.index(name) not in self.written:
            raise ValueError(f"{key}: {quoted(name)} is not among this table's `columns`.")
        return self.layout.names.index(name)

    def _rule(self, rule: Mapping[str, Condition], number: int) -> Axes:
        key, layout = f"forbid, rule {number}", self.layout
        entries: dict[str, dict[str, Condition]] = {"": {}, "previous": {}, "first": {}}
        for name, condition in rule.items():
            row, _, rest = name.partition(".")
            if name in layout.named or row not in entries:
                row, rest = "", name
            entries[row][rest] = condition
        bins = layout.matching(entries.pop(""), key)
        named = any(place in self.copied for place in bins)
        for side, (row, own) in enumerate(entries.items(), 1):
            for place, matched in layout.matching(own, key).items():
                copy = next((kin[side] for kin in self.copies if kin[0] == place), None)
                if copy is None or not self.ordered:
                    raise ValueError(
                        f"{key}: `{row}.` needs an `order`, and names another column of this table."
                    )
                bins[copy], named = matched, True
        if any(entries.values()):  # a first row has no row before it
            bins[self.position] = set(range(1, layout.axes[self.position].size))
        if not named or not (axes := layout.narrowing(bins)):
            raise ValueError(
                f"{key}: name some values of a column of this table other than its `order`."
            )
        return axes

    def _with_kin(self, rule: Axes) -> Iterator[Axes]:
        """A rule, with those that follow from it for the first row and for the row before."""
        bins = {axis.column: set(axis.groups[-1]) for axis in rule}
        yield rule
        if bins.pop(self.position, None) is None:
            return
        previous = dict(zip(self.previous, self.copied, strict=True))
        first = {copy: own for own, _, copy in self.copies if copy is not None}
        later = {self.position: set(range(1, self.layout.axes[self.position].size))}
        more = {self.remaining: {1, 2}}
        kin = []
        if previous.keys().isdisjoint(bins):  # the first row is its own first row
            kin = [(first, {self.position: {0}})]
        elif not self.layout.drawn(rule):  # no row may follow, so that one must be the last
            kin = [(previous | first, more | {self.position: {0}}), (previous, more | later)]
        if self.timed and first.keys().isdisjoint(bins):
            # Two rows at one time may be read in either order, so the rule holds both ways round.
            swapped = previous | {own: copy for copy, own in previous.items()}
            kin.append((swapped, later | {self.gap: {0}}))
        for moved, found in kin:
            for place, own in bins.items():
                at = moved.get(place, place)
                found[at] = found.get(at, set(range(self.layout.axes[at].size))) & own
            if all(found.values()):
                yield self.layout.narrowing(found)

    def _steered(self) -> Iterator[Axes]:
        for own in self.steering:
            tied = own.kind in ("first", "last") and own.source != self.time
            yield (*self.same_time, *own.match) if tied else own.match
        if cell_count(self.distinct) > limits.MAX_TABLE_CELLS:
            raise ValueError("unique: these columns have too many bins together. Name fewer.")
        yield self.distinct


def _gaps(order: Column) -> Column:
    """The ticks from one row to the next. A first row has none."""
    spans = spans_of(order)
    return whole_numbers(doubling(0, spans[-1][1] - spans[0][0]), nullable=True)
