"""Which bin a column's cells fall in. Each cell is judged alone, whatever the others hold."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from enum import IntEnum
from functools import cached_property
from typing import Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cortec.schema.column import GROUPINGS, Column
from cortec.tables.arrays import from_numpy, from_texts, matches, text_scalar, to_numpy
from cortec.tables.categories import Spellings
from cortec.tables.cells import distinct, wall_clock
from cortec.tables.clocks import parse_durations, parse_moments, parse_times
from cortec.tables.dates import Years, parse_dates
from cortec.tables.numbers import Mark, parse_numbers

_FEW_EDGES = 48  # up to here, comparing with every edge is quicker than a binary search
_MOST_LISTED = 2**21  # whole numbers, whose bins are kept in a list


class Flag(IntEnum):
    """What there is to say about a cell. From `EMPTY` on, it does not fit the schema."""

    FINE = 0
    CLAMPED = 1
    EMPTY = 2
    UNDECLARED = 3
    NOT_A_NUMBER = 4
    FRACTION = 5
    NOT_A_DATE = 6
    AMBIGUOUS_DATE = 7
    NO_PERSON = 8
    UNREADABLE = 9
    NOT_A_BOOLEAN = 10
    NOT_A_TIME = 11
    NOT_A_DURATION = 12
    NOT_A_WEIGHT = 13
    NO_ORDER = 14


@dataclass(frozen=True)
class Matched:
    """The verdicts on a column's entries: its distinct cells, or every cell if `places` is None."""

    entries: pa.Array
    places: NDArray[np.integer] | None
    bins: NDArray[np.unsignedinteger]
    flags: NDArray[np.uint8]
    numbers: NDArray[Any] | None = None
    marks: NDArray[np.uint8] | None = None

    def by_row(self, verdicts: NDArray[Any]) -> NDArray[Any]:
        return verdicts if self.places is None else verdicts.take(self.places)


class Matcher:
    """Codes the cells of one column."""

    def __init__(self, column: Column, decimal: str | None = None) -> None:
        self._column = column
        self._decimal = decimal
        self._dtype: type[np.unsignedinteger[Any]] = np.uint8 if column.size <= 256 else np.uint16
        self._spellings = Spellings(column, decimal)
        self.knows = self._spellings.knows
        stand_ins = np.zeros(0)
        if column.cuts and column.missing:
            stand_ins = self._parsed(from_texts(column.missing), None)[0]
        self._missing_numbers = stand_ins[~np.isnan(stand_ins)].tolist()
        """The numbers or days that spellings of missing, such as -99 or 9999-12-31, take up."""

    def groups_met(self, matched: Matched) -> tuple[set[str], Counter[str]]:
        """The entries of `groups` that these cells hold, and the cells that only `other` took."""
        met, strays = set[str](), Counter[str]()
        rows = np.bincount(matched.by_row(np.arange(len(matched.entries))))
        for text, count in zip(matched.entries.to_pylist(), rows.tolist(), strict=False):
            if count and text.lower() not in ("", "nan"):
                if (entries := self._spellings.entries(text)) is None:
                    strays[text] += count
                else:
                    met.update(entries)
        return met, strays

    def match(self, cells: pa.Array) -> Matched:
        kind, declared = cells.type, self._column.type
        if self._column.values:
            return self._categories(*self._distinct(cells))
        if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
            moments = wall_clock(cells) if pa.types.is_timestamp(kind) else cells
            if declared == "date":
                return self.numbers(moments.cast(pa.date32(), safe=False).view(pa.int32()))
            if declared == "datetime":
                return self.numbers(moments.cast(pa.timestamp("s"), safe=False).view(pa.int64()))
        elif declared in ("integer", "real", "duration") and (
            pa.types.is_integer(kind) or kind in (pa.float32(), pa.float64())
        ):
            return self.numbers(cells)
        return self._texts(*self._distinct(cells))

    def _distinct(self, cells: pa.Array) -> tuple[pa.Array, NDArray[np.integer]]:
        """Where the schema expects 1 and 0, true and false are those, whether typed or spelled.

        One person's missing value is enough to turn a column of booleans into text.
        """
        texts, places = distinct(cells, self._decimal)
        digits = self._column.type in ("integer", "real") or self.knows("0") or self.knows("1")
        if digits and not (self.knows("true") or self.knows("false")):
            for digit, word in enumerate(("false", "true")):
                if (found := matches(texts, f"(?i)^{word}$")).any():
                    texts = pc.if_else(from_numpy(found), text_scalar(str(digit)), texts)
        return texts, places

    def numbers(self, cells: pa.Array) -> Matched:
        """Cells that are already points on the column's number line."""
        numbers = to_numpy(cells, np.nan)
        absent = np.isnan(numbers) if numbers.dtype.kind == "f" else None
        for number in self._missing_numbers:
            absent = (numbers == number) if absent is None else absent | (numbers == number)
        return self._binned(cells, None, numbers, absent)

    def _categories(self, texts: pa.Array, places: NDArray[np.integer]) -> Matched:
        bins = np.zeros(len(texts), self._dtype)
        flags = np.zeros(len(texts), np.uint8)
        for i, text in enumerate(texts.to_pylist()):
            if (found := self._spellings.bin_of(text)) is not None:
                bins[i] = found
            elif text.lower() in ("", "nan"):
                flags[i] = Flag.EMPTY
            else:
                flags[i] = Flag.NOT_A_BOOLEAN if self._column.type == "boolean" else Flag.UNDECLARED
        return Matched(texts, places, bins, flags)

    def _parsed(
        self, texts: pa.Array, decimal: str | None
    ) -> tuple[NDArray[np.float64], NDArray[Any], NDArray[np.uint8] | None]:
        """Each text's number, its flag if it has none, and what it shows of the decimal mark."""
        column = self._column
        if column.type in ("date", "datetime"):
            parse = parse_dates if column.type == "date" else parse_moments
            numbers, ambiguous = parse(texts, column.format, _years(column))
            return numbers, np.where(ambiguous, Flag.AMBIGUOUS_DATE, Flag.NOT_A_DATE), None
        if column.type == "time":
            return parse_times(texts), np.full(len(texts), Flag.NOT_A_TIME), None
        numbers, marks = parse_numbers(texts, decimal)
        if column.format in GROUPINGS.values():  # which settles 1.234 and 1,234
            points = column.format == GROUPINGS["."]
            grouped = marks == (Mark.DOUBTFUL_POINT if points else Mark.DOUBTFUL_COMMA)
            numbers[grouped], marks[:] = np.rint(numbers[grouped] * 1_000), Mark.NONE
        if column.type != "duration":
            return numbers, np.full(len(texts), Flag.NOT_A_NUMBER), marks
        numbers = np.where(np.isnan(numbers), parse_durations(texts, column.format), numbers)
        return numbers, np.full(len(texts), Flag.NOT_A_DURATION), marks

    def _texts(self, texts: pa.Array, places: NDArray[np.integer]) -> Matched:
        numbers, faults, marks = self._parsed(texts, self._decimal)
        absent = np.isin(numbers, self._missing_numbers)
        words = np.flatnonzero(np.isnan(numbers))
        absent[words] = [
            text.lower() in ("", "nan", "nat") or self.knows(text)
            for text in texts.take(from_numpy(words)).to_pylist()
        ]
        if self._column.other is not None:
            # Where discovery settled how dates are spelled, the few ambiguous ones are strays.
            absent[words] |= (faults[words] != Flag.AMBIGUOUS_DATE) | bool(self._column.discovered)
        matched = self._binned(texts, places, numbers, absent, marks)
        unread = np.isnan(numbers) & ~absent
        matched.flags[unread] = faults[unread]
        return matched

    @cached_property
    def _whole_cuts(self) -> list[int]:
        return list(map(int, self._column.cuts))

    @cached_property
    def _bin_of_whole(self) -> NDArray[Any]:
        """The bin of each whole number from zero, or from a negative first edge, to the last."""
        low, *inner, high = self._whole_cuts
        widths = np.diff([min(low, 0), *inner, high + 1])  # the last bin holds its upper edge
        return np.repeat(np.arange(len(widths), dtype=self._dtype), widths)

    def _binned(
        self,
        entries: pa.Array,
        places: NDArray[np.integer] | None,
        numbers: NDArray[Any],
        absent: NDArray[np.bool_] | None,
        marks: NDArray[np.uint8] | None = None,
    ) -> Matched:
        column = self._column
        whole = numbers.dtype.kind != "f" and column.type in ("integer", "date")
        # Python numbers take the array's type. So a 32-bit 0.7, which is a little under 0.7,
        # meets a 32-bit edge, and falls in the bin that its text would.
        cuts: Sequence[float] = self._whole_cuts if whole else column.cuts
        low, high = cuts[0], cuts[-1]
        if whole and numbers.dtype.kind == "i" and high - min(low, 0) < _MOST_LISTED:
            offsets = numbers if low >= 0 else numbers.astype(np.int64).clip(low, high) - low
            bins = self._bin_of_whole.take(offsets, mode="clip")
        elif len(cuts) <= _FEW_EDGES:
            bins = np.zeros(len(numbers), self._dtype)
            for cut in cuts[1:-1]:
                bins += (numbers >= cut).view(np.uint8)
        else:
            inner = np.array(cuts[1:-1], np.float32 if numbers.dtype == np.float32 else float)
            bins = np.searchsorted(inner, numbers, side="right").astype(self._dtype)
        flags = ((numbers < low) | (numbers > high)).view(np.uint8)
        # Discovery cannot see a few fractions among whole numbers, so they count in their bins.
        if column.type == "integer" and not whole and not column.discovered:
            flags[numbers != np.floor(numbers)] = Flag.FRACTION
        for bin_, code in enumerate(column.special, len(column.spans)):
            bins[numbers == code], flags[numbers == code] = bin_, Flag.FINE
        if absent is not None and absent.any():
            bins[absent] = column.size - 1 if column.nullable else 0
            flags[absent] = Flag.FINE if column.nullable else Flag.EMPTY
            if marks is not None:
                marks[absent] = Mark.NONE
        return Matched(entries, places, bins, flags, numbers, marks)


def _years(column: Column) -> Years:
    first, last = cast("tuple[date, date]", (column.edges[0], column.edges[-1]))
    return first.year, last.year
