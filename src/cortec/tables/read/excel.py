"""A sheet of an Excel or OpenDocument workbook. Every cell is read as text, whatever its type."""

import zipfile
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

import fastexcel
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cortec.errors import CortecError, quoted
from cortec.schema.model import Schema
from cortec.tables.arrays import from_numpy, matches, text_scalar, to_numpy
from cortec.tables.cells import as_text, folded
from cortec.tables.read.grid import Body
from cortec.tables.read.header import listed, named_in, places_of, wanted_columns
from cortec.tables.read.raw import Numbered, Piece, batch_rows
from cortec.tables.read.source import Source
from cortec.tables.read.top import TOP_ROWS, header_row, read_top
from cortec.tables.read.xlsx import UNCALCULATED, prepared

_ERROR_CELL = "#ERROR"
_SHOWN_PLACES = 9  # where fastexcel rounds a number that it turns into text


class Table(Numbered):
    def __init__(self, path: str, source: Source, schema: Schema | None) -> None:
        self.name = path
        self._schema = schema
        try:
            self._book = fastexcel.read_excel(prepared(path))
            sheet = self._chosen(source)
            if len(self._book.sheet_names) > 1:
                self.name = f"{path}, sheet {quoted(sheet.name)}"
            texts = self._texts(sheet, source.decimal)
        except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error) as error:
            raise CortecError(
                f"Cannot read {path} as a workbook: {quoted(str(error).splitlines()[0], 200)}. "
                "Remove any password, and save it again as .xlsx or .csv."
            ) from None
        self._uncalculated = [matches(cells, f"^{UNCALCULATED}$") for cells in texts]
        # In a column that is not read, they must not make a record of an empty row.
        self._cells = [
            pc.if_else(from_numpy(flags), pa.nulls(len(cells), cells.type), cells)
            for flags, cells in zip(self._uncalculated, texts, strict=True)
        ]
        self._shape, self._above = read_top(_top_rows(self._cells), source, schema, self.name)
        self.header = self._shape.header
        # A sheet starts at its first filled column, so a note on the left would shift every cell.
        if not source.header and len(self._cells) > len(self.header):
            raise CortecError(
                f"{self.name} has no header, and cells beside its {len(self.header):,} columns. "
                "Delete them, or name every column with --columns."
            )

    def pieces(self, columns: Sequence[str]) -> Iterator[Piece]:
        body = Body(self.name, self._shape, columns, self._schema)
        for name, place in zip(columns, places_of(self.header, columns), strict=True):
            if (rows := np.flatnonzero(self._uncalculated[place][self._above :])).size:
                raise CortecError(
                    f"{self.name}, row {self._above + rows[0] + 1:,}: column {quoted(name)} holds "
                    "a formula with no stored result.\nOpen the workbook in a spreadsheet program "
                    "and save it, so that its formulas are calculated."
                )
        size = batch_rows(len(self._cells))
        for start in range(self._above, len(self._cells[0]), size):
            cells = [column.slice(start, size) for column in self._cells]
            yield body.piece(cells, np.arange(len(cells[0])) + start + 1)
        body.finish()

    def _load(self, name: str, kind: Any = "string") -> fastexcel.ExcelSheet:
        return self._book.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind)

    def _chosen(self, source: Source) -> fastexcel.ExcelSheet:
        """The sheet that is named, or the only one that is filled or has the schema's columns."""
        names, wanted = self._book.sheet_names, source.sheet
        if wanted is not None:
            for name in names:
                if folded(name) == folded(wanted):
                    return self._load(name)
            raise CortecError(f"{self.name} has no sheet {quoted(wanted)}, only {listed(names)}.")
        best: list[str] = []
        chosen, most = None, 0
        for sheet in map(self._load, names):
            if not sheet.width or sheet.visible != "visible":
                continue
            named = 0
            if self._schema and source.header and len(names) > 1:
                rows = _top_rows(sheet.to_arrow().columns)
                header = rows[header_row(rows, source, self._schema)]
                named = named_in(header, wanted_columns(self._schema))
            if chosen is None or named > most:
                best, chosen, most = [], sheet, named
            best += [sheet.name] * (named == most)
        if chosen is None:
            raise CortecError(f"{self.name} is empty. Check that it was saved in full.")
        if len(best) > 1:
            raise CortecError(
                f"{self.name} has several sheets that may be the table: {listed(best)}. "
                "Choose one with --sheet."
            )
        return chosen

    def _texts(self, sheet: fastexcel.ExcelSheet, decimal: str | None) -> list[pa.Array]:
        batch, errors = sheet.to_arrow_with_errors()
        cells: list[pa.Array] = batch.columns
        if errors:  # #DIV/0! and its kind must not pass for empty cells
            failed = np.zeros((batch.num_rows, len(cells)), bool)
            for error in errors.errors:
                failed[error.offset_position] = True
            marker = text_scalar(_ERROR_CELL)
            cells = [
                pc.if_else(from_numpy(f), marker, c) for f, c in zip(failed.T, cells, strict=True)
            ]
        columns = self._schema.columns.values() if self._schema else ()
        if decimal != "," and all(column.places < _SHOWN_PLACES for column in columns):
            return cells
        # Both kinds of cell can be read as a float, but only a true number as a boolean.
        numbers = self._load(sheet.name, "float").to_arrow().columns
        typed = self._load(sheet.name, "boolean").to_arrow().columns
        return [
            pc.if_else(
                from_numpy(to_numpy(flags.is_valid()) & matches(texts, "^-?[0-9]")),
                as_text(values, decimal),
                texts,
            )
            for texts, values, flags in zip(cells, numbers, typed, strict=True)
        ]


def _top_rows(cells: Sequence[pa.Array]) -> list[list[str]]:
    columns = (column[:TOP_ROWS].to_pylist() for column in cells)
    return [[cell or "" for cell in row] for row in zip(*columns, strict=True)]
