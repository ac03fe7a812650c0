"""What a column's name and its commonest values suggest about it."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal

from cortec.curator.kinds import MISSING_SPELLINGS
from cortec.tables.cells import folded

SENTINEL = re.compile(r"-[1-9]|-?(6{2,}|7{2,}|8{2,}|9+[5-9])|9+\.9+")
"""A number that is spelled as codes for "refused" or "unknown" are, such as -9, 88 or 997."""
IDENTIFYING = re.compile(r"(?i)(^|[^a-z])(id|key|no|nbr|num|number|seq)$|(?-i:[a-z]I[dD]$)")
"""The name of a key column, such as visit_id or visitId."""

_CODE_WORDS = {
    *("#", "id", "uuid", "guid", "key", "mrn", "ssn", "seqn", "nbr", "row", "rownames", "unnamed"),
    *("code", "zip", "zipcode", "postcode", "phone", "icd", "version"),
}
_EVENTS = {"1", "yes", "y", "true", "t", "positive"}


def named_like_a_code(name: str) -> bool:
    """Whether the header says that this column's numbers are labels rather than amounts."""
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|#", name)
    return bool(words) and words[-1].lower() in _CODE_WORDS


def truly_missing(texts: Sequence[str]) -> tuple[str, ...]:
    """The spellings of missing, except those that are real values here, as NA is beside EU."""
    absent = {spelling.lower() for spelling in ("", "nan", *MISSING_SPELLINGS)}
    others = [text for text in texts if text.lower() not in absent]
    codes = sum(bool(re.fullmatch("[A-Z]{2}", text)) for text in others)
    words = {text.upper() for text in texts if text in ("Na", "Null")}
    if codes >= 2 and 2 * codes > len(others):
        words.add("NA")
    return tuple(spelling for spelling in MISSING_SPELLINGS if spelling not in words)


def spellings_merged(counts: Iterable[tuple[str, int]]) -> Counter[str]:
    """One count for "Male" and "MALE", or for "2" and "2.0", under the commonest spelling."""
    merged: Counter[str] = Counter()
    spelling_of: dict[str, str] = {}
    for text, count in sorted(counts, key=lambda pair: (-pair[1], pair[0])):
        if value := re.sub(r"^(-?(?:0|[1-9][0-9]*))\.0$", r"\1", text.strip()):
            merged[spelling_of.setdefault(folded(value), text.strip())] += count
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
    """Which of a target's two classes is `positive`: one that means yes, or else the rarer."""
    if len(counts) != 2:
        return None
    yes = [value for value in counts if value.casefold().removesuffix(".0") in _EVENTS]
    return min(yes or counts, key=lambda value: (counts[value], value))
