"""What a row adds to its cell of a table: a whole number that its own bins decide, 1 by default."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cortec.limits import MAX_AMOUNT
from cortec.schema.axis import Axes, cell_count, shape_of
from cortec.schema.cells import Places, narrow_cells


@dataclass(frozen=True)
class Amount:
    """A public list of numbers, so that its bound is read off it and never taken on trust."""

    axes: Axes
    values: tuple[int, ...]
    """For each cell of `axes`, with the last axis running fastest. They may be negative."""

    def __post_init__(self) -> None:
        if len(self.values) != cell_count(self.axes) or not any(self.values):
            raise ValueError("an amount has one number for each cell of its axes, not all zero.")
        if any(type(value) is not int or abs(value) > MAX_AMOUNT for value in self.values):
            raise ValueError(f"an amount is a whole number within {MAX_AMOUNT:,} of zero.")

    @classmethod
    def of(cls, axes: Axes, values: NDArray[np.integer]) -> Self:
        return cls(axes, tuple(np.broadcast_to(values, shape_of(axes)).ravel().tolist()))

    def by_row(self, codes: Places) -> NDArray[np.int64]:
        return np.array(self.values, np.int64)[narrow_cells(codes, self.axes)]

    def reach(self, rows: int, rows_by_bin: Mapping[int, Sequence[int]]) -> int:
        """How far a person with at most `rows` rows can move a table, in L1 and so in L2.

        A column in `rows_by_bin` holds one bin for all of a person's rows, and that bin limits
        their number. So a total that is spread over a person's rows costs only that total.
        """
        sizes = np.abs(np.array(self.values, np.int64)).reshape(shape_of(self.axes))
        bounds = [rows * int(sizes.max())]
        for place, axis in enumerate(self.axes):
            if axis.column in rows_by_bin:
                by_bin = zip(rows_by_bin[axis.column], axis.group_of, strict=True)
                bounds.append(max(n * int(sizes.take(at, place).max()) for n, at in by_bin))
        return max(min(bounds), 1)


ONE = Amount((), (1,))
