"""Splitting delimited text, whose every line ends in a line feed, into cells.

Two libraries do the parsing. Arrow is about eight times as quick on Adult, but takes only rows of
one width, and no space before a quote. The csv module splits the rest: titles, trailing separators
and `a, "b"`. Both give the same cells for a row, so its neighbours never change how it is read.
"""

import csv
import io
import re
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.csv

from cortec.limits import MAX_FILE_COLUMNS, MAX_LINE_CHARACTERS
from cortec.tables.arrays import from_texts, matches

_MAX_CELLS = 2**25  # Arrow pads empty lines to the full width; this many cells take 128 MB
_QUOTED = r'"(?:[^"]++|"")*+"'

Record = list[str | None]
"""A row's cells. Empty ones are None, but for the `""` that stands for a row of missing values."""

# The module has one limit for the whole process. A text holds up to three rows at our own.
csv.field_size_limit(max(csv.field_size_limit(), 4 * MAX_LINE_CHARACTERS))


def records(text: str, delimiter: str) -> Iterator[tuple[Record, str]]:
    """Each record, with its own text. Stops before one whose quote does not close."""
    lines, start = io.StringIO(text + "\n"), 0
    for cells in csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " "):
        if lines.tell() > len(text):
            return
        written, start = text[start : lines.tell()], lines.tell()
        record = [cell or None for cell in cells] or [None]
        if written.rstrip(delimiter + "\n") == '""':
            record[0] = ""
        yield record, written


def columns_of(text: str, delimiter: str) -> list[pa.Array] | None:
    """The columns of a text whose records are all complete and of one width, or else None."""
    # A quote that is left open takes in the empty line that is added here.
    content = from_texts([text + "\n"])
    padded = ' "' in text and matches(content, rf'(^|[\n\x{ord(delimiter):02x}]) +"')[0]
    width = len(next(records(text.lstrip("\n")[:MAX_LINE_CHARACTERS], delimiter), ([], ""))[0])
    # Arrow would take a mark at the start of the text for the file's, and drop it.
    if padded or text.startswith("\ufeff") or not 0 < width <= MAX_FILE_COLUMNS:
        return None
    if text.count("\n") * width > _MAX_CELLS:
        return None
    names = [str(i) for i in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(content.buffers()[2]),
            pyarrow.csv.ReadOptions(
                column_names=names, use_threads=False, block_size=content.nbytes
            ),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )
    except pa.ArrowInvalid:
        return None
    if table[-1][-1].is_valid:
        return None
    return [column.chunk(0)[:-1] for column in table.combine_chunks()]


def well_quoted(written: str, delimiter: str) -> bool:
    """Whether nothing but padding follows each closing quote of a record."""
    if delimiter != " ":
        written = re.sub(rf'" +(?=[\n{re.escape(delimiter)}])', '"', written)
    try:
        next(csv.reader([written], delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        return False
    return True


def quotes_enclose_cells(written: str, delimiter: str) -> bool:
    """Whether each cell of a record is either wholly in quotes or has none."""
    return all(
        '"' not in cell or re.fullmatch(_QUOTED, cell.strip())
        for cell in _written_cells(written, delimiter)
    )


def _written_cells(written: str, delimiter: str) -> list[str]:
    """A record's cells as the csv module divides them, but with their quotes and padding."""
    ends, padding = rf"\n\x{ord(delimiter):02x}", "" if delimiter == " " else " *"
    return re.findall(rf"((?:{padding}{_QUOTED})?[^{ends}]*)[{ends}]", written)


def as_rows(line: str, delimiter: str, width: int) -> Iterator[list[str]]:
    """The cells that a line may hold if it is a whole row, and a quote in it is a stray one."""
    yield line.split(delimiter)
    if '"' in line:
        reader = csv.reader([line + "\n"], delimiter=delimiter, skipinitialspace=delimiter != " ")
        *closed, last = next(reader)
        rest = last[:-1].split(delimiter) if last.endswith("\n") else [last]
        yield closed + rest
        if (spare := len(closed) + len(rest) - width) > 0:
            yield [*closed, delimiter.join(rest[: spare + 1]), *rest[spare + 1 :]]
