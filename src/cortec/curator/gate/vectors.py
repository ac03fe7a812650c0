"""What an engine runs on each chunk of rows for a vector sum."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cortec.privacy.clipping import MAX_ROWS, Clipping, Integers
from cortec.schema.amount import Amount
from cortec.schema.cells import Places

_AT_ONCE = 2**21  # entries over all rows, of which clipping holds several copies


@dataclass(frozen=True)
class ClippedSum:
    """`function` may give a row any numbers, as long as they come from that row alone."""

    function: Callable[[Places], NDArray[np.number]]
    entries: int
    clipping: Clipping
    amount: Amount

    @property
    def size(self) -> int:
        return self.clipping.size(self.entries)

    def __call__(self, codes: Places) -> Integers:
        total, step = np.zeros(self.size, np.int64), min(MAX_ROWS, _AT_ONCE // self.entries)
        for start in range(0, codes.shape[1], step):
            some = codes[:, start : start + step]
            with np.errstate(all="ignore"):
                vectors = self.function(some).reshape(self.entries, some.shape[1])
            if not (adding := vectors.any(axis=0)).all():  # rows of zeros would only take time
                vectors, some = vectors[:, adding], some[:, adding]
            total += self.clipping.summed(vectors, self.amount.by_row(some))
        return total
