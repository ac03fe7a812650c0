"""Hashes that are the same on every engine and machine, and the fingerprint made of them.

None is secret or cryptographic, and the privacy guarantee rests on none of them: they pick among
one person's rows, spread people over shards, and notice data that has changed.
"""

import hashlib
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cortec.tables.code.coding import Codes

Hashes = NDArray[np.uint64]

_SLICE = 2**15  # rows whose hashes stay in the processor's cache
_FIRST_BYTES = np.array([2 ** (8 * count) - 1 for count in range(9)], np.uint64)


def mix(words: Hashes) -> Hashes:
    """Scramble 64-bit words in place, one to one: the finaliser of SplitMix64."""
    words ^= words >> 30
    words *= 0xBF58476D1CE4E5B9
    words ^= words >> 27
    words *= 0x94D049BB133111EB
    words ^= words >> 31
    return words


def row_hashes(codes: Codes) -> Hashes:
    """A hash of each row's bins, whatever the width of the integers that hold them."""
    weights = mix(np.arange(1, len(codes) + 1, dtype=np.uint64)) | 1
    hashes = np.ones(codes.shape[1], np.uint64)
    for column, weight in zip(codes, weights, strict=True):
        hashes += column * weight
    return mix(hashes)


def text_hashes(texts: pa.LargeStringArray) -> Hashes:
    """A hash of each text's UTF-8 bytes, read eight at a time."""
    _, offsets, content = texts.buffers()
    bounds = np.frombuffer(offsets, np.int64, len(texts) + 1, 8 * texts.offset)
    padded = content[bounds[0] : bounds[-1]].to_pybytes() + bytes(8)
    words = np.ndarray(len(padded) - 7, "<u8", padded, strides=(1,))
    starts, left = bounds[:-1] - bounds[0], np.diff(bounds)
    hashes = mix(mix(left.astype(np.uint64)) ^ (words[starts] & _FIRST_BYTES[np.minimum(left, 8)]))
    longer = np.flatnonzero(left > 8)
    read = 8
    while longer.size:
        word = words[starts[longer] + read] & _FIRST_BYTES[np.minimum(left[longer] - read, 8)]
        hashes[longer] = mix(hashes[longer] ^ word)
        read += 8
        longer = longer[left[longer] > read]
    return hashes


@dataclass(frozen=True)
class Digest:
    """Sums over rows, so that neither their order nor their partition into chunks shows."""

    rows: int = 0
    total: int = 0

    @classmethod
    def of(cls, codes: Codes) -> "Digest":
        starts = range(0, codes.shape[1], _SLICE)
        sums = (int(row_hashes(codes[:, start : start + _SLICE]).sum()) for start in starts)
        return cls(codes.shape[1], sum(sums) % 2**64)

    def __add__(self, other: "Digest") -> "Digest":
        return Digest(self.rows + other.rows, (self.total + other.total) % 2**64)

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(f"{self.rows} {self.total}".encode()).hexdigest()
