"""One column's values, grouped into the *places* that a drafted `[[forbid]]` rule may name.

A place is one value, or the range of numbers between two starts. A *start* is a number up to which
another column has only one value: marital status, say, is blank up to age 15. Rules cut numbers
nowhere else. Amounts that merely rise together also leave some combinations empty, but the next
table would leave other ones.
"""

from collections.abc import Collection, Iterable

import numpy as np
from numpy.typing import NDArray

from cortec.curator.draft.edges import Ticks, roundest, stepped_marks
from cortec.curator.draft.public.cells import FEW_ROWS
from cortec.curator.draft.public.seen import Seen
from cortec.curator.draft.ranges import range_over
from cortec.schema.column import Column
from cortec.schema.keys import Condition
from cortec.schema.partition import Index
from cortec.schema.ruler import Numbers
from cortec.tables.arrays import from_numpy
from cortec.tables.matching import Matcher

Mask = NDArray[np.bool_]

# A combination that should hold this many rows is empty by chance once in 1e13 times, which is
# rare enough even for all the combinations of the widest table.
EXPECTED = 30
THIN = 10  # fewer rows than this, found or expected, are no evidence either way
_ANSWERED = 0.2  # at least this share of the rows just past a start have an answer
_MOST_STARTS = 8  # in one column, since every further bin adds noise


class Places:
    """The places that hold a row. `rows` has each row's place, and `counts` each place's rows."""

    def __init__(self, seen: Seen, column: Column, starts: Collection[int] = ()) -> None:
        self.name, self.column, self._seen = seen.name, column, seen
        bins, absent, spans = seen.bins, np.isnan(seen.numbers), len(column.spans)
        wide, begins = np.zeros(column.size, bool), np.ones(column.size, bool)
        if column.after or column.by:  # a rule can only ask whether such a column is filled
            bins, wide[:spans] = np.where(absent, column.size - 1, 0), True
        else:
            wide[:spans] = [low < high for low, high in column.spans]
            if added := column.size - seen.column.size:
                finer = Matcher(column).numbers(from_numpy(seen.numbers)).bins
                bins = np.where(absent, bins + added * (bins > 0), finer)
        for bin_, (low, _) in enumerate(column.spans[1:], 1):
            begins[bin_] = low in starts or not wide[bin_ - 1 : bin_ + 1].all()
        firsts, joined = np.flatnonzero(begins), (np.cumsum(begins) - 1)[bins]
        held = np.bincount(joined, minlength=len(firsts)) > 0
        self.rows: Index = (np.cumsum(held) - 1)[joined]
        self.counts = np.bincount(self.rows)
        self._firsts, self._stops = firsts[held], np.append(firsts[1:], column.size)[held]
        self._wide = wide[self._firsts]
        self._on_scale = int((self._firsts < spans).sum())

    def cut_at_starts(self, others: Iterable["Places"], *, new_edges: bool) -> "Places":
        """The places once this column is cut at its starts, with `new_edges` where allowed."""
        column, numbers = self.column, self._seen.numbers
        if column.after or column.by or not self._wide.any():
            return self
        order = np.argsort(numbers)[: np.isfinite(numbers).sum()]
        # Take the next float up, since a 32-bit 0.7 is a little under 0.7.
        ticks = column.ruler.ticks_to(np.nextafter(numbers[order], np.inf).astype(float))
        ticks = ticks.clip(column.spans[0][0], column.spans[-1][1])
        sides = ((order, ticks, 1), (order[::-1], -ticks[::-1], -1))
        gaps = [
            (rows, *sorted((sign * rising[rows - 1 : rows + 1]).tolist()))
            for other in others
            for places, rising, sign in sides
            if other is not self and (rows := other._skipped(places, rising))
        ]
        old, starts = {low for low, _ in column.spans}, set[int]()
        for _, below, above in sorted(set(gaps), reverse=True)[:_MOST_STARTS]:
            cuts = sorted(old | starts)
            apart = np.abs(np.searchsorted(ticks, cuts) - np.searchsorted(ticks, above))
            if not apart.min():
                starts.add(cuts[apart.argmin()])
            elif new_edges and apart.min() >= THIN:
                marks = stepped_marks(column.ruler.round_steps)
                starts.add(roundest(above, below + 1, above, marks))
        lows = sorted([*column.edges[:-1], *map(column.edge, starts - old)], key=column.position)
        finer = column.model_copy(update={"edges": (*lows, column.edges[-1])})
        return Places(self._seen, finer, starts)

    def _skipped(self, order: Index, ticks: Ticks) -> int:
        """How many leading rows in this `order` share one value, if that then ends abruptly."""
        blank = self.rows[order[0]]
        share = 1 - self.counts[blank] / len(self.rows)
        if self._wide[blank] or not share:
            return 0
        if (self.rows[order[: int(EXPECTED / share)]] != blank).any():
            return 0
        answers = np.flatnonzero(self.rows[order] != blank)
        if len(answers) < FEW_ROWS:
            return 0
        start = int(np.searchsorted(ticks, ticks[answers[0]]))
        stop = np.searchsorted(ticks, ticks[answers[FEW_ROWS - 1]], "right")
        abrupt = np.searchsorted(answers, stop) >= _ANSWERED * (stop - start)
        return start if abrupt and start * share >= EXPECTED else 0

    def settled(self, inside: Mask) -> bool:
        """Whether the column has just one value outside these places."""
        return bool((~inside).sum() == 1 and not self._wide[~inside].any())

    def attested(self, empty: Mask, rows: int) -> Mask:
        """The `empty` places, except those that a sample of so many rows may miss by chance."""
        if self.settled(empty):
            return empty
        expected, runs = self.counts * rows / len(self.rows), self._runs(empty)
        kept: Mask = empty & (expected >= THIN)
        for start, stop in runs:
            plain = start == 0 or stop == self._on_scale or len(runs) == 1
            kept[start:stop] = plain and expected[start:stop].sum() >= THIN
        return kept

    def at_an_end(self, inside: Mask) -> bool:
        runs = self._runs(inside)
        return bool(runs) and all(start == 0 or stop == self._on_scale for start, stop in runs)

    def stops_short(self, inside: Mask, counts: Index, expected: Numbers) -> bool:
        """Whether these places should hold many rows even if the rows thin out towards them.

        If a neighbour has a tenth of its expected rows, only a hundredth is expected of these.
        """
        rows, due = counts.sum(axis=1), expected.sum(axis=1)
        beside = rows > 0
        if self.at_an_end(inside):  # elsewhere, any other place may be the most alike
            beside &= np.isin(range(len(rows)), np.add(self._runs(inside), (-1, 0)))
        return bool((rows / due)[beside].min(initial=1) ** 2 * due[inside].sum() >= EXPECTED)

    def condition(self, inside: Mask) -> Condition:
        column, runs = self.column, self._runs(inside)
        ranges = (range_over(column, self._firsts[a], self._stops[b - 1]) for a, b in runs)
        names = (*column.labels[: column.size - column.nullable], "")
        return (*ranges, *(names[b] for b in self._firsts[inside] if b >= len(column.spans)))

    def _runs(self, inside: Mask) -> list[tuple[int, int]]:
        """The start and stop of each run of adjacent places of numbers that are `inside`."""
        if not self._on_scale:
            return []
        ends = np.flatnonzero(np.diff(inside[: self._on_scale], prepend=False, append=False))
        return list(zip(ends[::2].tolist(), ends[1::2].tolist(), strict=True))
