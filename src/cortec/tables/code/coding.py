"""Coding a table's cells to bin numbers, a batch at a time."""

import os
from collections import deque
from collections.abc import Collection, Generator, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cortec.errors import CortecError
from cortec.progress import step
from cortec.schema.codes import listed_codes
from cortec.schema.column import Column
from cortec.schema.keys import columns_of
from cortec.schema.model import Privacy, Schema, counted, layout
from cortec.schema.past import Sides, packed, sides_of
from cortec.tables.arrays import from_numpy, from_texts, text_scalar, to_numpy
from cortec.tables.cells import as_text, identifiers, is_empty, one_key
from cortec.tables.code.extras import check_weights, order_keys, part_of_day
from cortec.tables.code.findings import EXAMPLES, Findings, Problem, Sighting, Strays
from cortec.tables.code.relations import Relations
from cortec.tables.matching import Flag, Matched, Matcher
from cortec.tables.numbers import Mark
from cortec.tables.read.header import search, wanted_columns
from cortec.tables.read.opening import open_table
from cortec.tables.read.raw import Piece, RawTable, RowNumbers, pieces
from cortec.tables.read.source import Data, as_source

Codes = NDArray[np.unsignedinteger[Any]]

_MAX_WORKERS = 4  # one reader cannot feed more
_ROWS_CHECKED = 1_000_000  # of a table that is already refused for its header


@dataclass(frozen=True)
class Coded:
    """One batch, coded. A cell that does not fit has some valid bin, and its row is `outside`."""

    codes: Codes
    past: Codes
    """Which values lay past an edge, as `schema/past.py` packs that."""
    people: pa.Array | None
    outside: NDArray[np.bool_]
    findings: Findings
    numbers: NDArray[np.float64] | None = None
    order: NDArray[np.float64] | None = None
    """What to sort a person's rows by."""
    keys: Mapping[str, pa.Array] = field(default_factory=dict)
    """The identifiers in each column of a key, which together make `people`."""

    @property
    def lines(self) -> Codes:
        """As the rows are counted: their bins, and then which values lay past an edge."""
        return np.vstack([self.codes, self.past]) if len(self.past) else self.codes

    def inside(self) -> "Coded":
        """Only the rows that fit."""
        kept = np.flatnonzero(~self.outside)
        numbers, order = (
            own if own is None else own[..., kept] for own in (self.numbers, self.order)
        )
        keys = {name: own.take(from_numpy(kept)) for name, own in self.keys.items()}
        people = self.people and self.people.take(from_numpy(kept))
        codes, past = self.codes[:, kept], self.past[:, kept]
        return Coded(codes, past, people, self.outside[kept], self.findings, numbers, order, keys)


class Coder:
    """Codes batches whose columns are `columns`, in that order. Threads may share one."""

    def __init__(
        self,
        schema: Schema,
        *,
        decimal: str | None = None,
        person: bool = True,
        numbers: bool = False,
        order: str | None = None,
        without: Collection[str] = (),
    ) -> None:
        """The columns that a table is `without` get their first bin, and no number."""
        self.columns = tuple(n for n in wanted_columns(schema, person=person) if n not in without)
        self._declared, self._layout = list(counted(schema).values()), layout(schema)
        self._places = {name: place for place, name in enumerate(counted(schema))}
        self._relations, self._without = Relations(schema), [self._places[n] for n in without]
        self._matchers = [Matcher(column, decimal) for column in self._relations.as_read]
        self._keys = columns_of(schema.privacy.person) if person else ()
        self._numbers, self._decimal, self._order = numbers, decimal, order
        self.columns += (order,) if order and order not in self.columns else ()
        self.dtype = np.min_scalar_type(max(column.size for column in self._declared) - 1)

    @np.errstate(over="ignore")  # beside 32-bit cells, an edge that is too large is infinite
    def code(self, batch: pa.RecordBatch, rows: RowNumbers | None = None, file: str = "") -> Coded:
        """`rows` and `file` say where the batch is from, for messages. A summary is left blank."""
        shape = (len(self._matchers), batch.num_rows)
        codes = np.zeros(shape, self.dtype)
        # Nobody, until the column is read: one that cannot be is reported after the last batch.
        keys = {name: pa.repeat(text_scalar(""), batch.num_rows) for name in self._keys}
        notes = _Notes(batch.num_rows, rows, file)
        values = {index: np.full(batch.num_rows, np.nan) for index in self._without}
        sides: dict[int, Sides] = {}
        order = np.zeros(batch.num_rows) if self._order else None
        for name, cells in zip(self.columns, batch.columns, strict=True):
            try:
                if name in keys:
                    keys[name] = identifiers(cells)
                    notes.add(name, _flagged(keys[name], is_empty(keys[name]) * Flag.NO_PERSON))
                if (i := self._places.get(name)) is None:
                    if name == self._order:
                        notes.add(name, matched := order_keys(cells, self._decimal))
                        order = matched.by_row(np.nan_to_num(np.asarray(matched.numbers)))
                    continue
                matched = self._matchers[i].match(cells)
            except (pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError):
                kind = from_texts([str(cells.type)])
                everywhere = np.zeros(batch.num_rows, np.intp)
                notes.add(name, _flagged(kind, np.array([Flag.UNREADABLE]), everywhere))
                continue
            column = self._declared[i]
            # These are read on edges that are not their own.
            if column.after or column.by or name in self._relations.compared:
                matched.flags[matched.flags == Flag.CLAMPED] = Flag.FINE
            if i == self._layout.weight:
                notes.findings.weight, notes.findings.weights = name, check_weights(matched)
            codes[i] = matched.by_row(matched.bins)
            notes.add(name, matched)
            if notes.findings.clamped[name]:
                clamped = matched.flags == Flag.CLAMPED.value
                sides[i] = matched.by_row(sides_of(np.asarray(matched.numbers), column) * clamped)
            if column.groups and column.other:
                met, strays = self._matchers[i].groups_met(matched)
                idle = [code for code, _ in listed_codes(column.groups) if code not in met]
                notes.findings.strays[name] = Strays(strays.total(), next(iter(strays), ""), idle)
            if matched.numbers is not None and (
                self._numbers or i in self._relations.needed or name == self._order
            ):
                values[i] = _values(matched, self._relations.as_read[i])
            if name == self._order:  # times of day order rows too, though a date drops them
                within_day = part_of_day(cells, column.format) if column.type == "date" else 0.0
                order = within_day + values.get(i, codes[i].astype(np.float64))
        if self._relations.needed <= values.keys():  # or else a column was unreadable
            sides |= self._relations.apply(codes, values, notes.findings)
        if keys and (target := self._layout.target):
            notes.findings.outcomes.update(dict(enumerate(np.bincount(codes[target.column]))))
        numbers = None
        if self._numbers:
            numbers = np.array([values.get(i, np.full(shape[1], np.nan)) for i in range(shape[0])])
        people = one_key(list(keys.values())) if keys else None
        past = packed(self._layout, sides, batch.num_rows)
        return Coded(codes, past, people, notes.outside, notes.findings, numbers, order, keys)


def coded_batches(
    data: Data,
    schema: Schema,
    *,
    strict: bool = True,
    person: bool = True,
    numbers: bool = False,
    order: str | None = None,
    may_be_empty: bool = False,
    without: Collection[str] = (),
) -> Iterator[Coded]:
    """Code a whole table in order, on several cores. Problems are raised after the last batch.

    There is always a batch, even of a table that `may_be_empty`.
    """
    source = as_source(data)
    coder = Coder(
        schema, decimal=source.decimal, person=person, numbers=numbers, order=order, without=without
    )
    with open_table(source, schema) as table, step(f"Reading {table.name}") as advance:
        found, faults = search(table.header, coder.columns, table.name)
        findings = Findings(faults=faults)
        try:
            if faults:
                _check_rest(table, found, schema, source.decimal, findings)
            else:
                for coded in _coded(pieces(table, list(found.values())), coder):
                    findings.merge(coded.findings)
                    advance(coded.findings.rows)
                    yield coded
        except CortecError as error:
            findings.faults.append(str(error))
    findings.report(table.name, strict=strict, may_be_empty=may_be_empty)
    if not findings.rows:
        yield coder.code(pa.record_batch(dict.fromkeys(coder.columns, from_texts([]))))


def _check_rest(
    table: RawTable, found: Mapping[str, str], schema: Schema, decimal: str | None, into: Findings
) -> None:
    """Look through the columns that a table does have, so that one message lists all to mend."""
    columns = {
        name: column.model_copy(update={"at_least": None, "at_most": None})
        for name, column in schema.columns.items()
        if name in found and not (column.after or column.by)
    }
    if not columns:
        return
    rest = Schema(name=schema.name, privacy=Privacy(max_rows_per_person=1), columns=columns)
    coder = Coder(rest, decimal=decimal, person=False)
    for coded in _coded(pieces(table, [found[name] for name in columns]), coder):
        into.merge(coded.findings)
        if into.rows >= _ROWS_CHECKED:
            into.faults.append(f"Only the first {into.rows:,} rows were checked.")
            return


def _coded(stream: Generator[Piece, None, None], coder: Coder) -> Iterator[Coded]:
    """One thread reads, a few batches ahead, while others code what it has read."""
    workers = min(os.cpu_count() or 1, _MAX_WORKERS)

    def code(read: Future[Piece | None]) -> Coded | None:
        piece = read.result()
        return None if piece is None else coder.code(piece.batch, piece.rows, piece.file)

    with closing(stream), ThreadPoolExecutor(1) as reader, ThreadPoolExecutor(workers) as coders:
        ahead: deque[Future[Coded | None]] = deque()
        while True:
            while len(ahead) <= workers:
                ahead.append(coders.submit(code, reader.submit(lambda: next(stream, None))))
            if (coded := ahead.popleft().result()) is None:
                return
            yield coded


def _values(matched: Matched, column: Column) -> NDArray[np.float64]:
    """Each row's number, or NaN if it is special or missing."""
    assert matched.numbers is not None
    low, high = column.cuts[0], column.cuts[-1]
    numbers = matched.numbers
    if numbers.dtype == np.float32:  # through text, so that its 0.7 stays 0.7
        numbers = to_numpy(from_numpy(numbers).cast(pa.string()).cast(pa.float64()))
    finite = np.nan_to_num(numbers, nan=np.nan, neginf=low, posinf=high)
    return matched.by_row(np.where(matched.bins < len(column.spans), finite, np.nan).astype(float))


def _flagged(
    entries: pa.Array, flags: NDArray[Any], places: NDArray[np.integer] | None = None
) -> Matched:
    return Matched(entries, places, np.zeros(0, np.uint8), flags.astype(np.uint8))


class _Notes:
    """Gathers the findings of one batch, column by column."""

    def __init__(self, size: int, rows: RowNumbers | None, file: str) -> None:
        self.findings = Findings(rows=size)
        self.outside = np.zeros(size, bool)
        self._rows = rows
        self._file = file

    def add(self, name: str, matched: Matched) -> None:
        if matched.marks is not None and matched.marks.any():
            marks = matched.by_row(matched.marks)
            for mark in set(Mark) - {Mark.NONE} - self.findings.marks.keys():
                for sighting in self._sightings(name, matched, np.flatnonzero(marks == mark)[:1]):
                    self.findings.marks[mark] = sighting
        if not matched.flags.any():
            return
        flags = matched.by_row(matched.flags)
        if clamped := int(np.count_nonzero(flags == Flag.CLAMPED.value)):
            self.findings.clamped[name] = clamped
        unfit = flags > Flag.CLAMPED.value
        self.outside |= unfit
        for flag in np.unique(flags[unfit]):
            rows = np.flatnonzero(flags == flag)
            examples = {seen.text: seen for seen in self._sightings(name, matched, rows)}
            self.findings.problems[name, Flag(flag)] = Problem(len(rows), examples)

    def _sightings(self, name: str, matched: Matched, rows: NDArray[np.intp]) -> list[Sighting]:
        """The first few distinct cells in these rows."""
        entries = rows if matched.places is None else matched.places[rows]
        texts = as_text(matched.entries.take(from_numpy(entries))).dictionary_encode()
        firsts = np.unique(to_numpy(texts.indices), return_index=True)[1][:EXAMPLES]
        return [
            Sighting(
                name,
                texts[first].as_py()[:100],
                None if self._rows is None else int(self._rows[rows[first]]),
                self._file,
            )
            for first in firsts
        ]
