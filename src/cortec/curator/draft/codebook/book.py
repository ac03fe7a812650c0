"""What a codebook of any kind may say of a table and its columns."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, NamedTuple

from cortec.curator.draft.edges import SINGLE_VALUES
from cortec.errors import quoted
from cortec.tables.arrays import from_texts
from cortec.tables.clocks import parse_durations, parse_moments, parse_times
from cortec.tables.dates import parse_dates
from cortec.tables.numbers import parse_number

MALFORMED = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError)
"""What reading a document raises where a part of it has the wrong shape."""

_MOST_MISSING = 1_000  # the longest range of missing codes that is listed number by number
_MOST_RANGES = 20
_NO_ANSWER = re.compile(r"-[0-9]+|9+[0-9]")  # how surveys code "refused" and "not asked"
_CENTURY = (1969, 2068)


@dataclass(frozen=True)
class Variable:
    name: str
    type: str | None = None
    description: str = ""
    codes: dict[str, str] = field(default_factory=dict)
    """Each listed value with its label, which may be empty."""
    low: float | None = None
    high: float | None = None
    """The bounds, as `point` gives them."""
    exclusive: tuple[bool, bool] = (False, False)
    missing: tuple[str, ...] = ()
    nullable: bool = True
    keys: dict[str, Any] = field(default_factory=dict)
    """Further keys of the column."""
    note: str = ""
    omitted: str = ""
    """Why it is not drafted."""
    form: str = ""
    logic: str = ""
    """REDCap's condition for asking it."""


class Link(NamedTuple):
    """A foreign key: these `columns` point to `theirs` in the table `above`."""

    columns: tuple[str, ...]
    above: str
    theirs: tuple[str, ...]


@dataclass(frozen=True)
class Codebook:
    """What a codebook says of one table."""

    name: str
    """What messages call it."""
    variables: list[Variable]
    person: str | None = None
    weight: str | None = None
    """These two are set where the codebook settles them."""
    from_rows: str = ""
    """What shows that it may have been made from private rows."""
    links: tuple[Link, ...] = ()
    alias: str = ""
    """The name that a package gives it, which may differ from its file's."""

    @property
    def header(self) -> list[str]:
        return [variable.name for variable in self.variables]


def guarded(name: str, read: Callable[..., Variable], *entry: Any) -> Variable:
    """Read one variable. A malformed one is left out with a comment, and the others are kept."""
    try:
        return read(name, *entry)
    except MALFORMED as error:
        return Variable(name, omitted=f"Open: its entry cannot be read ({quoted(error, 100)}).")


def as_text(value: object) -> str:
    """A code or a label, which a document may give as a number, or as null."""
    if isinstance(value, bool):
        return str(value).lower()
    return (
        f"{value:.15g}" if isinstance(value, float) else str("" if value is None else value).strip()
    )


def point(kind: str | None, value: object, format: str | None = None) -> float | None:
    """A bound as a number, in days for a date or seconds for a time. None for one like `today`."""
    texts = from_texts([as_text(value)])
    if kind in ("date", "datetime"):
        found = (parse_dates if kind == "date" else parse_moments)(texts, format, _CENTURY)[0][0]
    elif kind == "time":
        found = parse_times(texts)[0]
    elif (found := parse_number(as_text(value))) is None:
        found = parse_durations(texts, format)[0] if kind == "duration" else math.nan
    return float(found) if math.isfinite(found) else None


def with_missing(variable: Variable, ranges: Sequence[tuple[float, float]]) -> Variable:
    """A schema lists its missing codes one by one, and a codebook may give ranges of them."""
    if len(ranges) > _MOST_RANGES:
        raise ValueError(f"it has over {_MOST_RANGES} ranges of missing codes")
    missing, note = [*variable.missing], variable.note
    for low, high in ranges:
        numbers = [low, high, *(parse_number(code) for code in variable.codes)]
        if short := high - low <= _MOST_MISSING:
            numbers[:0] = range(math.ceil(low), math.floor(high) + 1)
        missing += (as_text(n) for n in numbers if n is not None and low <= n <= high)
        if not short:
            note += f" Open: all from {low:g} to {high:g} is missing. List each such code in use."
    codes = (code for code in dict.fromkeys(missing) if code.strip("-") != "inf")
    return replace(variable, missing=tuple(codes), note=note)


def labelled(variable: Variable, measure: str) -> Variable:
    """Make a number a category if its value labels seem to list all its values.

    `measure` is SPSS's: nominal, ordinal, scale or unknown.
    """
    found = ((code, parse_number(code)) for code in variable.codes if code not in variable.missing)
    numbers = {code: number for code, number in found if number is not None}
    plain = [numbers[code] for code in numbers if variable.codes[code] == code]
    if len(plain) > max(SINGLE_VALUES, len(numbers) / 2):  # such as ages, each its own label
        codes = {code: label for code, label in variable.codes.items() if label != code}
        kind = "integer" if all(map(float.is_integer, plain)) else "real"
        return replace(variable, type=kind, codes=codes, low=min(plain), high=max(plain))
    answers = sorted(number for code, number in numbers.items() if not _NO_ANSWER.fullmatch(code))
    ends = {variable.low, variable.high} - {None, *map(parse_number, variable.missing)}
    if len(answers) < 2 or not ends <= set(numbers.values()):
        return variable
    if measure != "nominal" and all(b - a > 1 for a, b in pairwise(answers)):
        if answers[0] in (0, 1) and answers[-1] <= 10:  # a rating with words at its ends
            return replace(variable, type="integer", low=answers[0], high=answers[-1])
        if measure == "scale" or len(answers) == 2:
            return variable
    return replace(variable, type="category", keys={"ordered": measure == "ordinal"})
