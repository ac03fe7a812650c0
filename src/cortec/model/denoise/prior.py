"""The rows of a prior, and what they suggest for a table that the release measured."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cortec.model.numeric import Codes, Floats, Ticks, own_margins, rake, sums
from cortec.schema.axis import Axes, cell_count
from cortec.schema.cells import row_cells
from cortec.schema.grid import grid, starts
from cortec.schema.partition import cell_index
from cortec.schema.resolve import Layout

STEADY = 0.3
"""Rows that are added to both sides of a ratio of counts, so that chance does not empty a cell."""

# The power to which a prior's departure from a table is taken. It is under one, since a prior from
# another population is usually right in direction and too strong in size.
_PULL = 0.9


@dataclass(frozen=True, eq=False)
class Prior:
    """Public rows of one view."""

    layout: Layout
    codes: Codes
    ticks: Ticks
    """Of the numbers that were read on the public grid, the lowest of each row's cell."""
    lacking: frozenset[int]
    """The columns that the rows do not have, whose codes mean nothing."""
    weights: Floats
    """Scaled so that their sum in a cell is about as uncertain as a count of that size."""
    trust: Floats
    """For each column, how much is taken on the prior's word alone, from 0 to 1."""
    near: float = 0.0
    """1 if the rows match every released table as another sample might, and 0 if under half."""

    @classmethod
    def of(cls, layout: Layout, codes: Codes, lacking: frozenset[int] = frozenset()) -> Self:
        """Of rows that are coded on the grid `layout`. Nothing is trusted yet."""
        ticks = {
            index: np.take(starts(own), codes[index], mode="clip")
            for index, own in enumerate(layout.columns)
            if own.size > layout.declared.columns[index].size
        }
        return cls(layout, codes, ticks, lacking, np.ones(codes.shape[1]), np.zeros(len(codes)))

    def held(self, axes: Axes) -> Axes:
        return tuple(axis for axis in axes if axis.column not in self.lacking)

    def table(self, axes: Axes) -> Floats:
        return sums(row_cells(self.codes, axes), self.weights, cell_count(axes))

    def detail(self, index: int) -> tuple[tuple[int, ...], Floats] | None:
        """Of a number that the rows have: the lowest tick of each cell, and the cell's count."""
        if index in self.lacking or index not in self.ticks:
            return None
        lows = grid(self.layout.declared.columns[index])
        inside = self.codes[index] < len(self.layout.columns[index].spans)
        cells = np.searchsorted(lows, self.ticks[index], "right") - 1
        return lows, sums(cells, self.weights * inside, len(lows))

    def centre(self, axes: Axes, guess: Floats, denoised: Floats) -> Floats | None:
        """`guess`, with its columns depending on each other as they do in the prior.

        A cell that the prior leaves empty gets no more than the release alone has `denoised`.
        """
        if len(held := self.held(axes)) < 2:
            return None
        index, seen = cell_index(axes, held), self.table(held)
        expected = rake(sums(index, guess, len(seen)) + 1e-9, own_margins(held, seen))
        start = np.where(seen[index] > 0, guess, np.minimum(guess, denoised))
        return np.asarray(start * ((seen + STEADY) / (expected + STEADY))[index] ** _PULL)


Priors = dict[str | None, Prior]
"""By the name of the table beneath, and the top one by None."""
