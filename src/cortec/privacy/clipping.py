"""Summing a vector over rows, so that no row can move the sum further than a stated norm.

Whatever numbers a row brings, they are first made whole and bounded, and then scaled down towards
zero until their norm is within the limit. Every step is exact, and treats each row alone.

With `products`, what is summed is the product of each two entries of the clipped vector x. Those
products have a squared length of (|x|^4 - sum of x_i^4) / 2, which is at most norm^4 / 2.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]

MAX_NORM = 1_000  # so that a product of two different entries is at most half a million
MAX_ENTRIES = 2**12
MAX_ROWS = 2**14  # at once. With amounts of up to a million, every sum then stays under 2**53.
_LARGEST = 2**19  # of an entry before clipping, so that a squared length stays under 2**50


@dataclass(frozen=True)
class Clipping:
    norm: int
    euclidean: bool
    """Whether the norm is L2, as Gaussian noise needs. Otherwise it is L1."""
    products: bool = False

    def __post_init__(self) -> None:
        if not 1 <= self.norm <= MAX_NORM or (self.products and not self.euclidean):
            raise ValueError(f"a norm lies from 1 to {MAX_NORM:,}, and products need zCDP.")

    @property
    def reach(self) -> int:
        """How far one row can move the sum."""
        return math.isqrt(self.norm**4 // 2) + 1 if self.products else self.norm

    def size(self, entries: int) -> int:
        """The length of the sum, for rows with so many entries."""
        if not 1 <= entries <= MAX_ENTRIES:
            raise ValueError(f"a vector has from 1 to {MAX_ENTRIES:,} entries.")
        return math.comb(entries, 2) if self.products else entries

    def clipped(self, vectors: NDArray[np.number]) -> Integers:
        """`vectors` is (entries, rows). An entry that is no number counts as zero."""
        self.size(len(vectors))
        bounded = np.nan_to_num(np.asarray(vectors, np.float64)).clip(-_LARGEST, _LARGEST)
        whole: Integers = np.rint(bounded).astype(np.int64)
        if self.euclidean:
            # Under 2**52, the root of a number that is no square never rounds to a whole number.
            sizes = np.ceil(np.sqrt((whole * whole).sum(axis=0))).astype(np.int64)
        else:
            sizes = np.abs(whole).sum(axis=0)
        over = np.flatnonzero(sizes > self.norm)
        long = whole[:, over]
        whole[:, over] = np.sign(long) * (np.abs(long) * self.norm // sizes[over])
        return whole

    def summed(self, vectors: NDArray[np.number], amounts: Integers) -> Integers:
        """Over up to `MAX_ROWS` rows, each of which counts its amount of times.

        An `Amount` is within a million. No refusal here may depend on what the rows hold.
        """
        if len(amounts) > MAX_ROWS:
            raise ValueError("so many rows could not be summed exactly at once.")
        whole = self.clipped(vectors)
        if not self.products:
            return np.asarray(whole @ amounts)
        # Doubles are many times quicker, and exact in any order while sums stay under 2**53.
        doubles = whole.astype(np.float64)
        products = (doubles * amounts) @ doubles.T
        return np.asarray(products[np.triu_indices(len(whole), 1)].astype(np.int64))
