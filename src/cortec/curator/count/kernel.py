"""The innermost loop of counting, compiled. Importing this module costs half a second."""

import numpy as np
from numpy.typing import NDArray

from cortec.compiled import compiled


@compiled
def increment(
    cells: NDArray[np.int64],
    head: NDArray[np.integer],
    size: int,
    tail: NDArray[np.integer],
) -> None:
    # Unsigned indices spare the test for a negative one.
    stride = np.uint64(size)
    for row in range(head.size):
        cells[np.uint64(head[row]) * stride + np.uint64(tail[row])] += 1
