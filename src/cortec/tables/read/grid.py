"""The rows below the header of a text file or a sheet, and those among them that hold no record."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cortec.errors import CortecError, quoted
from cortec.progress import log
from cortec.schema.model import Schema
from cortec.tables.arrays import from_numpy, from_texts, to_numpy
from cortec.tables.cells import is_blank, is_empty
from cortec.tables.matching import Flag, Matcher
from cortec.tables.numbers import parse_number
from cortec.tables.read.header import places_of, search
from cortec.tables.read.raw import Piece

_FOOT_ROWS = 20  # more lines of notes than any table has under it
_FOOT = re.compile(r"(?is)((grand |sub-?)?totals?|sum)( ?[:(].*)?|(data )?(source|note)s? ?:.*")

Row = Sequence[str | None]


def filled(row: Row) -> int:
    return sum(bool(cell and not cell.isspace()) for cell in row)


def filled_width(row: Row) -> int:
    """The length of a row without its empty cells at the end."""
    return next((len(row) - i for i, c in enumerate(reversed(row)) if c and not c.isspace()), 0)


def spans(row: Row, header: Row) -> bool:
    """Whether a row reaches the last named column, and has only empty cells past the header."""
    return len(row) >= filled_width(header) and filled_width(row) <= len(header)


def _bare_sums(row: Row) -> bool:
    """Whether a row looks like totals with no label: numbers alone, and none in the first cell."""
    texts = [cell.strip() for cell in row if cell and cell.strip()]
    return not filled(row[:1]) and len(texts) > 1 and None not in map(parse_number, texts)


class Shape:
    """Tells a row that could be a record of the table from one that could not."""

    def __init__(self, header: Sequence[str], schema: Schema | None, decimal: str | None) -> None:
        self.header = header
        columns = schema.columns if schema else {}
        found = search(header, list(columns), "")[0]
        self._matchers = {header.index(found[n]): Matcher(columns[n], decimal) for n in found}

    def fits(self, row: Row) -> bool:
        return spans(row, self.header) and all(
            matcher.match(from_texts([row[place] or ""])).flags[0] <= Flag.CLAMPED
            for place, matcher in self._matchers.items()
        )


class Body:
    """Turns the rows below a header into pieces, leaving out those with nothing in any cell."""

    def __init__(
        self, table: str, shape: Shape, columns: Sequence[str], schema: Schema | None
    ) -> None:
        self._table = table
        self._shape = shape
        self._columns = list(columns)
        self._places = places_of(shape.header, columns)
        self._all_nullable = (
            schema is not None
            and not schema.privacy.person
            and all(column.nullable for column in schema.columns.values())
        )
        self._skipped = 0
        self._doubt = self._fault = ""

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
        last = np.flatnonzero(~blank)[: -_FOOT_ROWS - 1 : -1]
        for i, place in enumerate(last):
            row = self._row(cells, place)
            start = next((cell.strip() for cell in row if cell and cell.strip()), "")
            labelled = _FOOT.fullmatch(start)
            remark = filled(row) == 1 < len(row) and start.count(" ") > 1
            above = (self._row(cells, other) for other in last[i + 1 :])
            if not (labelled or remark or (_bare_sums(row) and all(map(self._shape.fits, above)))):
                break
            said = f"{self._table}, row {rows[place]:,}: the last rows hold {quoted(start)}"
            if not self._shape.fits(row):
                # Kept from the coder, whose advice would be to widen the schema for it.
                blank[place] = True
                self._fault = (
                    f"{said}, which looks like a note or a total, and does not fit the schema.\n"
                    "Delete all that stands under the table. If it is a record, correct it."
                )
            elif labelled:
                self._doubt = f"{said}, read as a record. If it is a note or a total, delete it."
        batch = pa.RecordBatch.from_arrays([cells[i] for i in self._places], self._columns)
        if blank.any():
            return Piece(batch.filter(from_numpy(~blank)), rows[~blank])
        return Piece(batch, rows)

    def _row(self, cells: Sequence[pa.Array], place: int) -> Row:
        return [column[place].as_py() for column in cells[: len(self._shape.header)]]

    def finish(self, *faults: str) -> None:
        """Refuse the rows that were left out, and warn of what may have been misjudged."""
        if self._skipped:
            log.warning(
                f"{self._table}: empty rows were skipped ({self._skipped:,}). If they are records "
                "with every value missing, add a column that numbers the rows."
            )
        if self._doubt:
            log.warning(self._doubt)
        if message := "\n\n".join(filter(None, (*faults, self._fault))):
            raise CortecError(message)
