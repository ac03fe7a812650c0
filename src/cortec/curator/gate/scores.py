"""How much measuring each pair of columns would improve the model: the input of a noisy max.

A candidate's score is the sum over its cells of max(|true count - model's count| - slack, 0),
plus a public bonus. The slack stands for the noise that measuring would add. All are integers.
A row lies in one cell of each candidate and moves that term by at most one, up or down: a score
has sensitivity 1 for each row, and is not monotone.
"""

import itertools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cortec.curator.count.engine import Counter
from cortec.model.junction import Floats
from cortec.model.pairs import offsets
from cortec.schema.axis import Axes, cell_count


@dataclass(frozen=True, eq=False)
class Scoreboard:
    """The candidates and all that their scores depend on but the table. Nothing here is private."""

    views: Axes
    """One view of each column, at which pairs are counted."""
    outcome: Axes
    candidates: NDArray[np.intp]
    """Rows of (first view, second view, 1 if split by outcome)."""
    expected: Floats
    """The model's counts, laid out as `exact_pairs` lays out the table's."""
    slack: int
    bonus: NDArray[np.int64]
    """For each candidate, a head start from what is known before the table is read."""

    def axes(self, candidate: int) -> Axes:
        first, second, by_outcome = self.candidates[candidate]
        return (self.views[first], self.views[second], *(self.outcome if by_outcome else ()))


def exact_pairs(counter: Counter, outcome: Axes, views: Axes) -> NDArray[np.int64]:
    """Counts by (class, place, place), with the places of all views side by side."""
    start = offsets(views)
    pairs = list(itertools.combinations(range(len(views)), 2))
    counted = counter.count([(*outcome, views[a], views[b]) for a, b in pairs])
    matrix = np.zeros((cell_count(outcome), start[-1], start[-1]), dtype=np.int64)
    for (a, b), counts in zip(pairs, counted, strict=True):
        matrix[:, start[a] : start[a + 1], start[b] : start[b + 1]] = counts
    return matrix + matrix.transpose(0, 2, 1)


def scores(board: Scoreboard, exact: NDArray[np.int64]) -> NDArray[np.int64]:
    start = offsets(board.views)[:-1]
    pooled = (exact.sum(axis=0, keepdims=True), board.expected.sum(axis=0, keepdims=True))
    by_kind = []
    for true, expected in (pooled, (exact, board.expected)):
        gain = np.maximum(np.abs(true - np.rint(expected).astype(np.int64)) - board.slack, 0)
        by_kind.append(np.add.reduceat(np.add.reduceat(gain.sum(axis=0), start), start, axis=1))
    first, second, by_outcome = board.candidates.T
    return np.asarray(np.stack(by_kind)[by_outcome, first, second] + board.bonus)
