"""What an engine runs on each chunk of rows for a vector sum.

A total that wrapped round would move by far more than any norm. So engines add up the high and the
low halves of each part apart, and the exact total is then clamped, which moves it no further.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cortec.privacy.clipping import MAX_ROWS, Clipping, Integers
from cortec.schema.amount import Amount
from cortec.schema.cells import Places

_AT_ONCE = 2**21  # entries over all rows, of which clipping holds several copies
_HALF = 2**26  # a part is under 2**53, so 2**36 parts can be added up
_LARGEST = 2**62  # of a total, which leaves room for its noise


@dataclass(frozen=True)
class ClippedSum:
    """`function` may give a row any numbers, as long as they come from that row alone."""

    function: Callable[[Places], NDArray[np.number]]
    entries: int
    clipping: Clipping
    amount: Amount

    @property
    def size(self) -> int:
        return 2 * self.clipping.size(self.entries)

    def __call__(self, codes: Places) -> Integers:
        halves, step = np.zeros(self.size, np.int64), min(MAX_ROWS, _AT_ONCE // self.entries)
        for start in range(0, codes.shape[1], step):
            some = codes[:, start : start + step]
            with np.errstate(all="ignore"):
                vectors = self.function(some)
            # Reshaping could deal one row's numbers out among several rows.
            if vectors.shape != (self.entries, some.shape[1]):
                raise RuntimeError("a function did not give one vector for each row")
            if not (adding := vectors.any(axis=0)).all():  # rows of zeros would only take time
                vectors, some = vectors[:, adding], some[:, adding]
            part = self.clipping.summed(vectors, self.amount.by_row(some))
            halves += np.concatenate(np.divmod(part, _HALF))
        return halves

    def total(self, add_up: Callable[["ClippedSum"], Integers]) -> Integers:
        """The sum over all rows, by a counter's `add_up`."""
        high, low = add_up(self).astype(object).reshape(2, -1)
        return np.array((high * _HALF + low).clip(-_LARGEST, _LARGEST), np.int64)
