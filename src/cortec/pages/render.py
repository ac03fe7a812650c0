"""Filling templates. Every value is escaped, so users' text stays text."""

import math
from decimal import Decimal
from functools import cache
from typing import Literal

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

_SHARED = "cortec.pages"


def render(package: str, template: str, /, **context: object) -> str:
    """Fill a template from the folder `templates` of `package`.

    A page extends "base.html", and fills its blocks `title` and `main`, and `style` if it needs to.
    """
    return _environment(package).get_template(template).render(context)


def whole(number: float) -> str:
    return f"{round(number):,}"


def amount(number: float, noun: str) -> str:
    return f"{whole(number)} {noun}{'' if round(number) == 1 else 's'}"


def decimal(number: float, digits: int = 3) -> str:
    """To so many significant digits, and never with an exponent."""
    return f"{Decimal(f'{float(number):.{digits}g}'):,f}"


def figure_of(number: float, width: float) -> str:
    """To the two digits that an interval of this width supports."""
    if not 1e-6 < width < 1e15:
        return f"{number:,.6g}"
    return f"{number:z,.{max(1 - math.floor(math.log10(width)), 0)}f}"


def interval_header(level: float) -> list[str]:
    return ["Estimate", "Standard error", f"{100 * level:g}% interval"]


def interval_cells(
    estimate: float,
    error: float,
    low: float,
    high: float,
    unit: Literal["number", "share", "ratio"] = "number",
) -> list[str]:
    """Under `interval_header`. A small ratio keeps two digits, however wide its interval is."""
    if unit == "share":
        return [f"{estimate:.1%}", f"{error:.2%}", f"{low:.1%} to {high:.1%}"]
    width = min(high - low, low) if unit == "ratio" else high - low
    middle, start, end = (figure_of(own, width) for own in (estimate, low, high))
    return [middle, figure_of(error, error), f"{start} to {end}"]


def percent(share: float, places: int = 0) -> str:
    return f"{share:.{places}%}"


def short(text: str, limit: int = 60) -> str:
    """Long labels often differ only at their ends, so the middle is what goes."""
    tail = limit // 3
    return text if len(text) <= limit else f"{text[: limit - tail - 1]}…{text[-tail:]}"


@cache
def _environment(package: str) -> Environment:
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader(_SHARED)]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(
        whole=whole, amount=amount, decimal=decimal, percent=percent, short=short
    )
    return environment
