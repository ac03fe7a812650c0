"""The column that orders a parent's rows, which must never run backwards.

Before any table is fitted, a history's times are taken to be draws from the column's own
distribution, put in order. So the next time is the earliest of those that are left, which spreads
rows over the time that remains and keeps the column's heaps. The fit then tilts that towards the
measured gaps, as it does for any column.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from cortec.model.distribution import Distribution
from cortec.model.numeric import Codes, Floats, Ints, ratio
from cortec.model.tree.conditional import Factor
from cortec.schema.grid import spans_of


@dataclass(frozen=True)
class Moment:
    """Where some histories stand, before their next rows."""

    first: bool
    """Whether those are first rows, which have no gap."""
    before: Ints
    """The time of the row before."""
    left: Ints
    """How many rows are still to come, with the next."""
    low: Ints
    high: Ints
    """The next row's time lies between these two."""
    end: Ints
    """All the rows that are left are spread up to this time."""

    def taken(self, rows: NDArray[np.bool_]) -> "Moment":
        arrays = {name: own[rows] for name, own in vars(self).items() if name != "first"}
        return replace(self, **arrays)


class Timing:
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
        # A little is spread evenly, so that a history can go on from any time.
        shares = shares / shares.sum() + 1e-4 * np.diff(self._edges) / np.ptp(self._edges)
        self._from_edge = np.append(np.cumsum(shares[::-1])[::-1], 0)
        # The tree holds both columns' shares already, which must not count twice.
        self._per_share = ratio(np.ones(1), np.outer(model.table((gap,)), model.table((time,))))

    def factor(self, moment: Moment) -> Factor:
        """For each history, how likely each pair of a gap's bin and a time's bin is to be next."""
        keys = np.array([moment.before, moment.left, moment.low, moment.high, moment.end])
        _, first, lines = np.unique(
            keys.T.copy().view("V40"), return_index=True, return_inverse=True
        )
        before, left, low, high, end = keys[:, first, None]
        # The last bin of the gap is for a first row, and the others are for any later one.
        steps = before + np.append(self._gaps[0], [self._gaps[1, -1] + 1] * 2)
        if moment.first:
            steps[:, :-1], steps[:, -1:] = low, high + 1
        edges = np.append(self._times[0], self.latest + 1)
        # The two columns' edges cut the line into stretches, each in one bin of both.
        cuts = np.hstack([self.later(own, low, end, left) for own in (steps, edges)])
        cuts = np.maximum(cuts, self.later(high + 1, low, end, left))
        order = np.argsort(-cuts, axis=1, kind="stable")
        sizes = -np.diff(np.take_along_axis(cuts, order, axis=1))
        line, stretch = np.nonzero(sizes)
        gap = np.cumsum(order < steps.shape[1], axis=1)[line, stretch] - 1
        cell = (gap, stretch - 1 - gap)
        cells = np.ravel_multi_index(cell, self._per_share.shape, mode="clip")
        inside = (np.minimum(*cell) >= 0) & (gap < steps.shape[1] - 1) & (cell[1] < len(edges) - 1)
        chances, line, cells = (
            np.zeros((len(first), self._per_share.size)),
            line[inside],
            cells[inside],
        )
        chances[line, cells] = sizes[line, stretch[inside]] * self._per_share.ravel()[cells]
        return Factor(self._axes, chances, lines.ravel())

    def ticks(
        self, codes: Codes, moment: Moment, limits: Ints | None, rng: np.random.Generator
    ) -> Ints:
        """Each row's time: in its bin, within any `limits`, and at its gap from the row before."""
        gaps, times = (codes[axis.column] for axis in self._axes)
        least, most = self._times[:, times] if limits is None else limits
        least, most = np.maximum(least, moment.low), np.minimum(most, moment.high)
        low, high = least, (most := np.maximum(least, most))
        if not moment.first:
            low, high = np.clip(moment.before + self._gaps[:, gaps], least, most)
        beyond, past = (
            self.later(high + 1, low, moment.end, moment.left),
            self._from(moment.end + 1),
        )
        later = (beyond + (1 - beyond) * rng.random(len(low))) ** (1 / moment.left)
        later = past + later * (self._from(low) - past)
        ticks = np.floor(np.interp(-later, -self._from_edge, self._edges)).astype(np.int64)
        return np.asarray(np.clip(ticks, low, high))

    def later(self, ticks: Ints, since: Ints, end: Ints, count: Ints) -> Floats:
        """The chance that `count` times from `since` to `end` all lie at `ticks` or after."""
        past = self._from(end + 1)
        share = (self._from(ticks) - past) / np.maximum(self._from(since) - past, 1e-300)
        return np.asarray(share.clip(0, 1) ** count)

    def _from(self, ticks: Ints) -> Floats:
        """The share of the column that lies at each tick or after it."""
        return np.asarray(np.interp(ticks, self._edges, self._from_edge))
