"""Public rows (a prior), and what they suggest for a marginal that the release measured."""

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
"""A pseudocount for both sides of a ratio of counts, so that chance does not empty a cell."""

# The power applied to the ratio of a prior's count to the expected count. It is under one, because
# the associations in another population are usually right in direction but too strong.
_PULL = 0.9


@dataclass(frozen=True, eq=False)
class Prior:
    """The public rows for one table."""

    layout: Layout
    codes: Codes
    ticks: Ticks
    """For each number that was read on the fine grid, the lowest tick of each row's grid cell."""
    lacking: frozenset[int]
    """The columns that the rows do not have, whose codes mean nothing."""
    weights: Floats
    """Row weights, scaled so that their sum in a cell varies about as a count of that size does."""
    trust: Floats
    """For each column, how far the prior is believed where nothing was measured, from 0 to 1."""
    near: float = 0.0
    """1 if the rows fit all released marginals as a second sample would, and 0 if half or fewer."""

    @classmethod
    def of(cls, layout: Layout, codes: Codes, lacking: frozenset[int] = frozenset()) -> Self:
        """From rows that are coded on the fine grid `layout`, with no trust yet."""
        ticks = {
            index: np.take(starts(column), codes[index], mode="clip")
            for index, column in enumerate(layout.columns)
            if column.size > layout.declared.columns[index].size
        }
        return cls(layout, codes, ticks, lacking, np.ones(codes.shape[1]), np.zeros(len(codes)))

    def held(self, axes: Axes) -> Axes:
        """Those of `axes` whose columns the prior has."""
        return tuple(axis for axis in axes if axis.column not in self.lacking)

    def table(self, axes: Axes) -> Floats:
        return sums(row_cells(self.codes, axes), self.weights, cell_count(axes))

    def detail(self, index: int) -> tuple[tuple[int, ...], Floats] | None:
        """A number's fine histogram, as each grid cell's lowest tick and count, if there is one."""
        if index in self.lacking or index not in self.ticks:
            return None
        lows = grid(self.layout.declared.columns[index])
        inside = self.codes[index] < len(self.layout.columns[index].spans)
        cells = np.searchsorted(lows, self.ticks[index], "right") - 1
        return lows, sums(cells, self.weights * inside, len(lows))

    def centre(self, axes: Axes, guess: Floats, denoised: Floats) -> Floats | None:
        """Counts to shrink towards: `guess`, with the prior's dependence between the columns.

        A cell that is empty in the prior gets no more than `denoised`, the estimate without a
        prior.
        """
        if len(shared := self.held(axes)) < 2:
            return None
        index, seen = cell_index(axes, shared), self.table(shared)
        expected = rake(sums(index, guess, len(seen)) + 1e-9, own_margins(shared, seen))
        start = np.where(seen[index] > 0, guess, np.minimum(guess, denoised))
        return np.asarray(start * ((seen + STEADY) / (expected + STEADY))[index] ** _PULL)


Priors = dict[str | None, Prior]
"""Priors by the name of their child table. The key of the top table is None."""
