"""Edges as a schema writes them, and where each lies on the number line."""

from contextlib import suppress
from datetime import date, datetime, time, timedelta
from typing import Annotated

from pydantic import BeforeValidator

EPOCH = date(1970, 1, 1)
MIDNIGHT = datetime.combine(EPOCH, time())
DAY = 86_400  # seconds
MAX_POWER = 100  # of ten, either way: the square of any value is still a double

Point = int | float | datetime | date | time


def as_edge(value: object) -> Point:
    if isinstance(value, str):
        kinds = (time, datetime) if ":" in value else (date,)
        for kind in kinds:
            with suppress(ValueError):
                return as_edge(kind.fromisoformat(value))
    elif isinstance(value, timedelta):
        return value.total_seconds()
    elif isinstance(value, int | float) and not isinstance(value, bool):
        if abs(value) <= 10.0**MAX_POWER:
            return value
    elif isinstance(value, date | time) and getattr(value, "tzinfo", None) is None:
        return value
    raise ValueError(
        "an edge is a number within 1e100 of zero, a date such as 2020-12-31, or a time with no "
        "zone such as 08:30:00."
    )


Edge = Annotated[Point, BeforeValidator(as_edge)]


def position(edge: Point) -> float:
    """A date counts days from 1970, and a time, with a date or without, counts seconds."""
    if isinstance(edge, time):
        edge = datetime.combine(EPOCH, edge)
    if isinstance(edge, datetime):
        return (edge - MIDNIGHT).total_seconds()
    return float((edge - EPOCH).days if isinstance(edge, date) else edge)
