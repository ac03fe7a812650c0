"""Writing rows as an Excel workbook, in which text is only ever text."""

import math
import re
from collections.abc import Iterator
from datetime import date, datetime
from pathlib import Path
from typing import Any

import pyarrow as pa
import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from cortec.errors import CortecError, quoted
from cortec.tables.cells import as_text
from cortec.tables.formulas import RISKY

_MAX_ROWS = 2**20 - 1  # below the header
_MAX_COLUMNS = 2**14
_MAX_TEXT = 2**15 - 1
_FIRST_DATE = date(1900, 3, 1)  # Excel has no dates before 1900, and miscounts that February


def check_length(rows: int) -> None:
    if rows > _MAX_ROWS:
        raise CortecError(
            f"A sheet of Excel holds at most {_MAX_ROWS:,} rows. Write .csv or .parquet instead."
        )


def write_workbook(path: Path, layout: pa.Schema, batches: Iterator[pa.RecordBatch]) -> None:
    if len(layout) > _MAX_COLUMNS:
        raise CortecError(f"Excel holds at most {_MAX_COLUMNS:,} columns. Write .csv instead.")
    try:
        with xlsxwriter.Workbook(path, {"constant_memory": True, "use_zip64": True}) as book:
            # One seed must give the same bytes twice, and the default is the time of writing.
            book.set_properties({"created": datetime(2000, 1, 1)})
            sheet = _Sheet(book, layout.names)
            for batch in batches:
                sheet.append(batch)
    except FileCreateError as error:
        raise error.args[0] from None


class _Sheet:
    def __init__(self, book: Any, names: list[str]) -> None:
        self._sheet = book.add_worksheet("rows")
        self._date = book.add_format({"num_format": "yyyy-mm-dd"})
        self._moment = book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})
        # Keeps a text such as =1+1 from turning into a formula when someone edits its cell.
        self._literal = book.add_format({"quote_prefix": True})
        self._row = 0
        self._sheet.freeze_panes(1, 0)
        for column, name in enumerate(names):
            self._sheet.set_column(column, column, min(max(len(name) + 2, 12), 40))
            self._write(column, name)

    def append(self, batch: pa.RecordBatch) -> None:
        check_length(self._row + batch.num_rows)
        for start in range(0, batch.num_rows, 2**12):
            for cells in zip(*map(_values, batch.slice(start, 2**12).columns), strict=True):
                self._row += 1
                for column, value in enumerate(cells):
                    if value is not None:
                        self._write(column, value)
                if all(value is None for value in cells):  # or it would pass for an empty row
                    self._write(0, "")

    def _write(self, column: int, value: str | float | date) -> None:
        if isinstance(value, date) and value.toordinal() >= _FIRST_DATE.toordinal():
            style = self._moment if isinstance(value, datetime) else self._date
            self._sheet.write_datetime(self._row, column, value, style)
        elif isinstance(value, bool):
            self._sheet.write_boolean(self._row, column, value)
        elif (isinstance(value, float) and math.isfinite(value)) or (
            isinstance(value, int) and abs(value) <= 10**15
        ):
            self._sheet.write_number(self._row, column, value)
        elif len(text := str(value)) > _MAX_TEXT:
            raise CortecError(
                f"{quoted(text)} is too long for a cell of Excel. Write .csv instead."
            )
        elif text.startswith("<r>"):  # XlsxWriter would copy this into the sheet as markup
            self._sheet.write_rich_string(self._row, column, text[0], self._literal, text[1:])
        else:
            style = self._literal if re.match(RISKY, text) else None
            self._sheet.write_string(self._row, column, text, style)


def _values(cells: pa.Array) -> list[Any]:
    native = (pa.float64(), pa.date32(), pa.timestamp("s"), pa.bool_())
    if pa.types.is_integer(cells.type) or cells.type in native:
        return list(cells.to_pylist())
    return [text or None for text in as_text(cells).to_pylist()]
