"""The innermost loop of counting, compiled. Importing this module costs half a second."""

import numba
import numpy as np
from numpy.typing import NDArray


@numba.njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def increment(
    cells: NDArray[np.int64],
    head: NDArray[np.unsignedinteger],
    size: int,
    tail: NDArray[np.unsignedinteger],
) -> None:
    # Unsigned indices spare the test for a negative one.
    stride = np.uint64(size)
    for row in range(head.size):
        cells[np.uint64(head[row]) * stride + np.uint64(tail[row])] += 1
