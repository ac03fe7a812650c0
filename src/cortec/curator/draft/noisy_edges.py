"""Edges for a column that may only be asked for noisy histograms.

The first histogram has a fixed grid that spans every magnitude. Each later one splits the cells
in which the last found rows, as finely as their noisy counts can bear. Everything here is in
whole ticks, and reads nothing but the answers.
"""

from collections.abc import Callable, Sequence
from datetime import date
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from cortec.curator.draft.edges import COMMON, SINGLE_VALUES, Marks, bins_for, roundest
from cortec.curator.gate.questions import Answer
from cortec.curator.kinds import two_digit_years
from cortec.schema.edge import EPOCH

# Multiples of the noise's scale. An empty cell passes t of them with chance exp(-t) / 2.
_SURE = 9  # one empty cell in 16,000 passes, and the first grid has under a hundred
_LIKELY = 3.5  # one in 66 passes, which will do beside a sure cell
_WORTH_KEEPING = 1.5  # above the mean size of the noise, so that a run of empty cells loses
_A_PIECE = 7  # what each piece of a split cell should hold, to stand out in its turn
_MOST_PIECES = 20  # of one cell: finer than the ten or so bins that are kept


def number_grid(places: int) -> list[int]:
    """Zero alone, then 1, 2, 5, 10 and so on either way, with a cell for recent years."""
    rising = [step * 10**power for power in range(15) for step in (1, 2, 5)]
    years = () if places else (1900, 2050)
    return sorted({0, *rising, *years, *(-cut for cut in rising)})


def date_grid() -> list[int]:
    # Edges must keep to the century in which years of two digits are read, or those turn ambiguous.
    first, last = two_digit_years()
    decades = range(first + 20 - first % 10, last - 5, 10)
    years = (1700, 1800, 1900, first, *decades, last + 1, last + 100)
    return [(date(year, 1, 1) - EPOCH).days for year in years]


def noisy_cuts(
    ask: Callable[[Sequence[int]], Answer], rounds: int, grid: list[int], marks: Marks
) -> tuple[list[int] | None, list[Answer]]:
    """Cuts as `choose_cuts` gives them, or None if under two bins stand out, and the answers."""
    answers = [answer := ask(grid)]
    sure = np.flatnonzero(answer.counts > _SURE * answer.scale)
    if not len(sure):
        return None, answers
    # Among so many cells, only one that touches a sure one is believed on weaker evidence.
    first, last = int(sure[0]), int(sure[-1])
    likely = answer.counts > _LIKELY * answer.scale
    while first > 0 and likely[first - 1]:
        first -= 1
    while last + 1 < len(likely) and likely[last + 1]:
        last += 1
    # A run of cells that look empty becomes one, so that a gap does not hide what lies beyond.
    starts = [cell for cell in range(first, last + 1) if likely[cell] or likely[cell - 1]]
    grid = [*(grid[cell] for cell in starts), grid[last + 1]]
    counts = answer.counts[starts]
    for _ in range(rounds - 1):
        grid = _split(grid, counts / answer.scale, marks)
        answers.append(answer := ask(grid))
        grid, counts = _trimmed(grid, answer)
    cuts = _merged(grid, np.where(counts > _WORTH_KEEPING * answer.scale, counts, 0))
    return (cuts if len(cuts) > 2 else None), answers


def _split(grid: list[int], strengths: NDArray[np.float64], marks: Marks) -> list[int]:
    cuts = set(grid)
    for (start, stop), strength in zip(pairwise(grid), strengths, strict=True):
        # The end cells say where the values stop, which is worth a weaker count.
        outer = strength > _LIKELY and (start == grid[0] or stop == grid[-1])
        pieces = int(min(max(strength / _A_PIECE, 3 * outer), _MOST_PIECES, stop - start))
        for piece in range(1, pieces):
            near = start + (stop - start) * piece // pieces
            slack = (stop - start) // (2 * pieces)
            cuts.add(roundest(near, near - slack + (slack > 0), near + slack, marks))
    return sorted(cuts)


def _trimmed(grid: list[int], answer: Answer) -> tuple[list[int], NDArray[np.int64]]:
    """The sure cells, and beyond them the runs that most outweigh what noise would put there."""
    counts = answer.counts
    gain = counts - _WORTH_KEEPING * answer.scale
    sure = np.flatnonzero(counts >= min(_SURE * answer.scale, counts.max()))
    first = int(sure[0] - np.cumsum(gain[sure[0] :: -1]).argmax())
    last = int(sure[-1] + np.cumsum(gain[sure[-1] :]).argmax())
    return grid[first : last + 2], counts[first : last + 1]


def _merged(grid: list[int], counts: NDArray[np.int64]) -> list[int]:
    if grid[-1] - grid[0] <= SINGLE_VALUES:
        return list(range(grid[0], grid[-1] + 1))
    cuts = {grid[0], grid[-1]}
    rest = counts.copy()
    for cell, (start, stop) in enumerate(pairwise(grid)):
        share = counts[cell] / max(counts.sum(), 1)
        if stop - start == 1 and share >= (COMMON / 3 if start == 0 else COMMON):
            cuts |= {start, stop}
            rest[cell] = 0
    if rest.any():
        bins = bins_for(rest.sum() / counts.sum())
        below = np.cumsum(rest) / rest.sum()
        # One cut more near the top keeps a long tail from widening a bin that holds many rows.
        for share in (*(np.arange(1, bins) / bins), 1 - 1 / (4 * bins)):
            cuts.add(grid[int(np.abs(below - share).argmin()) + 1])
    return sorted(cuts)
