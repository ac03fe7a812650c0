"""Drawing the time column that orders a parent's rows, which must never run backwards.

The starting assumption is that a parent's times are independent draws from the column's histogram,
sorted. The next time is then the minimum of the draws that remain (an order statistic). This
spreads the rows over the remaining time, and keeps the histogram's peaks. The fit then adjusts that
towards the measured gaps between rows, as it does for any column.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from cortec.model.distribution import Distribution
from cortec.model.numeric import Codes, Floats, Ints, ratio
from cortec.model.tree.conditional import Factor
from cortec.schema.grid import spans_of


@dataclass(frozen=True)
class Window:
    """For each of some parents, the times that are open to its next row, in ticks."""

    first: bool
    """Whether the next rows are first rows, which have no gap from an earlier one."""
    before: Ints
    """The time of the row before."""
    left: Ints
    """How many rows are still to come, including the next."""
    low: Ints
    high: Ints
    """The next row's time lies between these two."""
    end: Ints
    """The latest time for any of the remaining rows."""

    def taken(self, rows: NDArray[np.bool_]) -> "Window":
        arrays = {name: array[rows] for name, array in vars(self).items() if name != "first"}
        return replace(self, **arrays)


class Timing:
    """The joint distribution of a row's time and its gap from the previous row."""

    def __init__(self, model: Distribution) -> None:
        self._axes = gap, time = model.layout.timed
        self._gaps, self._times = (
            np.array(spans_of(model.layout.columns[axis.column])).T for axis in self._axes
        )
        self.earliest, self.latest = int(self._times[0, 0]), int(self._times[1, -1])
        if shape := model.shapes.get(time.column):
            self._edges, shares = shape.edges, shape.shares[:, 0]
        else:
            self._edges, shares = np.arange(time.size + 1), model.table((time,))
        # A small uniform part lets a parent's rows continue from any time.
        shares = shares / shares.sum() + 1e-4 * np.diff(self._edges) / np.ptp(self._edges)
        self._from_edge = np.append(np.cumsum(shares[::-1])[::-1], 0)
        # The junction tree already has both columns' histograms, so they are divided out here.
        self._per_share = ratio(np.ones(1), np.outer(model.table((gap,)), model.table((time,))))

    def factor(self, window: Window) -> Factor:
        """For each parent, how likely its next row is to fall in each (gap bin, time bin) cell."""
        # Parents with equal windows share a line. Comparing each key as 40 bytes is quickest.
        keys = np.array([window.before, window.left, window.low, window.high, window.end])
        _, first, lines = np.unique(
            keys.T.copy().view("V40"), return_index=True, return_inverse=True
        )
        before, left, low, high, end = keys[:, first, None]
        # The last bin of the gap is for a first row, and the others are for any later one.
        steps = before + np.append(self._gaps[0], [self._gaps[1, -1] + 1] * 2)
        if window.first:
            steps[:, :-1], steps[:, -1:] = low, high + 1
        edges = np.append(self._times[0], self.latest + 1)
        # Both columns' edges cut the time line into stretches, each inside one cell. A stretch's
        # probability is the drop in the survival function across it.
        cuts = np.hstack([self.later(ticks, low, end, left) for ticks in (steps, edges)])
        cuts = np.maximum(cuts, self.later(high + 1, low, end, left))
        order = np.argsort(-cuts, axis=1, kind="stable")
        sizes = -np.diff(np.take_along_axis(cuts, order, axis=1))
        line, stretch = np.nonzero(sizes)
        gap = np.cumsum(order < steps.shape[1], axis=1)[line, stretch] - 1
        cell = (gap, stretch - 1 - gap)
        cells = np.ravel_multi_index(cell, self._per_share.shape, mode="clip")
        inside = (np.minimum(*cell) >= 0) & (gap < steps.shape[1] - 1) & (cell[1] < len(edges) - 1)
        chances = np.zeros((len(first), self._per_share.size))
        line, cells = line[inside], cells[inside]
        chances[line, cells] = sizes[line, stretch[inside]] * self._per_share.ravel()[cells]
        return Factor(self._axes, chances, lines.ravel())

    def ticks(
        self, codes: Codes, window: Window, limits: Ints | None, rng: np.random.Generator
    ) -> Ints:
        """Draw each row's time, so that it agrees with its time bin, its gap bin and `limits`."""
        gaps, times = (codes[axis.column] for axis in self._axes)
        least, most = self._times[:, times] if limits is None else limits
        least, most = np.maximum(least, window.low), np.minimum(most, window.high)
        low, high = least, (most := np.maximum(least, most))
        if not window.first:
            low, high = np.clip(window.before + self._gaps[:, gaps], least, most)
        # Invert the survival function of the earliest remaining time, truncated to low..high.
        beyond = self.later(high + 1, low, window.end, window.left)
        past = self._from(window.end + 1)
        later = (beyond + (1 - beyond) * rng.random(len(low))) ** (1 / window.left)
        later = past + later * (self._from(low) - past)
        ticks = np.floor(np.interp(-later, -self._from_edge, self._edges)).astype(np.int64)
        return np.asarray(np.clip(ticks, low, high))

    def later(self, ticks: Ints, since: Ints, end: Ints, count: Ints) -> Floats:
        """The chance that `count` times drawn from `since` to `end` all lie at or after `ticks`."""
        past = self._from(end + 1)
        share = (self._from(ticks) - past) / np.maximum(self._from(since) - past, 1e-300)
        return np.asarray(share.clip(0, 1) ** count)

    def _from(self, ticks: Ints) -> Floats:
        """The survival function: the share of the column that lies at or after each tick."""
        return np.asarray(np.interp(ticks, self._edges, self._from_edge))
