"""Which rows of a split are set aside for testing.

A person's side is a hash of their identifier and the seed. No quota is met, since meeting one would
move other people. So removing a person takes their rows from one part and changes nothing else,
and a release of that part has its guarantee for the whole table.

Where nobody is named, the n-th copy of a row has the side of a hash of the row, n and the seed.
Copies are told apart from other rows by their whole values. Removing any k rows therefore takes
away k last copies with their sides, and the parts lose those k rows between them.
"""

import hashlib
import pickle
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cortec.curator.count.hashing import Hashes, mix, text_hashes
from cortec.curator.count.people import Owned, joined, place_in_run, sharded
from cortec.curator.count.tagging import Tagging
from cortec.schema.views import Table, Views
from cortec.tables.arrays import to_numpy
from cortec.tables.code.coding import Coded


class Sides:
    """Takes the tables one at a time, each after its parent."""

    def __init__(self, views: Views | None, share: float, seed: int) -> None:
        self._views, self._share, self._seed = views, share, seed
        self._claims: list[Owned] = []

    def aside(self, table: Table, batches: Iterable[Coded]) -> NDArray[np.bool_]:
        name, views = table.schema.name, self._views
        if table.schema.privacy.person is None:
            return copies_aside(batches, self._share, self._seed)
        parts = (
            Tagging(views).owned(name, batches, self._claims) if views else map(Owned.of, batches)
        )
        sides = [_drawn(text_hashes(own.people), self._share, self._seed) for own in parts]
        return np.concatenate(sides)


def copies_aside(batches: Iterable[Coded], share: float, seed: int) -> NDArray[np.bool_]:
    rows = 0

    def places_by_value() -> Iterator[Owned]:
        nonlocal rows
        for coded in batches:
            start, rows = rows, rows + coded.codes.shape[1]
            yield Owned(np.arange(start, rows, dtype=np.uint64)[None], _values(coded))

    with sharded(places_by_value()) as shards:
        aside = np.zeros(rows, bool)
        for tickets in shards:
            shard = joined([pickle.loads(ticket()) for ticket in tickets])
            value = to_numpy(shard.people.dictionary_encode().indices)
            order = np.argsort(value, kind="stable")
            copy = place_in_run(value[order])
            hashes = text_hashes(shard.people)[order] ^ mix(copy.astype(np.uint64))
            aside[shard.codes[0, order]] = _drawn(hashes, share, seed)
    return aside


def _values(coded: Coded) -> pa.LargeStringArray:
    """Each row's bins and numbers as one string of bytes: all that a part holds of it."""
    assert coded.numbers is not None
    # Adding zero makes -0 and 0 one value.
    fields = coded.codes.astype("<u2"), (np.nan_to_num(coded.numbers) + 0.0).astype("<f8")
    content = np.hstack([np.ascontiguousarray(field.T).view(np.uint8) for field in fields])
    offsets = np.arange(len(content) + 1, dtype=np.int64) * content.shape[1]
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(content)]
    return pa.Array.from_buffers(pa.large_string(), len(content), buffers)


def _drawn(hashes: Hashes, share: float, seed: int) -> NDArray[np.bool_]:
    salt = int.from_bytes(hashlib.sha256(str(seed).encode()).digest()[:8])
    return mix(hashes ^ np.uint64(salt)) < np.uint64(int(share * 2**64))
