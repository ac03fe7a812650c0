"""Summaries: columns that are worked out from the rows beneath.

The curator declares some. Others are added for every table: its number of rows, and the time that
they start from. Real and synthetic rows are summarised by the same code.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cortec.errors import quoted
from cortec.schema.axis import Axes
from cortec.schema.cells import Places, breaks_a_rule, row_cells
from cortec.schema.column import Column
from cortec.schema.grid import bins_at, doubling, whole_numbers
from cortec.schema.keys import Range, Summary, SummaryKind
from cortec.schema.resolve import Layout
from cortec.schema.ruler import Numbers, tidied
from cortec.schema.table import RelatedTable

_EXACT_ROWS = 20  # numbers of rows up to this have a bin each, and larger ones share
# Each shared bin starts this many times higher than the last. Rows are weighted for the top of
# their bin, so a person's total weight falls short by a fifth at most.
_GROWTH = 1.25
_FEW_VALUES = 12  # a category with no more values gets an "any row has it" summary for each


@dataclass(frozen=True)
class Summarised:
    """A summary, resolved against the view of the table whose rows it takes."""

    table: str
    place: int
    """The summary's index among the columns of the view that holds this object."""
    kind: SummaryKind
    source: int | None = None
    match: Axes = ()
    """The rows that it takes lie in the last cell of these axes. With none, it takes all."""
    bins: tuple[int, ...] = ()
    """For a category, the summary's bin for each bin of the source."""

    @classmethod
    def of(cls, layout: Layout, place: int, own: Sequence[int]) -> Self:
        """Resolve the summary at index `place`. The summarised table's columns are at `own`."""
        column, key = layout.columns[place], f"the summary {quoted(layout.names[place])}"
        summary = column.summary
        assert summary is not None
        for name in (*summary.where, *filter(None, [summary.source])):
            known = name in (layout.names if name == summary.source else layout.named)
            if not known or layout.named[name].column not in own:
                raise ValueError(f"{key} names {quoted(name)}, which is no counted column here.")
        taken = layout.matching(summary.where, key)
        source = None if summary.source is None else layout.named[summary.source].column
        bins: tuple[int, ...] = ()
        if source is not None:
            of = layout.columns[source]
            present = set(range(len(of.spans or of.values)))
            taken[source] = taken.get(source, present) & present
            if not taken[source]:
                raise ValueError(f"{key} takes only rows with no value. Correct its `where`.")
            places = {value: bin_ for bin_, value in enumerate(column.values)}
            bins = tuple(places.get(label, column.size - 1) for label in of.labels) * bool(places)
        return cls(summary.table, place, summary.kind, source, layout.narrowing(taken), bins)

    @property
    def reads(self) -> set[int | None]:
        return {self.source, *(axis.column for axis in self.match)}

    def matches(self, layout: Layout, codes: Places) -> NDArray[np.bool_]:
        return breaks_a_rule(codes, [layout.over(self.match)])

    def over(
        self,
        column: Column,
        layout: Layout,
        codes: Places,
        values: Mapping[int, Numbers],
        owner: NDArray[np.intp],
        owners: int,
    ) -> tuple[NDArray[np.intp], Numbers]:
        """Each owner's bin of `column`, and value. The rows are sorted by owner, and in order."""
        rows = np.flatnonzero(self.matches(layout, codes))
        sizes = np.bincount(owner[rows], minlength=owners)
        found, none = sizes.astype(np.float64), (sizes == 0) & (self.kind != "count")
        if self.source is not None:
            if self.bins:
                bins = row_cells(codes, layout.over((layout.declared.axes[self.source],)))
                each = np.array(self.bins, np.float64)[bins[rows]]
            else:
                each = _clamped(
                    layout.columns[self.source], codes[self.source], values[self.source]
                )[rows]
            if self.kind == "sum":
                total, size = (np.bincount(owner[rows], x, owners) for x in (each, np.abs(each)))
                found = tidied(total.astype(np.float64), size.astype(np.float64))
                none &= column.nullable
            else:
                ends = np.cumsum(sizes) - (sizes if self.kind == "first" else 1)
                found = np.append(each, 0)[ends]
        bins = found.astype(np.intp) if self.bins else bins_at(column, column.ruler.ticks_to(found))
        return np.where(none, column.size - 1, bins), np.where(none, np.nan, found)


def _clamped(column: Column, bins: Places, values: Numbers) -> Numbers:
    """The values clamped to the edges, as they are when counted. With `after`, none is clamped."""
    ends = np.full((2, column.size), 1e200) * [[-1], [1]]
    scales = [(kind.column, column.bins_of(kind)) for kind in column.kinds]
    for own, held in () if column.after else scales or [(column, range(column.size))]:
        ends[:, held] = [[own.cuts[0]], [own.cuts[-1]]]
    return np.asarray(values.clip(*ends[:, bins]))


def rows_name(table: str) -> str:
    return f"{table} (rows)"


def start_name(table: str, order: str) -> str:
    return f"{table} (first {order})"


def added(name: str, table: RelatedTable, above: Mapping[str, Column]) -> dict[str, Column]:
    """The summaries of a table that its parent always gets, beside the declared columns `above`."""
    limit, count = table.limit, Summary(table=name, count=True)
    edges = list(range(min(limit, _EXACT_ROWS) + 1))
    while edges[-1] < limit:
        edges.append(min(round(edges[-1] * _GROWTH), limit))
    # The limit has a bin of its own: the noisy count of people whose rows may have been cut short.
    found = {rows_name(name): whole_numbers([*edges, limit], summary=count)}
    if table.order in table.columns:
        first = Summary(table=name, first=table.order)
        found[start_name(name, table.order)] = or_none(table.columns[table.order], summary=first)
    # To draw the last of some rows, or their sum, one must know how many they are.
    counts = [count, *(column.summary for column in above.values())]
    for key, column in above.items():
        own = column.summary
        if not own or own.table != name or own.kind not in ("last", "sum"):
            continue
        if source := table.columns.get(own.source or ""):
            present = {str(own.source): source.values or (Range(),)}
            where = (present if source.nullable or source.special else {}) | own.where
            if (its := Summary(table=name, count=True, where=where)) not in counts:
                counts.append(its)
                found[f"{key} (rows taken)"] = whole_numbers(doubling(0, limit), summary=its)
    return found


def offered(
    name: str, layout: Layout, own: Sequence[int], limit: int
) -> Iterator[tuple[str, Column, Summarised]]:
    """What a later table may depend on: the first row's values, and which values any row has."""
    for place in own:
        column = or_none(layout.columns[place])
        same = tuple(range(layout.columns[place].size))
        first = Summarised(name, -1, "first", place, (), same)
        yield f"{name}: {layout.names[place]} (first row)", column, first
    for place in own if limit > 1 else ():
        values = layout.columns[place].values
        for bin_, value in enumerate(values if 1 < len(values) <= _FEW_VALUES else ()):
            some = Summarised(name, -1, "count", None, layout.narrowing({place: {bin_}}))
            words = f"{name}: any {layout.names[place]} of {value}"
            yield words, whole_numbers([0, 1, 1]), some


def or_none(column: Column, **changes: object) -> Column:
    """A nullable copy of the column, with no bounds. Missing also means that there is no row."""
    dropped = {"at_least", "at_most", "summary", "discovered"}
    keys = column.model_dump(exclude_defaults=True, exclude=dropped)
    if column.after:
        keys |= {"type": column.kind, "after": None, "format": None, "missing": ()}
    return Column.model_validate(keys | {"nullable": True} | changes)


def fitted(name: str, column: Column, table: RelatedTable) -> Column:
    """The summary's column, checked to hold every value that the rows beneath can give it."""
    summary = column.summary
    assert summary is not None
    source, problem = table.columns.get(summary.source or ""), ""
    if column.special or column.other is not None or column.groups:
        problem = "it is not read from a file, so it takes no `special`, `groups` or `other`"
    elif summary.kind in ("first", "last") and not column.nullable:
        problem = "it is missing where there is no such row. Set `nullable = true`"
    elif summary.kind in ("first", "last") and not table.order and table.limit > 1:
        problem = f"{quoted(summary.table)} has no `order`, and so no {summary.kind} row"
    elif summary.count:
        problem = "" if _holds(column, whole_numbers([0, 1])) else 'a count is an "integer"'
    elif source is None:
        problem = f"{quoted(summary.table)} has no counted column {quoted(summary.source)}"
    elif summary.sum and (
        source.type not in ("integer", "real", "duration") or source.ruler.packing
    ):
        problem = f"{quoted(summary.sum)} is not an amount, and has no sum"
    else:
        wanted = summary.where.get(source.by or "")
        scales = [k.column for k in source.kinds if wanted is None or k.name in wanted] or [source]
        if column.type == "real" and column.decimals is None:
            places = max(own.places for own in (column, *scales))
            column = Column.model_validate(dict(column.model_dump(), decimals=places))
        if not all(_holds(column, own) for own in scales):
            problem = (
                f"it must hold every value of {quoted(summary.source)}. Give it the same type, "
                "with the same `values`, or as many `decimals` and no coarser `step`"
            )
    if problem:
        raise ValueError(f"columns.{name}.summary: {problem}.")
    return column


def _holds(column: Column, source: Column) -> bool:
    if source.values or column.values:
        return bool(source.values) and set(source.values) <= set(column.values)
    unit, step = (
        Decimal(1 if own.after else own.ruler.step).scaleb(-own.places) for own in (column, source)
    )
    alike = column.type == source.type or {column.type, source.type} == {"integer", "real"}
    return alike and column.ruler.packing == source.ruler.packing and not step % unit
