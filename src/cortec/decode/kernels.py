"""The inner loop of selection, compiled."""

import numpy as np
from numpy.typing import NDArray

from cortec.compiled import compiled
from cortec.model.numeric import Floats

Ints = NDArray[np.int32]


@compiled
def swap_rows(
    cells: Ints,
    chosen: Ints,
    excess: Floats,
    weight: Floats,
    squared: bool,
    seats: Ints,
    rivals: Ints,
    taken: NDArray[np.bool_],
) -> int:
    """Try pool row `rivals[i]` in place of `chosen[seats[i]]`, and keep each swap that helps.

    `cells[row]` lists the row's cell in every marginal, and `excess` is count minus target. The
    loss is the weighted sum of the excesses' squares, or else of their sizes. Returns the number of
    swaps.
    """
    swaps = 0
    for turn in range(len(seats)):
        old, new = chosen[seats[turn]], rivals[turn]
        if taken[new]:
            continue
        change = 0.0
        for table in range(cells.shape[1]):
            out, into = cells[old, table], cells[new, table]
            if out == into:
                continue
            if squared:
                leaving = weight[out] * (1 - 2 * excess[out])
                change += leaving + weight[into] * (1 + 2 * excess[into])
            else:
                change += weight[out] * (abs(excess[out] - 1) - abs(excess[out]))
                change += weight[into] * (abs(excess[into] + 1) - abs(excess[into]))
        if change < -1e-9:
            for table in range(cells.shape[1]):
                excess[cells[old, table]] -= 1
                excess[cells[new, table]] += 1
            taken[old], taken[new], chosen[seats[turn]] = False, True, new
            swaps += 1
    return swaps
