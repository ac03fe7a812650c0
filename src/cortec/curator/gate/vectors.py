"""What an engine runs on each chunk of rows for a vector sum."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cortec.privacy.clipping import MAX_ROWS, Clipping, Integers
from cortec.schema.amount import Amount
from cortec.schema.cells import Places


@dataclass(frozen=True)
class ClippedSum:
    """`function` may give a row any numbers, as long as they come from that row's bins alone."""

    function: Callable[[Places], NDArray[np.float64]]
    entries: int
    clipping: Clipping
    amount: Amount

    @property
    def size(self) -> int:
        return self.clipping.size(self.entries)

    def __call__(self, codes: Places) -> Integers:
        total = np.zeros(self.size, np.int64)
        for start in range(0, codes.shape[1], MAX_ROWS):
            some = codes[:, start : start + MAX_ROWS]
            with np.errstate(all="ignore"):
                vectors = self.function(some).reshape(self.entries, some.shape[1])
            total += self.clipping.summed(vectors, self.amount.by_row(some))
        return total
