"""A copula that correlates numbers inside their bins. It reads only the model, so costs no budget.

Each number has a latent score, of which its bin gives only a range. The scores' correlations are
fitted to the model's bins by stochastic EM. A row's scores are then drawn given their ranges, and
only set the order of the values inside a bin, so no column's own distribution changes. The scores
are logistic, not normal, because logistic quantiles need no special function.
"""

from collections.abc import Mapping

import numpy as np

from cortec.model.numeric import SEED, Codes, Floats, one_blas_thread
from cortec.schema.resolve import Layout

# A column is coupled only if the others explain this much of its score's variance. With less, they
# say almost nothing about where it lies inside its bin.
_LEAST_EXPLAINED = 0.4
_MOST_COLUMNS = 20  # the time of a draw grows with the square of this
_DEVIATION = np.pi / np.sqrt(3)  # the standard deviation of the standard logistic distribution


class Coupling:
    @one_blas_thread()
    def __init__(self, layout: Layout, shares: Mapping[int, Floats], codes: Codes) -> None:
        """`shares` are each number's histogram, and `codes` are a few thousand rows to fit on."""
        self._ranges = {}
        for index, histogram in shares.items():
            column = layout.columns[index]
            inside = histogram[: len(column.spans)] + 1e-9
            ends = _logit(np.clip(np.cumsum([0, *inside]) / inside.sum(), 1e-6, 1 - 1e-6))
            # A special or missing value may lie anywhere.
            self._ranges[index] = np.tile(ends[[0, -1], None], column.size)
            self._ranges[index][:, : len(inside)] = ends[:-1], ends[1:]
        self._columns = list(self._ranges) if len(self._ranges) > 1 else []
        if not self._columns:
            return
        rng = np.random.default_rng(SEED + 2)
        self._precision = np.eye(len(self._columns)) / _DEVIATION**2
        scores = self._scores(codes, None, 1, rng)
        explained = 1 - 1 / np.diag(_inverse(np.asarray(np.corrcoef(scores))))
        kept = [
            p for p in np.argsort(-explained)[:_MOST_COLUMNS] if explained[p] > _LEAST_EXPLAINED
        ]
        self._columns = [self._columns[place] for place in kept] if len(kept) > 1 else []
        scores = scores[kept]
        for _ in range(20 if self._columns else 0):
            self._precision = _inverse(scores @ scores.T / scores.shape[1])
            scores = self._scores(codes, scores, 1, rng)

    @one_blas_thread()
    def draw(self, codes: Codes, rng: np.random.Generator) -> dict[int, Floats]:
        """Each row's latent score, for each coupled column."""
        if not self._columns:
            return {}
        return dict(zip(self._columns, self._scores(codes, None, 3, rng), strict=True))

    def _scores(
        self, codes: Codes, start: Floats | None, sweeps: int, rng: np.random.Generator
    ) -> Floats:
        """Gibbs sampling: redraw each column's scores given the others, inside their ranges."""
        ranges = [self._ranges[index][:, codes[index]] for index in self._columns]
        scores = start
        if scores is None:
            scores = np.array([_within(limits, 0.0, 1.0, rng) for limits in ranges])
        for _ in range(sweeps):
            for place, limits in enumerate(ranges):
                weights = self._precision[place]
                centre = scores[place] - weights @ scores / weights[place]
                scores[place] = _within(limits, centre, weights[place] ** -0.5 / _DEVIATION, rng)
        return scores


def _within(
    ranges: Floats, centre: Floats | float, scale: float, rng: np.random.Generator
) -> Floats:
    """A logistic draw for each row, given that it lies in the row's range."""
    low, high = ranges
    # Far out the tail is exponential whatever the centre, so this clip only prevents underflow.
    centre = np.clip(centre, low - 12 * scale, high + 12 * scale)
    first, last = (np.tanh((end - centre) / (2 * scale)) for end in (low, high))
    drawn = np.clip(first + (last - first) * rng.random(len(low)), -1 + 1e-15, 1 - 1e-15)
    return np.asarray(np.clip(centre + 2 * scale * np.arctanh(drawn), low, high))


def _logit(shares: Floats) -> Floats:
    return np.asarray(np.log(shares / (1 - shares)))


def _inverse(moments: Floats) -> Floats:
    return np.asarray(np.linalg.inv(moments + 1e-4 * np.eye(len(moments))))
