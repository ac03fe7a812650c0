"""Total variation between real and synthetic rows, on the schema's bins."""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

Codes = NDArray[np.unsignedinteger]

MOST_TRIPLES = 2_000
"""Past this many triples of columns (25 columns have more), a seeded sample of them is scored."""

_DENSE_CELLS = 1 << 16


def total_variation(real: Codes, synthetic: Codes, sizes: Sequence[int], order: int) -> float:
    """The mean total variation over all sets of `order` columns. `sizes` counts their bins."""
    return float(distances(real, synthetic, sizes, column_sets(len(sizes), order)).mean())


def column_sets(columns: int, order: int) -> list[tuple[int, ...]]:
    """The single columns, pairs or triples that are scored, the same ones every time."""
    if order < 3 or math.comb(columns, order) <= MOST_TRIPLES:
        return list(combinations(range(columns), order))
    rng = np.random.default_rng(0)
    chosen: set[tuple[int, ...]] = set()
    while len(chosen) < MOST_TRIPLES:
        chosen.add(tuple(sorted(rng.choice(columns, order, replace=False).tolist())))
    return sorted(chosen)


def distances(
    real: Codes, synthetic: Codes, sizes: Sequence[int], sets: Sequence[tuple[int, ...]]
) -> NDArray[np.float64]:
    """The total variation on each set of columns. Sorted sets share most of their work."""
    both = np.concatenate([real, synthetic], axis=1)
    split = real.shape[1]
    found = np.empty(len(sets))
    lead: tuple[int, ...] | None = None
    for place, columns in enumerate(sets):
        if columns[:-1] != lead:
            lead = columns[:-1]
            stem, stem_cells = np.zeros(both.shape[1], np.intp), 1
            for column in lead:
                stem, stem_cells = _refine(stem, stem_cells, both[column], sizes[column])
        cell, cells = _refine(stem, stem_cells, both[columns[-1]], sizes[columns[-1]])
        gaps = _shares(cell[:split], cells) - _shares(cell[split:], cells)
        found[place] = np.abs(gaps).sum() / 2
    return found


def _refine(
    cell: NDArray[np.intp], cells: int, bins: Codes, size: int
) -> tuple[NDArray[np.intp], int]:
    """Split each row's cell by one more column."""
    finer = cell * size
    np.add(finer, bins, out=finer, casting="unsafe")
    if cells * size <= max(_DENSE_CELLS, 4 * len(cell)):
        return finer, cells * size
    # Three wide columns have billions of cells, but no more are occupied than there are rows.
    occupied, place = np.unique(finer, return_inverse=True)
    return place, len(occupied)


def _shares(cell: NDArray[np.intp], cells: int) -> NDArray[np.float64]:
    return np.bincount(cell, minlength=cells) / len(cell)
