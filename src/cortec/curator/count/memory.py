"""Counting from codes that are held in memory."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cortec.curator.count.hashing import Codes, Digest
from cortec.schema.axis import Axes, cell_count, shape_of


class CodedCounter:
    def __init__(self, codes: Codes) -> None:
        self._codes = codes
        self.rows: int = codes.shape[1]

    @property
    def fingerprint(self) -> str:
        return Digest.of(self._codes).fingerprint

    def count(self, tables: Sequence[Axes]) -> list[NDArray[np.int64]]:
        counts = []
        for axes in tables:
            cells = np.zeros(self.rows, np.int64)
            for axis in axes:
                cells *= axis.size
                cells += np.array(axis.group_of)[self._codes[axis.column]]
            counts.append(np.bincount(cells, minlength=cell_count(axes)).reshape(shape_of(axes)))
        return counts
