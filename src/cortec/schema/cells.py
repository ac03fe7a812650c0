"""The cell of a table that each row lies in. Cells are numbered with the last axis fastest."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from cortec.schema.axis import Axes, cell_count, shape_of

Places = NDArray[np.integer]

_SLICE = 2**15


def looked_up(table: Places, places: Places) -> Places:
    """`table[places]`, in slices: NumPy copies the indices to 64 bits, and a slice fits in
    cache."""
    if len(places) <= _SLICE:
        return table.take(places)
    starts = range(0, len(places), _SLICE)
    return np.concatenate([table.take(places[start : start + _SLICE]) for start in starts])


def numbered(digits: Sequence[tuple[Places, int]], rows: int) -> Places:
    """Read each row's digits, given with their bases, as one number of the narrowest type."""
    if len(digits) <= 1:
        return digits[0][0] if digits else np.zeros(rows, np.uint8)
    number: Places = digits[0][0].astype(np.min_scalar_type(math.prod(n for _, n in digits)))
    for digit, base in digits[1:]:
        number *= base
        np.add(number, digit, out=number, casting="unsafe")
    return number


def narrow_cells(codes: Places, axes: Axes) -> Places:
    """Each row's cell, in the smallest integer type. Do not add to it: it may overflow, and it may
    be a view of `codes`."""
    digits = []
    for axis in axes:
        bins = codes[axis.column]
        if not axis.is_full:
            bins = looked_up(np.array(axis.group_of, np.min_scalar_type(axis.size)), bins)
        digits.append((bins, axis.size))
    return numbered(digits, codes.shape[1])


def row_cells(codes: Places, axes: Axes) -> NDArray[np.intp]:
    return narrow_cells(codes, axes).astype(np.intp)


def cell_counts(codes: Places, axes: Axes) -> NDArray[np.intp]:
    return np.bincount(row_cells(codes, axes), minlength=cell_count(axes)).reshape(shape_of(axes))


def breaks_a_rule(codes: Places, rules: Iterable[Axes]) -> NDArray[np.bool_]:
    """Which rows break any rule. A rule is some axes, and it forbids their last cell."""
    broken = np.zeros(codes.shape[1], np.bool_)
    for rule in rules:
        broken |= row_cells(codes, rule) == cell_count(rule) - 1
    return broken
