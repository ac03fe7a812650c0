"""Values inside bins: evenly for method `paper`, and by the model's shapes for `linked`."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from cortec.model.numeric import Codes, Floats, Ticks, ratio, sums
from cortec.model.values.coupling import Coupling
from cortec.model.values.shapes import Shape, even_shape
from cortec.schema.axis import cell_count
from cortec.schema.cells import row_cells
from cortec.schema.column import Column
from cortec.schema.grid import starts
from cortec.schema.resolve import Layout

Drift = Mapping[int, Sequence[Floats]]
"""By number, how far each bin of each column moves its place inside its bins, in log-odds."""


class Values:
    def __init__(
        self, layout: Layout, shapes: Mapping[int, Shape], coupling: Coupling, drift: Drift
    ) -> None:
        """A number without a shape lies evenly."""
        self._layout, self._coupling, self._drift = layout, coupling, drift
        classes = cell_count(layout.outcome)
        self._inside = {
            index: _Inside(
                layout.declared.columns[index],
                column,
                shapes.get(index) or even_shape(column, classes),
            )
            for index, column in enumerate(layout.columns)
            if column.spans and index not in layout.context
        }

    def draw(self, codes: Codes, rng: np.random.Generator) -> Ticks:
        """Ticks for each number and date column. A missing value's tick means nothing."""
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
        return found


def recoded(codes: Codes, ticks: Ticks, source: Layout, onto: Layout) -> Codes:
    """The same rows, on another cutting of their numbers."""
    found = codes.copy()
    for index, own in ticks.items():
        old, new = source.columns[index], onto.columns[index]
        inside = np.searchsorted(starts(new), own, "right") - 1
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


class _Inside:
    """The quantiles of each bin in each class, laid end to end for one search."""

    def __init__(self, declared: Column, column: Column, shape: Shape) -> None:
        self._declared = declared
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
