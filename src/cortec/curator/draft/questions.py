"""The only code of private discovery that reads private values. It gives out noisy counts alone.

Each question puts every cell of one column in at most one class, by a rule that sees that cell,
fixed lists and earlier answers, and counts the classes. A person with k rows therefore moves the
counts by at most k in all, and the noise is calibrated for that. `values` has no list of classes
beforehand, and pays a delta for the chance that a value of one person's comes out.

Each column has an equal part of the budget. After `kinds`, it is asked for its `values` or for a
few histograms, and either way the shares sum to at most one. Epsilons and deltas add, also where
a question is chosen in the light of earlier answers. Every price is settled in `Prices`, before
the ledger is charged, so that nothing can be refused afterwards.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from cortec.curator.draft.columns import (
    MAX_LENGTH,
    MAX_TICK,
    MISSING_AMONG_DATES,
    ticks_of,
)
from cortec.curator.draft.frequencies import DAY_FIRST, MONTH_FIRST, Frequencies
from cortec.privacy.budget import Budget
from cortec.privacy.mechanisms import calibrate, noisy_counts
from cortec.privacy.noise import Noise
from cortec.privacy.threshold import Threshold, calibrate_threshold, noisy_keys

_KINDS_SHARE = Fraction(1, 4)  # a dozen large counts bear more noise than values or edges do
# The first gets most: it must find the rows among many empty cells, and the others only refine it.
_HISTOGRAM_SHARES = (Fraction(7, 20), Fraction(1, 5), Fraction(1, 5))

PLACES = (0, 1, 2, 4, 6, 9)
"""The decimal places that a column of numbers may be given."""


class Kind(IntEnum):
    """What a cell holds. `NUMBER + i` is a number that needs `PLACES[i]` decimal places."""

    BLANK = 0
    TEXT = 1
    DATE = 2
    DAY_FIRST = 3
    MONTH_FIRST = 4
    EITHER_FIRST = 5
    NUMBER = 6


@dataclass(frozen=True)
class Prices:
    """The noise of every question that one column may be asked."""

    kinds: Noise
    values: Threshold
    histograms: tuple[Noise, ...]

    @classmethod
    def of(cls, budget: Budget, columns: int, rows_per_person: int) -> "Prices":
        epsilon, delta = budget.epsilon / columns, budget.delta / columns
        kinds, *histograms = (
            calibrate("discrete_laplace", epsilon * share, rows_per_person)
            for share in (_KINDS_SHARE, *_HISTOGRAM_SHARES)
        )
        rest = Budget(epsilon * (1 - _KINDS_SHARE), delta)
        return cls(kinds, calibrate_threshold(rest, rows_per_person), tuple(histograms))


@dataclass(frozen=True)
class Answer:
    counts: NDArray[np.int64]
    scale: float
    unread: int
    """The noisy count of the cells that are neither blank nor what was asked about."""


class Questions:
    """One private column. A question uses up its noise, so that none can be asked unpaid."""

    def __init__(self, seen: Frequencies, prices: Prices) -> None:
        # Every cell is read here, before the charge, so that no odd one can stop discovery later.
        self._seen = seen
        self._days = {format: seen.days(format) for format in (None, DAY_FIRST, MONTH_FIRST)}
        self._classes = _kinds(seen, *(~np.isnan(days) for days in self._days.values()))
        self._kinds = [prices.kinds]
        self._values = [prices.values]
        self._histograms = list(prices.histograms)

    @property
    def histograms_left(self) -> int:
        return len(self._histograms)

    def kinds(self) -> Answer:
        noise = self._kinds.pop()
        counts = self._count(self._classes, Kind.NUMBER + len(PLACES), noise)
        return Answer(counts, noise.scale, int(counts[Kind.TEXT]))

    def values(self) -> dict[str, int]:
        """The texts that many rows hold, with their noisy counts."""
        self._histograms.clear()
        cells = zip(self._seen.texts.to_pylist(), self._seen.counts.tolist(), strict=True)
        short = {text: count for text, count in cells if len(text) <= MAX_LENGTH}
        return noisy_keys(self._values.pop(), short)

    def numbers(self, cuts: Sequence[int], places: int) -> Answer:
        return self._histogram(self._seen.numbers, cuts, places)

    def dates(self, cuts: Sequence[int], format: str | None) -> Answer:
        return self._histogram(self._days[format], cuts, 0)

    def _histogram(self, numbers: NDArray[np.float64], cuts: Sequence[int], places: int) -> Answer:
        """Counts between the cuts, which are in ticks. The end cells take all beyond them."""
        self._values.clear()
        cells = np.searchsorted(cuts[1:-1], ticks_of(np.nan_to_num(numbers), places), "right")
        cells[np.isnan(numbers)] = len(cuts) - 1
        cells[self._classes == Kind.BLANK] = -1
        noise = self._histograms.pop(0)
        counts = self._count(cells, len(cuts), noise)
        return Answer(counts[:-1], noise.scale, int(counts[-1]))

    def _count(self, classes: NDArray[np.int64], size: int, noise: Noise) -> NDArray[np.int64]:
        counts = np.zeros(size, np.int64)
        np.add.at(counts, classes[classes >= 0], self._seen.counts[classes >= 0])
        return noisy_counts(noise, counts)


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
        *((fits, Kind.NUMBER + i) for i, fits in enumerate(enough)),
    ]
    conditions, kinds = zip(*rules, strict=True)
    return np.select(conditions, [int(kind) for kind in kinds], int(kinds[-1])).astype(np.int64)
