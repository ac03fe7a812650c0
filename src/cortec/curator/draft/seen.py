"""A column of a public table as it is drafted, with its rows, and the limits that they keep to."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cortec.curator.draft.cells import FEW_ROWS
from cortec.curator.draft.edges import SINGLE_VALUES
from cortec.curator.draft.sample import Sampled
from cortec.schema.bounds import Bound, comparable
from cortec.schema.column import Column
from cortec.tables.matching import Matcher

SCREENED = 2_000  # rows on which a rule is looked for, before it is tried on all
RULE_BY_CHANCE = 0.02  # a limit is a rule if unrelated rows would break it this often


@dataclass(frozen=True, eq=False)
class Seen:
    name: str
    column: Column
    bins: NDArray[np.intp]
    numbers: NDArray[np.float64]
    """NaN in a category, and where a number is special or missing."""

    @classmethod
    def read(cls, name: str, column: Column, table: Sampled, decimal: str | None) -> Self:
        parts = [Matcher(column, decimal).match(batch[name]) for batch in table.kept]
        bins = np.concatenate([part.by_row(part.bins) for part in parts]).astype(np.intp)
        numbers = np.full(len(bins), np.nan)
        if column.spans:
            every = np.concatenate([p.by_row(p.numbers) for p in parts if p.numbers is not None])
            numbers = np.where((bins < len(column.spans)) & np.isfinite(every), every, np.nan)
        return cls(name, column, bins, numbers)

    @property
    def varied(self) -> bool:
        own = self.numbers[:SCREENED]
        return not self.column.ruler.packing and len(np.unique(own[own == own])) > SINGLE_VALUES

    def taken(self, rows: NDArray[np.intp]) -> Self:
        return replace(self, bins=self.bins[rows], numbers=self.numbers[rows])


def limits_of(own: Seen, others: Iterable[Seen], slack: float = 0.0) -> dict[str, str]:
    """The tightest `at_least` and `at_most` among `others`. A share `slack` may break one."""
    found: dict[str, tuple[float, str]] = {}
    for other in (one for one in others if one.varied and comparable(own.column, one.column)):
        both = ~np.isnan(own.numbers + other.numbers)
        for key, (lower, upper) in (("at_most", (own, other)), ("at_least", (other, own))):
            lows = lower.numbers[both]
            highs = Bound.of([lower.column, upper.column], 0, 1).ceiling(upper.numbers[both])
            by_chance = np.searchsorted(np.sort(highs), lows).sum() / max(len(lows), 1)
            if (
                by_chance >= max(FEW_ROWS, RULE_BY_CHANCE * len(lows))
                and (lows > highs).sum() <= slack * len(lows)
                and other.name not in (name for _, name in found.values())
            ):
                found[key] = max(found.get(key, (0, "")), (by_chance, other.name))
    return {key: name for key, (_, name) in found.items()}
