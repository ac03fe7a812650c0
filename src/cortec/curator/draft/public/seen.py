"""The first rows of a public table, in which rules are looked for, and its draft so far."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cortec.curator.draft.document import Entry
from cortec.curator.draft.edges import SINGLE_VALUES
from cortec.curator.draft.public.cells import FEW_ROWS
from cortec.schema.bounds import Bound, comparable
from cortec.schema.column import Column
from cortec.tables.matching import Matcher
from cortec.tables.read.raw import RawTable

SCREENED = 2_000  # a rule is looked for in this many rows, and only then tried on all
RULE_BY_CHANCE = 0.02  # a limit is a rule only if shuffled rows would break it this often
_MOST_CELLS = 5_000_000


class Sampled:
    """A table that keeps its first rows as they are read. `whole` says if those are all of them."""

    def __init__(self, table: RawTable) -> None:
        self._table, self.name, self.header = table, table.name, table.header
        self.kept: list[pa.RecordBatch] = []
        self.rows, self.whole = 0, True

    def batches(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        for batch in self._table.batches(columns):
            room = _MOST_CELLS // len(columns) - self.rows
            self.whole &= batch.num_rows <= room
            if room > 0:
                self.kept.append(batch.slice(0, room))
                self.rows += self.kept[-1].num_rows
            yield batch


@dataclass(frozen=True, eq=False)
class Seen:
    """A column as it was drafted by itself, with the bin and the number in each kept row."""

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
        """Whether it holds too many different numbers for each to have a bin."""
        head = self.numbers[:SCREENED]
        return not self.column.ruler.packing and len(np.unique(head[head == head])) > SINGLE_VALUES

    def taken(self, rows: NDArray[np.intp]) -> Self:
        return replace(self, bins=self.bins[rows], numbers=self.numbers[rows])


@dataclass(eq=False)
class Drafted:
    """A table's entries, which change as rules are found, and the rows that show the rules."""

    entries: dict[str, Entry]
    seen: dict[str, Seen]
    """The columns that are not left out."""
    sampled: Sampled

    def plain(self) -> list[Seen]:
        """The columns that are still counted as they are read."""
        columns = ((seen, self.entries[name].column) for name, seen in self.seen.items())
        return [seen for seen, now in columns if now and not (now.after or now.by or now.summary)]

    def leave_out(self, name: str, note: str) -> None:
        self.entries[name] = Entry(name, None, note)
        self.seen.pop(name, None)

    def redraft(self, name: str, column: Column, note: str) -> None:
        self.entries[name] = replace(self.entries[name], column=column, note=note)
        # A summary gets new edges and counts only the rows that are kept, so its rules may fail.
        for other, entry in self.entries.items() if column.summary else ():
            rules = tuple(rule for rule in entry.forbid if name not in rule.when)
            self.entries[other] = replace(entry, forbid=rules)


def limits_of(seen: Seen, others: Iterable[Seen], slack: float = 0.0) -> dict[str, str]:
    """The `others` that bound a column most tightly, in all but a share `slack` of the rows."""
    found: dict[str, tuple[float, str]] = {}
    for other in (one for one in others if one.varied and comparable(seen.column, one.column)):
        both = ~np.isnan(seen.numbers + other.numbers)
        for key, (lower, upper) in (("at_most", (seen, other)), ("at_least", (other, seen))):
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
