"""From ticks to the values of a row's numbers, with all that follows from them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cortec.schema.column import Column
from cortec.schema.resolve import Layout
from cortec.schema.ruler import Numbers, tidied


def numbers_at(layout: Layout, ticks: Mapping[int, NDArray[np.int64]]) -> dict[int, Numbers]:
    """The numbers at these ticks, as counted. For a column with `after`, they are differences."""
    return {index: layout.columns[index].ruler.numbers(own) for index, own in ticks.items()}


def values_of(
    layout: Layout, codes: NDArray[Any], counted: Mapping[int, Numbers]
) -> dict[int, Numbers]:
    """The values as they are written. Missing and special ones are NaN."""
    found = {}
    for index, own in counted.items():
        column = layout.columns[index]
        own = _by_kind(column, codes[index], own) if column.each else own
        found[index] = np.where(codes[index] < len(column.spans), own, np.nan)
    for index, base in layout.followers:
        if index in found and base in found:
            total = found[base] + found[index]
            found[index] = tidied(total, np.abs(found[base]) + np.abs(found[index]))
    return found


def named_numbers(
    layout: Layout, codes: NDArray[Any], counted: Mapping[int, Numbers]
) -> dict[str, Numbers]:
    """The values of every number and date, derived ones too."""
    numbers = {layout.names[i]: own for i, own in values_of(layout, codes, counted).items()}
    for name, shape in layout.derived.items():
        numbers[name] = layout.formulas[name].values(numbers, shape)
    return numbers


def middle_numbers(layout: Layout, codes: NDArray[Any]) -> dict[str, Numbers]:
    """The same for rows of which only the bins are known. Each lies in the middle of its bin."""
    counted = {
        index: column.ruler.numbers(np.array(column.spans)).mean(axis=1).take(own, mode="clip")
        for index, (column, own) in enumerate(zip(layout.columns, codes, strict=False))
        if column.spans
    }
    return named_numbers(layout, codes, counted)


def _by_kind(column: Column, bins: NDArray[Any], counted: Numbers) -> Numbers:
    found = counted.copy()
    for kind in column.kinds:
        rows, ruler = np.isin(bins, column.bins_of(kind)), kind.column.ruler
        ticks = counted[rows] - kind.shift
        sizes = (np.abs(ticks) + abs(kind.shift) + 1) * (unit := ruler.step / 10.0**ruler.places)
        found[rows] = tidied(ticks * unit, sizes)
    return found
