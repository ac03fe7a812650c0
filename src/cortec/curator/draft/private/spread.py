"""Estimating the distribution of a column of numbers or dates from noisy histograms.

The first histogram has a fixed grid that spans every magnitude. Each later one is cut at the
quantiles of a fit to all the earlier ones, as finely as their noise allows. Values are in ticks
(see `draft/edges.py`), and nothing is read but the noisy answers.
"""

from collections.abc import Sequence
from datetime import date

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import nnls

from cortec.curator.draft.edges import date_marks, number_marks, roundest, stepped_marks
from cortec.curator.draft.private.tally import SURE
from cortec.curator.kinds import MAX_TICK, YEARS, Kind, Reading, two_digit_years
from cortec.model.numeric import Floats
from cortec.schema.edge import EPOCH

# These three are in standard deviations of the noise on one count.
_WORTH_KEEPING = 1.0  # the mean that a run of cells needs, beside a cell that is sure to hold rows
_A_PIECE = 3  # what each cell of the next histogram should hold
_AN_END = 1.5  # what its outer cells should hold. With less, noise would push them ever outwards.
_MOST_PIECES = 32  # cells in a histogram, which is finer than the ten or so bins that are kept
_REACH = 3  # an outer cell's width, as a multiple of its distance from the median
_MONTHS = (1900 * 12, 2101 * 12)


class Spread:
    """The distribution of the unnamed values, of which there are `rows`, give or take `noise`."""

    def __init__(self, reading: Reading, rows: float, noise: float) -> None:
        self.reading, self._rows = reading, rows
        self._numbers = reading.kind == Kind.NUMBER
        self._unit = 1 if self._numbers else 10**6  # the log scale is about linear below this
        self.noise = np.inf
        """The standard deviation of a count that is averaged over all the histograms so far."""
        self._counted: list[tuple[float, float, float, float]] = [(-np.inf, np.inf, rows, noise)]
        """Each cell's start, stop, noisy rows and their deviation."""
        self.cuts: list[int] = []
        self.masses: Floats = np.zeros(0)
        """The fitted rows between each two cuts. The two outer cells take all beyond."""
        self.marks = {Kind.NUMBER: number_marks, Kind.MONTH: stepped_marks((1, 3, 6, 12, 60))}.get(
            reading.kind, date_marks
        )

    def next_cuts(self, scale: float) -> list[int]:
        """The cuts for the next histogram, whose noise will have this standard deviation."""
        if not self.cuts:
            return _first_grid(self.reading, self._rows / scale)
        rows = max(float(self.masses.sum()), 1e-9)
        pieces = int(np.clip(rows / (_A_PIECE * scale), 3, _MOST_PIECES))
        # Cells in the tails may hold fewer rows, because they show where the values end.
        tails = max(_AN_END * scale / rows, 1e-4) * 3.0 ** np.arange(7)
        tails = tails[tails < 0.7 / pieces]
        levels = np.sort([0, *tails, *np.arange(1, pieces) / pieces, *1 - tails, 1])
        cuts = {self.cuts[0], self.cuts[-1], *({0, 1} & {*self.cuts})}
        for before, level, after in zip(levels, levels[1:], levels[2:], strict=False):
            low, near, high = map(
                self.quantile, ((2 * level + before) / 3, level, (2 * level + after) / 3)
            )
            cuts.add(roundest(near, low, high, self.marks))
        return sorted(cuts)

    def add(self, cuts: Sequence[int], counts: Floats, scale: float) -> None:
        """Take in a noisy histogram, and refit all of them by non-negative least squares."""
        bounds = [-np.inf, *cuts[1:-1], np.inf]
        cells, inner = range(len(counts)), {*cuts[1:-1], *self.cuts[1:-1]}
        if not self.cuts:
            first, last = self._window(cuts, counts / scale)
            cells, inner = range(first, last + 1), set(cuts[first : last + 2])
        self._counted += [(bounds[c], bounds[c + 1], counts[c], scale) for c in cells]
        self.noise = float((self.noise**-2 + scale**-2) ** -0.5)
        starts = np.array([-np.inf, *sorted(inner)])
        low, high, rows, noise = np.array(self._counted).T
        inside = (low[:, None] <= starts) & (starts < high[:, None])
        # The last fit is a prior. Without it, noise would pile rows into narrow and far cells.
        before = np.diff([0, *self.below(sorted(inner), []), self.masses.sum()])
        doubt = before + scale / 2
        doubt[[0, -1]] += np.where(counts[[0, -1]] > _A_PIECE * scale, np.inf, 0)
        if not self.cuts:
            doubt[1:-1] = np.inf
        terms = np.vstack([inside / noise[:, None], np.diag(1 / doubt)])
        self.masses = nnls(terms, [*rows / noise, *before / doubt], maxiter=100 * len(starts))[0]
        self.cuts = [min(inner, default=cuts[0]) - 1, *sorted(inner), max(inner, default=0) + 1]
        middle = self.quantile(0.5)
        # If most rows lie in an outer cell, the search began in the wrong place and must go far.
        lost = self.masses[[0, -1]] > max(self.masses.sum() / 3, _A_PIECE * scale)
        for (place, side), astray in zip(((0, -1), (-1, 1)), lost, strict=True):
            end = self.cuts[place - side]
            for _ in range(3 if astray else 1):
                end = self.cuts[place] = self.beyond(
                    end, 0 if astray and self._numbers else middle, side
                )

    def _window(self, cuts: Sequence[int], counts: Floats) -> tuple[int, int]:
        """The first and last cell of the first grid that hold rows. `counts` are in deviations.

        Most cells are empty, so a weak count is believed only beside one that is sure. If none is
        sure, the largest count is taken, with a preference for small positive numbers.
        """
        sure = np.flatnonzero(counts >= SURE)
        if not len(sure):
            far = np.log10(np.abs(cuts[:-1]) + 1.0) + 4 * (np.array(cuts[:-1]) < 0)
            odds = counts.clip(0) ** 2 / 2 - far * self._numbers
            sure = odds.argmax(keepdims=True)
        gain = counts - _WORTH_KEEPING
        first = int(sure[0] - np.cumsum(gain[sure[0] :: -1]).argmax())
        return first, int(sure[-1] + np.cumsum(gain[sure[-1] :]).argmax())

    def quantile(self, level: float) -> int:
        """Inside a cell, numbers are taken to lie evenly on a logarithmic scale."""
        below = np.cumsum([0, *self.masses + 1e-9])
        found = self._unit * np.sinh(np.interp(level * below[-1], below, self._warped(self.cuts)))
        return int(np.clip(round(found), self.cuts[0], self.cuts[-1]))

    def below(self, cuts: Sequence[int], taken: Sequence[int]) -> Floats:
        """The rows under each cut. Hardly any of them lie on the `taken` ticks."""

        def free(ticks: Sequence[int]) -> Floats:
            return self._warped(ticks - 0.99 * np.searchsorted(sorted(taken), ticks))

        if not self.cuts:
            return np.zeros(len(cuts))
        return np.asarray(np.interp(free(cuts), free(self.cuts), np.cumsum([0, *self.masses])))

    def _warped(self, ticks: ArrayLike) -> Floats:
        return np.asarray(np.arcsinh(np.divide(ticks, self._unit)))

    def beyond(self, end: int, middle: int, side: int, most: float = np.inf) -> int:
        """A round tick far past `end`, above it if `side` is 1 and else below. Walls stop it."""
        way = _REACH * max(abs(end - middle), 10**self.reading.places // self.reading.step, 1)
        way, grid = int(min(way, most)), _first_grid(self.reading, np.inf)
        near, far = (min(max(end + times * side * way, grid[0]), grid[-1]) for times in (1, 2))
        found = roundest(near, min(near, far), max(near, far), self.marks)
        for wall in self.walls:
            if side * end < side * wall < side * found:
                found = wall
        return found if side * found > side * end else end + side

    @property
    def walls(self) -> tuple[int, int]:
        """Limits that bins cross only on clear evidence. Numbers are seldom negative, and dates
        must keep to one century for years of two digits to be read without doubt."""
        if self.reading.kind in (Kind.NUMBER, Kind.MONTH):
            return 0, 2 * MAX_TICK
        first, last = two_digit_years()
        return _day(first), _day(last + 1)


def _day(year: int) -> int:
    return (date(year, 1, 1) - EPOCH).days


def _first_grid(reading: Reading, clarity: float) -> list[int]:
    """`clarity` is the number of rows over the noise's deviation. More allows a finer grid."""
    if reading.kind == Kind.MONTH:
        return list(range(_MONTHS[0], _MONTHS[1] + 120, 120))
    if reading.kind != Kind.NUMBER:
        first, last = two_digit_years()
        decades = range(first + 20 - first % 10, last - 5, 10)
        return [*map(_day, (YEARS[0], 1800, 1900, first, *decades, last + 1, YEARS[1]))]
    # Powers of ten come first, then the steps between them, and negative numbers last.
    ranked = sorted(
        (power + 3 * (digit > 1) + 7 * (sign < 0), sign * digit * 10**power)
        for power in range(14)
        for digit in (1, 2, 5)
        for sign in (1, -1)
        if 10 * digit * 10**power * reading.step <= MAX_TICK
    )
    cuts = {0, *(cut for _, cut in ranked[: int(np.clip(2 * clarity, 10, len(ranked)))])}
    cuts |= {1900, 2050} if 2000 in cuts and not reading.places else set()
    return [min(10 * min(cuts), -10), *sorted(cuts), 10 * max(cuts)]
