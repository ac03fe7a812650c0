"""The public grid inside the declared bins of numbers and dates, on which `linked` counts.

It follows from the schema alone. Real values heap on round numbers, so each bin is cut at its
roundest values, and each of those is a cell of its own.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from cortec.schema.axis import Axis
from cortec.schema.column import Column

Ticks = tuple[int, ...]
"""The lowest tick of each cell."""

_PIECES = 6  # the most parts into which a link cuts one declared bin
MOST_CELLS = 250  # of one column, so that a code still fits a byte


@lru_cache(maxsize=16_384)
def round_values(low: int, high: int, most: int, steps: Ticks) -> Ticks:
    """Up to `most` ticks from `low` to `high`, the roundest first, as 500 is rounder than 550."""
    worth: dict[int, float] = {}
    for step in (step for step in steps if step <= max(high - low, 1)):
        # Counted from the end nearer zero, where a step is largest beside the value.
        multiples = range(-(-low // step) * step, high + 1, step)
        for value in multiples[:: 1 if high > -low else -1][: 2 * most]:
            worth[value] = step / (abs(value) + (high - low + 1) / 8)
    return tuple(sorted(worth, key=lambda value: -worth[value])[:most])


def cells_in(column: Column, bin_: int, most: int) -> list[int]:
    """The lowest ticks of at most `most` cells in a bin. A larger `most` only adds cuts."""
    low, high = column.spans[bin_]
    if column.each:
        _, own, shift = kind = column.kind_at(low)
        return [tick + shift for tick in cells_in(own, bin_ - column.bins_of(kind)[0], most)]
    if high - low < most:
        return list(range(low, high + 1))
    # Many values often sit on a declared edge, and on the top one where large values were capped.
    ends = (low, high) if bin_ == len(column.spans) - 1 else (low,)
    found = {low}
    for value in (*ends, *round_values(low, high, MOST_CELLS // 2, column.ruler.round_steps)):
        more = found | {value, min(value + 1, high) if value < high else value}
        if len(more) > most:
            break
        found = more
    return sorted(found)


def room_in_bins(column: Column) -> int:
    """The most cells that each bin may have. Narrow bins leave theirs to the others."""
    widths, left = sorted(high - low + 1 for low, high in column.spans), MOST_CELLS
    left -= len(column.special)
    while len(widths) > 1 and widths[0] <= left // len(widths):
        left -= widths.pop(0)
    return max(left // len(widths), 1)


def grid(column: Column) -> Ticks:
    most = room_in_bins(column)
    return tuple(tick for bin_ in range(len(column.spans)) for tick in cells_in(column, bin_, most))


def pieces(declared: Column, fine: Column) -> Ticks:
    """The finest cuts that a link may use: each declared bin in a few runs of `fine`'s bins."""
    found: set[int] = set()
    ticks = starts(fine)
    for low, high in declared.spans:
        own = [tick for tick in ticks if low <= tick <= high]
        # Cells come in twos, a round value and the gap after it, unless each is one tick.
        own = own if len(own) == high - low + 1 else own[::2]
        found.update(own[piece * len(own) // _PIECES] for piece in range(_PIECES))
    return tuple(sorted(found))


def starts(column: Column) -> Ticks:
    return tuple(low for low, _ in column.spans)


def spans_of(column: Column) -> tuple[tuple[int, int], ...]:
    """Each bin's lowest and highest tick. The values of a category are one tick apart."""
    return column.spans or tuple((place, place) for place in range(len(column.values)))


def bins_at(column: Column, ticks: NDArray[np.integer]) -> NDArray[np.intp]:
    return np.searchsorted([low for low, _ in spans_of(column)[1:]], ticks, side="right")


def whole_numbers(edges: Sequence[int], **keys: object) -> Column:
    return Column.model_validate({"type": "integer", "edges": edges, **keys})


def doubling(low: int, high: int) -> list[int]:
    """Edges from `low` to `high`, of bins that are 1, 1, 1, 2, 4 and so on wide."""
    steps = [0, 1, *(2**power + 1 for power in range(high.bit_length()))]
    return [*dict.fromkeys(low + step for step in steps if low + step <= high), high]


def refine(column: Column, ticks: Sequence[int]) -> Column:
    """The column with a bin that starts at each tick. They must include its own bins' starts."""
    if (key := tuple(ticks)) == starts(column) and key:
        return column
    if key not in column.refinements:
        column.refinements[key] = _refined(column, key)
    return column.refinements[key]


def _refined(column: Column, ticks: Ticks) -> Column:
    declared = column.edges or column.cuts
    edge_at = dict(zip(starts(column), declared, strict=False))
    if not (
        column.spans
        and edge_at.keys() <= set(ticks)
        and all(a < b for a, b in pairwise(ticks))
        and column.spans[0][0] <= ticks[0] <= ticks[-1] <= column.spans[-1][1]
    ):
        raise ValueError("an axis's `ticks` must rise, and cut the bins of a number or a date.")
    edges = [edge_at[tick] if tick in edge_at else column.edge(tick) for tick in ticks]
    fields = {name: getattr(column, name) for name in Column.model_fields}
    fields["edges"] = (*edges, declared[-1])
    if column.type == "real" and not column.each:
        fields["decimals"] = column.places
    return Column.model_construct(**fields)


def carried(axis: Axis, source: Column, onto: Column) -> Axis:
    """The axis of `source`, over other bins of the same column. Each of those must lie within one
    of the axis's groups."""
    if source.size == onto.size:
        return axis
    ranges = [axis.group_of[bin_] for bin_ in _bins_under(source.cuts, onto.cuts)]
    return Axis(axis.column, (*ranges, *axis.group_of[len(source.spans) :]), axis.labels, axis.name)


@lru_cache(maxsize=4_096)
def _bins_under(cuts: tuple[float, ...], other: tuple[float, ...]) -> tuple[int, ...]:
    """For each bin between the `other` cuts, the bin between `cuts` in which it starts."""
    return tuple(np.searchsorted(cuts[1:-1], other[:-1], side="right").tolist())
