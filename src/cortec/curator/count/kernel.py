"""The innermost loop of counting, compiled. Importing this module costs a fifth of a second."""

import numpy as np
from numpy.typing import NDArray

from cortec.compiled import compiled

_TILE = 2_048  # rows whose cell numbers stay in the processor's fastest cache


@compiled
def increment(
    cells: NDArray[np.int64],
    places: NDArray[np.integer],
    axes: NDArray[np.intp],
    sizes: NDArray[np.intp],
    weights: NDArray[np.int64] | None,
) -> None:
    """Add each row to its cell of a block. `places` has a line for each axis of the request."""
    tile = np.empty(_TILE, np.uint32)
    for start in range(0, places.shape[1], _TILE):
        numbers = tile[: min(_TILE, places.shape[1] - start)]
        numbers[:] = 0
        # One axis at a time, so that the processor works on many rows at once.
        for digit in range(len(axes)):
            line, size = places[axes[digit]][start:], np.uint32(sizes[digit])
            for row in range(len(numbers)):
                numbers[row] = numbers[row] * size + np.uint32(line[row])
        for row in range(len(numbers)):
            cells[numbers[row]] += 1 if weights is None else weights[start + row]
