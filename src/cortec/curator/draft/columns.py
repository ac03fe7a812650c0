"""What public inference and private discovery share: turning findings into columns."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from decimal import Decimal

from cortec.schema.column import EPOCH, Column
from cortec.tables.cells import folded

MAX_VALUES = 60  # of a category. At this many, the most columns still fit the limit on all bins.

_CODE_WORDS = {
    *("#", "id", "uuid", "guid", "key", "mrn", "ssn", "seqn", "nbr", "row", "rownames", "unnamed"),
    *("code", "zip", "zipcode", "postcode", "phone"),
}
_EVENTS = {"1", "yes", "y", "true", "t", "positive"}


def named_like_a_code(name: str) -> bool:
    """Whether the header says that this column's numbers are labels rather than amounts."""
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|#", name)
    return bool(words) and words[-1].lower() in _CODE_WORDS


def ranged(kind: str, cuts: Sequence[int], places: int, **keys: object) -> Column:
    """A column of numbers or dates from cuts in ticks, the last of which lies above the top bin."""
    ticks = [*cuts[:-1], cuts[-1] - 1]
    if kind == "date":
        return Column.model_validate(
            {"type": kind, "edges": [EPOCH + timedelta(days=tick) for tick in ticks], **keys}
        )
    exact = [Decimal(tick).scaleb(-places) for tick in ticks]
    edges = [int(edge) if edge == int(edge) else float(edge) for edge in exact]
    decimals = places if kind == "real" else None
    return Column.model_validate({"type": kind, "edges": edges, "decimals": decimals, **keys})


def spellings_merged(counts: Iterable[tuple[str, int]]) -> Counter[str]:
    """One count for "Male" and "MALE", or for "2" and "2.0", under the commonest spelling."""
    merged: Counter[str] = Counter()
    spelling_of: dict[str, str] = {}
    for text, count in sorted(counts, key=lambda pair: (-pair[1], pair[0])):
        if value := re.sub(r"^(-?(?:0|[1-9][0-9]*))\.0$", r"\1", text.strip()):
            merged[spelling_of.setdefault(folded(value), value)] += count
    return merged


def in_natural_order(values: Sequence[str]) -> list[str]:
    """Sorted with numbers by size, so that "2" precedes "10" and "5-9" precedes "10-14"."""

    def key(value: str) -> tuple[list[tuple[int, Decimal, str]], str]:
        parts = re.findall(r"((?:^-)?[0-9]+(?:\.[0-9]+)?)|([^0-9]+)", value.casefold())
        return [(bool(text), Decimal(number or 0), text) for number, text in parts], value

    return sorted(values, key=key)


def catch_all(values: Sequence[str]) -> str:
    """A name for all other values that does not swallow a real one."""
    taken = {value.casefold() for value in values}
    name = "other"
    while name in taken:
        name = f"({name})"
    return name


def event(counts: Mapping[str, int]) -> str | None:
    """Of two classes, the one that says yes, or else the rarer."""
    if len(counts) != 2:
        return None
    return min(counts, key=lambda value: (value.casefold() not in _EVENTS, counts[value], value))
