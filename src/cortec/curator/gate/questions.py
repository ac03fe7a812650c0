"""The gate between a private column and discovery, which holds `Questions` and never the cells.

After `kinds`, a column is asked for its `values` or for a few histograms. Either way the shares sum
to at most one. `values` has no list of classes beforehand, and pays the column's delta for the
chance that a value of one person's comes out.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from cortec.curator.count.undeclared import ColumnCounter
from cortec.curator.gate.purse import Purse
from cortec.curator.kinds import Kind

VALUES_SHARE = Fraction(3, 4)  # the rest is for kinds, whose dozen large counts bear more noise
# The first gets most: it must find the rows among many empty cells, and the others only refine it.
_HISTOGRAM_SHARES = (Fraction(7, 20), Fraction(1, 5), Fraction(1, 5))


@dataclass(frozen=True)
class Answer:
    counts: NDArray[np.int64]
    scale: float
    unread: int
    """The noisy count of the cells that are neither blank nor what was asked about."""


class Questions:
    def __init__(self, counter: ColumnCounter, purse: Purse) -> None:
        self._counter, self._purse = counter, purse
        self.histograms_left = len(_HISTOGRAM_SHARES)

    def kinds(self) -> Answer:
        counts, noise = self._purse.counts(self._counter.kinds(), 1 - VALUES_SHARE)
        return Answer(counts, noise.scale, int(counts[Kind.TEXT]))

    def values(self) -> dict[str, int]:
        return self._purse.keys(self._counter.values(), VALUES_SHARE)

    def numbers(self, cuts: Sequence[int], places: int, codes: Sequence[int] = ()) -> Answer:
        return self._histogram(self._counter.numbers(cuts, places, codes))

    def dates(self, cuts: Sequence[int], format: str | None) -> Answer:
        return self._histogram(self._counter.dates(cuts, format))

    def _histogram(self, exact: NDArray[np.int64]) -> Answer:
        counts, noise = self._purse.counts(exact, _HISTOGRAM_SHARES[-self.histograms_left])
        self.histograms_left -= 1
        return Answer(counts[:-1], noise.scale, int(counts[-1]))
