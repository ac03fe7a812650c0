"""Reading a file of published totals."""

import re
from typing import Any

import numpy as np

from cortec import limits
from cortec.errors import CortecError, quoted
from cortec.model.distribution import Distribution
from cortec.model.totals import Totals, calibrated
from cortec.model.tree.cliques import Tree
from cortec.model.tree.junction import Model
from cortec.model.where import group, named_axis
from cortec.schema.axis import Axis
from cortec.schema.model import Schema, layout
from cortec.schema.resolve import Layout
from cortec.schema.views import released
from cortec.tables.cells import as_text
from cortec.tables.code.coding import Coder
from cortec.tables.code.findings import Findings
from cortec.tables.read.header import search
from cortec.tables.read.opening import open_table
from cortec.tables.read.raw import pieces
from cortec.tables.read.source import Data, as_source

_TOTAL = "total"
_MOST = 1e15
# Only for reading that column's numbers as any table's are read.
_NUMBERS = {
    "name": "totals",
    "privacy": {"max_rows_per_person": 1},
    "columns": {_TOTAL: {"type": "real", "edges": [-_MOST, _MOST], "decimals": 0}},
}
_RANGE = re.compile(r"(?P<min>-?[\d.]+) *(?:(?:to|-|\N{EN DASH}) *(?P<max>-?[\d.]+)|\+)")


def read_totals(data: Data, schema: Schema) -> Totals:
    """Each row gives the `total` of those who have its values. An empty cell means every value."""
    source, numbers, people = as_source(data), Schema.from_dict(_NUMBERS), layout(released(schema))
    coder, findings = Coder(numbers, decimal=source.decimal, numbers=True), Findings()
    names, groups, counts = [], [], list[float]()
    with open_table(source, numbers) as table:
        found, faults = search(table.header, [_TOTAL], table.name)
        if faults:
            raise CortecError(f"{table.name} needs one column named total, beside the values.")
        others = [name for name in table.header if name != found[_TOTAL] and name]
        axes = [_axis(people, name, table.name) for name in others]
        for piece in pieces(table, [found[_TOTAL], *others]):
            if len(counts) + piece.batch.num_rows > limits.MAX_TOTALS:
                raise CortecError(
                    f"{table.name} has over {limits.MAX_TOTALS:,} totals. Give fewer."
                )
            coded = coder.code(piece.batch.select([0]), piece.rows, piece.file)
            findings.merge(coded.findings)
            lines = zip(*(as_text(own).to_pylist() for own in piece.batch.columns), strict=True)
            (read,) = np.asarray(coded.numbers)
            for row, count, line in zip(piece.rows, read, lines, strict=True):
                given = [(axis, cell) for axis, cell in zip(axes, line[1:], strict=True) if cell]
                try:
                    if not 0 <= count <= _MOST:
                        raise CortecError(f"a total is a number, 0 or more, not {quoted(line[0])}.")
                    groups.append(people.narrowing(_bins(people, given)))
                except CortecError as error:
                    raise CortecError(f"{table.name}, row {row:,}: {error}") from None
                words = (f"{axis.name}={quoted(cell)[1:-1]}" for axis, cell in given)
                names.append(", ".join(words) or "everyone")
                counts.append(count)
    findings.report(table.name)
    if not any(counts):
        raise CortecError(f"Every total in {table.name} is zero. Give at least one that is not.")
    totals = Totals(names, groups, np.array(counts))
    # Where every row is as likely as any other, only the totals themselves can disagree.
    calibrated(Distribution(Model(Tree(people, []))), totals, max(counts))
    return totals


def _axis(people: Layout, name: str, table: str) -> Axis:
    try:
        axis = named_axis(people, name)
    except CortecError as error:
        raise CortecError(f"{table}: {error}") from None
    if axis.column == people.weight:
        raise CortecError(f"{table}: totals are sums of {quoted(name)}. Leave that column out.")
    return axis


def _bins(people: Layout, given: list[tuple[Axis, str]]) -> dict[int, set[int]]:
    """By column, the bins that these cells name."""
    found: dict[int, set[int]] = {}
    for axis, cell in given:
        column = people.columns[axis.column]
        # A label comes first, since one may look like a range, or like a word for missing.
        readings: list[Any] = [cell, cell.removesuffix(".0")]
        if cell.casefold() in {own.casefold() for own in column.missing}:
            readings.append("")
        if column.spans and (ends := _RANGE.fullmatch(cell)):
            readings.append(ends.groupdict())
        for reading in readings:
            try:
                ((_, places),) = group(people, {axis.name: reading})
                break
            except CortecError:
                if reading is readings[-1]:
                    raise
        bins = set(np.flatnonzero(places[list(axis.group_of)]).tolist())
        found[axis.column] = found.get(axis.column, bins) & bins
        if not found[axis.column]:
            raise CortecError(f"no row can have {quoted(cell)} in {quoted(axis.name)} here.")
    return found
