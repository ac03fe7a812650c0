"""What any codebook may say of a column, and the schema's column that follows from it."""

import math
from dataclasses import dataclass, field
from datetime import date
from typing import Any

import numpy as np
from pydantic import ValidationError

from cortec.curator.draft.columns import ranged
from cortec.curator.draft.document import Entry
from cortec.curator.draft.edges import (
    SINGLE_VALUES,
    choose_cuts,
    date_marks,
)
from cortec.errors import explain
from cortec.schema.column import MISSING_LABEL, Column
from cortec.schema.edge import Point, position
from cortec.schema.ruler import Ruler
from cortec.tables.numbers import parse_number

_EVEN_BINS = 10
_WIDE = 2_000  # a range from near zero to beyond this holds amounts, which crowd at its low end
_COUNTS = 40  # whole numbers from about zero up to this are counts, most of them small
_DECADES = 400  # from the first edge of such a range to its end
_WHOLE_DAY = ("00:00", "06:00", "09:00", "12:00", "15:00", "18:00", "21:00", "23:59:59")


@dataclass(frozen=True)
class Variable:
    name: str
    type: str | None = None
    description: str = ""
    codes: dict[str, str] = field(default_factory=dict)
    """Each listed value with its label, which may be empty."""
    low: Point | None = None
    high: Point | None = None
    missing: tuple[str, ...] = ()
    nullable: bool = True
    keys: dict[str, Any] = field(default_factory=dict)
    """Further keys of the column."""
    omitted: str = ""
    """Why it should not be released."""


def entry_of(variable: Variable) -> Entry:
    if variable.omitted:
        return Entry(variable.name, None, variable.omitted)
    keys = {"description": " ".join(variable.description.split())[:2_000], **variable.keys}
    keys |= {"nullable": variable.nullable or bool(variable.missing), "missing": variable.missing}
    try:
        if variable.type == "boolean":
            return Entry(variable.name, Column.model_validate(keys | {"type": "boolean"}))
        if variable.type == "time":
            return Entry(
                variable.name, Column.model_validate(keys | {"type": "time", "edges": _WHOLE_DAY})
            )
        if variable.type == "category" and variable.codes.keys() - variable.missing:
            codes = {
                code: label
                for code, label in variable.codes.items()
                if code not in variable.missing
            }
            keys |= {"type": "category", "values": list(codes), "labels": _labels(codes)}
            return Entry(variable.name, Column.model_validate(keys))
        if (
            variable.low is not None
            and variable.high is not None
            and variable.type in ("integer", "real", "date")
        ):
            return Entry(variable.name, _ranged(variable, variable.low, variable.high, keys))
    except (ValueError, OverflowError) as error:
        reason = explain(error) if isinstance(error, ValidationError) else f"{error}."
        return Entry(variable.name, None, f"Open: the codebook's entry does not fit, as {reason}")
    lacks = "values" if variable.type in (None, "category") else "range"
    keys = {"type": variable.type or "", **keys, "values" if lacks == "values" else "edges": ()}
    keys |= {"labels": _labels(variable.codes)} if variable.codes else {}
    return Entry(
        variable.name,
        None,
        f"Open: the codebook gives no {lacks}. To keep it, fill this in.",
        open=keys,
    )


def _labels(codes: dict[str, str]) -> dict[str, str]:
    return {
        code: " ".join(label.split())[:1_000]
        for code, label in codes.items()
        if label.strip() not in ("", code)
    }


def _ranged(variable: Variable, low: Point, high: Point, keys: dict[str, Any]) -> Column:
    if isinstance(low, date) != (variable.type == "date") or position(low) > position(high):
        raise ValueError("its range is not one")
    if variable.type == "date":
        days = np.unique(np.linspace(position(low), position(high), 999).round().astype(np.int64))
        return ranged(
            choose_cuts(days, np.ones(len(days), np.int64), date_marks), 0, type="date", **keys
        )
    first, last = position(low), position(high)
    places = keys.pop("decimals", None)
    if places is None:
        places = (
            0
            if variable.type == "integer"
            else max(3 - math.floor(math.log10(last - first or 1)), 1)
        )
    ruler, labels, special, singles = Ruler(places), {}, [], set()
    ends = [ruler.tick_to(first), ruler.tick_from(last)]
    for code, label in variable.codes.items():
        if code in variable.missing or (number := parse_number(code)) is None:
            keys["missing"], keys["nullable"] = tuple(dict.fromkeys((*keys["missing"], code))), True
            labels[MISSING_LABEL] = label
            continue
        # A code beside the range, such as 0 for none or 501 for more, is a value of it.
        if ends[0] - 1 <= (tick := ruler.tick_to(number)) <= ends[1] + 1:
            singles |= {tick, tick + 1}
        else:
            special.append(int(number) if number.is_integer() else number)
        labels[f"{number:.15g}"] = label
    cuts = sorted({*_cuts(ends[0], ends[1], 10**places), *singles})
    column = ranged(cuts, places, type=variable.type, special=special, **keys)
    legend = {code: label for code, label in _labels(labels).items() if code in column.labels}
    return Column.model_validate(column.model_dump() | {"labels": legend})


def _cuts(low: int, high: int, one: int) -> set[int]:
    """In ticks. The last lies above the top bin."""
    if high - low < SINGLE_VALUES:
        return set(range(low, high + 2))
    if one == 1 and 0 <= low <= 2 and high <= _COUNTS:
        return {
            *(low + step for step in (0, 1, 2, 3, 4, 6, 9, 13, 20) if low + step < high),
            high + 1,
        }
    if high > _WIDE * one and abs(low) < high / 20:
        rising = (digit * 10**power for power in range(16) for digit in (1, 2, 5))
        inner = {cut for cut in rising if max(low, high // _DECADES) < cut < 0.8 * high}
        return {low, high + 1, *inner, *((0, 1) if low <= 0 else ())}
    width = (high - low) / _EVEN_BINS
    step = min(
        (d * 10**p for p in range(16) for d in (1, 2, 5)), key=lambda s: abs(math.log(s / width))
    )
    return {
        low,
        high + 1,
        *range((low + step // 2) // step * step + step, high - step // 2 + 1, step),
    }
