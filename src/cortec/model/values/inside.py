"""Drawing values inside bins: uniformly for method `paper`, and by fitted shapes for `linked`."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from cortec.model.numeric import Codes, Floats, Ints, Ticks, ratio, sums
from cortec.model.values.coupling import Coupling
from cortec.model.values.limits import limits_in_bins
from cortec.model.values.shapes import Shape, even_shape
from cortec.schema.axis import cell_count
from cortec.schema.bounds import bounded
from cortec.schema.cells import row_cells
from cortec.schema.column import Column
from cortec.schema.grid import bins_at
from cortec.schema.resolve import Layout

Drift = Mapping[int, Sequence[Floats]]
"""For each numeric column, a shift for each bin of every column. The shifts of a row's bins are
added to the log-odds of its quantile inside its bin. See `plausible.py`."""


def insides(layout: Layout, shapes: Mapping[int, Shape]) -> dict[int, "Inside"]:
    """The quantile functions of each drawn number and date. Without a shape, one is uniform."""
    classes, declared = cell_count(layout.outcome), layout.declared.columns
    return {
        index: Inside(declared[index], column, shapes.get(index) or even_shape(column, classes))
        for index, column in enumerate(layout.columns)
        if column.spans and index not in layout.context
    }


class Values:
    """Draws all the numbers and dates of rows whose bins are known."""

    def __init__(
        self, layout: Layout, inside: Mapping[int, "Inside"], coupling: Coupling, drift: Drift
    ) -> None:
        self._layout, self._inside, self._coupling, self._drift = layout, inside, coupling, drift

    def draw(
        self,
        codes: Codes,
        rng: np.random.Generator,
        known: Ticks | None = None,
        wished: Mapping[int, Floats] | None = None,
    ) -> Ticks:
        """Ticks for each number and date column. A missing value's tick means nothing.

        The `known` values are kept. So are `wished` values other than NaN, if the limits allow
        them.
        """
        classes, coupled = row_cells(codes, self._layout.outcome), self._coupling.draw(codes, rng)
        drawn = {}
        for index, inside in self._inside.items():
            groups = classes * self._layout.axes[index].size + codes[index]
            scores = coupled[index] if index in coupled else rng.random(len(classes))
            quantiles = _spread_evenly(scores, groups, rng)
            if index in self._drift:
                moves = zip(self._drift[index], codes, strict=True)
                odds = quantiles * np.exp(sum(move[bins] for move, bins in moves))
                quantiles = odds / (odds + 1 - quantiles)
            drawn[index] = inside.at(codes[index], classes, quantiles)
            if wished and index in wished:
                wish = wished[index]
                drawn[index] = np.where(np.isnan(wish), drawn[index], wish).astype(np.int64)
        # Redraw values that break `at_least` or `at_most`, given the columns fixed before them.
        known = dict(known or {})
        for index in (index for index in bounded(self._layout.bounds) if index not in known):
            limits, ticks = limits_in_bins(self._layout, codes, known)[index], drawn[index]
            if (rows := (ticks < limits[0]) | (ticks > limits[1])).any():
                inside = self._inside[index]
                ticks[rows] = inside.between(
                    codes[index, rows], classes[rows], limits[:, rows], rng
                )
            known[index] = ticks
        return drawn | known


def recoded(codes: Codes, ticks: Ticks, source: Layout, onto: Layout) -> Codes:
    """The bins that these rows have in the layout `onto`, which cuts numbers differently."""
    found = codes.copy()
    for index, values in ticks.items():
        old, new = source.columns[index], onto.columns[index]
        inside = bins_at(new, values)
        beyond = codes[index].astype(np.intp) + new.size - old.size
        found[index] = np.where(codes[index] < len(old.spans), inside, beyond)
    return found


def _spread_evenly(scores: Floats, groups: NDArray[np.intp], rng: np.random.Generator) -> Floats:
    """Stratified uniform quantiles within each group, in the same order as the scores.

    Independent draws would differ between the target's classes by chance, and a model trained on
    the rows would learn that difference.
    """
    order, sizes = np.argsort(scores), np.bincount(groups)
    small = groups[order].astype(np.min_scalar_type(len(sizes)))  # which NumPy sorts in linear time
    rank = np.empty(len(scores))
    rank[order[np.argsort(small, kind="stable")]] = np.arange(len(scores))
    before = (np.cumsum(sizes) - sizes)[groups]
    return np.asarray(np.clip((rank - before + rng.random(len(rank))) / sizes[groups], 0, 1))


def _off_special(column: Column, ticks: NDArray[np.int64]) -> NDArray[np.int64]:
    """Replace each tick that is a special code, such as 99, by the nearest ordinary value."""
    taken = column.special_ticks
    for low, high in column.spans if taken else ():
        for tick in (tick for tick in taken if low <= tick <= high):
            near = range(max(tick - len(taken), low), min(tick + len(taken), high) + 1)
            ticks[ticks == tick] = min((abs(t - tick), t) for t in near if t not in taken)[1]
    return ticks


class Inside:
    """One column's quantile function inside each bin, for each class of the target.

    Group number g, a pair of class and bin, has its cumulative shares stored from g to g + 1. So
    one sorted search serves all rows.
    """

    def __init__(self, declared: Column, column: Column, shape: Shape) -> None:
        self._declared, self._edges = declared, shape.edges
        self._bins, classes = len(column.spans), shape.shares.shape[1]
        self._lows = np.tile(shape.edges[:-1], classes)
        self._widths = np.tile(np.diff(shape.edges), classes)
        group = (np.arange(classes)[:, None] * self._bins + shape.cells_of(column)).ravel()
        # A class with no rows in a bin must still get a value there, since a pool may have one.
        shares = (shape.shares + 1e-9 * shape.shares.sum(axis=1, keepdims=True) + 1e-30).T.ravel()
        self._shares = shares / sums(group, shares, 0)[group]
        self._ends = np.cumsum(self._shares)
        self._first = np.flatnonzero(np.diff(group, prepend=-1))
        self._last = np.append(self._first[1:], len(group)) - 1

    def at(self, bins: Codes, classes: NDArray[np.intp], quantiles: Floats) -> NDArray[np.int64]:
        """The tick at each quantile of its bin and class."""
        group = classes * self._bins + np.minimum(bins, self._bins - 1)
        reached = group + quantiles
        cell = np.clip(np.searchsorted(self._ends, reached), self._first[group], self._last[group])
        along = 1 - ratio(self._ends[cell] - reached, self._shares[cell])
        room = self._widths[cell]
        ticks = self._lows[cell] + np.clip(along * room, 0, room - 1).astype(np.int64)
        return _off_special(self._declared, ticks)

    def between(
        self, bins: Codes, classes: NDArray[np.intp], limits: Ints, rng: np.random.Generator
    ) -> Ints:
        """Draw ticks from these bins, truncated to each row's `limits`."""
        bins, cells = np.minimum(bins, self._bins - 1), len(self._edges) - 1
        at = np.interp(limits + np.array([[0], [1]]), self._edges, np.arange(cells + 1))
        reached = np.interp(at + classes * cells, np.arange(len(self._ends) + 1), [0, *self._ends])
        low, high = reached - (classes * self._bins + bins)
        quantiles = (low + (high - low) * rng.random(len(bins))).clip(0, 1)
        return _off_special(self._declared, self.at(bins, classes, quantiles).clip(*limits))
