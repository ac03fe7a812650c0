"""Choosing tables of two to four columns that the tree need not hold, against the rows so far."""

import itertools
from fractions import Fraction

import numpy as np

from cortec.curator.gate.meter import Meter
from cortec.curator.methods.board import scoreboard, storable
from cortec.curator.methods.details import sharp_views
from cortec.curator.methods.shares import Shares
from cortec.model.coarsen import by_class, merge_bins, pair_views
from cortec.model.dependence import Ties, ties_in, twins
from cortec.model.distribution import Distribution
from cortec.model.junction import Codes
from cortec.model.tables import Tables
from cortec.schema.axis import Axes, cell_count

_MOST_CELLS = 6_000  # of one table: noise takes 20 microseconds a cell
_MOST_PAIRS = 2_000  # to score in each round; a wide table has its most varied columns scored
_MOST_WIDER = 1_500  # tables of three or four columns, likewise
_COUNTING = 6e7  # rows times those tables, which is a few tenths of a second
_COARSE = 4  # places, in a view for dependence that is too faint for a full table
_RARE = 5  # a bin with fewer rows than this many deviations of noise joins another
_SLACK = 0.8  # the error that is left in a cell after the fit, in deviations


class CrossingChooser:
    def __init__(
        self, meter: Meter, model: Distribution, codes: Codes, rows: float, shares: Shares
    ) -> None:
        """`codes` are rows drawn from `model`."""
        layout = meter.layout
        self._meter, self._rows = meter, rows
        self._deviation = meter.allowance.deviation(shares.crossings / shares.crossing_count)
        least = min(_RARE * self._deviation / rows, 0.05)
        fine = [view for view in pair_views(model, least) if view.size > 1]
        fine.sort(key=lambda view: float((model.table((view,)) ** 2).sum()))
        fine = sorted(fine[: int((2 * _MOST_PAIRS) ** 0.5)], key=lambda view: view.column)
        sharp = sharp_views(model, tuple(fine), self._deviation / rows)
        coarse = [merge_bins(layout, view, by_class(model, view), _COARSE, 0) for view in fine]
        pairs = list(itertools.combinations(fine, 2))
        ties = ties_in(codes, [*pairs, *((view, *layout.outcome) for view in fine)])
        self._group = twins(ties, len(layout.axes))
        most_cells = min(_MOST_CELLS, rows / self._deviation)
        wider = [
            axes
            for views in (fine, sharp)
            for width in (2, 3)
            for features in itertools.combinations(views, width)
            for axes in (features, (*features, *layout.outcome))
            if len(axes) > 2 and cell_count(axes) <= most_cells
        ]
        # Three columns seldom interact unless some two of them depend on each other.
        wider.sort(key=lambda axes: -_mean_tie(ties, axes))
        wider = list(dict.fromkeys(wider))[: int(min(_MOST_WIDER, _COUNTING / rows))]
        candidates = dict.fromkeys(
            [*pairs, *itertools.combinations(coarse, 2), *itertools.combinations(sharp, 2), *wider]
        )
        self._candidates = storable(meter, list(candidates), shares.crossing_count)
        self._tables = Tables(self._candidates)

    def choose(self, codes: Codes, count: int, each: Fraction) -> list[Axes]:
        """Up to `count` tables. No two share a pair of columns, since one would mend the other.

        `each` is the share of one noisy choice.
        """
        if not self._candidates:
            return []
        expected = self._tables.split(self._tables.count(codes) * (self._rows / codes.shape[1]))
        slack = np.full(len(expected), _SLACK * self._deviation)
        board = scoreboard(self._candidates, expected, slack, np.zeros(len(expected)))
        pairs = [self._pairs(axes) for axes in self._candidates]
        open_to = np.arange(len(pairs))
        chosen: list[Axes] = []
        while len(chosen) < count and len(open_to):
            winner = self._meter.choose(board, open_to, each)
            chosen.append(self._candidates[winner])
            open_to = open_to[[pairs[place].isdisjoint(pairs[winner]) for place in open_to]]
        return chosen

    def _pairs(self, axes: Axes) -> set[tuple[int, int]]:
        groups = sorted(self._group[axis.column] for axis in axes)
        return set(itertools.combinations(groups, 2))


def _mean_tie(ties: Ties, axes: Axes) -> float:
    pairs = list(itertools.combinations(sorted(axis.column for axis in axes), 2))
    return float(sum(max(ties[pair], 0) ** 0.5 for pair in pairs) / len(pairs))
