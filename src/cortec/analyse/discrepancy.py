"""A prior on the model's discrepancy: how the real table may differ from the simulated rows.

The difference is a sum of independent patterns with mean zero. Each pattern adds mass to some rows,
or moves it between them: one cell of a table holds more rows, say, or one bin has a longer tail.
Together they give the covariance that `correction.py` needs.

A pattern's size is the shift that it would give to a mean, in standard deviations of the rows.
benchmarks/coverage.py shows how often the intervals hold with the sizes below.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, product
from statistics import median

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from cortec.analyse.simulated import SimulatedRows
from cortec.model.numeric import Floats, ratio, sums
from cortec.release.measurement import Measurement
from cortec.schema.axis import Axes, Axis
from cortec.schema.cells import row_cells
from cortec.schema.partition import covers

Cells = NDArray[np.intp]
Matrix = sparse.csc_array

# This is the size of a pattern in a released cell. It is far above the noise, so the correction
# trusts that cell's count much more than it trusts the model.
MEASURED = 0.3
# Each row also has an error of its own, called the nugget. It stands for all that has no pattern,
# such as dependence among three or more columns.
_NUGGET = 0.025
_INSIDE_BINS = 0.1  # This is the size of a pattern in where a number's values lie within their bin.
# A pattern in a pair of columns has a size between these. A release of no pairs has the greater.
_PAIRS = (0.03, 0.2)
# The more noise there is, the stronger a pair's dependence can be and still go unmeasured. So that
# size is this number times sqrt(noise / rows).
_FAINT = 1.5
_TIMES = 2.0  # A cell's standard deviation is at most this many times the rows that it holds.
_MEAN_AMOUNT = 0.4  # A cell's mean weight may be off by this many standard deviations.
_EVEN = 0.2  # In a bin whose rows crowd at one end, this share of them may really be spread out.
# With more columns than this, patterns for pairs take too much memory. A larger nugget stands in.
_MOST_PAIRED = 10
_PIECES = 10  # Patterns can be finer than a number's bins, since they also cut it at its deciles.
# A cell that the model leaves empty may hold this many standard deviations of noise, in rows.
_EMPTY_CELL = 1.5


@dataclass(frozen=True, eq=False)
class Discrepancy:
    patterns: Matrix
    """The mass that one standard deviation of each pattern adds to each row: (patterns, rows)."""
    nugget: float
    """The size of an error that is independent from row to row. It covers every other pattern."""


def discrepancy(
    rows: SimulatedRows,
    tables: Sequence[Measurement],
    margins: Sequence[Measurement],
    axes: Axes,
    filled: Sequence[Axes],
) -> Discrepancy:
    """The prior for a question about `axes`.

    `tables` are all that were released, and `margins` are their sums over the other columns. In
    the tables `filled`, even a cell that the model leaves empty may hold rows.
    """
    mass, codes = rows.mass, rows.codes
    # The standard deviation of the noise in a typical released cell, in rows.
    noise = median(
        t.variance.min() ** 0.5 / (np.abs(t.amount.by_row(codes[:, ::97])).mean() or 1)
        for t in tables
    )
    linked = any(table.purpose in ("link", "crossing") for table in tables)
    pairs = float(np.clip(_FAINT * (noise / mass.sum()) ** 0.5 if linked else np.inf, *_PAIRS))
    floor = max(_EMPTY_CELL * noise, 1.0)
    finest = [(one.axes, row_cells(codes, one.axes)) for one in _finest(margins)]
    found = [_of_cells(cells, mass, MEASURED) for _, cells in finest]
    found += (_of_cells(row_cells(codes, a), mass, MEASURED * (len(a) == 1), floor) for a in filled)
    numbers = [axis for axis in axes if axis.column in rows.ticks]
    found += (_of_cells(_inside(rows, axis), mass, _INSIDE_BINS) for axis in numbers)
    if (weight := rows.layout.weight) is not None:
        weighted = [one for one in margins if any(a.column == weight for a in one.amount.axes)]
        found += (
            _of_amounts(row_cells(codes, one.axes), mass, rows.ticks[weight])
            for one in _finest(weighted)
        )
        # The released sums rounded each weight to the middle of a fine bin. Many real rows may have
        # the very same weight, so the rounding errors need not cancel.
        spans = np.array(rows.layout.columns[weight].spans)
        off = rows.ticks[weight] - spans.mean(axis=1)[codes[weight]]
        found += (_of_amounts(row_cells(codes, (a,)), mass, off) for a in axes)
    tails = [(axis, even) for axis in numbers if (even := _evened(rows, axis)) is not None]
    for axis, even in tails:  # The rows may be more spread out in any bin, or released cell.
        counted = (cells for held, cells in finest if axis.column in {a.column for a in held})
        found += (_of_tail(cells, mass, even) for cells in (row_cells(codes, (axis,)), *counted))
    if len(axes) > _MOST_PAIRED:
        return Discrepancy(Matrix(sparse.vstack(found)), pairs)
    pieces = {
        column: _pieces(rows, column)
        for column in {*rows.amount_columns, *(a.column for a in axes)}
    }
    asked = [pieces[axis.column] for axis in axes]
    found += (_of_cells(_crossed(*two), mass, pairs) for two in combinations(asked, 2))
    beside = product(map(pieces.__getitem__, rows.amount_columns), asked)
    found += (_of_cells(_crossed(*two), mass, pairs / 2) for two in beside)
    for (axis, even), other in product(tails, axes):
        if other != axis:
            both = _crossed(row_cells(codes, (axis,)), pieces[other.column])
            found.append(_of_tail(both, mass, even))
    return Discrepancy(Matrix(sparse.vstack(found)), _NUGGET)


def joint_cells(rows: SimulatedRows, axes: Axes) -> Cells:
    """Each row's cell in the table of all these columns, with numbers cut at their deciles."""
    found = np.zeros(len(rows.mass), np.intp)
    for axis in axes:
        found = np.unique(_crossed(found, _pieces(rows, axis.column)), return_inverse=True)[1]
    return found


def indicator(cells: Cells, values: Floats, size: int = 0) -> Matrix:
    """A sparse matrix of (cells, rows), with each row's value in its cell."""
    shape = (max(size, int(cells.max()) + 1), len(cells))
    kept = values != 0
    ends = np.append(0, np.cumsum(kept)).astype(np.int32)
    return Matrix((values[kept], cells[kept].astype(np.int32), ends), shape=shape)


def _finest(tables: Sequence[Measurement]) -> list[Measurement]:
    """The tables that are not margins of another among them."""
    found: list[Measurement] = []
    for one in sorted(tables, key=lambda one: -len(one.counts)):
        found += [one] * (not any(covers(other.axes, one.axes) for other in found))
    return found


def _crossed(first: Cells, second: Cells) -> Cells:
    return first * (int(second.max()) + 1) + second


def _of_cells(cells: Cells, mass: Floats, size: float, floor: float = 0.0) -> Matrix:
    """Each cell may hold more or fewer rows than the model says, independently of the others."""
    cells = (np.cumsum(np.bincount(cells) > 0) - 1)[cells]
    held = sums(cells, mass, 0)
    deviation = np.hypot(np.minimum(size * np.sqrt(mass.sum() * held), _TIMES * held), floor)
    return indicator(cells, mass * (deviation / held)[cells])


def _of_tail(cells: Cells, mass: Floats, even: Floats) -> Matrix:
    """In each cell, some mass may move from where the model has it to where `even` has it."""
    moved = ratio(sums(cells, even, 0), sums(cells, mass, 0))[cells] * mass
    return indicator(cells, _EVEN * (even - moved))


def _of_amounts(cells: Cells, mass: Floats, amounts: NDArray[np.int64] | Floats) -> Matrix:
    """The rows in each cell may have larger or smaller weights than the model says."""
    held = sums(cells, mass, 0)
    apart = amounts - ratio(sums(cells, mass * amounts, 0), held)[cells]
    spread = np.sqrt(sums(cells, mass * apart**2, 0) + 1e-9)
    return indicator(cells, mass * apart * _MEAN_AMOUNT * (np.sqrt(held) / spread)[cells])


def _inside(rows: SimulatedRows, axis: Axis) -> Cells:
    """Each row's cell, when every bin of a number is cut at its own deciles."""
    bins, ticks = row_cells(rows.codes, (axis,)), rows.ticks[axis.column]
    sizes, order = np.bincount(bins), np.lexsort((ticks, bins))
    rank = np.empty(len(bins), np.intp)
    rank[order] = np.arange(len(bins))
    return np.asarray(
        bins * _PIECES + (rank - (np.cumsum(sizes) - sizes)[bins]) * _PIECES // sizes[bins]
    )


def _evened(rows: SimulatedRows, axis: Axis) -> Floats | None:
    """The masses that would spread the rows of each skewed bin evenly over it, if any is skewed."""
    bins, spans = row_cells(rows.codes, (axis,)), rows.layout.declared.columns[axis.column].spans
    low, high = np.array(spans).take(bins, 0, mode="clip").T
    along = (rows.ticks[axis.column] - (low + high) / 2) / (high - low + 1) * (bins < len(spans))
    lean = ratio(sums(bins, rows.mass * along, 0), sums(bins, rows.mass, 0))[bins]
    # `lean` is how far a bin's mean lies from its middle, as a share of its width. `skew` rises
    # from 0 to 1 as that goes from 0.22 to 0.42, where nearly all the values lie at one end.
    if not (skew := np.clip(5 * np.abs(lean) - 1.1, 0, 1)).any():
        return None
    values, place = np.unique(rows.ticks[axis.column], return_inverse=True)
    between = np.concatenate([[-np.inf], (values[1:] + values[:-1]) / 2, [np.inf]])
    room = np.minimum(between[place + 1], high + 0.5) - np.maximum(between[place], low - 0.5)
    even = ratio(room.clip(0) * rows.mass, sums(place, rows.mass, 0)[place])
    return np.asarray(skew * even * ratio(sums(bins, rows.mass, 0), sums(bins, even, 0))[bins])


def _pieces(rows: SimulatedRows, column: int) -> Cells:
    """Each row's bin. A number is cut at its deciles too, or only there if it has many bins."""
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
