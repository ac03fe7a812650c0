"""Two columns that are read in a way of their own: a survey's weight, and the order of rows."""

from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cortec.schema.edge import DAY
from cortec.tables.cells import distinct
from cortec.tables.clocks import parse_moments, parse_times
from cortec.tables.matching import Flag, Matched
from cortec.tables.numbers import parse_numbers

ROUND_WEIGHTS = np.array(
    [0, *(float(f"{n}e{power}") for power in range(-7, 12) for n in (1, 1.5, 2, 3, 4, 5, 6, 8))]
)
_YEARS = (1950, 2049)  # for those of two digits


def check_weights(matched: Matched) -> Counter[tuple[float, str]]:
    """Flag each cell that is no weight, and tally the others for `check`."""
    assert matched.numbers is not None
    usable = np.isfinite(matched.numbers) & (matched.numbers >= 0)
    matched.flags[~usable] = Flag.NOT_A_WEIGHT
    weights = matched.by_row(np.where(usable, matched.numbers, 0)).astype(np.float64)
    places = np.searchsorted(ROUND_WEIGHTS, weights, "right") - 1
    tally: Any = Counter()
    for key, added in (("rows", None), ("sum", weights)):
        for place, amount in enumerate(np.bincount(places, added).tolist()):
            tally[float(ROUND_WEIGHTS[place]), key] = amount
    return Counter(+tally)


def part_of_day(cells: pa.Array, format: str | None) -> NDArray[np.float64]:
    """The time of day in each cell of a date, as a part of one day. It is zero if there is none."""
    texts, places = distinct(cells)
    return (np.nan_to_num(parse_moments(texts, format, _YEARS)[0]) % DAY / DAY).take(places)


def order_keys(cells: pa.Array, decimal: str | None) -> Matched:
    """A number, a date or a time in each cell, as a number that sorts them."""
    texts, places = distinct(cells, decimal)
    keys, marks = parse_numbers(texts, decimal)
    if np.isnan(keys).any():
        keys = np.where(np.isnan(keys), parse_moments(texts, None, _YEARS)[0], keys)
        keys = np.where(np.isnan(keys), parse_times(texts), keys)
    flags: NDArray[np.uint8] = (np.isnan(keys) * Flag.NO_ORDER).astype(np.uint8)
    return Matched(texts, places, np.zeros(0, np.uint8), flags, keys, marks)
