"""Choosing the bins of a discovered column of numbers or dates.

They follow from its *heaps*, which are the noisy rows at each named value's tick, and from the
`Spread` of its other rows. *Cells* are the finest intervals that were counted, and bins join them.
"""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from cortec.curator.draft.edges import COMMON, COMMON_AT_AN_END, bins_for
from cortec.curator.draft.private.spread import Spread
from cortec.curator.draft.private.tally import LIKELY, SURE
from cortec.curator.draft.values import SENTINEL
from cortec.curator.kinds import Kind
from cortec.model.numeric import Floats, Ints

_FEW_VALUES, _MOSTLY = 16, 0.85  # so few values get a bin each, if they hold this share of the rows
_TAIL = 0.03  # this top share of the rows gets a bin, so that a long tail widens no large bin
_END, _BIN = 2, 5  # the rows that an end bin and any other should hold, in deviations of the noise
_WIDER = 3  # an outer bin is at least this many times as wide as its neighbour
_FALLS = 12  # an outer bin ends where an exponential tail would have fallen by e to this power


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
    """The cuts, and the rows in each bin."""
    every, rows = cells_of(heaps, spread)
    below, total, single = np.cumsum([0, *rows]), rows.sum(), _singles(every, rows, noise)
    cuts = every[_inner_cuts(rows, single, spread.noise)].tolist()
    # Outer bins take the values that noise hid. A target of a few classes gets none, since each
    # class adds cells to every table.
    if spread.cuts or not target:
        middle = int(every[np.searchsorted(below, total / 2) - 1])
        # A far heap, such as a top code, must not stretch the bin that holds the others' tail.
        gaps = ((spread.beyond(start, middle, 1), stop) for start, stop in pairwise(cuts))
        far = [cut for cut, stop in gaps if spread.cuts and middle < cut < stop and stop in heaps]
        cuts = sorted({*cuts, *far[-1:]})
        for side in (1, -1):
            outwards = cuts[::side]
            past = np.abs(np.interp(outwards, every, below) - total * (side > 0))
            # If many rows lie past the last cut, little is known of how far they go.
            further = _WIDER * (outwards[-1] - middle) if past[-1] > _TAIL * total else 0
            cuts = _with_outer_bin(outwards, past, spread, middle - further, side)[::side]
        # Rows that were still being looked for when the budget ran out lie in the outer cells.
        for end, wider in ((0, min), (-1, max)) if spread.cuts else ():
            if rows[end] > max(rows[~single].sum() / 3, LIKELY * noise):
                cuts[end] = wider(cuts[end], int(every[end]))
        cuts[-1] += spread.reading.kind == Kind.NUMBER  # so that the top edge is the round one
        least, (low, high) = min(LIKELY * noise, total / 10), spread.walls
        if cuts[0] < low and np.interp(low, every, below) < least:
            cuts = [low, *(cut for cut in cuts if cut > low)]
        if cuts[-1] > high and total - np.interp(high, every, below) < least:
            cuts = [*(cut for cut in cuts if cut < high), high]
    return cuts, np.diff([0, *np.interp(cuts[1:-1], every, below), total])


def _inner_cuts(rows: Floats, single: NDArray[np.bool_], noise: float) -> list[int]:
    """The cells at which to cut: around each `single` one, and at quantiles of the other rows."""
    places = {*np.flatnonzero(single).tolist(), *(np.flatnonzero(single) + 1).tolist()}
    below, rest, total = np.cumsum([0, *rows]), np.cumsum([0, *rows * ~single]), rows.sum()
    if rest[-1] <= 0:
        return sorted(places)
    # Each end bin holds enough rows to stand out, so that it carries whatever tail lies beyond.
    end = min(max(_END * noise, total / 1_000), rest[-1] / 3)
    inner = np.flatnonzero((rest >= end) & (rest <= rest[-1] - end))
    if not len(inner):  # nearly all the rows lie in one cell, which then becomes a bin
        stop = int(np.searchsorted(rest, rest[-1] / 2))
        return sorted({*places, stop - 1, stop})
    bins = int(min(bins_for(rest[-1] / total), rest[-1] / (_BIN * noise) + 1))
    even = (rest[-1] * part / bins for part in range(1, bins))
    for level in (rest[-1], 0, rest[-1] - _TAIL * total, *even):
        place = int(inner[np.abs(rest[inner] - level).argmin()])
        apart = min((abs(below[place] - below[other]) for other in places), default=np.inf)
        if apart >= min(_END * noise, total / 20):
            places.add(place)
    return sorted(places)


def _with_outer_bin(
    cuts: list[int], past: Floats, spread: Spread, middle: int, side: int
) -> list[int]:
    """Add a bin to `cuts`, which run outwards on one `side`. `past` has the rows beyond each."""
    far, widths = spread.beyond(cuts[-1], middle, side), np.abs(np.diff(cuts))
    if widths.tolist() == [1] and not spread.reading.places:
        # Beside a lone whole number, the next one is the likeliest value, so it gets a bin too.
        return [*cuts, cuts[-1] + side, far + side * (abs(far - cuts[-1]) < 2)]
    if len(widths) < 2 or widths[-1] == 1:
        return [*cuts, far]
    if widths[-1] > _WIDER * widths[-2] > _WIDER and past[-1] < SURE * spread.noise:
        # Noise may have put the last cut far out. It is dropped, since the decoder lets values
        # thin out steeply only in an outer bin.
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
    return np.asarray(single & (rows >= np.where(heaped, COMMON_AT_AN_END, COMMON) * rows.sum()))
