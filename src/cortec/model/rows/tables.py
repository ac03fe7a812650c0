"""Many tables laid end to end, so that compiled loops can count rows into all of them."""

from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from cortec.cores import side_by_side
from cortec.model.numeric import Codes, Floats
from cortec.schema.axis import Axes, Axis, shape_of
from cortec.schema.cells import narrow_cells

_MUCH_WORK = 1e6  # rows times tables, which take a millisecond and so are worth a second thread


class Tables:
    """A row's cell in a table is the table's start, plus stride times place for each term."""

    def __init__(self, scopes: Sequence[Axes]) -> None:
        self.scopes = scopes
        number: dict[Axis, int] = {}
        terms, sizes = [], []
        for table, axes in enumerate(scopes):
            stride = 1
            for axis in reversed(axes):
                terms.append((table, number.setdefault(axis, len(number)), stride))
                stride *= axis.size
            sizes.append(stride)
        self.views = tuple(number)
        self.terms = np.array(terms, dtype=np.int32).reshape(-1, 3)
        """Lines of (table, view, stride)."""
        self.sizes = np.array(sizes, dtype=np.intp)
        self.starts = (np.cumsum(self.sizes) - self.sizes).astype(np.int32)

    def places(self, codes: Codes) -> Codes:
        """Each row's place on each view, as (views, rows)."""
        return np.array([narrow_cells(codes, (view,)) for view in self.views], dtype=np.uint16)

    def count(self, codes: Codes, weights: Floats | None = None) -> Floats:
        """The rows, or their weights, in all cells."""
        from cortec.model.rows.kernels import count_rows

        counts = np.zeros(self.sizes.sum())
        if self.views and codes.size:
            weights = np.ones(codes.shape[1]) if weights is None else weights
            shared = (self.places(codes), weights, self.terms)
            threads = 2 if len(self._counted) * len(weights) > _MUCH_WORK else 1
            side_by_side(
                partial(count_rows, *shared, self._counted[first::threads].copy(), counts)
                for first in range(threads)
            )
        return counts

    @cached_property
    def _counted(self) -> NDArray[np.int32]:
        """A table is not counted if the next one splits it by one more column, as by the target."""
        ends = np.searchsorted(self.terms[:, 0], range(len(self.scopes) + 1))
        lines: list[list[int]] = []
        for place, axes in enumerate(self.scopes):
            split = 0
            if axes and lines and not lines[-1][-1] and axes[:-1] == self.scopes[place - 1]:
                split = axes[-1].size
                lines.pop()
            lines.append([*ends[place : place + 2], self.starts[place], self.sizes[place], split])
        return np.array(lines, np.int32)

    def split(self, cells: Floats) -> list[Floats]:
        """Values of all cells, as one array for each table."""
        return [
            cells[start : start + size].reshape(shape_of(axes))
            for start, size, axes in zip(self.starts, self.sizes, self.scopes, strict=True)
        ]
