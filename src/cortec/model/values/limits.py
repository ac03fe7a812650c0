"""The range of values that `at_least` and `at_most` leave open to each row, in ticks."""

from collections.abc import Mapping

import numpy as np

from cortec.model.numeric import Codes, Ints, Ticks
from cortec.schema.bounds import Limits, bounded, ends_of, narrowed, whole_range
from cortec.schema.numbers import numbers_at, values_of
from cortec.schema.resolve import Layout


def limits_in_bins(layout: Layout, codes: Codes, known: Ticks) -> dict[int, Ints]:
    """By column, each row's lowest and highest tick, given its bins and the `known` values."""
    ends = {i: ends_of(layout.columns[i])[:, codes[i]] for i in bounded(layout.bounds)}
    return _narrowed(layout, ends | _exactly(layout, codes, known), known, set())


def limits_ahead(
    layout: Layout, codes: Codes, known: Ticks, since: Mapping[int, Ints]
) -> dict[int, Ints]:
    """The same before a row's bins are drawn, given its context and the earliest times `since`."""
    columns = {index: layout.columns[index] for index in bounded(layout.bounds)}
    ends = {index: whole_range(column, codes.shape[1]) for index, column in columns.items()}
    for index in since.keys() & ends.keys():
        ends[index][0] = columns[index].ruler.numbers(since[index])
    # A column that may turn out to be missing cannot limit another.
    unsure = {i for i, column in columns.items() if column.size > len(column.spans)} - known.keys()
    return _narrowed(layout, ends | _exactly(layout, codes, known), known, unsure)


def _exactly(layout: Layout, codes: Codes, known: Ticks) -> Limits:
    """The known values, each as a range of a single point."""
    values = values_of(layout, codes, numbers_at(layout, known))
    return {i: np.array([values[i]] * 2) for i in bounded(layout.bounds) if i in values}


def _narrowed(layout: Layout, ends: Limits, known: Ticks, unsure: set[int]) -> dict[int, Ints]:
    found = narrowed(layout.columns, layout.bounds, ends, unsure)
    return {
        i: layout.columns[i].ruler.ticks_to(pair) for i, pair in found.items() if i not in known
    }
