"""How close rows are to each other, and which are the same.

The distance between two rows adds up their columns: the gap between numbers, as a share of the
real range, and 1 for categories that differ or for a value that only one of them has.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cortec.assess.sampling import size
from cortec.compiled import compiled
from cortec.tables.code.rows import Rows

Points = NDArray[np.float32]

_BLOCK = 1_024  # rows whose columns stay in the processor's cache while every query passes them


class Nearest(NamedTuple):
    distance: NDArray[np.float32]
    place: NDArray[np.intp]


class Space:
    """Places rows so that each column's distance is its absolute difference, capped at 1."""

    def __init__(self, *real: Rows) -> None:
        self._low = np.fmin.reduce([np.fmin.reduce(rows.numbers, axis=1) for rows in real])
        high = np.fmax.reduce([np.fmax.reduce(rows.numbers, axis=1) for rows in real])
        self._range = np.where(high > self._low, high - self._low, 1.0)

    def points(self, rows: Rows) -> Points:
        points = np.empty(rows.codes.shape, np.float32)
        for column, numbers in enumerate(rows.numbers):
            scaled = np.clip((numbers - self._low[column]) / self._range[column], -1, 2)
            # Categories and missing values lie a whole step from each other and from any number.
            points[column] = np.where(np.isnan(scaled), rows.codes[column] + 3.0, scaled)
        return points


def nearest(queries: Points, among: Points) -> Nearest:
    """For each query, the closest of the rows `among`: the first, where several tie."""
    return Nearest(*_search(np.ascontiguousarray(queries.T), np.ascontiguousarray(among)))


def identities(rows: Rows) -> NDArray[np.uint64]:
    """A 64-bit hash of each row's values, which two different rows all but never share."""
    identity = np.zeros(size(rows), np.uint64)
    for codes, numbers in zip(rows.codes, rows.numbers, strict=True):
        # Adding zero makes -0.0 into 0.0, and no number that a column may hold is near 1e300.
        values = np.where(np.isnan(numbers), (codes + 1.0) * 1e300, numbers + 0.0)
        identity[:] = pd.util.hash_array(identity + np.uint64(1)) ^ pd.util.hash_array(values)
    return identity


# Trees of points gain nothing in this many dimensions, and NumPy would make four passes for one.
@compiled
def _search(queries: Points, among: Points) -> tuple[NDArray[np.float32], NDArray[np.intp]]:
    best = np.full(len(queries), np.inf, np.float32)
    place = np.zeros(len(queries), np.intp)
    for start in range(0, among.shape[1], _BLOCK):
        block = among[:, start : start + _BLOCK].copy()
        total = np.empty(block.shape[1], np.float32)
        for query in range(len(queries)):
            total[:] = 0
            for column in range(len(block)):
                value = queries[query, column]
                for row in range(len(total)):
                    total[row] += min(abs(block[column, row] - value), np.float32(1))
            for row in range(len(total)):
                if total[row] < best[query]:
                    best[query], place[query] = total[row], start + row
    return best, place
