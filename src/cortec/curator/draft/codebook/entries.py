"""The schema's column that follows from what a codebook says of it."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from pydantic import ValidationError

from cortec.curator.draft.codebook.book import MALFORMED, Variable, as_text
from cortec.curator.draft.document import Entry
from cortec.curator.draft.edges import ROUND_NUMBERS, SINGLE_VALUES, choose_cuts, date_marks
from cortec.curator.draft.ranges import clocked, ranged
from cortec.errors import explain, quoted
from cortec.schema.column import MISSING_LABEL, Column
from cortec.schema.edge import DAY
from cortec.tables.numbers import parse_number

_EVEN_BINS = 10
_WIDE = 2_000  # a range from near zero to beyond this holds amounts, which crowd at its low end
_ANY_AMOUNT = 999_999  # a top of this many nines gives only the width of the field
_MOST_TICKS = 10**15
_COUNTS = 40  # whole numbers from about zero up to this are counts, most of them small
_SPAN = 400  # the first inner edge of a range of amounts is at least its top over this
_WHOLE_DAY = ("00:00", "06:00", "09:00", "12:00", "15:00", "18:00", "21:00", "23:59:59")
_ALWAYS_WRITTEN = ("type", "values", "edges", "decimals")
_NUMBERS = ("integer", "real")

Threshold = tuple[float, bool]
"""A value at which a rule needs an edge, and whether the edge lies just above it."""


def entry_of(variable: Variable, thresholds: Iterable[Threshold] = ()) -> Entry:
    if variable.omitted:
        return Entry(variable.name, None, variable.omitted)
    try:
        keys = _keys(variable, thresholds)
        if keys.get("values") == () or len(keys.get("edges", "..")) < 2:
            return Entry(variable.name, None, f"{_gap(variable)} {variable.note}", open=keys)
        return Entry(variable.name, Column.model_validate(keys), variable.note.strip())
    except MALFORMED as error:
        reason = explain(error) if isinstance(error, ValidationError) else f"{quoted(error, 100)}."
        return Entry(variable.name, None, f"Open: the codebook's entry does not fit: {reason}")


def _gap(variable: Variable) -> str:
    lacks = "values" if variable.type in (None, "category") else "range"
    if lacks == "range" and (variable.low, variable.high) != (None, None):
        lacks = "upper end" if variable.high is None else "lower end"
    return f"Open: the codebook gives no {lacks}. To keep it, fill this in."


def _keys(variable: Variable, thresholds: Iterable[Threshold]) -> dict[str, Any]:
    """Where the codebook falls short, `values` is empty or `edges` has under two."""
    kind = variable.type or ""
    codes = {code: label for code, label in variable.codes.items() if code not in variable.missing}
    # Among numbers a word, such as N for "not asked", can only stand for no number.
    words = [c for c in codes if not c or (kind in _NUMBERS and parse_number(c) is None)]
    missing = tuple(filter(None, (*variable.missing, *words)))
    codes = {code: label for code, label in codes.items() if code not in words}
    keys: dict[str, Any] = {
        "type": kind,
        "description": " ".join(variable.description.split())[:2_000],
    }
    keys |= variable.keys | {"nullable": variable.nullable or bool(missing or words)}
    keys |= {"missing": missing}
    if kind in ("", "category"):
        keys |= {"values": tuple(codes), "labels": _labels(codes)}
    elif kind != "boolean":
        numbers = {parse_number(c) or 0.0: codes[c] for c in codes} if kind in _NUMBERS else {}
        keys |= _ranged(variable, keys, numbers, thresholds)
        if len(missing) == 1 and kind in _NUMBERS:
            keys["labels"] |= _labels({MISSING_LABEL: variable.codes.get(missing[0], "")})
    return {key: value for key, value in keys.items() if value or key in _ALWAYS_WRITTEN}


def _labels(codes: dict[str, str]) -> dict[str, str]:
    return {
        code: " ".join(label.split())[:1_000]
        for code, label in codes.items()
        if label.strip() not in ("", code)
    }


def _ranged(
    variable: Variable, keys: dict[str, Any], codes: dict[float, str], needed: Iterable[Threshold]
) -> dict[str, Any]:
    kind, low, high = keys["type"], variable.low, variable.high
    if kind == "time" and (low, high) == (None, None):
        return {"edges": _WHOLE_DAY}
    if kind == "time":
        low, high = low or 0, DAY - 1 if high is None else high
    width = 1 if low is None or high is None else high - low
    if width < 0:
        raise ValueError("its lowest value lies above its highest")
    places = max(3 - math.floor(math.log10(width or 1)), 1) if kind == "real" else 0
    places = keys.get("decimals", places)
    scale = Column.model_construct(type=kind, decimals=places, step=keys.get("step"))
    ruler, (above, below) = scale.ruler, variable.exclusive
    ends = [] if low is None else [ruler.tick_to(low) + above]
    ends += [] if high is None else [ruler.tick_from(high) - below]
    cuts, special = set[int](), []
    for number in codes:
        # A code beside the range, such as 0 for none or 501 for more, is a value of it.
        tick = ruler.tick_to(number)
        if ends[1:] and ends[0] - 1 <= tick <= ends[1] + 1:
            cuts |= {tick, tick + 1}
        else:
            special.append(int(number) if number.is_integer() else number)
    labels = _labels({as_text(number): label for number, label in codes.items()})
    if not ends[1:]:
        return {"edges": tuple(map(scale.edge, ends)), "special": tuple(special), "labels": labels}
    first, last = ends
    if max(-first, last) > _MOST_TICKS:
        raise ValueError("its range needs over 15 digits")
    inner = [*(ruler.tick_to(at) + 1 if over else ruler.tick_from(at) for at, over in needed)]
    inner += _cuts(first, last, 10**places) if kind in _NUMBERS else _time_cuts(first, last, kind)
    cuts |= {first, last + 1, *(cut for cut in inner if first < cut <= last)}
    column = ranged(sorted(cuts), places, type=kind, step=keys.get("step"), special=special)
    legend = {code: label for code, label in labels.items() if code in column.labels}
    return column.model_dump(exclude_defaults=True) | {"labels": legend}


def _time_cuts(low: int, high: int, kind: str) -> list[int]:
    # Values are taken to be spread evenly. `low + 1` keeps them from suggesting a `step`.
    ticks = np.unique([min(low + 1, high), *np.linspace(low, high, 999).round().astype(np.int64)])
    counts = np.ones(len(ticks), np.int64)
    if kind == "date":
        return choose_cuts(ticks, counts, date_marks)
    return [int(cut) for cut in clocked(ticks.astype(float), counts, {"type": kind}).cuts[:-1]]


def _cuts(low: int, high: int, one: int) -> set[int]:
    """Inner cuts guessed from a range alone. All are in ticks, of which `one` make the number 1."""
    if high - low < SINGLE_VALUES:
        return set(range(low, high + 1))
    if one == 1 and 0 <= low <= 2 and high <= _COUNTS:
        return {low + step for step in (0, 1, 2, 3, 4, 6, 9, 13, 20) if low + step < high}
    if low == 0 and high >= _ANY_AMOUNT * one and set(str(high)) == {"9"}:
        return {1, *(one * 10**power for power in range(len(str(high // one))))}
    if high > _WIDE * one and abs(low) < high / 20:
        inner = {cut for cut in ROUND_NUMBERS if max(low, high // _SPAN) < cut < 0.8 * high}
        return {*inner, *((0, 1) if low <= 0 else ())}
    width = (high - low) / _EVEN_BINS
    step = min(ROUND_NUMBERS, key=lambda step: abs(math.log(step / width)))
    return set(range((low + step // 2) // step * step + step, high - step // 2 + 1, step))
