"""Many tables laid end to end, so that compiled loops can count rows into all of them."""

from collections.abc import Sequence

import numpy as np

from cortec.model.numeric import Codes, Floats
from cortec.schema.axis import Axes, shape_of
from cortec.schema.cells import narrow_cells


class Tables:
    """A row's cell in a table is the table's start, plus stride times place for each term."""

    def __init__(self, scopes: Sequence[Axes], first_views: Axes = ()) -> None:
        self.scopes = scopes
        number = {view: place for place, view in enumerate(first_views)}
        terms, sizes = [], []
        for table, axes in enumerate(scopes):
            stride = 1
            for left, axis in zip(range(len(axes) - 1, -1, -1), reversed(axes), strict=True):
                terms.append((table, number.setdefault(axis, len(number)), stride, not left))
                stride *= axis.size
            sizes.append(stride)
        self.views = tuple(number)
        self.terms = np.array(terms, dtype=np.int32).reshape(-1, 4)
        """Lines of (table, view, stride, whether it is the table's last)."""
        self.sizes = np.array(sizes, dtype=np.intp)
        self.starts = (np.cumsum(self.sizes) - self.sizes).astype(np.int32)

    def places(self, codes: Codes) -> Codes:
        """Each row's place on each view, as (views, rows)."""
        return np.array([narrow_cells(codes, (view,)) for view in self.views], dtype=np.uint16)

    def count(self, codes: Codes, weights: Floats | None = None) -> Floats:
        from cortec.model.rows.kernels import count_rows

        counts = np.zeros(self.sizes.sum())
        if self.views and codes.size:
            weights = np.ones(codes.shape[1]) if weights is None else weights
            count_rows(self.places(codes), weights, self.terms, self.starts, counts)
        return counts

    def split(self, cells: Floats) -> list[Floats]:
        """Values of all cells, as one array for each table."""
        return [
            cells[start : start + size].reshape(shape_of(axes))
            for start, size, axes in zip(self.starts, self.sizes, self.scopes, strict=True)
        ]
