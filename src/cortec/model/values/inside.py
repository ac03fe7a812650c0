"""Values inside bins: evenly for method `paper`, and by the model's shapes for `linked`."""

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
"""By number, how far each bin of each column moves its place inside its bins, in log-odds."""


def insides(layout: Layout, shapes: Mapping[int, Shape]) -> dict[int, "Inside"]:
    """For each drawn number and date. One without a shape lies evenly."""
    classes, declared = cell_count(layout.outcome), layout.declared.columns
    return {
        index: Inside(declared[index], column, shapes.get(index) or even_shape(column, classes))
        for index, column in enumerate(layout.columns)
        if column.spans and index not in layout.context
    }


class Values:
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

        The `known` are kept. So are the `wished` that are not NaN, where the limits allow.
        """
        classes, coupled = row_cells(codes, self._layout.outcome), self._coupling.draw(codes, rng)
        found = {}
        for index, inside in self._inside.items():
            groups = classes * self._layout.axes[index].size + codes[index]
            scores = coupled[index] if index in coupled else rng.random(len(classes))
            quantiles = _spread_evenly(scores, groups, rng)
            if index in self._drift:
                moves = zip(self._drift[index], codes, strict=True)
                odds = quantiles * np.exp(sum(move[bins] for move, bins in moves))
                quantiles = odds / (odds + 1 - quantiles)
            found[index] = inside.at(codes[index], classes, quantiles)
            if wished and index in wished:
                wish = wished[index]
                found[index] = np.where(np.isnan(wish), found[index], wish).astype(np.int64)
        known = dict(known or {})
        for index in (index for index in bounded(self._layout.bounds) if index not in known):
            limits, own = limits_in_bins(self._layout, codes, known)[index], found[index]
            if (rows := (own < limits[0]) | (own > limits[1])).any():
                inside = self._inside[index]
                own[rows] = inside.between(codes[index, rows], classes[rows], limits[:, rows], rng)
            known[index] = own
        return found | known


def recoded(codes: Codes, ticks: Ticks, source: Layout, onto: Layout) -> Codes:
    """The same rows, on another cutting of their numbers."""
    found = codes.copy()
    for index, own in ticks.items():
        old, new = source.columns[index], onto.columns[index]
        inside = bins_at(new, own)
        beyond = codes[index].astype(np.intp) + new.size - old.size
        found[index] = np.where(codes[index] < len(old.spans), inside, beyond)
    return found


def _spread_evenly(scores: Floats, groups: NDArray[np.intp], rng: np.random.Generator) -> Floats:
    """Quantiles in the order of the scores, one in each equal part of a group's range.

    Free draws would differ between classes by chance, and a student would learn the difference.
    """
    order, sizes = np.argsort(scores), np.bincount(groups)
    small = groups[order].astype(np.min_scalar_type(len(sizes)))  # which NumPy sorts in linear time
    rank = np.empty(len(scores))
    rank[order[np.argsort(small, kind="stable")]] = np.arange(len(scores))
    before = (np.cumsum(sizes) - sizes)[groups]
    return np.asarray(np.clip((rank - before + rng.random(len(rank))) / sizes[groups], 0, 1))


def _off_special(column: Column, ticks: NDArray[np.int64]) -> NDArray[np.int64]:
    """A special code inside a range is not a value of it. Its nearest neighbour stands in."""
    taken = column.special_ticks
    for low, high in column.spans if taken else ():
        for tick in (tick for tick in taken if low <= tick <= high):
            near = range(max(tick - len(taken), low), min(tick + len(taken), high) + 1)
            ticks[ticks == tick] = min((abs(t - tick), t) for t in near if t not in taken)[1]
    return ticks


class Inside:
    """The quantiles of each bin in each class, laid end to end for one search."""

    def __init__(self, declared: Column, column: Column, shape: Shape) -> None:
        self._declared, self._edges = declared, shape.edges
        self._bins, classes = len(column.spans), shape.shares.shape[1]
        self._lows = np.tile(shape.edges[:-1], classes)
        self._widths = np.tile(np.diff(shape.edges), classes)
        group = (np.arange(classes)[:, None] * self._bins + shape.cells_of(column)).ravel()
        # A class that has no rows in a bin still gets a value there, if a pool asks for one.
        shares = (shape.shares + 1e-9 * shape.shares.sum(axis=1, keepdims=True) + 1e-30).T.ravel()
        self._shares = shares / sums(group, shares, 0)[group]
        self._ends = np.cumsum(self._shares)
        self._first = np.flatnonzero(np.diff(group, prepend=-1))
        self._last = np.append(self._first[1:], len(group)) - 1

    def at(self, bins: Codes, classes: NDArray[np.intp], quantiles: Floats) -> NDArray[np.int64]:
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
        """Ticks within the limits, which lie in these bins."""
        bins, cells = np.minimum(bins, self._bins - 1), len(self._edges) - 1
        at = np.interp(limits + np.array([[0], [1]]), self._edges, np.arange(cells + 1))
        reached = np.interp(at + classes * cells, np.arange(len(self._ends) + 1), [0, *self._ends])
        low, high = reached - (classes * self._bins + bins)
        quantiles = (low + (high - low) * rng.random(len(bins))).clip(0, 1)
        return _off_special(self._declared, self.at(bins, classes, quantiles).clip(*limits))
