"""Recognising what a cell holds when there is no schema. These rules are fixed, and so public."""

from dataclasses import dataclass
from datetime import date
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from cortec.schema.column import MISSING_LABEL

MISSING_SPELLINGS = ("NA", "N/A", "#N/A", "<NA>", "NULL", "\\N", "?", ".", MISSING_LABEL)
MISSING_AMONG_NUMBERS = (*MISSING_SPELLINGS, "NaT", "None", "-", "--", "unknown", "missing")
"""In a column of words, the spellings added here may well be real answers."""
MISSING_AMONG_DATES = (*MISSING_AMONG_NUMBERS, "0000-00-00", "9999-12-31")

MAX_LENGTH = 200  # of a category's value; anything longer is prose
MAX_TICK = 5 * 10**14  # leaves room to round an edge outwards within 15 digits

DAY_FIRST = "%d/%m/%Y"
MONTH_FIRST = "%m/%d/%Y"

YEARS = (1700, 2200)
"""Dates outside these, such as 0001-01-01, are placeholders."""

PLACES = (0, 1, 2, 3, 4, 6, 9)
"""The decimal places that a column of numbers may be given."""

SENTINELS = (-999, -99, -9, -8, -7, -1, 77, 88, 97, 98, 99, 777, 888, 998, 999, 9_999, 99_999)
"""Numbers that are often codes, such as 99 for "no answer". Discovery counts each separately."""


class Kind(IntEnum):
    """What a cell holds. `NUMBER + i` is a number that needs `PLACES[i]` decimal places."""

    BLANK = 0
    TEXT = 1
    DATE = 2
    DAY_FIRST = 3
    MONTH_FIRST = 4
    EITHER_FIRST = 5
    MONTH = 6
    """A year and month written as one integer, such as 202312."""
    EXTREME = 7
    """A number too near zero, or too far from it, for any of `PLACES`."""
    SENTINEL = 8
    """`SENTINEL + i` is the number `SENTINELS[i]`."""
    NUMBER = 8 + len(SENTINELS)


KINDS = Kind.NUMBER + len(PLACES)


@dataclass(frozen=True)
class Reading:
    """How a column's cells are converted to ticks: whole numbers of its smallest step."""

    kind: Kind
    """A kind of date, `MONTH` or `NUMBER`."""
    places: int = 0
    step: int = 1
    """In units of the last decimal place."""

    @property
    def format(self) -> str | None:
        formats = {Kind.DAY_FIRST: DAY_FIRST, Kind.MONTH_FIRST: MONTH_FIRST, Kind.MONTH: "%Y%m"}
        return formats.get(self.kind)


def is_a_month(numbers: NDArray[np.float64]) -> NDArray[np.bool_]:
    inside = np.where((numbers > 190_000) & (numbers < 210_000), numbers, 0)
    return np.isin(inside % 100, range(1, 13))


def two_digit_years() -> tuple[int, int]:
    """The hundred years that a two-digit year may mean. Most are past, to suit dates of birth."""
    year = date.today().year
    return year - 89, year + 10


def ticks_of(numbers: NDArray[np.float64], places: int) -> NDArray[np.int64]:
    """The tick at or below each number, taking 0.29 * 100 for 29 and not for 28.999..."""
    scaled = np.clip(np.clip(numbers, -1e200, 1e200) * 10.0**places, -MAX_TICK, MAX_TICK)
    ticks: NDArray[np.int64] = np.floor(scaled + 1e-6).astype(np.int64)
    return ticks
