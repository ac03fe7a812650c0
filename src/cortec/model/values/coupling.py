"""Letting values move together inside their bins, at no cost in privacy.

Each number is read as a latent score, of which its bin gives only a range. The scores' correlations
are fitted to the model's bins, by stochastic EM. A row's scores are then drawn given their ranges,
and their order inside a bin is the order of the values. So no column's own distribution changes.
The latent law is logistic, whose quantiles need no special function.
"""

from collections.abc import Mapping

import numpy as np

from cortec.model.numeric import SEED, Codes, Floats, one_blas_thread
from cortec.schema.resolve import Layout

_LEAST_EXPLAINED = 0.4  # of a score's variance: under this, its place in a bin is as good as free
_MOST_COLUMNS = 20  # a draw costs their square
_DEVIATION = np.pi / np.sqrt(3)  # of the standard logistic


class Coupling:
    @one_blas_thread()
    def __init__(self, layout: Layout, shares: Mapping[int, Floats], codes: Codes) -> None:
        """`shares` are those of each number's bins, and `codes` a few thousand rows to fit on."""
        self._ranges = {}
        for index, own in shares.items():
            column = layout.columns[index]
            inside = own[: len(column.spans)] + 1e-9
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
        """For each column that moves with others, each row's score."""
        if not self._columns:
            return {}
        return dict(zip(self._columns, self._scores(codes, None, 3, rng), strict=True))

    def _scores(
        self, codes: Codes, start: Floats | None, sweeps: int, rng: np.random.Generator
    ) -> Floats:
        ranges = [self._ranges[index][:, codes[index]] for index in self._columns]
        scores = start
        if scores is None:
            scores = np.array([_within(own, 0.0, 1.0, rng) for own in ranges])
        for _ in range(sweeps):
            for place, own in enumerate(ranges):
                weights = self._precision[place]
                centre = scores[place] - weights @ scores / weights[place]
                scores[place] = _within(own, centre, weights[place] ** -0.5 / _DEVIATION, rng)
        return scores


def _within(
    ranges: Floats, centre: Floats | float, scale: float, rng: np.random.Generator
) -> Floats:
    """A logistic draw for each row, given that it lies in the row's range."""
    low, high = ranges
    # Beyond a few scales the tail is exponential, and has the same shape wherever its centre is.
    centre = np.clip(centre, low - 12 * scale, high + 12 * scale)
    first, last = (np.tanh((end - centre) / (2 * scale)) for end in (low, high))
    drawn = np.clip(first + (last - first) * rng.random(len(low)), -1 + 1e-15, 1 - 1e-15)
    return np.asarray(np.clip(centre + 2 * scale * np.arctanh(drawn), low, high))


def _logit(shares: Floats) -> Floats:
    return np.asarray(np.log(shares / (1 - shares)))


def _inverse(moments: Floats) -> Floats:
    return np.asarray(np.linalg.inv(moments + 1e-4 * np.eye(len(moments))))
