"""Reading dates as people write them. A cell's date follows from that cell and the schema alone."""

import calendar
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cortec.schema.edge import position
from cortec.tables.arrays import holds_byte, to_numpy

Years = tuple[int, int]

_ENGLISH = "january february march april may june july august september october november december"
_MONTHS = {name[:cut]: n for n, name in enumerate(_ENGLISH.split(), 1) for cut in (3, 4, None)}
CLOCK = (
    r"[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?)?"
    r" ?(?:[ap]\.?m\.?)? ?(?:Z|UTC|GMT)?(?:[+-][0-9]{2}(?::?[0-9]{2})?)?"
)
_TIME = rf"(?i)(?:T|:|,? +(?:at )?){CLOCK}$"
_TIME_FORMAT = re.compile(r"(?:T|:|,? +)%[HI]:%M(?::%S(?:\.%f)?)? ?(?:%p)? ?(?:%[zZ]|Z)?$")
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +")
_PART = r"([0-9]{1,4}(?![0-9])|[a-z]{3,9})(?:st|nd|rd|th)?"
_PARTS = re.compile(rf"{_PART}([-/., ]{{0,3}}){_PART}[-/., ]{{0,3}}{_PART}\.?")
_ISO = re.compile(r"([0-9]{4})-([0-9]{2})-([0-9]{2})")
_COMPACT = re.compile(r"([0-9]{4})([0-9]{2})([0-9]{2})")
_USUAL_YEARS = (1969, 2068)  # where POSIX puts a year of two digits


def parse_dates(
    texts: pa.Array, format: str | None = None, years: Years = _USUAL_YEARS
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Each trimmed text's day since 1970, NaN unless it has just one, and which are ambiguous."""
    if holds_byte(texts, b":"):
        texts = pc.replace_substring_regex(texts, _TIME, "")
    spellings = texts.dictionary_encode()
    found = [readings(text, format, years) for text in spellings.dictionary.to_pylist()]
    days = np.array([position(dates[0]) if len(dates) == 1 else np.nan for dates in found], float)
    ambiguous = np.array([len(dates) > 1 for dates in found], bool)
    places = to_numpy(spellings.indices)
    return days[places], ambiguous[places]


@lru_cache(maxsize=2**16)
def readings(text: str, format: str | None = None, years: Years = _USUAL_YEARS) -> tuple[date, ...]:
    """Every date that a trimmed text may mean: none if it is no date, several if it is ambiguous.

    An ISO date is always read as such. `format` is in the codes of `strptime`, and also gives the
    order of day and month in spellings that it does not fit. A year of two digits falls in the
    century that puts it nearest to `years`. A time of day is dropped.
    """
    if len(text) > 100:
        return ()
    text = re.sub(_TIME, "", text)
    if (iso := _ISO.fullmatch(text)) and (found := _dates(iso.groups(), years)):
        return found
    if format:
        with suppress(ValueError, re.error):
            day = datetime.strptime(text, _TIME_FORMAT.sub("", format)).date()
            return _dates(f"{day:%y %m %d}".split(), years) if "%y" in format else (day,)
    if compact := _COMPACT.fullmatch(text):
        return _dates(compact.groups(), years) if _order(format) in ("", "ymd") else ()
    spelled = _PARTS.fullmatch(_WEEKDAY.sub("", text.lower()))
    if spelled is None:
        return ()
    parts = spelled.group(1, 3, 4)
    dates = (
        day
        for order in _orders(parts, spelled[2], _order(format))
        for day in _dates((parts[order.index(field)] for field in "ymd"), years)
    )
    return tuple(dict.fromkeys(dates))


def _order(format: str | None) -> str:
    """The order of a format's fields, such as "dmy". Empty unless it has all three."""
    codes = "".join(re.findall("%([dmbByY])", format or "")).lower().replace("b", "m")
    return codes if sorted(codes) == ["d", "m", "y"] else ""


def _orders(parts: tuple[str, ...], separator: str, declared: str) -> tuple[str, ...]:
    if parts[0].isalpha():
        return ("mdy",)
    if len(parts[0]) == 4:
        return ("ymd",)
    if parts[1].isalpha():
        return ("dmy",)
    if declared and not (declared[0] == "y" and len(parts[2]) == 4):
        return (declared,)
    if separator.startswith("."):  # no country that writes dots puts the month first
        return ("dmy",)
    return ("dmy", "mdy", "ymd")


def _dates(parts: Iterable[str], years: Years) -> tuple[date, ...]:
    year, month, day = parts
    number = int(month) if month.isdigit() else _MONTHS.get(month, 0)
    if not (year.isdigit() and len(year) in (2, 4) and day.isdigit() and len(day) <= 2):
        return ()
    candidates = [int(year)]
    if len(year) == 2:
        first, last = years
        gaps = {y: max(first - y, y - last, 0) for y in range(int(year), 10_000, 100)}
        nearest = min(gaps.values())
        candidates = [y for y, gap in gaps.items() if gap == nearest]
    return tuple(
        date(y, number, int(day))
        for y in candidates
        if y and 1 <= number <= 12 and 1 <= int(day) <= calendar.monthrange(y, number)[1]
    )
