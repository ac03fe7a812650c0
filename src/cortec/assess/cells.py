"""Numbering the cells of a table, however many it has, in memory that follows the rows."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from cortec.schema.cells import numbered
from cortec.tables.code.coding import Codes

Columns = tuple[int, ...]

_DENSE_CELLS = 1 << 16  # so few cells are cheaper to count than to sort


@dataclass(frozen=True, eq=False)
class Cells:
    """The cell that each row lies in, numbered from 0 to under `size`."""

    of_row: NDArray[np.intp]
    size: int

    @classmethod
    def whole(cls, rows: int) -> "Cells":
        return cls(np.zeros(rows, np.intp), 1)

    def split(self, bins: NDArray[np.integer], size: int) -> "Cells":
        """Finer cells, by one more column with `size` bins."""
        finer = numbered([(self.of_row, self.size), (bins, size)], len(bins)).astype(np.intp)
        if self.size * size <= max(_DENSE_CELLS, 4 * len(finer)):
            return Cells(finer, self.size * size)
        # Three wide columns have billions of cells, but no more are occupied than there are rows.
        occupied, place = np.unique(finer, return_inverse=True)
        return Cells(place, len(occupied))

    def counts(self, rows: slice | NDArray[np.intp]) -> NDArray[np.intp]:
        return np.bincount(self.of_row[rows], minlength=self.size)


def cells_of(codes: Codes, sizes: Sequence[int], sets: Iterable[Columns]) -> Iterator[Cells]:
    """The cells of each set of columns. Sorted sets share most of their work."""
    lead: Columns | None = None
    for columns in sets:
        if columns[:-1] != lead:
            lead, stem = columns[:-1], Cells.whole(codes.shape[1])
            for column in lead:
                stem = stem.split(codes[column], sizes[column])
        yield stem.split(codes[columns[-1]], sizes[columns[-1]])


def some_sets(columns: int, order: int, most: int) -> list[Columns]:
    """All sets of `order` columns, or a sample of `most` of them: the same one every time."""
    if math.comb(columns, order) <= most:
        return list(combinations(range(columns), order))
    rng = np.random.default_rng(0)
    chosen: set[Columns] = set()
    while len(chosen) < most:
        chosen.add(tuple(sorted(rng.choice(columns, order, replace=False).tolist())))
    return sorted(chosen)
