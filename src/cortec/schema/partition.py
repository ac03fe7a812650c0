"""How axes of one column relate: which is finer, and which cell of one table lies in another's."""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from cortec.schema.axis import Axes, Axis, cell_count

Index = NDArray[np.intp]

# Each round's fit asks for the same indexes again. The cache of small ones holds at most 16 MB.
_MOST_CACHED_CELLS = 1_024


@lru_cache(maxsize=65_536)
def refines(fine: Axis, coarse: Axis) -> bool:
    """Whether a row's place on `fine` settles its place on `coarse`."""
    if fine.column != coarse.column or fine.size < coarse.size:
        return False
    return len(set(zip(fine.group_of, coarse.group_of, strict=True))) == fine.size


@lru_cache(maxsize=65_536)
def _join(views: Axes) -> Axis:
    """The coarsest axis that refines all these views of one column."""
    if len(views) == 1:
        return views[0]
    places: dict[tuple[int, ...], int] = {}
    keys = zip(*(view.group_of for view in views), strict=True)
    group_of = tuple(places.setdefault(key, len(places)) for key in keys)
    return Axis(views[0].column, group_of, ("",) * len(places), views[0].name)


def joined(views: Iterable[Axis]) -> Axes:
    """One axis for each column among `views`, fine enough for all of them."""
    by_column = defaultdict(list)
    for view in views:
        by_column[view.column].append(view)
    return tuple(_join(tuple(by_column[column])) for column in sorted(by_column))


@lru_cache(maxsize=65_536)
def _coarsening(fine: Axis, coarse: Axis) -> Index:
    """For each place on `fine`, the place on `coarse`."""
    return np.array([coarse.group_of[bins[0]] for bins in fine.groups], dtype=np.intp)


def cell_index(fine: Axes, coarse: Axes) -> Index:
    """For each cell of `fine`, the cell of `coarse` that holds it. Both are flattened."""
    if cell_count(fine) > _MOST_CACHED_CELLS:
        return _cell_index(fine, coarse)
    return _cached_cell_index(fine, coarse).copy()


def _cell_index(fine: Axes, coarse: Axes) -> Index:
    steps = {axis.column: np.zeros(axis.size, dtype=np.intp) for axis in fine}
    by_column = {axis.column: axis for axis in fine}
    stride = 1
    for axis in reversed(coarse):
        steps[axis.column] += stride * _coarsening(by_column[axis.column], axis)
        stride *= axis.size
    index = np.zeros(1, dtype=np.intp)
    for axis in reversed(fine):  # from the last, so that NumPy's inner loop is the long one
        index = (steps[axis.column][:, None] + index).ravel()
    return index


_cached_cell_index = lru_cache(maxsize=2_048)(_cell_index)


def covers(fine: Axes, coarse: Axes) -> bool:
    own = {axis.column: axis for axis in fine}
    return all(axis.column in own and refines(own[axis.column], axis) for axis in coarse)


def common(first: Axes, second: Axes) -> Axes:
    """The finest table that both can be summed to, in the order of `first`."""
    others = {axis.column: axis for axis in second}
    shared: list[Axis] = []
    for axis in first:
        if (other := others.get(axis.column)) is not None:
            if refines(other, axis):
                shared.append(axis)
            elif refines(axis, other):
                shared.append(other)
    return tuple(shared)
