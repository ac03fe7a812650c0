"""Correcting a sum over the stand-in rows by the raw counts, and saying how wrong it may still be.

Every estimate is, to first order, a sum over rows of some function f. Where f is a combination of
released cells, the same combination of their noisy counts is unbiased, whatever the model got
wrong. What is left of f rests on the model. So the variance has three parts:

1. the noise in those counts, which is known exactly;
2. the model's error on what is left, for which `Doubt` sets a size;
3. sampling: the real table is one of many that its population could have given.

The combination is the one that minimises the first two. This is kriging, with the model as mean.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse

from cortec.analyse.standin import StandIn
from cortec.model.numeric import Floats, sums
from cortec.release.measurement import Measurement
from cortec.schema.axis import Axes, Axis
from cortec.schema.cells import row_cells

Cells = NDArray[np.intp]
Matrix = sparse.csr_array

# How far the model may be off, as the shift that it gives to a mean, in standard deviations.
# benchmarks/intervals.py shows the coverage that these give.
_MEASURED = 0.3  # in a released table: far over the noise, so that its counts are hardly shrunk
_INSIDE_BINS = 0.1
_WIDER = 0.015  # among three or more columns, or inside the cells of a pair
_PIECES = 10  # into which each bin of a number is cut, and the whole of it in a pair
_EMPTY_CELL = 1.5  # deviations of noise that a cell may hold although the model has it empty


@dataclass(frozen=True)
class Doubt:
    """What a release says of the dependence that it did not measure."""

    pairs: float
    noise: float
    """The deviation of a typical count, under which nothing would have been noticed."""


@dataclass(frozen=True)
class Corrected:
    shift: float
    """To add to a function's sum over the stand-in rows."""
    noise: float
    model: float
    sampling: float
    """The three variances."""
    unmeasured: float
    """The share of the function's variance that lies in pairs, and that no count accounts for."""

    @property
    def error(self) -> float:
        return math.sqrt(self.noise + self.model + self.sampling)


class Correction:
    def __init__(
        self,
        rows: StandIn,
        evidence: Sequence[Measurement],
        axes: Axes,
        cells: Sequence[Axes],
        doubt: Doubt,
    ) -> None:
        """The functions read only `axes`. No cell of the tables `cells` is taken to be empty."""
        self._rows, mass, total = rows, rows.mass, float(rows.mass.sum())
        counted = Matrix(sparse.vstack([_counted(rows, one) for one in evidence]))
        self._excess = np.concatenate([one.counts for one in evidence]) - counted @ mass
        self._noise = np.concatenate([one.variance for one in evidence])
        # The stand-in is itself a sample, which the last term allows for.
        self._white = total * _WIDER**2 * mass + mass**2
        floor = max(_EMPTY_CELL * doubt.noise, 1.0)
        measured = dict.fromkeys(one.axes for one in evidence)
        doubts = [
            *(_doubt(row_cells(rows.codes, own), mass, _MEASURED) for own in measured),
            *(
                _doubt(row_cells(rows.codes, own), mass, _MEASURED * (len(own) == 1), floor)
                for own in cells
            ),
            *(
                _doubt(_inside(rows, axis), mass, _INSIDE_BINS)
                for axis in axes
                if axis.column in rows.ticks
            ),
        ]
        self._pairs = Matrix(
            sparse.vstack([_doubt(own, mass, 1.0) for own in _pair_cells(rows, axes)])
        )
        for column, axis in product(rows.beside, axes):
            cut = (rows.layout.axes[column], axis)
            doubts += [_doubt(own, mass, doubt.pairs / 2) for own in _pair_cells(rows, cut)]
        self._doubts = Matrix(sparse.vstack([*doubts, doubt.pairs * self._pairs]))
        self._counted, self._doubted = counted, Matrix(self._doubts @ counted.T)
        through = self._doubted.toarray()
        self._gram = through.T @ through + ((counted * self._white) @ counted.T).toarray()
        # The ridge keeps the system solvable where tables with next to no noise overlap.
        ridge = self._noise + 1e-9 * np.diag(self._gram)
        self._solver = linalg.cho_factor(self._gram + np.diag(ridge))

    def of(self, functions: Matrix) -> list[Corrected]:
        """`functions` is (rows, functions)."""
        mass, person = self._rows.mass, self._rows.person
        doubted = Matrix(self._doubts @ functions)
        shared = (self._doubted.T @ doubted + (self._counted * self._white) @ functions).toarray()
        weights = linalg.cho_solve(self._solver, shared)
        squares = functions.multiply(functions)
        prior = doubted.multiply(doubted).sum(axis=0) + self._white @ squares
        model = prior - (weights * (2 * shared - self._gram @ weights)).sum(axis=0)
        by_person = _indicator(person, np.ones(len(mass))) @ functions
        people = sums(person, mass, 0) / np.maximum(np.bincount(person), 1)
        sampling = people @ by_person.multiply(by_person) - (people @ by_person) ** 2 / people.sum()
        left = (self._pairs @ functions).toarray() - (self._pairs @ self._counted.T) @ weights
        unmeasured = (left**2).sum(axis=0) / np.maximum(mass.sum() * (mass @ squares), 1e-300)
        variances = (self._noise @ weights**2, np.maximum(model, 0), np.maximum(sampling, 0))
        found = np.array([self._excess @ weights, *variances, unmeasured])
        return [Corrected(*own) for own in found.T.tolist()]


def _indicator(cells: Cells, values: Floats, size: int = 0) -> Matrix:
    shape = (max(size, int(cells.max()) + 1), len(cells))
    return Matrix((values, (cells, np.arange(len(cells)))), shape=shape)


def _counted(rows: StandIn, one: Measurement) -> Matrix:
    """What each row adds to each cell."""
    added = one.amount.by_row(rows.codes).astype(np.float64)
    return _indicator(row_cells(rows.codes, one.axes), added, len(one.counts))


def _doubt(cells: Cells, mass: Floats, size: float, floor: float = 0.0) -> Matrix:
    """Each cell may hold more or fewer rows than the model says, independently of the others."""
    cells = (np.cumsum(np.bincount(cells) > 0) - 1)[cells]
    held = sums(cells, mass, 0)
    deviation = np.sqrt(mass.sum() * size**2 * held + floor**2)
    return _indicator(cells, mass * (deviation / held)[cells])


def _inside(rows: StandIn, axis: Axis) -> Cells:
    """Each row's bin, and its place among that bin's quantiles."""
    bins, ticks = row_cells(rows.codes, (axis,)), rows.ticks[axis.column]
    sizes, order = np.bincount(bins), np.lexsort((ticks, bins))
    rank = np.empty(len(bins), np.intp)
    rank[order] = np.arange(len(bins))
    return np.asarray(
        bins * _PIECES + (rank - (np.cumsum(sizes) - sizes)[bins]) * _PIECES // sizes[bins]
    )


def _pieces(rows: StandIn, column: int) -> Cells:
    """Each row's declared bin, and for a number its place among its quantiles too."""
    layout, most = rows.layout, _PIECES
    declared = row_cells(rows.codes, layout.over((layout.declared.axes[column],)))
    if column not in rows.ticks:
        return declared
    ranges = len(layout.declared.columns[column].spans)
    cuts = np.quantile(rows.ticks[column], np.arange(1, most) / most, method="lower")
    piece = np.searchsorted(np.unique(cuts), rows.ticks[column], "right")
    inside = piece + most * declared * (ranges <= most)
    found = np.where(declared < ranges, inside, -1 - declared)
    return np.unique(found, return_inverse=True)[1]


def _pair_cells(rows: StandIn, axes: Axes) -> Iterator[Cells]:
    pieces = [_pieces(rows, axis.column) for axis in axes]
    for first, second in combinations(pieces, 2):
        yield first * (int(second.max()) + 1) + second
    if len(axes) < 2:
        yield np.zeros(len(rows.mass), np.intp)
