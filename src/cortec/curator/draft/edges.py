"""Round bin edges for a column of numbers or dates whose values are known.

Values are counted in whole *ticks*: units of the last decimal place, days or seconds. A *cut* is
the first tick of a bin, and the last cut lies just above the top bin. A *mark* is a round tick.
"""

from collections.abc import Callable, Iterator, Sequence
from datetime import date, timedelta
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from cortec.schema.edge import EPOCH

Ticks = NDArray[np.int64]
Marks = Callable[[int], Iterator[tuple[int, int]]]
"""Gives the marks on both sides of a tick in pairs, roundest first: (0, 50), (20, 40), (35, 40)."""

ROUND_NUMBERS = [digit * 10**power for power in range(16) for digit in (1, 2, 5)]
SINGLE_VALUES = 13  # a range of at most so many ticks gets a bin for each: months, scores of 0-10
COMMON = 0.15  # a value with this share of the rows gets a bin of its own
COMMON_AT_AN_END = 0.02  # enough for a spike at zero or an end, which a wide bin would blur
_BINS = 8  # enough to show a shape, and few enough that a two-way table rises above the noise
_MOST_BINS = 10  # with the extra bins of common values and of tails
_TAIL_CUTS = 3  # each splits off the outer quarter of the rows in an end bin


def stepped_marks(steps: Sequence[int]) -> Marks:
    """Marks at the multiples of `steps`, which rise from 1."""
    return lambda tick: ((tick // step * step, -(-tick // step) * step) for step in steps[::-1])


number_marks = stepped_marks(ROUND_NUMBERS)


def date_marks(tick: int) -> Iterator[tuple[int, int]]:
    day = EPOCH + timedelta(days=tick)
    for months in (120, 60, 12, 6, 3, 1):
        first = (day.year * 12 + day.month - 1) // months * months
        below = _first_of(first)
        yield below, tick if below == tick else max(tick, _first_of(first + months))
    yield tick, tick


def _first_of(month: int) -> int:
    year, month = divmod(min(max(month, 12), 9999 * 12 + 11), 12)
    return (date(year, month + 1, 1) - EPOCH).days


def choose_cuts(ticks: Ticks, counts: Ticks, marks: Marks) -> list[int]:
    """The cuts for a column that has `counts` rows at each of the distinct, rising `ticks`."""
    low, high = int(ticks[0]), int(ticks[-1])
    if high - low < SINGLE_VALUES:
        return list(range(low, high + 2))
    common = _common(ticks, counts)
    singles = {*ticks[common].tolist(), *(ticks[common] + 1).tolist()}
    if common.all():
        return sorted(singles)
    rest = int(counts[~common].sum())
    bins = min(bins_for(rest / counts.sum()), max(2, rest // 10))
    # If common values and tails make too many bins, the other rows get fewer, down to four.
    while True:
        cuts = _spread(ticks[~common], counts[~common], bins, singles, marks)
        if len(cuts) - 1 <= _MOST_BINS or bins <= 4:
            return cuts
        bins -= 1


def bins_for(share: float) -> int:
    """The number of bins for the rows outside the common values, which are this share of all."""
    return min(_BINS, max(3, round(_BINS * share) + 1))


def _spread(ticks: Ticks, counts: Ticks, bins: int, singles: set[int], marks: Marks) -> list[int]:
    """About `bins` bins of similar mass, with short tails, around the bins cut by `singles`."""
    low, high, rest = int(ticks[0]), int(ticks[-1]), int(counts.sum())
    cuts = {low, high + 1, *(cut for cut in singles if low < cut <= high)}
    for start, stop in pairwise(sorted(cuts)):
        inside = (ticks >= start) & (ticks < stop)
        pieces = round(bins * counts[inside].sum() / rest)
        for piece in range(1, pieces):
            cuts |= _cut_near(ticks[inside], counts[inside], piece / pieces, 0.3 / pieces, marks)
    # Tails are judged against the bulk: one wild value would inflate a standard deviation.
    middle = ticks[np.searchsorted(np.cumsum(counts), rest / 2)]
    tolerance = 0.03 * float(np.abs(ticks - middle) @ counts.astype(float))
    ordered = sorted(cuts)
    for side in (1, -1):
        ordered = _shorten_tail(ordered, ticks, counts, side, tolerance, marks)
    return _with_singles(_round_ends(ordered, marks), singles)


def _common(ticks: Ticks, counts: Ticks) -> NDArray[np.bool_]:
    """Which values get a bin of their own: frequent ones, and a spike at zero or at either end."""
    share = counts / counts.sum()
    notable = (ticks == 0) | (ticks == ticks[0]) | (ticks == ticks[-1])
    padded = np.pad(counts, 1)
    heaped = counts >= 4 * np.maximum(padded[:-2], padded[2:])
    rare_heap = notable & heaped & (share >= COMMON_AT_AN_END)
    chosen: NDArray[np.bool_] = (counts >= 5) & ((share >= COMMON) | rare_heap)
    return chosen


def _cut_near(ticks: Ticks, counts: Ticks, share: float, slack: float, marks: Marks) -> set[int]:
    """The roundest cut with `share` of the rows below it, give or take `slack`, if there is one."""
    below = np.cumsum(counts)[:-1] / counts.sum()
    if not len(below):
        return set()
    gap = np.abs(below - share)
    best = int(gap.argmin())
    places = np.flatnonzero(gap <= max(slack, gap[best]))
    lowest, highest = int(ticks[places[0]]) + 1, int(ticks[places[-1] + 1])
    near = int(ticks[best + 1])
    return {roundest(near, lowest, highest, marks)}


def roundest(near: int, lowest: int, highest: int, marks: Marks) -> int:
    return next(
        mark
        for pair in marks(near)
        for mark in sorted(pair, key=lambda mark: abs(mark - near))
        if lowest <= mark <= highest
    )


def _shorten_tail(
    cuts: list[int], ticks: Ticks, counts: Ticks, side: int, tolerance: float, marks: Marks
) -> list[int]:
    """Split the outermost bin on one side while its rows crowd at its inner end, then trim it.

    A release says how many rows a bin holds and not where in it they lie, so a bin that reaches
    out to one far value pulls decoded means towards that value. `tolerance` is the error in the
    column's sum that may stay. Values beyond a trimmed edge are clamped into the bin.
    """
    cuts = cuts.copy()
    fewest = max(10, counts.sum() / 400)
    for split in range(_TAIL_CUTS + 1):
        start, stop = cuts[-2:] if side > 0 else cuts[:2]
        inside = (ticks >= start) & (ticks < stop)
        held, rows = ticks[inside], int(counts[inside].sum())
        mean = float(held @ counts[inside].astype(float)) / rows
        if side * ((start + stop - 1) / 2 - mean) * rows <= tolerance:
            return cuts
        if split == _TAIL_CUTS or rows < 4 * fewest:
            break
        cuts = sorted({*cuts, *_cut_near(held, counts[inside], 0.5 + side * 0.27, 0.08, marks)})
    inner, end = (start, stop - 1) if side > 0 else (stop - 1, start)
    near, far = (inner + round(times * (mean - inner)) for times in (2.5, 4))
    if rows >= 5 and side * (end - far) > 0:
        edge = roundest(near, min(near, far), max(near, far), marks)
        cuts[-1 if side > 0 else 0] = edge + (side > 0)
    return cuts


def _with_singles(cuts: list[int], singles: set[int]) -> list[int]:
    """Add the bins of common values. One far out, such as 999, keeps a gap before it."""
    merged = {*cuts, *singles}
    for end, inner in ((cuts[0], cuts[1]), (cuts[-1], cuts[-2])):
        if end not in singles and any(0 < (end - cut) / (inner - end) <= 1 for cut in singles):
            merged.remove(end)
    return sorted(merged)


def _round_ends(cuts: list[int], marks: Marks) -> list[int]:
    """Move the two ends outwards to round values, by a small part of their bins and not past 0."""
    low, high = cuts[0], cuts[-1] - 1
    down, up = (cuts[1] - 1 - low) // 5, (high - cuts[-2]) // 5
    # Zero may be impossible, so it becomes an end only if the values all but touch it.
    lowest = low - down if low < 0 else max(low - down, int(20 * low > down))
    highest = min(high + up, max(high, -1)) if high <= 0 else high + up
    # Numbers end on a round number, and dates on the day before a round date.
    eve = marks is date_marks
    first = roundest(low, lowest, low, marks)
    last = roundest(high + eve, high + eve, highest + eve, marks) - eve
    return [first, *cuts[1:-1], last + 1]
