"""What a drafted rule may name of one column: its values, and the stretches between its starts.

A *start* is a point on a scale up to which another column has one value, as marital status has up
to age 15. A rule cuts a scale nowhere else, for amounts that merely rise together leave corners
empty too, and those move from year to year.
"""

from collections.abc import Collection, Iterable

import numpy as np
from numpy.typing import NDArray

from cortec.curator.draft.edges import Ticks, roundest, stepped_marks
from cortec.curator.draft.public.cells import FEW_ROWS
from cortec.curator.draft.public.seen import Seen
from cortec.schema.column import Column
from cortec.schema.keys import Condition, Range
from cortec.schema.partition import Index
from cortec.schema.ruler import Numbers
from cortec.tables.arrays import from_numpy
from cortec.tables.matching import Matcher

Mask = NDArray[np.bool_]

# Chance empties a region that expects so many rows once in 1e13 times, which allows for all the
# regions of the widest table.
EXPECTED = 30
THIN = 10  # fewer rows than this, found or expected, show neither a presence nor an absence
_ANSWERED = 0.2  # at least this share of the rows just past a start have an answer
_MOST_STARTS = 8  # of one column, since every bin adds noise


class Places:
    """Only places that hold a row, since a rule can claim nothing of the others."""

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
        column, numbers = self.column, self._seen.numbers
        if column.after or column.by or not self._wide.any():
            return self
        order = np.argsort(numbers)[: np.isfinite(numbers).sum()]
        # One step up, since a 32-bit 0.7 is a little under 0.7.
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
        """How many rows come before this question is asked, in this order of rising ticks."""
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
        """Whether one value is left beside these places."""
        return bool((~inside).sum() == 1 and not self._wide[~inside].any())

    def attested(self, empty: Mask, rows: int) -> Mask:
        """The places that so many rows lack, less those that they could lack by chance."""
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
        """Whether these places expect many rows even if the rows are thinning out towards them.

        Where a neighbour has a share of its expected rows, they are given that share squared.
        """
        rows, due = counts.sum(axis=1), expected.sum(axis=1)
        beside = rows > 0
        if self.at_an_end(inside):  # elsewhere, any other place may be the most alike
            beside &= np.isin(range(len(rows)), np.add(self._runs(inside), (-1, 0)))
        return bool((rows / due)[beside].min(initial=1) ** 2 * due[inside].sum() >= EXPECTED)

    def condition(self, inside: Mask) -> Condition:
        column, ranges = self.column, []
        for start, stop in self._runs(inside):
            first, after = self._firsts[start], self._stops[stop - 1]
            below = column.edges[after] if after < len(column.spans) else None
            low = column.edges[first] if first or (below is None and not column.by) else None
            ranges.append(Range(min=low, below=below))
        names = (*column.labels[: column.size - column.nullable], "")
        return (*ranges, *(names[b] for b in self._firsts[inside] if b >= len(column.spans)))

    def _runs(self, inside: Mask) -> list[tuple[int, int]]:
        """The first place of each run on the scale, and the place after its last."""
        if not self._on_scale:
            return []
        ends = np.flatnonzero(np.diff(inside[: self._on_scale], prepend=False, append=False))
        return list(zip(ends[::2].tolist(), ends[1::2].tolist(), strict=True))
