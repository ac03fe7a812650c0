"""What text files and sheets share: a title above the header, and rows that hold no record."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cortec.errors import CortecError, quoted
from cortec.progress import log
from cortec.schema.model import Schema
from cortec.tables.arrays import from_numpy, to_numpy
from cortec.tables.cells import is_blank, is_empty
from cortec.tables.code.numbers import parse_number
from cortec.tables.read.header import check_width, column_names, named_in, places_of, wanted_columns
from cortec.tables.read.raw import Piece
from cortec.tables.read.source import Source

TOP_ROWS = 100  # the header is among a file's first rows
_TITLE_CELLS = 2  # the most that a title fills

Rows = Sequence[Sequence[str]]


def filled_width(row: Sequence[str | None]) -> int:
    """The length of a row without its empty cells at the end."""
    return next((len(row) - i for i, c in enumerate(reversed(row)) if c and not c.isspace()), 0)


def header_row(rows: Rows, schema: Schema | None) -> int:
    """Which row is the header: the first that names most of the schema's columns, if any does."""
    named = [named_in(row, wanted_columns(schema)) for row in rows] if schema else []
    if any(named):
        return named.index(max(named))
    # A title fills a cell or two. A header fills nearly as many as the fullest row below it.
    filled = list(map(_filled, rows))
    widths = Counter(len(row) for row, count in zip(rows, filled, strict=True) if count)
    usual = max(widths, key=lambda width: (widths[width], width), default=0)
    most = max((n for row, n in zip(rows, filled, strict=True) if len(row) == usual), default=0)
    for i, count in enumerate(filled):
        unnamed_index = count == most - 1 > 0 and not rows[i][0].strip()
        if 3 * count > 2 * most or unnamed_index:
            return i
    return 0


def read_top(
    rows: Rows, source: Source, schema: Schema | None, table: str
) -> tuple[list[str], int]:
    """From a file's first rows: the names of its columns, and how many rows precede its data."""
    check_width(max(map(len, rows), default=0), table)
    if not any(map(filled_width, rows)):
        raise CortecError(f"{table} is empty. Check that it was saved in full.")
    if not source.header:
        first = next(row for row in rows if filled_width(row))
        expected = len(source.columns or (schema.columns if schema else first))
        width = expected if filled_width(first) <= expected <= len(first) else len(first)
        return column_names(None, width, source.columns, schema, table), 0
    place = _below_title(rows, len(source.columns)) if source.columns else header_row(rows, schema)
    header, below = rows[place], [row for row in rows[place + 1 :] if filled_width(row)]
    # A row with notes beside it can outdo the header, and its cells would be published as names.
    passed = [i for i, row in enumerate(rows[:place]) if _filled(row) > _TITLE_CELLS]
    if schema is None and passed:
        raise CortecError(
            f"{table}: the header may be row {passed[0] + 1} or row {place + 1}. Delete what "
            "stands above the header or beside the table, or name the columns with --columns."
        )
    if schema is None and source.columns is None and _is_record(header, below):
        raise CortecError(
            f"{table} seems to have no header: row {place + 1} looks like the rows below it. Pass "
            "--no-header. If that row is the header, name the columns with --columns."
        )
    width = len(header)
    # R leaves the column of row names out of the header, and some writers end it in a separator.
    if source.columns and len(source.columns) in (filled_width(header), *map(len, below[:1])):
        width = len(source.columns)
    return column_names(header, width, source.columns, schema, table), place + 1


def _filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _below_title(rows: Rows, columns: int) -> int:
    """The place of a header whose names are not used. No row below it has a say.

    A search for the names would find someone's cell, and drop everyone above it.
    """
    title = min(_TITLE_CELLS, columns // 3)
    return next((i for i, row in enumerate(rows) if _filled(row) > title), 0)


def _is_record(header: Sequence[str], below: Rows) -> bool:
    """Whether a first row holds someone's values, which must not become a schema's names."""
    cells = [cell.strip() for cell in header]
    numbers = [number for number in map(parse_number, cells) if number is not None]
    rising = len(numbers) > 1 and numbers == sorted(set(numbers))  # years, or 0, 1, 2
    if numbers and not (rising and all(number.is_integer() for number in numbers)):
        alike = sum(
            (parse_number(a) is None) == (parse_number(b.strip()) is None)
            for a, b in zip(cells, below[0] if below else [], strict=False)
        )
        if alike > 0.9 * len(cells):
            return True
    words = {i: cell for i, cell in enumerate(cells) if cell and parse_number(cell) is None}
    recurring = sum(any(i < len(r) and r[i].strip() == w for r in below) for i, w in words.items())
    return 2 * recurring > len(words)


class Body:
    """Turns the rows below a header into pieces, leaving out those with nothing in any cell."""

    def __init__(
        self, table: str, header: Sequence[str], columns: Sequence[str], schema: Schema | None
    ) -> None:
        self._table = table
        self._columns = list(columns)
        self._places = places_of(header, columns)
        self._all_nullable = (
            schema is not None
            and not schema.privacy.person
            and all(column.nullable for column in schema.columns.values())
        )
        self._skipped = 0
        self._last = ("", 0)

    def piece(self, cells: Sequence[pa.Array], rows: NDArray[np.int64]) -> Piece:
        """`cells` has every column of the file: a row with an identifier alone is still a row."""
        blank = np.ones(len(rows), bool)
        for column in cells:
            if blank.any():
                blank &= is_blank(column)
        if self._all_nullable and blank.any():
            # An empty text in the first cell alone is how a row of missing values is written.
            present = [to_numpy(column.is_valid()) for column in cells]
            blank &= ~(present[0] & (sum(present) == 1) & is_empty(cells[0]))
            self._skipped += int(blank.sum())
        if not blank.all():
            last = int(np.flatnonzero(~blank)[-1])
            texts = ((column[last].as_py() or "").strip() for column in cells)
            self._last = next(filter(None, texts), ""), int(rows[last])
        batch = pa.RecordBatch.from_arrays([cells[i] for i in self._places], self._columns)
        if blank.any():
            return Piece(batch.filter(from_numpy(~blank)), rows[~blank])
        return Piece(batch, rows)

    def finish(self) -> None:
        """Warn of what may have been taken for a record, or not taken for one."""
        if self._skipped:
            log.warning(
                f"{self._table}: empty rows were skipped ({self._skipped:,}). If they are records "
                "with every value missing, add a column that numbers the rows."
            )
        text, row = self._last
        if re.fullmatch(r"(grand )?totals?:?|sum:?", text, re.IGNORECASE):
            log.warning(
                f"{self._table}, row {row:,}: the last row starts with {quoted(text)}, and is "
                "read like any other. If it is a row of totals, delete it."
            )
