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
    """An amount is a public list of numbers, so `verify` can read its bound off the list."""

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
        """The sensitivity of a table: how far a person with at most `rows` rows can move it, in L1.

        That bounds L2 as well. `rows_by_bin` names the columns that count rows: first a person's
        rows, and then the rows beneath each of those. All rows of one parent share a bin of such a
        column, and that bin limits their number. So if the amount falls as the number of rows
        grows, the bound is the largest total that any bin allows.
        """
        sizes = np.abs(np.array(self.values, np.int64)).reshape(shape_of(self.axes))
        most, places = rows * int(sizes.max()), {a.column: n for n, a in enumerate(self.axes)}
        # Any other axis may differ from row to row, so each row may have its largest amount.
        others = tuple(n for n, axis in enumerate(self.axes) if axis.column not in rows_by_bin)
        sizes = sizes.max(axis=others, keepdims=True)
        for column, by_bin in reversed(list(rows_by_bin.items())):
            if (place := places.get(column)) is None:
                sizes = sizes * max(by_bin)
            else:
                bins = zip(by_bin, self.axes[place].group_of, strict=True)
                sizes = np.max([n * sizes.take([at], place) for n, at in bins], axis=0)
        return max(min(most, int(sizes.max())) if rows_by_bin else most, 1)


ONE = Amount((), (1,))
