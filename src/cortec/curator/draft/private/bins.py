"""The bins of a discovered number or date, from its *heaps* and the spread of its other rows.

A heap is a named value's tick, with its noisy rows.
"""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from cortec.curator.draft.edges import COMMON, bins_for
from cortec.curator.draft.private.spread import Spread
from cortec.curator.draft.private.tally import LIKELY, SURE
from cortec.curator.draft.values import SENTINEL
from cortec.curator.kinds import (
    Kind,
)
from cortec.model.numeric import Floats, Ints

_FEW_VALUES, _MOSTLY = 16, 0.85  # so few values that hold this share of the rows get a bin each
_HEAP_AT_AN_END = 0.02  # of the rows: enough for a heap at zero or at an end to get its own bin
_TAIL = 0.03  # of the rows lie above one more cut, so that a long tail widens no large bin
_END, _BIN = 2, 5  # deviations of noise that an end bin holds, and that any other range should
# An outer bin is at least this many times as wide as its neighbour, and an inner one seldom is.
_WIDER = 3
_FALLS = 12  # an outer bin reaches where an exponential tail has fallen by e to this power


def cells_of(heaps: dict[int, float], spread: Spread) -> tuple[Ints, Floats]:
    """Every cut that was counted, and the rows between them."""
    cuts = sorted({*spread.cuts, *heaps, *(tick + 1 for tick in heaps)})
    rest = np.diff(spread.below(cuts, list(heaps)))
    return np.array(cuts), rest + [heaps.get(tick, 0) for tick in cuts[:-1]]


def codes_among(heaps: dict[int, float], spread: Spread, noise: float) -> dict[int, int]:
    """The numbers such as 99 or -1 that lie apart from all the amounts, with their ticks."""
    worth = 10**spread.reading.places / spread.reading.step
    whole = {round(tick / worth): tick for tick in heaps if (tick / worth).is_integer()}
    codes = {code: tick for code, tick in whole.items() if SENTINEL.fullmatch(str(code))}
    amounts = [tick for tick in heaps if tick not in codes.values()]
    if spread.cuts:
        doubt = min(2 * noise / spread.masses.sum(), 0.5)
        amounts += [spread.quantile(max(doubt, 1e-3)), spread.quantile(1 - max(doubt, 1e-3))]
    if len(set(amounts)) < 2 + (not spread.cuts):
        return {}
    low, high = min(amounts), max(amounts)
    gap = (high - low) / 2
    return {
        code: tick
        for code, tick in codes.items()
        if tick > high + gap or tick < min(low - gap, 0) or tick < 0 <= low < high - 5 * worth
    }


def bins_of(
    heaps: dict[int, float], spread: Spread, noise: float, *, target: bool
) -> tuple[list[int], Floats]:
    """The cuts, of which the last lies above the top bin, and each bin's rows."""
    every, rows = cells_of(heaps, spread)
    below, total = np.cumsum([0, *rows]), rows.sum()
    single = _singles(every, rows, noise)
    places = {*np.flatnonzero(single).tolist(), *(np.flatnonzero(single) + 1).tolist()}
    rest = np.cumsum([0, *rows * ~single])
    if rest[-1] > 0:
        # Each end bin holds enough rows to stand out, so that it carries whatever tail lies beyond.
        end = min(max(_END * spread.noise, total / 1_000), rest[-1] / 3)
        bins = int(min(bins_for(rest[-1] / total), rest[-1] / (_BIN * spread.noise) + 1))
        inner = np.flatnonzero((rest >= end) & (rest <= rest[-1] - end))
        levels = [rest[-1] - _TAIL * total, *(rest[-1] * part / bins for part in range(1, bins))]
        # Rows that all lie in one cell of the counts get that cell.
        whole = np.searchsorted(rest, rest[-1] / 2) - np.arange(2)
        for level in (rest[-1], 0, *levels) if len(inner) else ():
            place = int(inner[np.abs(rest[inner] - level).argmin()])
            apart = min((abs(below[place] - below[own]) for own in places), default=np.inf)
            if apart >= min(_END * spread.noise, total / 20):
                places.add(place)
        places.update(() if len(inner) else whole.tolist())
    cuts = every[sorted(places)].tolist()
    if spread.cuts or not target:  # each spare class of a target would cost cells in every table
        middle = int(every[np.searchsorted(below, total / 2) - 1])
        # A far heap, such as a top code, must not stretch the bin that holds the others' tail.
        gaps = ((spread.beyond(start, middle, 1), stop) for start, stop in pairwise(cuts))
        far = [cut for cut, stop in gaps if spread.cuts and middle < cut < stop and stop in heaps]
        cuts = sorted({*cuts, *far[-1:]})
        for side in (1, -1):
            own = cuts[::side]
            past = np.abs(np.interp(own, every, below) - total * (side > 0))
            # If many rows lie past the last cut, little is known of how far they go.
            further = _WIDER * (own[-1] - middle) if past[-1] > _TAIL * total else 0
            cuts = _with_outer_bin(own, past, spread, middle - further, side)[::side]
        # Rows that were still being looked for when the budget ran out lie in the outer cells.
        for end, wider in ((0, min), (-1, max)) if spread.cuts else ():
            if rows[end] > max(rest[-1] / 3, LIKELY * noise):
                cuts[end] = wider(cuts[end], int(every[end]))
        cuts[-1] += spread.reading.kind == Kind.NUMBER  # so that the top edge is the round one
        # It takes more evidence to cross a wall.
        least, (low, high) = min(LIKELY * noise, total / 10), spread.walls
        if cuts[0] < low and np.interp(low, every, below) < least:
            cuts = [low, *(cut for cut in cuts if cut > low)]
        if cuts[-1] > high and total - np.interp(high, every, below) < least:
            cuts = [*(cut for cut in cuts if cut < high), high]
    return cuts, np.diff([0, *np.interp(cuts[1:-1], every, below), total])


def _with_outer_bin(
    cuts: list[int], past: Floats, spread: Spread, middle: int, side: int
) -> list[int]:
    """`cuts` run outwards on one `side`, and `past` has the rows that lie beyond each."""
    far, widths = spread.beyond(cuts[-1], middle, side), np.abs(np.diff(cuts))
    if widths.tolist() == [1] and not spread.reading.places:
        # Beside a lone value no slope can place the rows, and its neighbour is the likeliest.
        return [*cuts, cuts[-1] + side, far + side * (abs(far - cuts[-1]) < 2)]
    if len(widths) < 2 or widths[-1] == 1:
        return [*cuts, far]
    if widths[-1] > _WIDER * widths[-2] > _WIDER and past[-1] < SURE * spread.noise:
        # Only an outer bin gets a steep slope, so a cut that noise may have drawn far out must go.
        return [*cuts[:-1], far]
    fall = max(past[-1], _END * spread.noise) / max(past[-2] - past[-1], 1)
    return [*cuts, spread.beyond(cuts[-1], middle, side, widths[-1] * max(_FALLS * fall, _WIDER))]


def _singles(every: Ints, rows: Floats, noise: float) -> NDArray[np.bool_]:
    """Which cells get a bin of their own: all values if they are few, and else the heaps."""
    single = (np.diff(every) == 1) & (rows >= min(LIKELY * noise, rows.max()))
    if single.sum() <= _FEW_VALUES and rows[single].sum() >= _MOSTLY * rows.sum():
        return np.asarray(single)
    density = np.pad(rows / np.diff(every), 1)
    outside = np.minimum(np.cumsum(rows), np.cumsum(rows[::-1])[::-1]) - rows
    at_an_end = (outside < LIKELY * noise) | (every[:-1] == 0)
    heaped = at_an_end & (rows > 4 * np.maximum(density[:-2], density[2:]))
    return np.asarray(single & (rows >= np.where(heaped, _HEAP_AT_AN_END, COMMON) * rows.sum()))
