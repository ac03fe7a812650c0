"""Folding together the rows that no table of a request tells apart, to count each kind once."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cortec.curator.count.packing import Counts
from cortec.schema.axis import Axes, Axis, cell_count
from cortec.schema.cells import narrow_cells, numbered
from cortec.tables.code.coding import Codes

Each = Callable[[Callable[[int], Any], Iterable[int]], Iterable[Any]]
"""`map`, or a pool's."""

_SLICE = 2**16  # rows whose keys stay in the processor's cache
_AT_ONCE = 4  # columns that are first joined in a narrow integer, which is quicker
_MOST_HELD = 2**20  # folded rows that wait to be counted


class Fold:
    """Holds a key for each combination of places on some axes, with its number of rows."""

    def __init__(self, axes: Iterable[Axis]) -> None:
        self._classes = _classes(axes)
        self._useful = cell_count(self._classes) < 2**64
        self._keys: list[NDArray[np.uint64]] = []
        self._copies: list[Counts] = []

    def absorb(self, codes: Codes, each: Each) -> bool:
        """Whether the rows were taken. From the first chunk that is not halved, none is."""
        if self._useful:
            keys = np.concatenate(
                list(each(lambda at: self._keys_of(codes, at), range(0, codes.shape[1], _SLICE)))
            )
            keys.sort()
            starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
            self._useful = 2 * len(starts) <= len(keys)
            if self._useful:
                self._keys.append(keys[starts])
                self._copies.append(np.diff(starts, append=len(keys)))
        return self._useful

    @property
    def full(self) -> bool:
        return sum(map(len, self._keys)) >= _MOST_HELD

    def emptied(self) -> Iterator[tuple[Codes, Counts]]:
        """If any rows are held: one of each combination, and how many rows it stands for."""
        if not self._keys:
            return
        keys, which = np.unique(np.concatenate(self._keys), return_inverse=True)
        copies = np.zeros(len(keys), np.int64)
        np.add.at(copies, which, np.concatenate(self._copies))
        self._keys, self._copies = [], []
        lines = 1 + max((axis.column for axis in self._classes), default=0)
        codes = np.zeros((lines, len(keys)), np.uint16)
        for axis in reversed(self._classes):
            keys, places = np.divmod(keys, np.uint64(axis.size))
            codes[axis.column] = np.array([bins[0] for bins in axis.groups])[places]
        yield codes, copies

    def _keys_of(self, codes: Codes, start: int) -> NDArray[np.uint64]:
        some, classes = codes[:, start : start + _SLICE], self._classes
        groups = (classes[at : at + _AT_ONCE] for at in range(0, len(classes), _AT_ONCE))
        digits = [(narrow_cells(some, group), cell_count(group)) for group in groups]
        return numbered(digits, some.shape[1]).astype(np.uint64, copy=False)


def _classes(axes: Iterable[Axis]) -> Axes:
    """For each column, the coarsest axis that tells apart all the bins which any of `axes` does."""
    by_column = defaultdict(list)
    for axis in axes:
        by_column[axis.column].append(axis.group_of)
    found = []
    for column, groupings in by_column.items():
        numbers: dict[tuple[int, ...], int] = {}
        bins = zip(*groupings, strict=True)
        group_of = tuple(numbers.setdefault(places, len(numbers)) for places in bins)
        found.append(Axis(column, group_of, ("",) * len(numbers), ""))
    return tuple(found)
