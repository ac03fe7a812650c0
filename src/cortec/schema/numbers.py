"""From ticks to the values of a row's numbers, with all that follows from them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cortec.schema.column import Column
from cortec.schema.resolve import Layout
from cortec.schema.ruler import tidied

Numbers = NDArray[np.float64]


def numbers_at(column: Column, ticks: NDArray[np.int64]) -> Numbers:
    """The double nearest to each tick's value, which prints short and reads back into its bin."""
    units = column.ruler.units(ticks)
    if 0 <= column.places <= 22:  # a double holds these powers of ten exactly
        return units / 10.0**column.places
    return np.strings.add(units.astype(str), f"e{-column.places}").astype(np.float64)


def named_numbers(
    layout: Layout, codes: NDArray[Any], counted: Mapping[int, Numbers]
) -> dict[str, Numbers]:
    """The values of every number and date, derived ones too. Missing and special ones are NaN."""
    found = {
        index: np.where(codes[index] < len(layout.columns[index].spans), own, np.nan)
        for index, own in counted.items()
    }
    for index, base in layout.followers:
        total = found[base] + found[index]
        found[index] = tidied(total, np.abs(found[base]) + np.abs(found[index]))
    numbers = {layout.names[index]: own for index, own in found.items()}
    for name, shape in layout.derived.items():
        numbers[name] = layout.formulas[name].values(numbers, shape)
    return numbers
