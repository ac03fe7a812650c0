"""The limit on rows per person, for every engine and for discovery.

A person keeps their first `limit` rows in the order of a hash of their identifier, the row's bins
and its number among their rows with those bins. Without that number, a value that someone has once
would be kept as often as one that they have nine times. Where hashes tie, the bins decide.
Any lines after the bins are not hashed, and only say which of the copies of a row is which.
People are told apart by their whole identifiers and never by a hash. So the rows that someone
keeps depend on their own rows alone: not on anyone else's, on where those lie, or on the engine.
Removing a person removes at most `limit` counted rows, and changes none.

To bound memory, people are dealt into shards by a hash, and the shards are limited one by one.
"""

import pickle
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cortec.curator.count.counter import Census
from cortec.curator.count.hashing import mix, row_hashes, text_hashes
from cortec.curator.count.spill import Spill, Ticket, gathered
from cortec.tables.arrays import from_numpy, to_numpy
from cortec.tables.code.coding import Coded, Codes

SHARDS = 256  # a shard's number fits in a byte, and a billion rows give shards of four million
_HELD_BYTES = 2**25  # of rows dealt or sorted at once, which takes several copies of them
_MEMORY_BYTES = 2**28  # of shards: half of what the codes get, since both are held at once
# Of one person's rows, only so many compete, chosen with no regard to copies. The rest can then be
# dropped while the table is read, before it is known how many copies there are.
_CANDIDATES = 10_000


@dataclass(frozen=True)
class Owned:
    """Coded rows, each with the identifier of the person whom it is about."""

    codes: Codes
    people: pa.LargeStringArray
    owners: pa.LargeStringArray | None = None
    """While rows are dealt by a key in place of a person: the person, where that is known."""

    @classmethod
    def of(cls, coded: Coded) -> "Owned":
        assert coded.people is not None
        return cls(coded.lines, coded.people.cast(pa.large_string()))

    @property
    def nbytes(self) -> int:
        return int(self.codes.nbytes + self.people.nbytes)

    def take(self, rows: NDArray[np.intp]) -> "Owned":
        places = from_numpy(rows)
        owners = None if self.owners is None else self.owners.take(places)
        return Owned(self.codes.take(rows, axis=1), self.people.take(places), owners)


def limited(
    parts: Iterable[Owned], limit: int, threads: int, width: int | None = None
) -> Iterator[tuple[Codes, Census]]:
    """The rows that count, a shard at a time. The first `width` lines are bins, or else all."""

    def limit_one(tickets: list[Ticket]) -> tuple[Codes, Census]:
        return limit_shard((ticket() for ticket in tickets), limit, width)

    with sharded(parts) as shards, ThreadPoolExecutor(threads) as pool:
        while shards:
            wave = [shards.pop() for _ in range(min(threads, len(shards)))]
            yield from pool.map(limit_one, wave)


@contextmanager
def sharded(parts: Iterable[Owned]) -> Iterator[list[list[Ticket]]]:
    """Read all the parts, and give the pieces of each shard that has any."""
    with Spill(_MEMORY_BYTES) as spill:
        shards: dict[int, list[Ticket]] = {}
        for shard, piece in dealt(parts):
            shards.setdefault(shard, []).append(spill.put(memoryview(piece)))
        yield [shards.pop(shard) for shard in list(shards)]


def dealt(parts: Iterable[Owned]) -> Iterator[tuple[int, bytes]]:
    """Pieces of the rows, each with its shard. All of a person's rows go to the same shard."""
    filled = (part for part in parts if part.codes.size)
    for rows in map(joined, gathered(filled, _HELD_BYTES)):
        shards = (text_hashes(rows.people) % SHARDS).astype(np.uint8)
        ordered = rows.take(np.argsort(shards, kind="stable"))
        bounds = [0, *np.cumsum(np.bincount(shards)).tolist()]
        for shard, (start, stop) in enumerate(pairwise(bounds)):
            if stop > start:
                # Joining copies the slice, which would otherwise be pickled with all its buffer.
                texts = (own[start:stop] for own in (ordered.people, ordered.owners) if own)
                piece = joined([Owned(ordered.codes[:, start:stop], *texts)])
                yield shard, pickle.dumps(piece, protocol=5)


def limit_shard(
    pieces: Iterable[bytes | memoryview], limit: int, width: int | None = None
) -> tuple[Codes, Census]:
    """Apply the limit to all the pieces of one shard, of which there is at least one."""
    held: list[Owned] = []
    size, room = 0, _HELD_BYTES
    for piece in pieces:
        held.append(pickle.loads(piece))
        size += held[-1].nbytes
        if size > room:
            # One person may own most of the table. A row that is no candidate now
            # never will be, and one spare row remembers that they were over the limit.
            rows = joined(held)
            held = [rows.take(first_rows(rows, max(limit, _CANDIDATES) + 1, width)[0])]
            size = held[0].nbytes
            room = max(room, 2 * size)
    rows = joined(held)
    kept, census = first_rows(rows, limit, width)
    return rows.codes.take(kept, axis=1), census


def first_rows(
    rows: Owned, limit: int, width: int | None = None
) -> tuple[NDArray[np.intp], Census]:
    """The places of each person's first `limit` rows."""
    numbered = rows.people.dictionary_encode()
    person = to_numpy(numbered.indices)
    sizes = np.bincount(person)
    crowded = sizes > limit
    contested = np.flatnonzero(crowded[person])
    owner, lines = person[contested], rows.codes.take(contested, axis=1)
    codes = lines[:width]

    hashes = text_hashes(numbered.dictionary)[owner] ^ row_hashes(codes)
    keys = (owner.astype(np.uint64) << 32) | (mix(hashes.copy()) >> 32)
    order = np.argsort(keys)
    same = np.diff(keys[order]) == 0
    tied = np.flatnonzero(np.append(same, False) | np.append(False, same))
    among = order[tied]
    contents = (*lines[len(codes) :].take(among, axis=1), *codes.take(among, axis=1))
    order[tied] = among = among[np.lexsort((among, *contents, keys[among]))]
    if len(tied):
        copy = np.zeros(len(order), np.uint64)
        copy[tied] = place_in_run(keys[among], *codes.take(among, axis=1))
        ranks = mix(hashes[order] ^ mix(copy)) >> 32
        ranks[place_in_run(owner[order]) >= max(limit, _CANDIDATES)] = 2**32 - 1
        order = order[np.argsort((owner[order].astype(np.uint64) << 32) | ranks, kind="stable")]

    starts = np.cumsum(sizes[crowded]) - sizes[crowded]
    winners = order[(starts[:, None] + np.arange(limit if starts.size else 0)).ravel()]
    kept = np.concatenate([np.flatnonzero(~crowded[person]), contested[winners]])
    return kept, Census(sizes.size, starts.size)


def place_in_run(*columns: NDArray[np.number]) -> NDArray[np.int64]:
    """For each row, how many rows just before it are the same in all these columns."""
    here = np.arange(len(columns[0]))
    differs = np.logical_or.reduce([column[1:] != column[:-1] for column in columns])
    return here - np.maximum.accumulate(here * np.append(True, differs))


def joined(parts: Sequence[Owned]) -> Owned:
    owners = [part.owners for part in parts if part.owners is not None]
    return Owned(
        np.concatenate([part.codes for part in parts], axis=1),
        pa.concat_arrays([part.people for part in parts]),
        pa.concat_arrays(owners) if owners else None,
    )
