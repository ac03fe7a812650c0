"""Which bin a column's cells fall in. Each cell is judged alone, whatever the others hold."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from datetime import date
from decimal import Decimal, InvalidOperation
from enum import IntEnum
from itertools import chain
from typing import Any, cast

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cortec.schema.column import Column, position
from cortec.tables.arrays import from_numpy, to_numpy
from cortec.tables.cells import distinct, folded, wall_clock
from cortec.tables.dates import Years, parse_dates, readings
from cortec.tables.formulas import defused
from cortec.tables.numbers import Mark, numeral, parse_number, parse_numbers

_FEW_EDGES = 48  # up to here, comparing with every edge is quicker than a binary search
_REMEMBERED = 50_000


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
        self._gap = column.size - 1 if column.nullable else None
        place = {value: i for i, value in enumerate(column.values)}
        declared = place | {
            code: place[value] for value, codes in column.groups.items() for code in codes
        }
        missing = dict.fromkeys(column.missing, column.size - 1)
        written = {defused(value, place): i for value, i in place.items()}
        self._exact = written | missing | declared
        self._by_case = _keyed(missing, folded) | _keyed(declared, folded)
        self._by_number = _keyed(missing, _amount) | _keyed(declared, _amount)
        self._other = place.get(column.other or "")
        self._codes: dict[Hashable, list[str]] = defaultdict(list)
        for code in chain(*column.groups.values()):
            self._codes[_loosest(code)].append(code)
        self._seen_entries: dict[str, list[str] | None] = {}
        self._seen: dict[str, int | None] = {}
        self._missing_numbers = [n for text in missing for n in _stand_ins(text, column)]

    def knows(self, text: str) -> bool:
        """Whether the schema names this text, as a value or as a spelling of missing."""
        return self._declared(text) is not None

    def groups_met(self, matched: Matched) -> tuple[set[str], Counter[str]]:
        """The entries of `groups` that these cells hold, and the cells that only `other` took."""
        met, strays = set[str](), Counter[str]()
        rows = np.bincount(matched.by_row(np.arange(len(matched.entries))))
        for text, count in zip(matched.entries.to_pylist(), rows.tolist(), strict=False):
            if count and text.lower() not in ("", "nan"):
                if (entries := self._entries(text)) is None:
                    strays[text] += count
                else:
                    met.update(entries)
        return met, strays

    def match(self, cells: pa.Array) -> Matched:
        kind = cells.type
        if self._column.type == "category":
            if pa.types.is_boolean(kind) and not (self.knows("true") or self.knows("false")):
                cells = cells.cast(pa.uint8()) if self.knows("0") or self.knows("1") else cells
            return self._categories(*distinct(cells, self._decimal))
        if self._column.type == "date":
            if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
                moments = wall_clock(cells) if pa.types.is_timestamp(kind) else cells
                return self._typed_numbers(moments.cast(pa.date32(), safe=False).view(pa.int32()))
        elif pa.types.is_boolean(kind):
            return self._typed_numbers(cells.cast(pa.uint8()))
        elif pa.types.is_integer(kind) or kind in (pa.float32(), pa.float64()):
            return self._typed_numbers(cells)
        return self._texts(*distinct(cells, self._decimal))

    def _declared(self, text: str) -> int | None:
        if text in self._exact:
            return self._exact[text]
        found = self._by_case.get(folded(text))
        if found is None and self._by_number:
            return self._by_number.get(_amount(text, self._decimal))
        return found

    def _entries(self, text: str) -> list[str] | None:
        if text in self._seen_entries:
            return self._seen_entries[text]
        keys = (_loosest(text), _loosest(text, self._decimal))
        found = [c for key in keys for c in self._codes.get(key, ())] if self.knows(text) else None
        if len(self._seen_entries) < _REMEMBERED and len(text) < 100:
            self._seen_entries[text] = found
        return found

    def _category(self, text: str) -> int | None:
        found = self._declared(text)
        if found is None:
            found = self._gap if text.lower() in ("", "nan") else self._other
        if len(self._seen) < _REMEMBERED and len(text) < 100:
            self._seen[text] = found
        return found

    def _categories(self, texts: pa.Array, places: NDArray[np.integer]) -> Matched:
        bins = np.zeros(len(texts), self._dtype)
        flags = np.zeros(len(texts), np.uint8)
        for i, text in enumerate(texts.to_pylist()):
            found = self._seen[text] if text in self._seen else self._category(text)
            if found is not None:
                bins[i] = found
            else:
                flags[i] = Flag.EMPTY if text.lower() in ("", "nan") else Flag.UNDECLARED
        return Matched(texts, places, bins, flags)

    def _typed_numbers(self, cells: pa.Array) -> Matched:
        numbers = to_numpy(cells, np.nan)
        absent = np.isnan(numbers) if numbers.dtype.kind == "f" else None
        for number in self._missing_numbers:
            absent = (numbers == number) if absent is None else absent | (numbers == number)
        return self._binned(cells, None, numbers, absent)

    def _texts(self, texts: pa.Array, places: NDArray[np.integer]) -> Matched:
        column, marks = self._column, None
        if column.type == "date":
            numbers, ambiguous = parse_dates(texts, column.format, _years(column))
            faults = np.where(ambiguous, Flag.AMBIGUOUS_DATE, Flag.NOT_A_DATE)
        else:
            numbers, marks = parse_numbers(texts, self._decimal)
            faults = np.full(len(texts), Flag.NOT_A_NUMBER)
        absent = np.isin(numbers, self._missing_numbers)
        words = np.flatnonzero(np.isnan(numbers))
        absent[words] = [
            text.lower() in ("", "nan", "nat") or self.knows(text)
            for text in texts.take(from_numpy(words)).to_pylist()
        ]
        if column.other is not None:
            absent[words] |= faults[words] != Flag.AMBIGUOUS_DATE
        matched = self._binned(texts, places, numbers, absent, marks)
        unread = np.isnan(numbers) & ~absent
        matched.flags[unread] = faults[unread]
        return matched

    def _binned(
        self,
        entries: pa.Array,
        places: NDArray[np.integer] | None,
        numbers: NDArray[Any],
        absent: NDArray[np.bool_] | None,
        marks: NDArray[np.uint8] | None = None,
    ) -> Matched:
        column = self._column
        # Python numbers take the array's type. So a 32-bit 0.7, which is a little under 0.7,
        # meets a 32-bit edge, and falls in the bin that its text would.
        whole = numbers.dtype.kind != "f" and column.type != "real"
        cuts = [int(cut) if whole else cut for cut in column.cuts]
        if len(cuts) <= _FEW_EDGES:
            bins = np.zeros(len(numbers), self._dtype)
            for cut in cuts[1:-1]:
                bins += (numbers >= cut).view(np.uint8)
        else:
            inner = np.array(cuts[1:-1], np.float32 if numbers.dtype == np.float32 else float)
            bins = np.searchsorted(inner, numbers, side="right").astype(self._dtype)
        flags = ((numbers < cuts[0]) | (numbers > cuts[-1])).view(np.uint8)
        if column.type == "integer" and not whole:
            flags[numbers != np.floor(numbers)] = Flag.FRACTION
        if absent is not None and absent.any():
            bins[absent] = self._gap or 0
            flags[absent] = Flag.FINE if column.nullable else Flag.EMPTY
            if marks is not None:
                marks[absent] = Mark.NONE
        return Matched(entries, places, bins, flags, numbers, marks)


def _years(column: Column) -> Years:
    first, last = cast("tuple[date, date]", (column.edges[0], column.edges[-1]))
    return first.year, last.year


def _stand_ins(spelling: str, column: Column) -> list[float]:
    """The number or day, if any, that a spelling of missing such as -99 or 9999-12-31 takes up."""
    if column.type == "date":
        days = readings(spelling, column.format, _years(column))
        return [position(days[0])] if len(days) == 1 else []
    number = parse_number(spelling)
    return [] if number is None else [number]


def _amount(text: str, decimal: str | None = None) -> Decimal | None:
    """A code as an exact number. One with leading zeros, such as 007, is only ever text."""
    found = None if re.match(r"[+-]?0[0-9]", text) else numeral(text, decimal)
    if found is None or found[1] == Mark.DOUBTFUL_COMMA:
        return None
    try:
        return Decimal(found[0])
    except InvalidOperation:  # an exponent of twenty digits
        return None


def _loosest(text: str, decimal: str | None = None) -> Hashable:
    amount = _amount(text, decimal)
    return folded(text) if amount is None else amount


def _keyed(bins: Mapping[str, int], key: Callable[[str], Hashable]) -> dict[Hashable, int | None]:
    """Bins by a looser key. A key that would fit two bins fits none."""
    keyed: dict[Hashable, int | None] = {}
    for text, i in bins.items():
        loose = key(text)
        if loose is not None:
            keyed[loose] = i if keyed.get(loose, i) == i else None
    return keyed
