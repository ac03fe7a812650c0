"""The grammar of delimited text.

Arrow's parser is quick, but takes only rows of one width, and lets a stray quote swallow the rows
below it. So it gets only text that is proved regular, and the rest is split here. Both give the
same cells for a row, so how a row is read never depends on its neighbours.
"""

import re
from collections.abc import Iterator
from contextlib import suppress

import pyarrow as pa
import pyarrow.csv

from cortec.limits import MAX_FILE_COLUMNS
from cortec.tables.arrays import from_texts, matches

_MAX_CELLS = 2**25

Record = list[str | None]
"""A row's cells. An empty one is None, unless it is in quotes."""


class StrayQuote(Exception):
    """A quote opens a cell and does not close it."""


class Grammar:
    """Splits text whose every line ends in a line feed."""

    def __init__(self, delimiter: str) -> None:
        self.delimiter = delimiter
        d = f"\\x{ord(delimiter):02x}"
        pad = "" if delimiter == " " else " *"
        bare = rf'{pad}(?:[^ "\n{d}][^\n{d}]*)?'
        self._regular = rf'^(?:(?:"(?:[^"]|"")*"|{bare})[\n{d}])*$'
        inside = r'(?:[^"]++|"")*+'
        # The middle form is a cell such as `"Big" Joe`, from a writer that quotes nothing.
        self._cell = re.compile(
            rf'(?:{pad}"({inside})"{pad}|({pad}"[^"\n{d}]*+"[^\n{d}]*+|{bare}))([\n{d}])'
        )
        self._open = re.compile(rf'{pad}"{inside}\Z')

    def records(self, text: str, start: int = 0) -> Iterator[tuple[Record, int]]:
        """Each record, with where the next one starts. Stops before one that is not complete."""
        while end := text.find("\n", start) + 1:
            line = text[start : end - 1]
            if '"' not in line:
                yield [cell or None for cell in line.split(self.delimiter)], end
                start = end
                continue
            record: Record = []
            while found := self._cell.match(text, start):
                enclosed, bare, after = found.groups()
                record.append(bare or None if enclosed is None else enclosed.replace('""', '"'))
                start = found.end()
                if after == "\n":
                    break
            else:
                if self._open.match(text, start):
                    return
                raise StrayQuote
            yield record, start

    def regular(self, text: str, usual_width: int) -> list[pa.Array] | None:
        """The columns of a text whose records are all complete and of one width, or else None."""
        content = from_texts([text])
        # Arrow would take a mark at the start of the text for the file's, and drop it.
        if text.startswith("\ufeff") or ('"' in text and not matches(content, self._regular)[0]):
            return None
        start = len(text) - len(text.lstrip("\n"))
        first, _ = next(self.records(text, start), ([None] * usual_width, 0))
        # Empty lines are padded to the full width, so a block of them could fill the memory.
        if len(first) > MAX_FILE_COLUMNS or text.count("\n") * len(first) > _MAX_CELLS:
            return None
        names = [str(i) for i in range(len(first))]
        with suppress(pa.ArrowInvalid):
            table = pyarrow.csv.read_csv(
                pa.BufferReader(content.buffers()[2]),
                pyarrow.csv.ReadOptions(
                    column_names=names, use_threads=False, block_size=content.nbytes
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.delimiter, newlines_in_values=True, ignore_empty_lines=False
                ),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False,
                    column_types=dict.fromkeys(names, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                    quoted_strings_can_be_null=False,
                ),
            )
            return [pa.concat_arrays(c.chunks) if c.num_chunks > 1 else c.chunk(0) for c in table]
        return None
