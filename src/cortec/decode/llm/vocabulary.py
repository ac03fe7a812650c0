"""The words in which a table is put to the model, and how its answers are read back."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import cached_property
from string import ascii_uppercase

from cortec.schema.after import counted_as
from cortec.schema.column import Column
from cortec.schema.edge import position
from cortec.schema.model import Schema

_NUMBER = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,3})?")


def folded(text: str) -> str:
    return text.strip().casefold()


@dataclass(frozen=True)
class Term:
    """One column, as the model sees it."""

    name: str
    description: str
    labels: tuple[str, ...]
    """One for each bin."""
    column: Column

    def bin_of(self, value: object) -> int | None:
        """The bin that a value in a reply stands for, or None if it is outside the domain."""
        if value is None:
            value = ""
        elif isinstance(value, bool):
            value = str(value).lower()
        if not isinstance(value, str):
            return None
        for spelling in (value, folded(value)):
            if spelling in self._bins:
                return self._bins[spelling]
        return self._bin_of_point(value.strip()) if self.column.cuts else None

    @cached_property
    def _bins(self) -> dict[str, int]:
        exact = {label: bin_ for bin_, label in enumerate(self.labels)}
        times = Counter(map(folded, exact))
        loose = {folded(label): bin_ for label, bin_ in exact.items() if times[folded(label)] == 1}
        empty = {"": self.column.size - 1} if self.column.nullable else {}
        return loose | empty | exact

    def _bin_of_point(self, text: str) -> int | None:
        """Models often write a number or a date where they were asked for its range."""
        column = self.column
        if column.kind == "date":
            try:
                point = position(date.fromisoformat(text))
            except ValueError:
                return None
        elif _NUMBER.fullmatch(text) and column.kind in ("integer", "real"):
            number = Decimal(text)
            if column.kind == "integer" and number != number.to_integral_value():
                return None
            point = float(number)
        else:
            return None
        return column.bin_of(point) if column.cuts[0] <= point <= column.cuts[-1] else None


@dataclass(frozen=True)
class Vocabulary:
    title: str
    description: str
    terms: tuple[Term, ...]


def plain(schema: Schema) -> Vocabulary:
    """The schema's own names, labels and descriptions."""
    terms = (Term(name, _described(c), c.labels, c) for name, c in schema.columns.items())
    return Vocabulary(schema.name, schema.description, tuple(terms))


def _described(column: Column) -> str:
    meanings = "; ".join(f"{code} means {label}" for code, label in column.legend.items())
    parts = (column.description, counted_as(column), meanings)
    return " ".join(part if place == 0 else f"({part})" for place, part in enumerate(parts) if part)


def neutral(schema: Schema) -> Vocabulary:
    """The paper's anonymised schema, in which only numeric ranges keep their real labels.

    Numeric columns become n1, n2, ..., categories k1, k2, ... with values such as k1_v01, and the
    target becomes y with the values A, B, ...
    """
    taken = set(map(folded, _texts(schema)))

    def fresh(token: str) -> str:
        # A table's own target may well be called y.
        while folded(token) in taken:
            token += "x"
        return token

    terms = []
    seen: Counter[str] = Counter()
    for real_name, column in schema.columns.items():
        letter = "y" if real_name == schema.target else "k" if column.values else "n"
        seen[letter] += 1
        name = fresh(letter if letter == "y" else f"{letter}{seen[letter]}")
        tokens: Sequence[str] = ascii_uppercase
        if letter != "y" or len(column.values) > len(tokens):
            tokens = [f"{name}_v{rank:02}" for rank in range(1, len(column.values) + 1)]
        token_of = dict(zip(sorted(column.values), tokens, strict=False))
        labels = [fresh(token_of[value]) for value in column.values]
        terms.append(Term(name, "", (*labels, *column.labels[len(labels) :]), column))
    return Vocabulary("", "", tuple(terms))


def _texts(schema: Schema) -> Iterator[str]:
    yield from (schema.name, *schema.columns, *schema.bands)
    for column in schema.columns.values():
        yield from column.values
    for band in schema.bands.values():
        yield from (*band.labels, *band.groups)
