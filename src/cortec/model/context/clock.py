"""The column that orders a person's rows, which must never run backwards.

Before any table is fitted, a history's times are taken to be draws from the column's own
distribution, put in order. So the next time is the earliest of those that are left, which spreads
rows over the time that remains and keeps the column's heaps. The fit then tilts that towards the
measured gaps, as it does for any column.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cortec.model.distribution import Distribution
from cortec.model.numeric import Codes, Floats, ratio
from cortec.model.tree.conditional import Factor
from cortec.schema.related import spans_of

Ints = NDArray[np.int64]


@dataclass(frozen=True)
class Moment:
    """Where some histories stand, before their next rows."""

    before: Ints
    """The time of the row before, or else the person's start."""
    left: Ints
    """How many rows are still to come, with the next."""
    reach: Ints | None
    """For first rows, which have no gap: how far after the start each may lie."""

    def taken(self, rows: slice | NDArray[np.bool_]) -> "Moment":
        reach = None if self.reach is None else self.reach[rows]
        return Moment(self.before[rows], self.left[rows], reach)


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
        before, left, reach = moment.before, moment.left, moment.reach
        keys = np.array([before, left, 0 * left if reach is None else reach])
        _, first, lines = np.unique(
            keys.T.copy().view("V24"), return_index=True, return_inverse=True
        )
        since, count, room = keys[:, first, None]
        # The last bin of the gap is for a first row, and the others are for any later one.
        steps = np.append(self._gaps[0], [self._gaps[1, -1] + 1] * 2) + 0 * since
        if reach is not None:
            steps[:, :-1], steps[:, -1:] = 0, room + 1
        edges = np.append(self._times[0], self.latest + 1)
        by_gap = self._later(since + steps, since, count)[:, :, None]
        by_time = self._later(edges, since, count)[:, None]
        chances = np.minimum(by_gap[:, :-1], by_time[..., :-1])
        chances -= np.maximum(by_gap[:, 1:], by_time[..., 1:])
        np.maximum(chances, 0, out=chances)
        chances *= self._per_share
        return Factor(self._axes, chances.reshape(len(first), -1), lines.ravel())

    def ticks(self, codes: Codes, moment: Moment, rng: np.random.Generator) -> Ints:
        """Each row's time, which lies in its bin and at its gap from the row before."""
        before, left, reach = moment.before, moment.left, moment.reach
        gaps, times = (codes[axis.column] for axis in self._axes)
        steps = (0, reach) if reach is not None else self._gaps[:, gaps]
        low = np.maximum(before + steps[0], self._times[0, times])
        high = np.minimum(before + steps[1], self._times[1, times])
        beyond = self._later(high + 1, low, left)
        later = (beyond + (1 - beyond) * rng.random(len(low))) ** (1 / left) * self._from(low)
        ticks = np.floor(np.interp(-later, -self._from_edge, self._edges)).astype(np.int64)
        return np.asarray(np.clip(ticks, low, high))

    def _from(self, ticks: Ints) -> Floats:
        """The share of the column that lies at each tick or after it."""
        return np.asarray(np.interp(ticks, self._edges, self._from_edge))

    def _later(self, ticks: Ints, since: Ints, count: Ints) -> Floats:
        """The chance that `count` times, none before `since`, all lie at `ticks` or after."""
        return np.asarray(np.minimum(self._from(ticks) / self._from(since), 1) ** count)
