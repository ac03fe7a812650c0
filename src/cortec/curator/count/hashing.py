"""Hashes that are the same on every engine and machine, and the fingerprint made of them."""

import hashlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Codes = NDArray[np.unsignedinteger]
Hashes = NDArray[np.uint64]


def mix(values: Hashes) -> Hashes:
    """Scramble 64-bit words in place, one to one (the finaliser of SplitMix64)."""
    values ^= values >> 30
    values *= 0xBF58476D1CE4E5B9
    values ^= values >> 27
    values *= 0x94D049BB133111EB
    values ^= values >> 31
    return values


def row_hashes(codes: Codes) -> Hashes:
    hashes = np.ones(codes.shape[1], np.uint64)
    for column in codes:
        hashes += column
        mix(hashes)
    return hashes


@dataclass(frozen=True)
class Digest:
    rows: int = 0
    total: int = 0

    @classmethod
    def of(cls, codes: Codes) -> "Digest":
        return cls(codes.shape[1], int(row_hashes(codes).sum()))

    def __add__(self, other: "Digest") -> "Digest":
        return Digest(self.rows + other.rows, (self.total + other.total) % 2**64)

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(f"{self.rows} {self.total}".encode()).hexdigest()
