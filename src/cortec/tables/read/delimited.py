"""CSV, TSV and other delimited text, streamed. Every cell is read as text."""

import io
import re
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cortec import limits
from cortec.errors import CortecError, quoted
from cortec.schema.model import Schema
from cortec.tables.arrays import from_texts
from cortec.tables.cells import is_blank
from cortec.tables.read.grid import TOP_ROWS, Body, Rows, filled_width, header_row, read_top
from cortec.tables.read.header import named_in, wanted_columns
from cortec.tables.read.raw import Piece, batch_rows
from cortec.tables.read.records import Grammar, Record, StrayQuote
from cortec.tables.read.source import Source

_BLOCK = limits.MAX_LINE_CHARACTERS
_DELIMITERS = ",;\t|"
_EXCEL_HINT = re.compile(r'"?sep=([\t !#-~])"?[,;\t ]*\n', re.IGNORECASE)
_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}


class _Run(NamedTuple):
    cells: list[pa.Array]
    rows: NDArray[np.int64]
    misfits: list[tuple[int, int]]
    """The number and the width of each row that was left out for its width."""


class Table:
    def __init__(self, path: str, source: Source, schema: Schema | None) -> None:
        self.name = path
        self._encoding = source.encoding or "utf-8"
        self._schema = schema
        with closing(self._blocks()) as blocks:
            top = next(blocks, "")
        if "\0" in top.partition("\n")[0] or top.startswith("\0", top.find("\n") + 1):
            raise self._undecodable()
        hint = _EXCEL_HINT.match(top)
        start = hint.end() if hint else 0
        delimiters = source.delimiter or (hint[1] if hint else _DELIMITERS)
        tops = {delimiter: _top_rows(top, start, delimiter) for delimiter in delimiters}
        delimiter = max(tops, key=lambda delimiter: _fit(tops[delimiter], schema))
        self._grammar = Grammar(delimiter)
        if not tops[delimiter] and top[start:]:
            raise self._stray_quote(1 + bool(hint))
        self.header, above = read_top(tops[delimiter], source, schema, path)
        ends = [end for _, end in islice(self._grammar.records(top, start), above)]
        self._start = ends[-1] if ends else start
        self._first_row = 1 + bool(hint) + above

    def batches(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        return (piece.batch for piece in self.pieces(columns))

    def pieces(self, columns: Sequence[str]) -> Iterator[Piece]:
        body = Body(self.name, self.header, columns, self._schema)
        ragged, message = 0, ""
        for run in self._runs():
            if run.misfits:
                ragged += len(run.misfits)
                message = message or self._ragged(*run.misfits[0])
            if len(run.rows):
                yield body.piece(run.cells, run.rows)
        body.finish()
        if ragged:
            raise CortecError(message + f" {ragged:,} rows have this problem." * (ragged > 1))

    def _runs(self) -> Iterator[_Run]:
        row, rest, start = self._first_row, "", self._start
        size = batch_rows(8 * len(self.header))  # a cell costs more as a Python object
        for block in self._blocks():
            text, start = rest + block[start:], 0
            if cells := self._as_columns(text):
                yield _Run(cells, np.arange(row, row + len(cells[0])), [])
                row, rest = row + len(cells[0]), ""
                continue
            records: dict[int, Record] = {}
            done = 0
            try:
                for record, end in self._grammar.records(text):
                    if record != [None] or len(self.header) == 1:
                        records[row] = record
                    row, done = row + 1, end
                    if len(records) == size:
                        yield self._gathered(records)
                        records = {}
            except StrayQuote:
                raise self._stray_quote(row) from None
            yield self._gathered(records)
            rest = text[done:]
            if len(rest) > _BLOCK:
                break
        if rest:
            raise self._stray_quote(row)

    def _gathered(self, records: Mapping[int, Record]) -> _Run:
        """A row fits if it reaches the last named column, and has only empty cells past the end."""
        width, needed = len(self.header), filled_width(self.header)
        kept, misfits = {}, []
        for row, record in records.items():
            filled = filled_width(record)
            if filled <= width and len(record) >= needed:
                kept[row] = record[:width] + [None] * (width - len(record))
            elif filled:
                misfits.append((row, len(record)))
        cells = [from_texts(column) for column in zip(*kept.values(), strict=True)]
        return _Run(cells, np.array(list(kept), np.int64), misfits)

    def _as_columns(self, text: str) -> list[pa.Array] | None:
        width = len(self.header)
        cells = self._grammar.regular(text, width)
        if not cells or len(cells) < filled_width(self.header):
            return None
        if not all(is_blank(extra).all() for extra in cells[width:]):
            return None
        return cells[:width] + [pa.nulls(len(cells[0]), pa.string())] * (width - len(cells))

    def _blocks(self) -> Generator[str, None, None]:
        """The text in blocks of whole lines, with every line ending made a line feed."""
        codec = _CODECS.get(Path(self.name).suffix.lower())
        try:
            with io.TextIOWrapper(
                pa.input_stream(pa.OSFile(self.name), codec, 2**20), self._encoding
            ) as file:
                block = file.read(_BLOCK).removeprefix("\ufeff")
                while block:
                    begun = len(block) - block.rfind("\n") - 1
                    ending = file.readline(_BLOCK - begun + 1) if begun else ""
                    if begun + len(ending.rstrip("\n")) > _BLOCK:
                        raise CortecError(
                            f"{self.name} has a line that is over the limit of {_BLOCK:,} "
                            "characters. Check that it is a table, and leave out long texts."
                        )
                    yield block + ending + "\n" * bool(begun and not ending.endswith("\n"))
                    block = file.read(_BLOCK)
        except UnicodeError:
            raise self._undecodable() from None
        except (OSError, pa.ArrowException) as error:
            raise CortecError(
                f"Cannot read {self.name}: {quoted(error, 200)}. Check that the file is whole, "
                "and that its name ends as its format does."
            ) from None

    def _undecodable(self) -> CortecError:
        return CortecError(
            f"{self.name} is not text in the encoding {self._encoding}. Name its encoding, such "
            "as --encoding windows-1252 (Excel's CSV) or --encoding utf-16 (Excel's Unicode "
            "text). If it is not a text file, end its name as its format does, such as .xlsx."
        )

    def _stray_quote(self, row: int) -> CortecError:
        return CortecError(
            f'{self.name}, row {row:,}: a quote (") opens a cell and does not close it, so the '
            'rows below cannot be told apart. Remove it, or write it twice ("") in a quoted cell.'
        )

    def _ragged(self, row: int, cells: int) -> str:
        width = filled_width(self.header)
        remedy = (
            f"Put quotes around any cell that holds {quoted(self._grammar.delimiter)}. If the "
            "header lacks a name, give them all with --columns."
            if cells > width
            else "Complete the row, or delete it if it is a note. Check that the file is whole."
        )
        return (
            f"{self.name}, row {row:,} has {cells:,} cell{'s' * (cells > 1)}, but the "
            f"table has {width:,} column{'s' * (width > 1)}.\n{remedy}"
        )


def _top_rows(text: str, start: int, delimiter: str) -> Rows:
    rows = []
    with suppress(StrayQuote):
        for record, _ in islice(Grammar(delimiter).records(text, start), TOP_ROWS):
            rows.append([cell or "" for cell in record[: limits.MAX_FILE_COLUMNS + 1]])
    return rows


def _fit(rows: Rows, schema: Schema | None) -> tuple[int, int, int]:
    """How well a delimiter splits a file's first rows. The header decides, given a schema."""
    if not rows:
        return -1, 0, 0
    place = header_row(rows, schema)
    header = rows[place]
    if named := named_in(header, wanted_columns(schema)) if schema else 0:
        return named, -place, len(header)
    width = filled_width(header)
    alike = sum(len(row) >= width and 0 < filled_width(row) <= len(header) for row in rows[place:])
    return 0, alike * (width > 1), width
