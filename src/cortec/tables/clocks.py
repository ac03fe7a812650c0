"""Reading times of day and durations as people write them. Each cell is read by itself."""

import math
import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cortec.schema.edge import DAY
from cortec.tables.arrays import to_numpy
from cortec.tables.dates import CLOCK, Years, parse_dates

Seconds = NDArray[np.float64]

_SECONDS = r"[0-9]{2}(?:[.,][0-9]+)?"
# A spreadsheet's time of day is a moment on its day zero.
_DAY_ZERO = r"(?:1899-12-3[01]|1904-01-01)[ T]"
_TIME = re.compile(
    rf"(?i)(?:{_DAY_ZERO})?([0-9]{{1,2}})(?:[:.h]([0-9]{{2}})(?:[:.]({_SECONDS}))?|(?= ?[ap]))"
    r" ?(?:([ap])\.?m\.?)? ?(?:Z|UTC|GMT)?(?:[+-][0-9]{2}(?::?[0-9]{2})?)?"
)
_DURATION = re.compile(
    rf"(?i)(?:([+-]?[0-9]{{1,9}}) ?(?:days?|d),? ?|{_DAY_ZERO})?"
    rf"(?:([+-]?)([0-9]{{1,9}}):([0-5][0-9])(?::({_SECONDS}))?)?"
)
_AMOUNT = r"(?:([0-9]{1,12}(?:\.[0-9]+)?)%s)?"
_ISO_DURATION = re.compile(
    "(-?)P" + _AMOUNT % "W" + _AMOUNT % "D" + "(?:T" + "".join(_AMOUNT % u for u in "HMS") + ")?"
)


def parse_times(texts: pa.Array) -> Seconds:
    """Seconds from midnight as the clock showed them, whatever its zone. NaN if it is no time."""
    return _each(texts, _time)


def parse_moments(
    texts: pa.Array, format: str | None, years: Years
) -> tuple[Seconds, NDArray[np.bool_]]:
    """Seconds from 1970, and which dates are ambiguous. A date alone is its midnight."""
    days, ambiguous = parse_dates(texts, format, years)
    clocks = pc.extract_regex(texts, f"(?i)(?:T|:| )(?P<clock>{CLOCK})$").field(0)
    return days * DAY + _each(clocks, lambda text: _time(text) if text else 0), ambiguous


def parse_durations(texts: pa.Array, format: str | None) -> Seconds:
    """Seconds, or NaN. Without `format`, 1:30 is not read: it may be in hours or in minutes."""
    return _each(texts, lambda text: _duration(text, format))


def _each(texts: pa.Array, read: Callable[[str], float]) -> Seconds:
    spellings = texts.dictionary_encode()
    found = [read(text) if len(text) < 100 else math.nan for text in spellings.dictionary.tolist()]
    return np.array(found, np.float64).take(to_numpy(spellings.indices))


def _time(text: str) -> float:
    if (found := _TIME.fullmatch(text)) is None:
        return math.nan
    hours, minutes, seconds = (float(part.replace(",", ".")) for part in found.groups("0")[:3])
    if found[4]:
        hours = hours % 12 + 12 * (found[4].lower() == "p") if 1 <= hours <= 12 else math.nan
    total = 3_600 * hours + 60 * minutes + seconds
    return total if minutes < 60 and seconds < 61 and total <= DAY else math.nan


def _duration(text: str, format: str | None) -> float:
    if (iso := _ISO_DURATION.fullmatch(text)) and any(iso.groups()[1:]):
        parts = zip(iso.groups("0")[1:], (7 * DAY, DAY, 3_600, 60, 1), strict=True)
        return sum(float(amount) * unit for amount, unit in parts) * (-1 if iso[1] else 1)
    found = _DURATION.fullmatch(text)
    if found is None or not any(found.groups()) or (found[3] and not (found[5] or format)):
        return math.nan
    days, _, first, second, third = (part.replace(",", ".") for part in found.groups("0"))
    unit = 1 if format == "%M:%S" and not found[5] else 60
    clock = (60 * int(first) + int(second)) * unit + float(third)
    return int(days) * DAY + (-clock if found[2] == "-" else clock)
