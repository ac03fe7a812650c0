"""Fixed-width text, streamed. The table is named by its DDI Codebook, which lies beside it."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cortec.errors import CortecError, quoted
from cortec.schema.model import Schema
from cortec.tables.arrays import from_numpy, from_texts, to_numpy
from cortec.tables.cells import distinct, is_blank
from cortec.tables.read.ddi import Described, attribute, is_numeric, read_ddi, text_of
from cortec.tables.read.delimited import CODECS, text_blocks
from cortec.tables.read.header import column_names, listed, places_of
from cortec.tables.read.raw import Numbered, Piece
from cortec.tables.read.source import Source


class Field(NamedTuple):
    start: int
    stop: int
    places: int | None
    """The implied decimals of a number. None for text."""

    @classmethod
    def of(cls, variable: Element) -> "Field":
        """Raises ValueError unless the variable has a place in a record of one line."""
        first, last, width, line = (
            attribute(variable, "location", name)
            for name in ("StartPos", "EndPos", "width", "RecSegNo")
        )
        start, places = int(first) - 1, int(variable.get("dcml") or 0)
        stop = int(last) if last else start + int(width)
        if not (0 <= start < stop < 2**31 and 0 <= places < 100 and int(line or 1) == 1):
            raise ValueError
        return cls(start, stop, places if is_numeric(variable) else None)

    def cells(self, lines: pa.Array, decimal: str | None) -> pa.Array:
        """Numbers lose their leading zeros and gain their point, unless they have one."""
        texts, rows = distinct(pc.utf8_slice_codeunits(lines, self.start, self.stop))
        implied = [
            (r"^([+-]?)([0-9]+)$", rf"\1{'0' * (self.places or 0)}\2"),
            (rf"^([+-]?[0-9]+)([0-9]{{{self.places}}})$", rf"\1{decimal or '.'}\2"),
        ]
        plain = [(r"^(-?)0+([0-9])", r"\1\2"), (r"^\.$", "")]
        for pattern, new in () if self.places is None else implied * bool(self.places) + plain:
            texts = pc.replace_substring_regex(texts, pattern, new)
        return texts.take(from_numpy(rows))


class Table(Numbered):
    def __init__(self, path: str, source: Source, schema: Schema | None) -> None:
        tables = read_ddi(path, source.encoding)
        name = next(iter(tables)) if source.table is None and len(tables) == 1 else source.table
        if name not in tables:
            raise CortecError(f"{path} describes {listed([*tables])}. Choose one with --table.")
        own, self._decimal = tables[name], source.decimal
        self.name = _data_file(Path(path), own, alone=len({t.file for t in tables.values()}) == 1)
        self._stamp = self._stat()
        try:
            charset = Source(path, encoding=attribute(own.file, "fileTxt/fileType", "charset"))
        except CortecError:  # it is free text, and often absent
            charset = Source(path)
        self._encoding = source.encoding or charset.encoding or "utf-8"
        self._fields = [_field(variable, path) for variable in own.variables]
        names = [variable.get("name", "") for variable in own.variables]
        self.header = column_names(names, len(names), source.columns, schema, path)
        self._least = max((field.stop for field in self._fields), default=0)
        stated = text_of(own.file, "fileTxt/dimensns/logRecL")
        self._most = max(self._least, int(stated[:9]) if stated.isdecimal() else 0)
        self._kinds: tuple[Field, str, list[str]] | None = None
        if own.records is not None:
            key = own.records.get("recidvar")
            found = (v for v in own.variables if key and key in (v.get("ID"), v.get("name")))
            marker = _field(next(found, Element("var", name=key or "recidvar")), path)
            kinds = [group.get("rectype", "") for group in own.file.iter("recGrp")]
            self._kinds = marker._replace(places=None), own.records.get("rectype", ""), kinds

    def pieces(self, columns: Sequence[str]) -> Iterator[Piece]:
        fields, first = [self._fields[i] for i in places_of(self.header, columns)], 1
        for block in text_blocks(self.name, self._encoding):
            lines = pc.split_pattern(from_texts([block[:-1]]), "\n").flatten()
            lengths = to_numpy(pc.utf8_length(lines))
            # A line of spaces as wide as a record is a row in which every value is missing.
            kept, faulty = ~is_blank(lines) | (lengths >= self._least), np.zeros(len(lines), bool)
            if self._kinds:
                marker, own, kinds = self._kinds
                places = to_numpy(pc.index_in(marker.cells(lines, None), from_texts(kinds)), -1)
                kept, faulty = places == kinds.index(own), ~is_blank(lines) & (places < 0)
            filled = to_numpy(pc.utf8_length(pc.utf8_rtrim_whitespace(lines)))
            for place in np.flatnonzero(
                faulty | kept & ((lengths < self._least) | (filled > self._most))
            ):
                fault = (
                    "is of a record type that the codebook does not have"
                    if faulty[place]
                    else f"has {lengths[place]:,} characters, and the codebook has {self._least:,}"
                )
                raise CortecError(
                    f"{self.name}, row {first + place:,} {fault}.\nCheck that the file is whole, "
                    "keeps the spaces at the ends of its lines, and belongs to this codebook."
                )
            if len(lines := lines.filter(from_numpy(kept))):
                cells = [field.cells(lines, self._decimal) for field in fields]
                batch = pa.RecordBatch.from_arrays(cells, list(columns))
                yield Piece(batch, first + np.flatnonzero(kept), self.name)
            first += len(kept)
        if self._stat() != self._stamp:
            raise CortecError(f"{self.name} changed while it was being read. Work on a copy.")

    def _stat(self) -> tuple[int, int] | None:
        found = os.stat(self.name) if os.path.exists(self.name) else None
        return (found.st_size, found.st_mtime_ns) if found else None


def _field(variable: Element, path: str) -> Field:
    try:
        return Field.of(variable)
    except ValueError:
        raise CortecError(
            f"{path} gives {quoted(variable.get('name'))} no place in a record of one line. If the "
            "data is not of fixed width, name its own file as the table."
        ) from None


def _data_file(book: Path, described: Described, *, alone: bool) -> str:
    """A file of the codebook's own name comes first, since a pair is often renamed together."""
    names = [f"{book.stem}.dat"] * alone + [described.file_name]
    for name in (name + packed for name in names if name for packed in ("", *CODECS)):
        if os.path.isfile(found := book.parent / name):
            return str(found)
    raise CortecError(
        f"{book} is a codebook, and its fixed-width data, {quoted(names[-1] or names[0])}, does "
        "not lie beside it. Put it there. If the data is of another format, name that file."
    )
