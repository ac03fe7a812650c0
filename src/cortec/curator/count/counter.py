"""What every engine gives."""

import collections
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from cortec.curator.count.packing import Counts
from cortec.schema.amount import Amount
from cortec.schema.axis import Axes
from cortec.schema.cells import Places
from cortec.tables.code.findings import Findings


class Summand(Protocol):
    """Sums of integers over some rows. Those of two sets of rows add up to those of both."""

    @property
    def size(self) -> int: ...

    def __call__(self, codes: Places, /) -> Counts: ...


class Counter(Protocol):
    """A validated table within the limit on rows per person. Every count sees the same rows."""

    @property
    def rows(self) -> int:
        """Exact, and so for the curator's terminal alone."""

    @property
    def fingerprint(self) -> str:
        """The same for rows in the same bins, in any order and on any engine."""

    def count(self, tables: Sequence[Axes], amounts: Sequence[Amount] = ()) -> list[Counts]:
        """Exact counts, shaped as their axes. No axes give the total.

        With `amounts`, one for each table, a row adds its amount in place of 1.
        """

    def add_up(self, summand: Summand) -> Counts:
        """The exact sums over all rows. Their bins may be followed by `schema/past.py`'s lines."""


@dataclass(frozen=True)
class Census:
    """Exact figures on a table's people and keys, for the curator's eyes alone."""

    people: int = 0
    """Those with a row in this table. Beneath another table, that table's rows which have one."""
    over_limit: int = 0
    """In the table of people, those whose key is repeated."""
    orphans: int = 0
    """Rows beneath whose key is not in the table above."""
    conflicts: int = 0
    """People whose rows in the table of people do not all lie in the same bins."""
    repeats: int = 0
    """Rows beneath that repeat their person's `key`, and are left out."""
    broken: collections.Counter[tuple[str, str]] = field(default_factory=collections.Counter)
    """Among the rows that count, those that break a rule between rows: by column and key."""

    def __add__(self, other: "Census") -> "Census":
        broken = self.broken.copy()
        broken.update(other.broken)  # which keeps the zeros, as adding would not
        return Census(
            self.people + other.people,
            self.over_limit + other.over_limit,
            self.orphans + other.orphans,
            self.conflicts + other.conflicts,
            self.repeats + other.repeats,
            broken,
        )


@dataclass(frozen=True)
class Reading:
    """A counter, with what was learnt on the way to it. None of that may enter a release."""

    counter: Counter
    findings: Findings
    """Before the limit on rows per person."""
    census: Census
    """All zeros if the schema names no person."""

    @property
    def rows(self) -> int:
        return self.findings.rows
