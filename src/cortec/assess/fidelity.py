"""Total variation between real and synthetic rows, on the schema's bins."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from cortec.assess.cells import Columns, cells_of, some_sets
from cortec.tables.code.coding import Codes

MOST_TRIPLES = 2_000  # all those of 23 columns; past it, time would grow with the cube


def total_variation(real: Codes, synthetic: Codes, sizes: Sequence[int], order: int) -> float:
    """The mean total variation over all sets of `order` columns. `sizes` counts their bins."""
    return float(distances(real, synthetic, sizes, column_sets(len(sizes), order)).mean())


def column_sets(columns: int, order: int) -> list[Columns]:
    """The single columns, pairs or triples that are scored."""
    if order < 3:
        return list(combinations(range(columns), order))
    return some_sets(columns, order, MOST_TRIPLES)


def distances(
    real: Codes, synthetic: Codes, sizes: Sequence[int], sets: Sequence[Columns]
) -> NDArray[np.float64]:
    """The total variation on each set of columns."""
    first, second = real.shape[1], synthetic.shape[1]
    gaps = (
        cells.counts(slice(first)) / first - cells.counts(slice(first, None)) / second
        for cells in cells_of(np.concatenate([real, synthetic], axis=1), sizes, sets)
    )
    return np.array([np.abs(gap).sum() / 2 for gap in gaps])
