"""Reading a file of published totals."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from cortec import limits
from cortec.errors import CortecError, quoted
from cortec.model.distribution import Distribution
from cortec.model.totals import CLOSE, Totals, calibrated
from cortec.model.tree.cliques import Tree
from cortec.model.tree.junction import Model
from cortec.model.where import SIGNS, group, named_axis, passes_an_edge
from cortec.progress import log
from cortec.schema.axis import Axes, Axis
from cortec.schema.column import BOOLEANS, Column
from cortec.schema.model import Schema, layout
from cortec.schema.resolve import Layout
from cortec.schema.views import released
from cortec.tables.categories import TRUTHS
from cortec.tables.cells import as_text
from cortec.tables.code.coding import Coder
from cortec.tables.code.findings import Findings
from cortec.tables.numbers import Mark
from cortec.tables.read.header import search
from cortec.tables.read.opening import open_table
from cortec.tables.read.raw import pieces
from cortec.tables.read.source import Data, Source, as_source

_TOTAL = "total"
_MOST = 1e15
# Only for reading that column's numbers as any table's are read.
_NUMBERS = {
    "name": "totals",
    "privacy": {"max_rows_per_person": 1},
    "columns": {_TOTAL: {"type": "real", "edges": [-_MOST, _MOST], "decimals": 0}},
}
_INDEX = re.compile(r"|Unnamed: \d+|__index_level_\d+__")  # the headers of row numbers
_RANGES = (
    re.compile(r"(?P<min>-?[\d.]+) *(?:-|\N{EN DASH}) *(?P<max>-?[\d.]+)"),
    re.compile(r"(?P<min>\S+) +to +(?P<max>\S+)"),
    re.compile(r"(?P<min>\S+) *\+"),
    *(re.compile(rf"{sign} *(?P<{end}>[^\s=]+)") for sign, end in SIGNS.items()),
)
_EVERY = ("all", _TOTAL)  # how published tables mark a margin
_Cells = list[tuple[Axis, str]]


def read_totals(data: Data, schema: Schema) -> Totals:
    """Each row gives the `total` of those who have its values. An empty cell means every value."""
    people, names, groups, counts = layout(released(schema)), [], [], []
    first, too_wide = dict[Axes, tuple[int, float]](), dict[str, str]()
    for table, row, count, cells in _lines(as_source(data), people):
        try:
            own = people.narrowing(_bins(people, cells, too_wide))
            earlier, other = first.setdefault(own, (row, count))
            if abs(count - other) > CLOSE * count + 1:
                raise CortecError(
                    f"its total contradicts that of row {earlier:,}, which has the same values. "
                    "An empty cell means every value, so fill in any merged cells, and write "
                    "(missing) for those who have none."
                )
        except CortecError as error:
            raise CortecError(f"{table}, row {row:,}: {error}") from None
        words = (f"{axis.name}={quoted(cell)[1:-1]}" for axis, cell in cells)
        names.append(", ".join(words) or "everyone")
        groups.append(own)
        counts.append(count)
    if not any(counts):
        raise CortecError(f"Every total in {table} is zero. Give at least one that is not.")
    for name, cell in too_wide.items():
        log.warning(
            f"{table}: the range {quoted(cell)} passes the edges of {quoted(name)}. Its whole "
            "total goes to the values inside them, so check that it counts nobody else."
        )
    totals = Totals(names, groups, np.array(counts))
    # Where every row is as likely as any other, only the totals themselves can disagree.
    calibrated(Distribution(Model(Tree(people, []))), totals, max(counts))
    return totals


def _lines(source: Source, people: Layout) -> Iterator[tuple[str, int, float, _Cells]]:
    """The table's name, and each row's number, total and cells that are not empty."""
    numbers, findings = Schema.from_dict(_NUMBERS), Findings()
    coder = Coder(numbers, decimal=source.decimal, numbers=True)
    with open_table(source, numbers) as table:
        found, faults = search(table.header, [_TOTAL], table.name)
        if faults:
            raise CortecError(f"{table.name} needs one column named total, beside the values.")
        others = [name for name in table.header if name != found[_TOTAL]]
        axes = [None if _INDEX.fullmatch(n) else _axis(people, n, table.name) for n in others]
        for piece in pieces(table, [found[_TOTAL], *others]):
            coded = coder.code(piece.batch.select([0]), piece.rows, piece.file)
            findings.merge(coded.findings)
            if findings.rows > limits.MAX_TOTALS:
                raise CortecError(
                    f"{table.name} has over {limits.MAX_TOTALS:,} totals. Give fewer."
                )
            # Totals are mostly large and whole, so 2.728 is as doubtful here as 2,728.
            if Mark.POINT not in findings.marks and Mark.DOUBTFUL_POINT in findings.marks:
                findings.marks[Mark.COMMA] = findings.marks[Mark.DOUBTFUL_POINT]
            if doubts := findings.doubts(table.name):
                raise CortecError(doubts[0])
            lines = zip(*(as_text(own).to_pylist() for own in piece.batch.columns), strict=True)
            (read,) = np.asarray(coded.numbers)
            for row, count, (written, *line) in zip(piece.rows, read, lines, strict=True):
                place, cells = f"{table.name}, row {row:,}", list(zip(axes, line, strict=True))
                if not 0 <= count < _MOST:
                    raise CortecError(
                        f"{place}: a total is a number from 0 to 1e15, not {quoted(written)}."
                    )
                for cell in (c for axis, c in cells if c and not axis and not c.isdigit()):
                    raise CortecError(f"{place}: {quoted(cell)} is in a column with no name.")
                yield table.name, row, count, [(a, cell) for a, cell in cells if a and cell]
    findings.report(table.name)


def _axis(people: Layout, name: str, table: str) -> Axis:
    try:
        axis = named_axis(people, name)
    except CortecError as error:
        raise CortecError(f"{table}: {error}") from None
    if axis.column == people.weight:
        raise CortecError(f"{table}: totals are sums of {quoted(name)}. Leave that column out.")
    if (start := people.columns[axis.column].after) and axis.name in people.names:
        raise CortecError(
            f"{table}: the release counts {quoted(name)} only by how far it lies after "
            f"{quoted(start)}, so it takes no totals. Leave that column out."
        )
    return axis


def _bins(people: Layout, cells: _Cells, too_wide: dict[str, str]) -> dict[int, set[int]]:
    """By column, the bins that these cells name. A range that passes an edge is also noted."""
    found: dict[int, set[int]] = {}
    for axis, cell in cells:
        column, refusal = people.columns[axis.column], None
        for reading in _readings(column, cell):
            try:
                ((_, places),) = group(people, {axis.name: reading})
                break
            except CortecError as error:
                refusal = error if isinstance(reading, dict) else refusal or error
        else:
            if cell.casefold() in _EVERY:
                continue
            raise CortecError(f"{refusal} For every value, leave the cell empty.")
        if isinstance(reading, dict) and passes_an_edge(column, reading.values()):
            too_wide.setdefault(axis.name, cell)
        bins = set(np.flatnonzero(places[list(axis.group_of)]).tolist())
        found[axis.column] = found.get(axis.column, bins) & bins
        if not found[axis.column]:
            raise CortecError(f"no row can have {quoted(cell)} in {quoted(axis.name)} here.")
    return found


def _readings(column: Column, cell: str) -> Iterator[Any]:
    """A label comes first, since one may look like a range, or like a word for missing."""
    yield from (cell, word := cell.removesuffix(".0").casefold())
    if word in {own.casefold() for own in column.missing}:
        yield ""
    if column.type == "boolean" and word in TRUTHS:
        yield BOOLEANS[TRUTHS[word]]
    if column.spans:
        yield from (ends.groupdict() for own in _RANGES if (ends := own.fullmatch(cell)))
