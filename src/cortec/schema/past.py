"""Which of a row's values lay past an edge, and were clamped into the bin at that end.

A row's bin does not show that. So an array of codes, which has one line for each column, gets a few
more lines with two bits for each number or date. Only the counts past the edges read those lines.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cortec.schema.cells import Places
from cortec.schema.column import Column
from cortec.schema.resolve import Layout

Sides = NDArray[np.uint8]
"""For each row: `BELOW`, `ABOVE`, or zero for a value that is within the edges or is missing."""

BELOW, ABOVE = 1, 2
_IN_A_LINE = 4  # columns, so that a line fits the narrowest codes


def sides_of(numbers: NDArray[Any], column: Column) -> Sides:
    below, above = numbers < column.cuts[0], numbers > column.cuts[-1]
    return np.asarray(below * np.uint8(BELOW) | above * np.uint8(ABOVE))


def ranged(layout: Layout) -> list[int]:
    """The places of the columns that have those two bits."""
    return [i for i, own in enumerate(layout.columns) if own.spans and i not in layout.context]


def line_count(layout: Layout) -> int:
    return -(-len(ranged(layout)) // _IN_A_LINE)


def packed(layout: Layout, sides: Mapping[int, Sides], rows: int) -> NDArray[np.uint8]:
    """The extra lines for these sides, by column index. A column left out is never past an edge."""
    lines = np.zeros((line_count(layout), rows), np.uint8)
    for number, place in enumerate(ranged(layout)):
        if place in sides:
            lines[number // _IN_A_LINE] |= sides[place] << 2 * (number % _IN_A_LINE)
    return lines


def unpacked(layout: Layout, lines: Places) -> dict[int, Sides]:
    return {
        place: (lines[number // _IN_A_LINE] >> 2 * (number % _IN_A_LINE) & 3).astype(np.uint8)
        for number, place in enumerate(ranged(layout))
    }
