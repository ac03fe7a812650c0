"""What Spark's executors run. Each task is a pure function of its input, so a retry is harmless.

Between tasks, rows travel as opaque blobs of codes, which spares the JVM any work for each row.
A blob's `shard` says which people it holds, or is `NOTES` for what a task tells the driver.
"""

import glob
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from itertools import groupby

import numpy as np
import pyarrow as pa

from cortec.curator.count.counter import Census, Summand
from cortec.curator.count.flatten import flattened
from cortec.curator.count.hashing import Digest
from cortec.curator.count.joined import dealt_apart, whole_shards
from cortec.curator.count.memory import CHUNK_BYTES, rechunked
from cortec.curator.count.packing import Counts
from cortec.curator.count.people import SHARDS, Owned, dealt, limit_shard
from cortec.curator.count.tagging import Tagging
from cortec.curator.count.tally import tally
from cortec.errors import CortecError
from cortec.schema.amount import Amount
from cortec.schema.axis import Axes
from cortec.schema.model import Schema, counted
from cortec.schema.views import Views
from cortec.tables.arrays import to_numpy
from cortec.tables.code.coding import Coded, Coder, Codes
from cortec.tables.code.findings import Findings
from cortec.tables.read.header import locate
from cortec.tables.read.opening import open_table
from cortec.tables.read.raw import pieces
from cortec.tables.read.source import Source

BLOBS = "shard int, blob binary"
SUMS = "cell long, amount long"
NOTES = -1
DIGEST_CELLS = 3  # the rows, and the two halves of their hashes' sum
_BLOB_BYTES = 2**22  # few blobs for the JVM to handle, each small beside an executor's memory

Batches = Iterable[pa.RecordBatch]
Shards = Iterable[tuple[int, Iterator[bytes]]]
"""The number of each shard, with all its blobs."""
Stage = Callable[[Shards], Batches]


@dataclass
class Notes:
    """Totals over rows, and the few cells that a message quotes. No row is among them."""

    findings: Findings = field(default_factory=Findings)
    census: Census = field(default_factory=Census)
    kept: Digest = field(default_factory=Digest)
    bins: Digest = field(default_factory=Digest)
    """Of the kept rows' bins alone, as the ledger holds it."""
    refusal: str | None = None
    table: int = 0
    """Its place among related tables."""

    def merge(self, later: "Notes") -> None:
        self.findings.merge(later.findings)
        self.census += later.census
        self.kept += later.kept
        self.bins += later.bins
        self.refusal = self.refusal or later.refusal


@dataclass(frozen=True)
class Coding:
    """The first tasks, which turn cells into blobs."""

    schema: Schema
    settings: Source
    """How to read. Its `data` is not used."""
    among: tuple[str, Views] | None = None
    """For one of several related tables, its name and their views."""
    driver_version: str = field(default_factory=lambda: version("cortec"))

    def of_cells(self, batches: Batches) -> Iterator[pa.RecordBatch]:
        return self._blobs(map(self.coder().code, batches))

    def of_files(self, files: Sequence[str], numbers: Batches) -> Iterator[pa.RecordBatch]:
        chosen = [files[number] for batch in numbers for number in batch.column(0).to_pylist()]
        return self._blobs(coded for file in chosen for coded in self._read(file))

    def coder(self) -> Coder:
        if self.among is None:
            return Coder(self.schema, decimal=self.settings.decimal)
        name, views = self.among
        numbers, order = bool(Tagging(views).valued[name]), views.tables[name].order
        return Coder(self.schema, decimal=self.settings.decimal, numbers=numbers, order=order)

    def _read(self, file: str) -> Iterator[Coded]:
        coder = self.coder()
        with open_table(replace(self.settings, data=file), self.schema) as table:
            for piece in pieces(table, locate(table.header, coder.columns, table.name)):
                yield coder.code(piece.batch, piece.rows, piece.file)

    def _blobs(self, parts: Iterator[Coded]) -> Iterator[pa.RecordBatch]:
        notes = Notes(table=[*self.among[1].tables].index(self.among[0]) if self.among else 0)

        def noted() -> Iterator[Coded]:
            for coded in parts:
                notes.findings.merge(coded.findings)
                yield coded

        try:
            if version("cortec") != self.driver_version:
                raise CortecError(
                    f"A Spark worker has cortec {version('cortec')}, and may code cells "
                    f"differently. Install {self.driver_version} on every worker."
                )
            if self.among:
                name, tags = self.among[0], Tagging(self.among[1])
                rows = (own for coded in noted() for own in tags.tagged(coded, name))
                yield from (_blob(*piece) for piece in dealt_apart(rows))
            elif self.schema.privacy.person is None:
                yield from _kept((own.lines for own in noted()), len(counted(self.schema)), notes)
            else:
                yield from (_blob(*piece) for piece in dealt(map(Owned.of, noted())))
        except CortecError as error:
            # Raised, it would be retried, and then reach the curator inside a Java stack trace.
            notes.refusal = str(error)
        yield _blob(NOTES, pickle.dumps(notes))


def as_member(file: str) -> str:
    """A pattern for one file of a folder, which is then read with the folder's partition keys."""
    return f"{glob.escape(file[:-1])}[{file[-1]}]"


def run_stage(stage: Stage, batches: Batches) -> Iterator[pa.RecordBatch]:
    """The partition holds whole shards, sorted by shard. Earlier tasks' notes are passed on."""
    passing: list[bytes] = []

    def shards() -> Shards:
        for shard, group in groupby(_contents(batches), key=lambda content: content[0]):
            blobs = (blob for _, blob in group)
            if shard == NOTES:
                passing.extend(blobs)
            else:
                yield shard, blobs

    yield from stage(shards())
    yield from (_blob(NOTES, blob) for blob in passing)


def limit_people(schema: Schema, shards: Shards) -> Batches:
    notes, width = Notes(), len(counted(schema))

    def within_limit() -> Iterator[Codes]:
        for _, blobs in shards:
            codes, census = limit_shard(blobs, schema.privacy.max_rows_per_person, width)
            notes.census += census
            yield codes

    yield from _kept(within_limit(), width, notes)
    yield _blob(NOTES, pickle.dumps(notes))


def find_people(views: Views, shards: Shards) -> Batches:
    """Deal by person the rows that were dealt by a key."""
    for shard, blobs in shards:
        if shard < SHARDS:
            yield from (_blob(shard, blob) for blob in blobs)
            continue
        try:
            rows = map(Tagging(views).with_people, whole_shards([blobs]))
            yield from (_blob(*piece) for piece in dealt(rows))
        except CortecError as error:
            yield _blob(NOTES, pickle.dumps(Notes(refusal=str(error))))


def flatten_people(views: Views, shards: Shards) -> Batches:
    notes = [Notes(table=number) for number in range(len(views.tables))]
    for rows in whole_shards(blobs for _, blobs in shards):
        for own, flat in zip(notes, flattened(rows, views).values(), strict=True):
            own.census += flat.census
            yield from _kept([flat.lines], len(flat.codes), own)
    yield from (_blob(NOTES, pickle.dumps(own)) for own in notes)


def count_cells(
    tables: Sequence[Axes], amounts: Sequence[Amount], rows: int, batches: Batches
) -> Iterator[pa.RecordBatch]:
    return _sums(lambda chunks: tally(chunks, tables, amounts, rows, threads=1), batches)


def add_up(summand: Summand, batches: Batches) -> Iterator[pa.RecordBatch]:
    zeros = np.zeros(summand.size, np.int64)
    return _sums(lambda chunks: [sum(map(summand, chunks), zeros)], batches)


def _sums(
    count: Callable[[Iterator[Codes]], list[Counts]], batches: Batches
) -> Iterator[pa.RecordBatch]:
    """The digest of a partition, then all the cells of `count` end to end, less the zeros."""
    digest = Digest()

    def chunks() -> Iterator[Codes]:
        nonlocal digest
        stored = (pickle.loads(blob) for _, blob in _contents(batches))
        for codes in rechunked(stored, CHUNK_BYTES):
            digest += Digest.of(codes)
            yield codes

    counts = count(chunks())
    # In halves, so that Spark's signed sums cannot overflow.
    halves = divmod(digest.total, 2**32)
    totals = np.concatenate([[digest.rows, *halves], *(table.ravel() for table in counts)])
    cells = np.flatnonzero(totals)
    yield pa.record_batch({"cell": cells, "amount": totals[cells]})


def _kept(batches: Iterable[Codes], width: int, notes: Notes) -> Batches:
    """Rows that are ready to count. Their blobs hold the table's number in place of a shard."""
    for codes in rechunked(batches, _BLOB_BYTES):
        notes.kept += Digest.of(codes)
        notes.bins += Digest.of(codes[:width])
        yield _blob(notes.table, pickle.dumps(codes, protocol=5))


def _blob(shard: int, content: bytes) -> pa.RecordBatch:
    return pa.record_batch(
        {"shard": pa.array([shard], pa.int32()), "blob": pa.array([content], pa.binary())}
    )


def _contents(batches: Batches) -> Iterator[tuple[int, bytes]]:
    for batch in batches:
        for shard, blob in zip(to_numpy(batch.column(0)).tolist(), batch.column(1), strict=True):
            yield shard, blob.as_py()
