"""Entries of `groups`: a code, a range of codes, or all codes with a prefix."""

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Annotated, Self

from pydantic import Discriminator, Field, Tag, model_validator

from cortec.schema.base import Frozen, Text

_NUMERAL = re.compile(r"-?[0-9]{1,30}(\.[0-9]{1,30})?")


class Codes(Frozen):
    """`from` and `to` both count, and `to` takes its subcodes: 459 holds 459.9, and I99 I99.8."""

    first: Text | None = Field(default=None, alias="from")
    to: Text | None = None
    prefix: Text | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.prefix) == bool(self.first or self.to) or bool(self.first) != bool(self.to):
            raise ValueError("give `from` and `to`, or `prefix` alone.")
        if self.first and not self.holds(self.first):
            raise ValueError(f"the range from {self.first} to {self.to} holds no code.")
        return self

    def __str__(self) -> str:
        return f"{self.prefix}…" if self.prefix else f"{self.first} to {self.to}"

    def holds(self, code: str) -> bool:
        code = code.casefold()
        first, last = ((end or self.prefix or "").casefold() for end in (self.first, self.to))
        if self.prefix or not (_NUMERAL.fullmatch(first) and _NUMERAL.fullmatch(last)):
            return first <= code and code[: len(last)] <= last
        beyond = Decimal(last) + Decimal(1).scaleb(-len(last.partition(".")[2]))
        return bool(_NUMERAL.fullmatch(code)) and Decimal(first) <= Decimal(code) < beyond


def _kind(entry: object) -> str:
    return "range" if isinstance(entry, Mapping | Codes) else "code"


_Entry = Annotated[
    Annotated[Text, Tag("code")] | Annotated[Codes, Tag("range")], Discriminator(_kind)
]
Groups = dict[Text, tuple[_Entry, ...]]


def listed_codes(groups: Groups) -> list[tuple[str, str]]:
    """Each code that is named outright, with its group."""
    return [(code, name) for name, own in groups.items() for code in own if isinstance(code, str)]


def code_ranges(groups: Groups) -> list[tuple[Codes, str]]:
    """Each range or prefix, with its group. A code goes to the first that holds it."""
    return [(one, name) for name, own in groups.items() for one in own if isinstance(one, Codes)]
