"""Exact counts of a column that no schema declares yet.

Each count puts every cell in at most one class, by a rule that sees only that cell, fixed lists
and its own arguments. So a person with k rows moves the counts by at most k in all.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cortec.curator.count.frequencies import Frequencies
from cortec.curator.kinds import (
    DAY_FIRST,
    MAX_LENGTH,
    MAX_TICK,
    MISSING_AMONG_DATES,
    MONTH_FIRST,
    PLACES,
    SENTINELS,
    Kind,
    is_a_month,
    ticks_of,
)


class ColumnCounter:
    def __init__(self, seen: Frequencies) -> None:
        # Every cell is read here, before the charge, so that no odd one can stop discovery later.
        self._seen = seen
        self._days = {format: seen.days(format) for format in (None, DAY_FIRST, MONTH_FIRST)}
        self._kinds = _kinds(seen, *(~np.isnan(days) for days in self._days.values()))

    def kinds(self) -> NDArray[np.int64]:
        return self._count(self._kinds, Kind.NUMBER + len(PLACES))

    def values(self) -> dict[str, int]:
        cells = zip(self._seen.texts.to_pylist(), self._seen.counts.tolist(), strict=True)
        return {text: count for text, count in cells if len(text) <= MAX_LENGTH}

    def numbers(self, cuts: Sequence[int], places: int, codes: Sequence[int]) -> NDArray[np.int64]:
        """Cells that hold one of `codes` are not counted."""
        numbers = self._seen.numbers
        return self._between(numbers, cuts, places, np.isin(numbers, codes))

    def dates(self, cuts: Sequence[int], format: str | None) -> NDArray[np.int64]:
        return self._between(self._days[format], cuts, 0, False)

    def _between(
        self,
        numbers: NDArray[np.float64],
        cuts: Sequence[int],
        places: int,
        skipped: NDArray[np.bool_] | bool,
    ) -> NDArray[np.int64]:
        """Counts between cuts in ticks, the ends taking all beyond. Last, the unread cells."""
        cells = np.searchsorted(cuts[1:-1], ticks_of(np.nan_to_num(numbers), places), "right")
        cells[np.isnan(numbers)] = len(cuts) - 1
        cells[(self._kinds == Kind.BLANK) | skipped] = -1
        return self._count(cells, len(cuts))

    def _count(self, classes: NDArray[np.int64], size: int) -> NDArray[np.int64]:
        counts = np.zeros(size, np.int64)
        np.add.at(counts, classes[classes >= 0], self._seen.counts[classes >= 0])
        return counts


def _kinds(
    seen: Frequencies, plain: NDArray[np.bool_], day: NDArray[np.bool_], month: NDArray[np.bool_]
) -> NDArray[np.int64]:
    """Each text's `Kind`, given which are dates with no format, day first, and month first."""
    sizes = np.abs(np.clip(np.nan_to_num(seen.numbers), -MAX_TICK, MAX_TICK))
    # Places suffice if the number is written with no more, or if they give it five digits.
    enough = [
        np.isclose(scaled, scaled.round(), 1e-7, 0) | ((scaled >= 10_000) & (places >= 2))
        for places in PLACES
        for scaled in [sizes * 10**places]
    ]
    rules = [
        (seen.spelled(MISSING_AMONG_DATES), Kind.BLANK),
        (day & ~month, Kind.DAY_FIRST),
        (month & ~day, Kind.MONTH_FIRST),
        (plain, Kind.DATE),
        (day, Kind.EITHER_FIRST),
        (np.isnan(seen.numbers) | seen.padded(), Kind.TEXT),
        (is_a_month(seen.numbers), Kind.MONTH),
        ((sizes >= MAX_TICK) | ((sizes > 0) & (sizes < 1e-7)), Kind.EXTREME),
        *((seen.numbers == code, Kind.SENTINEL + i) for i, code in enumerate(SENTINELS)),
        *((fits, Kind.NUMBER + i) for i, fits in enumerate(enough)),
    ]
    conditions, kinds = zip(*rules, strict=True)
    return np.select(conditions, [int(kind) for kind in kinds], int(kinds[-1])).astype(np.int64)
