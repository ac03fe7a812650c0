"""Reading numbers as people write them.

A cell's number follows from that cell and the `decimal` setting alone. Without the setting, the
one mark in `1,234` or `1.234` is read as a decimal mark, and the cell is flagged as doubtful: the
rest of the table can then get it refused, but never read another way.
"""

import math
import re
from enum import IntEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cortec.tables.arrays import from_numpy, holds_byte, matches, to_numpy
from cortec.tables.cells import FULL_WIDTH


class Mark(IntEnum):
    """What a numeral shows of its table's decimal mark."""

    NONE = 0
    POINT = 1
    COMMA = 2
    DOUBTFUL_POINT = 3
    DOUBTFUL_COMMA = 4


_SURE = {".": Mark.POINT, ",": Mark.COMMA}
_DOUBTFUL = {".": Mark.DOUBTFUL_POINT, ",": Mark.DOUBTFUL_COMMA}
_CURRENCY = "$€£¥₹"
_SIGNS = FULL_WIDTH | str.maketrans(
    "\N{MINUS SIGN}\N{EN DASH}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"
    "\N{RIGHT SINGLE QUOTATION MARK}",
    "--   '",
)
_DRESSED = re.compile(rf"([+-]?)(?:[{_CURRENCY}] ?)?([+-]?)(.+?)(?: ?[{_CURRENCY}])?")
_LONGEST = 400  # a double written out in full is shorter


def _plain(mark: str) -> str:
    return rf"^[+-]?(?:[0-9]+[{mark}]?[0-9]*|[{mark}][0-9]+)(?:[eE][+-]?[0-9]+)?$"


def _doubtful(mark: str) -> str:
    return rf"^[+-]?[1-9][0-9]{{0,2}}[{mark}][0-9]{{3}}$"


def _grouped(mark: str) -> str:
    # Groups of two before the last are how India writes large numbers.
    between = f"([ '{',' if mark == '.' else '.'}])"
    groups = r"(?:[0-9]{3}(?:\1[0-9]{3})*|(?:[0-9]{2}\1)+[0-9]{3})"
    return rf"[1-9][0-9]{{0,2}}{between}{groups}(?:[{mark}][0-9]*)?"


def numeral(text: str, decimal: str | None = None) -> tuple[str, Mark] | None:
    """A trimmed text as `float` and `Decimal` read it, or None if it is no number."""
    text = text.translate(_SIGNS)
    if text[:1] == "(" and text[-1:] == ")":  # how accountants write a negative amount
        text = "-" + text[1:-1]
    parts = _DRESSED.fullmatch(text) if len(text) <= _LONGEST else None
    if parts is None or (parts[1] and parts[2]):
        return None
    sign, body = parts[1] + parts[2], parts[3]
    if body.lower() in ("inf", "infinity"):
        return sign + "inf", Mark.NONE
    for mark in decimal or ".,":
        if body[0] not in "+-" and re.fullmatch(_plain(mark), body):
            shown = _DOUBTFUL if re.fullmatch(_doubtful(mark), body) else _SURE
            seen = shown[mark] if mark in body and not decimal else Mark.NONE
            return sign + body.replace(mark, "."), seen
    for mark in decimal or ".,":
        if found := re.fullmatch(_grouped(mark), body):
            seen = _SURE[mark] if {".", ","} & set(body) and not decimal else Mark.NONE
            return sign + body.replace(found[1], "").replace(mark, "."), seen
    return None


def parse_number(text: str, decimal: str | None = None) -> float | None:
    """The number in one trimmed text, or None."""
    found = numeral(text, decimal)
    return None if found is None else float(found[0])


def parse_numbers(
    texts: pa.Array, decimal: str | None = None
) -> tuple[NDArray[np.float64], NDArray[np.uint8]]:
    """The number in each trimmed text, NaN where there is none, and each text's `Mark`."""
    numbers = np.full(len(texts), math.nan)
    marks = np.zeros(len(texts), np.uint8)
    # Plain numerals are nearly all that a large table holds, and Arrow reads those in bulk.
    for mark in decimal or ".,":
        left = np.flatnonzero(np.isnan(numbers))
        places = left[matches(texts.take(from_numpy(left)), _plain(mark))]
        plain = texts.take(from_numpy(places))
        if not decimal and holds_byte(plain, mark.encode()):
            marks[places[to_numpy(pc.match_substring(plain, mark))]] = _SURE[mark]
            marks[places[matches(plain, _doubtful(mark))]] = _DOUBTFUL[mark]
        if mark == ",":
            plain = pc.replace_substring(plain, ",", ".")
        numbers[places] = to_numpy(plain.cast(pa.float64()))
    left = np.flatnonzero(np.isnan(numbers))
    for place, text in zip(left, texts.take(from_numpy(left)).to_pylist(), strict=True):
        if found := numeral(text, decimal):
            numbers[place], marks[place] = float(found[0]), found[1]
    return numbers, marks
