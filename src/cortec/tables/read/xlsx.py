"""What fastexcel does not tell of a zipped workbook: its size, and its uncalculated formulas."""

import io
import re
import zipfile

from cortec import limits
from cortec.errors import CortecError

UNCALCULATED = "#UNCALCULATED"

_SHEET = re.compile(r"xl/worksheets/[^/]+\.xml")
_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})([0-9]{1,7})"[^>/]*>')
_NO_RESULT = rb"\s*(<v ?/>|<v></v>)?\s*</c>"
_FORMULA_END = re.compile(rb"<(?:/f|f [^>]*/)>" + _NO_RESULT)
_FORMULA = re.compile(rb"<c\b([^>]*)>\s*<f\b[^>]*(?:/>|>[^<]*</f>)" + _NO_RESULT)
_CHUNK = 2**22  # bytes of XML searched at once: small beside the loaded sheet
_OVERLAP = 200  # longer than any tag that is sought


def prepared(path: str) -> str | bytes:
    """A workbook to load, with `UNCALCULATED` for each formula that has no stored result."""
    if not zipfile.is_zipfile(path):
        return path
    with zipfile.ZipFile(path) as book:
        if sum(part.file_size for part in book.infolist()) > limits.MAX_WORKBOOK_BYTES:
            raise CortecError(
                f"{path} unpacks to over the limit of {limits.MAX_WORKBOOK_BYTES // 2**20:,} MB "
                "for a workbook. Save the sheet as CSV."
            )
        doubtful = [
            name for name in filter(_SHEET.fullmatch, book.namelist()) if _survey(book, name)
        ]
        if not doubtful:
            return path
        copy = io.BytesIO()
        with zipfile.ZipFile(copy, "w") as marked:
            for name in book.namelist():
                part = book.read(name)
                marked.writestr(name, _FORMULA.sub(_mark, part) if name in doubtful else part)
        return copy.getvalue()


def _survey(book: zipfile.ZipFile, name: str) -> bool:
    """Check a sheet's size, and tell whether it may hold a formula with no result.

    A sheet is loaded whole, as a rectangle, so a small file can ask for any amount of memory.
    """
    rows = columns = 0
    tail, doubtful = b"", False
    with book.open(name) as sheet:
        while chunk := sheet.read(_CHUNK):
            text, tail = tail + chunk, chunk[-_OVERLAP:]
            doubtful = doubtful or (b"<f" in text and bool(_FORMULA_END.search(text)))
            if found := _FILLED_CELL.findall(text):
                rows = max(rows, int(found[-1][1]))
                columns = max(columns, *map(_column_number, {cell[0] for cell in found}))
            if rows * columns > limits.MAX_SHEET_CELLS:
                raise CortecError(
                    f"{book.filename} has a sheet that reaches row {rows:,} and column "
                    f"{columns:,}, over the limit of {limits.MAX_SHEET_CELLS:,} cells. Delete any "
                    "stray cell far from the table, or save the sheet as CSV."
                )
    return doubtful


def _mark(cell: re.Match[bytes]) -> bytes:
    if b't="str"' in cell[1] and cell[2]:  # calculated, and the result is the empty text
        return cell[0]
    return b'<c%b t="str"><v>%b</v></c>' % (
        re.sub(rb' t="\w+"', b"", cell[1]),
        UNCALCULATED.encode(),
    )


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**i for i, letter in enumerate(reversed(letters)))
