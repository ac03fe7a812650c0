"""The array types and the few numerical steps that all stages share."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from cortec.schema.axis import Axes
from cortec.schema.partition import Index, cell_index

Floats = NDArray[np.float64]
Codes = NDArray[np.uint16]
"""Each row's bin in each column, as (columns, rows)."""
Ints = NDArray[np.int64]
Ticks = dict[int, NDArray[np.int64]]
"""For each number and date, by its place, each row's value in units of its last digit."""
Margins = Sequence[tuple[Index, Floats]]
"""Sums that a table should have: the sum that each cell belongs to, and then the sums."""

SEED = 0x5EED_C0DE_0F_F17
"""The seed of every fit, so that a release stands for one distribution. No user would choose it."""

TINY = 1e-280  # a smaller divisor could overflow the quotient

_pools = cache(ThreadpoolController)  # finding the libraries takes milliseconds
_limiting = threading.Lock()


def ratio(top: Floats, bottom: Floats) -> Floats:
    """top / bottom, and zero where the bottom is zero."""
    return top / np.where(bottom > TINY, bottom, np.inf)


def sums(index: Index, weights: Floats, size: int) -> Floats:
    return np.bincount(index, weights, size).astype(np.float64, copy=False)


def own_margins(axes: Axes, cells: Floats) -> Margins:
    """The sums of a table over each one of its axes."""
    return [(index := cell_index(axes, (a,)), sums(index, cells, a.size)) for a in axes]


def rake(cells: Floats, margins: Margins, rounds: int = 20) -> Floats:
    """Scale cells, one margin after another, until their sums agree with the margins."""
    for _ in range(rounds if len(margins) > 1 else 1):
        before = cells
        for index, wanted in margins:
            cells = cells * ratio(wanted, sums(index, cells, len(wanted)))[index]
        if np.abs(cells - before).sum() <= 1e-4 * cells.sum():
            break
    return cells


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The model's matrices are small, and BLAS's threads spin while they wait for each other."""
    # Of two calls that overlap, the second would save the first's limit and restore it for good.
    if not _limiting.acquire(blocking=False):
        yield
        return
    try:
        with _pools().limit(limits=1, user_api="blas"):
            yield
    finally:
        _limiting.release()
