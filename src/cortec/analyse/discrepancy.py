"""The ways in which the model may be wrong about some columns, and how far.

Each doubt is a pattern of rows that the real table may have more or fewer of. Its size is the shift
that it would give to a mean, in standard deviations. benchmarks/coverage.py shows how often the
intervals hold with these sizes.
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

MEASURED = 0.3  # in what was released: far over the noise, so that its counts are hardly shrunk
_ANYWHERE = 0.025  # among three or more columns, or inside the cells of a pair
_INSIDE_BINS = 0.1
_PAIRS = (0.03, 0.2)  # the least, and the most: that of a release with no links
_FAINT = 1.5  # times the root of the noise's share of the rows: what goes unchosen at that noise
_TIMES = 2.0  # the most that a rare cell is off by, as a multiple of the rows that it holds
_MEAN_AMOUNT = 0.4  # how far the mean weight in a cell may be off, in its own deviations
_EVEN = 0.2  # the part of a steep bin's rows that may lie evenly over it, as a long tail does
_MOST_PAIRED = 10  # columns: of more, every pattern is doubted as pairs are, which takes less room
_PIECES = 10  # into which each bin of a number is cut, and the whole of it in a pair
_EMPTY_CELL = 1.5  # deviations of noise that a cell may hold although the model has it empty


@dataclass(frozen=True, eq=False)
class Discrepancy:
    patterns: Matrix
    """As (doubts, rows)."""
    anywhere: float
    """The size of the doubt in every other pattern."""


def doubts(
    rows: SimulatedRows,
    tables: Sequence[Measurement],
    evidence: Sequence[Measurement],
    axes: Axes,
    cells: Sequence[Axes],
) -> Discrepancy:
    """About `axes`. No cell of the tables `cells` is taken to be empty.

    `tables` are all that were released, and `evidence` is what they say of these axes.
    """
    mass, codes = rows.mass, rows.codes
    noise = median(
        t.variance.min() ** 0.5 / (np.abs(t.amount.by_row(codes[:, ::97])).mean() or 1)
        for t in tables
    )
    # A pair goes unmeasured if it is faint beside the noise, or if no link is bought.
    linked = any(table.purpose in ("link", "crossing") for table in tables)
    pairs = float(np.clip(_FAINT * (noise / mass.sum()) ** 0.5 if linked else np.inf, *_PAIRS))
    floor = max(_EMPTY_CELL * noise, 1.0)
    finest = [(one.axes, row_cells(codes, one.axes)) for one in _finest(evidence)]
    found = [_of_cells(own, mass, MEASURED) for _, own in finest]
    found += (_of_cells(row_cells(codes, a), mass, MEASURED * (len(a) == 1), floor) for a in cells)
    numbers = [axis for axis in axes if axis.column in rows.ticks]
    found += (_of_cells(_inside(rows, axis), mass, _INSIDE_BINS) for axis in numbers)
    if (weight := rows.layout.weight) is not None:
        weighted = [one for one in evidence if any(a.column == weight for a in one.amount.axes)]
        found += (
            _of_amounts(row_cells(codes, one.axes), mass, rows.ticks[weight])
            for one in _finest(weighted)
        )
        # The sums took each weight at the middle of its cell of the grid, and real weights heap.
        spans = np.array(rows.layout.columns[weight].spans)
        off = rows.ticks[weight] - spans.mean(axis=1)[codes[weight]]
        found += (_of_amounts(row_cells(codes, (a,)), mass, off) for a in axes)
    tails = [(axis, even) for axis in numbers if (even := _evened(rows, axis)) is not None]
    for axis, even in tails:  # in each bin, and in each cell that was counted, which may be wide
        counted = (own for held, own in finest if axis.column in {a.column for a in held})
        found += (_of_tail(own, mass, even) for own in (row_cells(codes, (axis,)), *counted))
    if len(axes) > _MOST_PAIRED:
        return Discrepancy(Matrix(sparse.vstack(found)), pairs)
    pieces = {column: _pieces(rows, column) for column in {*rows.beside, *(a.column for a in axes)}}
    own = [pieces[axis.column] for axis in axes]
    found += (_of_cells(_crossed(*two), mass, pairs) for two in combinations(own, 2))
    beside = product(map(pieces.__getitem__, rows.beside), own)
    found += (_of_cells(_crossed(*two), mass, pairs / 2) for two in beside)
    for (axis, even), other in product(tails, axes):
        if other != axis:
            both = _crossed(row_cells(codes, (axis,)), pieces[other.column])
            found.append(_of_tail(both, mass, even))
    return Discrepancy(Matrix(sparse.vstack(found)), _ANYWHERE)


def joint_cells(rows: SimulatedRows, axes: Axes) -> Cells:
    """Each row's cell in the table of all these columns, with numbers cut at their deciles."""
    found = np.zeros(len(rows.mass), np.intp)
    for axis in axes:
        found = np.unique(_crossed(found, _pieces(rows, axis.column)), return_inverse=True)[1]
    return found


def indicator(cells: Cells, values: Floats, size: int = 0) -> Matrix:
    shape = (max(size, int(cells.max()) + 1), len(cells))
    kept = values != 0
    ends = np.append(0, np.cumsum(kept)).astype(np.int32)
    return Matrix((values[kept], cells[kept].astype(np.int32), ends), shape=shape)


def _finest(tables: Sequence[Measurement]) -> list[Measurement]:
    """Without those that are sums of another."""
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
    """Some rows of each cell may lie as `even` has them, and not as the model does."""
    moved = ratio(sums(cells, even, 0), sums(cells, mass, 0))[cells] * mass
    return indicator(cells, _EVEN * (even - moved))


def _of_amounts(cells: Cells, mass: Floats, amounts: NDArray[np.int64] | Floats) -> Matrix:
    """The rows in each cell may have larger or smaller amounts than the model says."""
    held = sums(cells, mass, 0)
    apart = amounts - ratio(sums(cells, mass * amounts, 0), held)[cells]
    spread = np.sqrt(sums(cells, mass * apart**2, 0) + 1e-9)
    return indicator(cells, mass * apart * _MEAN_AMOUNT * (np.sqrt(held) / spread)[cells])


def _inside(rows: SimulatedRows, axis: Axis) -> Cells:
    """Each row's bin, and its place among that bin's quantiles."""
    bins, ticks = row_cells(rows.codes, (axis,)), rows.ticks[axis.column]
    sizes, order = np.bincount(bins), np.lexsort((ticks, bins))
    rank = np.empty(len(bins), np.intp)
    rank[order] = np.arange(len(bins))
    return np.asarray(
        bins * _PIECES + (rank - (np.cumsum(sizes) - sizes)[bins]) * _PIECES // sizes[bins]
    )


def _evened(rows: SimulatedRows, axis: Axis) -> Floats | None:
    """The masses that would spread the rows of each steep bin evenly over it, if any is steep."""
    bins, spans = row_cells(rows.codes, (axis,)), rows.layout.declared.columns[axis.column].spans
    low, high = np.array(spans).take(bins, 0, mode="clip").T
    along = (rows.ticks[axis.column] - (low + high) / 2) / (high - low + 1) * (bins < len(spans))
    lean = ratio(sums(bins, rows.mass * along, 0), sums(bins, rows.mass, 0))[bins]
    # How far each row's bin is a tail: 0 if its values lie about evenly, and at most 1.
    if not (steep := np.clip(5 * np.abs(lean) - 1.1, 0, 1)).any():
        return None
    values, place = np.unique(rows.ticks[axis.column], return_inverse=True)
    between = np.concatenate([[-np.inf], (values[1:] + values[:-1]) / 2, [np.inf]])
    room = np.minimum(between[place + 1], high + 0.5) - np.maximum(between[place], low - 0.5)
    even = ratio(room.clip(0) * rows.mass, sums(place, rows.mass, 0)[place])
    return np.asarray(steep * even * ratio(sums(bins, rows.mass, 0), sums(bins, even, 0))[bins])


def _pieces(rows: SimulatedRows, column: int) -> Cells:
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
