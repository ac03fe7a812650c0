"""Counting on this machine, from codes that were read once."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial

import numpy as np
import pyarrow as pa

from cortec.curator.count.counter import Summand
from cortec.curator.count.hashing import Digest
from cortec.curator.count.packing import Counts
from cortec.curator.count.spill import Spill, Ticket, gathered
from cortec.curator.count.tally import tally
from cortec.schema.amount import Amount
from cortec.schema.axis import Axes
from cortec.tables.code.coding import Codes

CHUNK_BYTES = 2**26  # of a wide table: little to hold at once
# Enough rows to share a block's fixed cost. With more, the work arrays of one chunk are not reused
# for the next, and fresh memory costs more than counting does.
_CHUNK_ROWS = 2**20


class CodedCounter:
    """Counts an array of codes."""

    _width: int | None = None
    """How many lines are bins, if not all. Ledgers hold digests of those lines alone."""

    def __init__(self, codes: Codes) -> None:
        self._chunks: list[Callable[[], Codes]] = [lambda: codes]
        self.rows: int = codes.shape[1]

    @cached_property
    def fingerprint(self) -> str:
        with ThreadPoolExecutor(min(pa.cpu_count(), 4)) as pool:
            digests = pool.map(lambda fetch: Digest.of(fetch()[: self._width]), self._chunks)
            return sum(digests, Digest()).fingerprint

    def count(self, tables: Sequence[Axes], amounts: Sequence[Amount] = ()) -> list[Counts]:
        chunks = (fetch() for fetch in self._chunks)
        return tally(chunks, tables, amounts, self.rows, pa.cpu_count())

    def add_up(self, summand: Summand) -> Counts:
        return sum((summand(fetch()) for fetch in self._chunks), np.zeros(summand.size, np.int64))


class SpilledCounter(CodedCounter):
    """Counts a stream of codes, which it reads to the end at once and keeps in `spill`."""

    def __init__(self, batches: Iterable[Codes], spill: Spill, width: int | None = None) -> None:
        self._chunks, self.rows, self._spill, self._width = [], 0, spill, width
        for codes in rechunked(batches, CHUNK_BYTES):
            self.add(codes)

    def add(self, codes: Codes) -> None:
        """Only before the first count."""
        if codes.size:
            ticket = self._spill.put(np.ascontiguousarray(codes).data.cast("B"))
            self._chunks.append(partial(_fetched, ticket, codes.dtype, codes.shape))
            self.rows += codes.shape[1]


def rechunked(batches: Iterable[Codes], size: int) -> Iterator[Codes]:
    """Join batches into contiguous chunks of at most about `size` bytes. None is empty."""

    def weight(codes: Codes) -> int:
        return max(codes.nbytes, int(codes.shape[1]) * size // _CHUNK_ROWS)

    for group in gathered(batches, size, weight):
        yield np.ascontiguousarray(np.concatenate(group, axis=1))


def _fetched(ticket: Ticket, dtype: np.dtype[np.unsignedinteger], shape: tuple[int, ...]) -> Codes:
    return np.frombuffer(ticket(), dtype).reshape(shape)
