"""CSV, TSV and other delimited text, streamed. Every cell is read as text."""

import io
import re
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cortec import limits
from cortec.errors import CortecError, many, quoted
from cortec.progress import log
from cortec.schema.model import Schema
from cortec.tables.arrays import from_texts, to_numpy
from cortec.tables.cells import is_blank
from cortec.tables.read.grid import Body, filled, filled_width, spans
from cortec.tables.read.raw import Numbered, Piece, batch_rows
from cortec.tables.read.records import Record, as_rows, columns_of, records, well_quoted
from cortec.tables.read.separators import Split, choose_delimiter
from cortec.tables.read.source import Source
from cortec.tables.read.top import read_top

_BLOCK = limits.MAX_LINE_CHARACTERS
_DELIMITERS = ",;\t|"
_EXCEL_HINT = re.compile(r'"?sep=([\t !#-~])"?[,;\t ]*\n', re.IGNORECASE)
CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}


class _Run(NamedTuple):
    cells: list[pa.Array]
    rows: NDArray[np.int64]
    misfits: list[tuple[int, int]]
    """The number and the width of each row that was left out for its width."""


class Table(Numbered):
    def __init__(self, path: str, source: Source, schema: Schema | None) -> None:
        self.name = path
        self._encoding = source.encoding or "utf-8"
        self._schema = schema
        self._multiline, self._warned = source.multiline, False
        with closing(text_blocks(self.name, self._encoding)) as blocks:
            top = next(blocks, "")
        if "\0" in top.partition("\n")[0] or top.startswith("\0", top.find("\n") + 1):
            raise _undecodable(path, self._encoding)
        hint = _EXCEL_HINT.match(top)
        self._start, self._first_row = (hint.end(), 2) if hint else (0, 1)
        top = top[self._start :]
        delimiters = source.delimiter or (hint[1] if hint else _DELIMITERS)
        splits = [Split.of(top, delimiter) for delimiter in delimiters]
        split = choose_delimiter(splits, self._lines, source, schema, path)
        self._delimiter = split.delimiter
        if top and not split.rows:
            raise self._stray_quote(self._first_row)
        self._shape, above = read_top(split.rows, source, schema, path)
        self.header = self._shape.header
        for written in split.written[:above]:
            self._check_lines(written, self._first_row)
            self._start += len(written)
            self._first_row += 1

    def pieces(self, columns: Sequence[str]) -> Iterator[Piece]:
        body = Body(self.name, self._shape, columns, self._schema)
        ragged, message = 0, ""
        for run in self._runs():
            if run.misfits:
                ragged += len(run.misfits)
                message = message or self._ragged(*run.misfits[0])
            if len(run.rows):
                yield body.piece(run.cells, run.rows)
        body.finish(message + f" {ragged:,} rows have this problem." * (ragged > 1))

    def _runs(self) -> Iterator[_Run]:
        row, rest, start = self._first_row, "", self._start
        size = batch_rows(8 * len(self.header))  # a cell costs about 8 times as much in Python
        for block in text_blocks(self.name, self._encoding):
            text, start = rest + block[start:], 0
            if cells := self._as_columns(text, row):
                yield _Run(cells, np.arange(row, row + len(cells[0])), [])
                row, rest = row + len(cells[0]), ""
                continue
            held: dict[int, Record] = {}
            done = 0
            for record, written in records(text, self._delimiter):
                self._check_lines(written, row)
                if record != [None] or len(self.header) == 1:
                    held[row] = record
                row, done = row + 1, done + len(written)
                if len(held) == size:
                    yield self._gathered(held)
                    held = {}
            yield self._gathered(held)
            rest = text[done:]
            if len(rest) > _BLOCK:
                break
        if rest:
            raise self._stray_quote(row)

    def _gathered(self, held: Mapping[int, Record]) -> _Run:
        width = len(self.header)
        kept, misfits = {}, []
        for row, record in held.items():
            if len(record) == width or spans(record, self.header):
                kept[row] = record[:width] + [None] * (width - len(record))
            elif filled(record):
                misfits.append((row, len(record)))
        cells = [from_texts(column) for column in zip(*kept.values(), strict=True)]
        return _Run(cells, np.array(list(kept), np.int64), misfits)

    def _as_columns(self, text: str, row: int) -> list[pa.Array] | None:
        width = len(self.header)
        cells = columns_of(text, self._delimiter)
        if not cells or len(cells) < filled_width(self.header):
            return None
        if not all(is_blank(extra).all() for extra in cells[width:]):
            return None
        if '"' in text and len(cells[0]) < text.count("\n"):
            lines = text.split("\n")
            heights = 1 + np.sum([to_numpy(pc.count_substring(c, "\n")) for c in cells], axis=0)
            ends = np.cumsum(heights)
            for i in np.flatnonzero(heights > 1).tolist():
                self._check_lines("\n".join(lines[ends[i] - heights[i] : ends[i]]) + "\n", row + i)
        return cells[:width] + [pa.nulls(len(cells[0]), pa.string())] * (width - len(cells))

    def _check_lines(self, written: str, row: int) -> None:
        """Refuse a record of several lines that may be several people's, joined by stray quotes.

        A line that was swallowed would fit the table alone. The last line of a true cell often
        does, since it ends as its row does, so that line counts only together with the first.
        """
        if written.count("\n") == 1:
            return
        if not well_quoted(written, self._delimiter):
            raise self._stray_quote(row)
        first, *inner, last = written[:-1].split("\n")
        if self._warned or not (
            any(map(self._is_row, inner)) or all(map(self._is_row, (last, first)))
        ):
            return
        doubt = (
            f'{self.name}, row {row:,}: a quote (") opens a cell that runs over the next '
            f"{many(len(inner) + 1, 'line')}, where there seem to be other rows. If it is a stray "
            "quote, remove it."
        )
        if not self._multiline:
            raise CortecError(f"{doubt} If those lines are truly one cell, pass --multiline.")
        log.warning(f"{doubt} The lines were read as one cell.")
        self._warned = True

    def _is_row(self, line: str) -> bool:
        if line.count(self._delimiter) + 1 < filled_width(self.header):
            return False
        rows = as_rows(line, self._delimiter, len(self.header))
        return bool(line.strip(self._delimiter + " ")) and any(map(self._shape.fits, rows))

    def _lines(self) -> Iterator[str]:
        for block in text_blocks(self.name, self._encoding):
            yield from block[:-1].split("\n")

    def _stray_quote(self, row: int) -> CortecError:
        return CortecError(
            f'{self.name}, row {row:,}: a quote (") opens a cell and does not close it, so the '
            'rows below cannot be told apart. Remove it, or write it twice ("") in a quoted cell.'
        )

    def _ragged(self, row: int, cells: int) -> str:
        width = filled_width(self.header)
        remedy = (
            f"Put quotes around any cell that holds {quoted(self._delimiter)}. If the "
            "header lacks a name, give them all with --columns."
            if cells > width
            else "Complete the row, or delete it if it is a note. Check that the file is whole."
        )
        return (
            f"{self.name}, row {row:,} has {cells:,} cell{'s' * (cells > 1)}, but the "
            f"table has {width:,} column{'s' * (width > 1)}.\n{remedy}"
        )


def text_blocks(path: str, encoding: str) -> Generator[str, None, None]:
    """The text in blocks of whole lines, with every line ending made a line feed."""
    codec = CODECS.get(Path(path).suffix.lower())
    try:
        with io.TextIOWrapper(pa.input_stream(pa.OSFile(path), codec, 2**20), encoding) as file:
            block = file.read(_BLOCK).removeprefix("\ufeff")
            while block:
                begun = len(block) - block.rfind("\n") - 1
                ending = file.readline(_BLOCK - begun + 1) if begun else ""
                if begun + len(ending.rstrip("\n")) > _BLOCK:
                    raise CortecError(
                        f"{path} has a line that is over the limit of {_BLOCK:,} "
                        "characters. Check that it is a table, and leave out long texts."
                    )
                yield block + ending + "\n" * bool(begun and not ending.endswith("\n"))
                block = file.read(_BLOCK)
    except UnicodeError:
        raise _undecodable(path, encoding) from None
    except (OSError, pa.ArrowException) as error:
        raise CortecError(
            f"Cannot read {path}: {quoted(error, 200)}. Check that the file is whole, "
            "and that its name ends as its format does."
        ) from None


def _undecodable(path: str, encoding: str) -> CortecError:
    return CortecError(
        f"{path} is not text in the encoding {encoding}. Name its encoding, such "
        "as --encoding windows-1252 (Excel's CSV) or --encoding utf-16 (Excel's Unicode "
        "text). If it is not a text file, end its name as its format does, such as .xlsx."
    )
