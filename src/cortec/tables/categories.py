"""Which of a column's declared values a text names."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from decimal import Decimal, InvalidOperation

from cortec.schema.codes import code_ranges, listed_codes
from cortec.schema.column import Column
from cortec.tables.cells import folded
from cortec.tables.formulas import defused
from cortec.tables.numbers import Mark, numeral

_REMEMBERED = 50_000
TRUTHS = dict.fromkeys(("f", "no", "n", "0"), 0) | dict.fromkeys(("t", "yes", "y", "1"), 1)


class Spellings:
    def __init__(self, column: Column, decimal: str | None) -> None:
        self._decimal = decimal
        self._gap = column.size - 1 if column.nullable else None
        place = {value: i for i, value in enumerate(column.values)}
        declared = place | {code: place[value] for code, value in listed_codes(column.groups)}
        declared |= TRUTHS if column.type == "boolean" else {}
        missing = dict.fromkeys(column.missing, column.size - 1)
        written = {defused(value, place): i for value, i in place.items()}
        self._exact = written | missing | declared
        self._by_case = _keyed(missing, folded) | _keyed(declared, folded)
        self._by_number = _keyed(missing, _amount) | _keyed(declared, _amount)
        self._ranges = [(codes, place[value]) for codes, value in code_ranges(column.groups)]
        self._other = place.get(column.other or "")
        self._codes: dict[Hashable, list[str]] = defaultdict(list)
        for code, _ in listed_codes(column.groups):
            self._codes[_loosest(code)].append(code)
        self._seen_entries: dict[str, list[str] | None] = {}
        self._seen: dict[str, int | None] = {}

    def knows(self, text: str) -> bool:
        """Whether the schema names this text, as a value or as a spelling of missing."""
        return self._declared(text) is not None

    def bin_of(self, text: str) -> int | None:
        if text in self._seen:
            return self._seen[text]
        found = self._declared(text)
        if found is None:
            found = self._gap if text.lower() in ("", "nan") else self._other
        if len(self._seen) < _REMEMBERED and len(text) < 100:
            self._seen[text] = found
        return found

    def entries(self, text: str) -> list[str] | None:
        """The codes in `groups` that a text spells, or None if only `other` takes it."""
        if text in self._seen_entries:
            return self._seen_entries[text]
        keys = (_loosest(text), _loosest(text, self._decimal))
        found = [c for key in keys for c in self._codes.get(key, ())] if self.knows(text) else None
        if len(self._seen_entries) < _REMEMBERED and len(text) < 100:
            self._seen_entries[text] = found
        return found

    def _declared(self, text: str) -> int | None:
        if text in self._exact:
            return self._exact[text]
        found = self._by_case.get(folded(text))
        if found is None and self._by_number:
            found = self._by_number.get(_amount(text, self._decimal))
        if found is None:  # pandas writes every day so, once one cell has a time
            found = self._exact.get(text.removesuffix(" 00:00:00"))
        if found is None and text.lower() not in ("", "nan"):
            code = text.replace(self._decimal or ".", ".")
            return next((bin_ for codes, bin_ in self._ranges if codes.holds(code)), None)
        return found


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
