"""Filling templates. Every value is escaped, so users' text stays text."""

import math
import os
from contextlib import suppress
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import Literal

import jinja2
from jinja2.bccache import Bucket

from cortec.errors import many

_SHARED = "cortec.pages"
_CODE_FOLDER = Path(__file__).with_name("__pycache__")


def render(package: str, template: str, /, **context: object) -> str:
    """Fill a template from the folder `templates` of `package`.

    A page extends "base.html", and fills its blocks `title` and `main`, and `style` if it needs to.
    """
    return _environment(package).get_template(template).render(context)


def whole(number: float) -> str:
    return f"{round(number):,}"


def amount(number: float, noun: str) -> str:
    return many(round(number), noun)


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


class _CompiledTemplates(jinja2.FileSystemBytecodeCache):
    """Compiling a page takes longer than filling it, so the code is kept with Python's own."""

    def get_source_checksum(self, source: str) -> str:
        # The code also depends on Jinja's version, and on the settings in this file.
        stamp = f"{jinja2.__version__} {os.stat(__file__).st_mtime_ns}"
        return super().get_source_checksum(stamp + source)

    def load_bytecode(self, bucket: Bucket) -> None:
        with suppress(Exception):  # whatever is wrong with the file, compiling again mends it
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):  # a read-only installation compiles every time
            os.makedirs(self.directory, exist_ok=True)
            super().dump_bytecode(bucket)


@cache
def _environment(package: str) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(package), jinja2.PackageLoader(_SHARED)]),
        bytecode_cache=_CompiledTemplates(str(_CODE_FOLDER)),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(
        whole=whole, amount=amount, decimal=decimal, percent=percent, short=short
    )
    return environment
