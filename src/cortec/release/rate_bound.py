"""Stage C: how far the outcome rates of some rows can lie from those of the private table.

Each cell's private rate gets an interval, and the chance of a miss is shared out so that all of
them hold at once. A row set's rate is known exactly, so its gap to the private rate is at most its
distance to the interval's far end. This holds for any rows, even ones made from the same counts.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cortec.errors import CortecError
from cortec.release.intervals import MISS, Floats
from cortec.release.model import Release, contents
from cortec.release.rates import LevelCounts, Rates, reported_classes


@dataclass(frozen=True, eq=False)
class Intervals:
    """Intervals for the private rates of one level, which all hold at once."""

    rates: Rates
    classes: tuple[int, ...]
    judged: NDArray[np.bool_]
    """The cells that the bound is taken over."""
    among: int
    """How many cells share the chance of a miss. The judged cells are picked from noisy counts, so
    this counts all that could have been picked: those under the floor, and in other levels."""

    @classmethod
    def of(
        cls, level: LevelCounts, classes: tuple[int, ...], judged: NDArray[np.bool_], among: int
    ) -> Self:
        return cls(level.rates(classes, MISS / (among * len(classes))), classes, judged, among)

    def only_judged(self) -> Self:
        kept = self.judged
        rates = Rates(self.rates.rate[kept], self.rates.low[kept], self.rates.high[kept])
        return replace(self, rates=rates, judged=kept[kept])

    def rates_of(self, counts: NDArray[np.int64]) -> Floats:
        """The rates in counts shaped (..., cells, classes). An empty cell has none."""
        sizes = counts.sum(axis=-1, keepdims=True)
        return np.asarray(counts[..., self.classes] / np.where(sizes > 0, sizes, np.nan))

    def cell_bounds(self, rates: Floats) -> Floats:
        """The most that each rate can lie from the private one; 1 where there is no rate."""
        return np.nan_to_num(np.maximum(self.rates.high - rates, rates - self.rates.low), nan=1.0)

    def bound(self, rates: Floats) -> Floats:
        """The largest gap over the judged cells, for rates shaped (..., cells, classes)."""
        return np.asarray(self.cell_bounds(rates)[..., self.judged, :].max(axis=(-2, -1)))


def choose_level(release: Release, number: int | None) -> LevelCounts:
    """Level `number`, counted from 1, or else the one with the most cells over the floor."""
    held = contents(release)
    if not reported_classes(release.table_schema):
        raise CortecError(
            "The bound compares outcome rates, and this release has no target with two or more "
            "classes. Use `cortec evaluate` to compare the rows with the real table."
        )
    if not held.levels:
        raise CortecError("The release has no level of outcome rates. Run `cortec verify` on it.")
    if number is None:
        levels = (LevelCounts.released(held, axes) for axes in held.levels)
        return max(levels, key=lambda level: level.clears(held.floor).sum())
    if not 1 <= number <= len(held.levels):
        raise CortecError(
            f"The release has no level {number}. Its levels are numbered from 1 to "
            f"{len(held.levels)}, and `cortec review` shows them."
        )
    return LevelCounts.released(held, held.levels[number - 1])


def judged_cells(released: LevelCounts, floor: int) -> NDArray[np.bool_]:
    """The cells whose released size clears the floor, or all of them if none does."""
    clear = released.clears(floor)
    return clear if clear.any() else ~clear


def tolerance(released: LevelCounts, estimate: LevelCounts, intervals: Intervals) -> float:
    """Halfway between the bounds that ideal rows and uninformed rows would get.

    Ideal rows have the released rate in every cell, and uninformed ones the released overall rate.
    Both are scored on the released counts with the noise that the estimate has, so the tolerance
    follows from the release and public settings, and no fresh count can move it.
    """
    classes, as_noisy = intervals.classes, replace(released, draws=estimate.draws)
    expected = Intervals.of(as_noisy, classes, intervals.judged, intervals.among)
    totals = np.maximum(released.counts.sum(axis=0), 0)
    overall = totals[list(classes)] / max(totals.sum(), 1)
    return float(expected.bound(expected.rates.rate) + expected.bound(overall)) / 2
