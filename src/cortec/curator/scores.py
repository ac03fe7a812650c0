"""How much measuring each pair of columns would improve the model: the input of a noisy max.

A candidate's score is the sum over its cells of max(|true count - model's count| - slack, 0),
plus a public bonus. The slack stands for the noise that measuring would add. All are integers.
A row lies in one cell of each candidate and moves that term by at most one, up or down: a score
has sensitivity 1 for each row, and is not monotone.
"""

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from cortec.curator.count.engine import Counter
from cortec.decode.model import Floats
from cortec.decode.pairs import offsets
from cortec.decode.tree import coarsening
from cortec.schema.axis import Axes, cell_count
from cortec.schema.resolve import Layout


@dataclass(frozen=True, eq=False)
class Scoreboard:
    """The candidates and all that their scores depend on but the table. Nothing here is private."""

    views: Axes
    """One view of each column, at which pairs are counted."""
    options: Axes
    """The axes that a link may use: each of `views`, and coarser views of them."""
    outcome: Axes
    candidates: NDArray[np.intp]
    """Rows of (first option, second option, 1 if split by outcome)."""
    expected: Floats
    """The model's counts, laid out as `exact_pairs` lays out the table's."""
    slack: int

    def axes(self, candidate: int) -> Axes:
        first, second, by_outcome = self.candidates[candidate]
        return (self.options[first], self.options[second], *(self.outcome if by_outcome else ()))

    @cached_property
    def _merging(self) -> Floats:
        """A 1 where a place of a view falls in a place of an option."""
        rows, columns = offsets(self.views), offsets(self.options)
        place = {view.column: i for i, view in enumerate(self.views)}
        matrix = np.zeros((rows[-1], columns[-1]))
        for option, first in zip(self.options, columns, strict=False):
            own = place[option.column]
            matrix[np.arange(*rows[own : own + 2]), first + coarsening(self.views[own], option)] = 1
        return matrix

    def on_options(self, pairs: Floats | NDArray[np.int64]) -> Floats:
        # Exact for counts: they are whole numbers far below 2^53, and so are all partial sums.
        return np.asarray(self._merging.T @ pairs.astype(np.float64) @ self._merging)


def exact_pairs(counter: Counter, layout: Layout, views: Axes) -> NDArray[np.int64]:
    """Counts by (class, place, place), with the places of all views side by side."""
    start = offsets(views)
    pairs = list(itertools.combinations(range(len(views)), 2))
    counted = counter.count([(*layout.outcome, views[a], views[b]) for a, b in pairs])
    matrix = np.zeros((cell_count(layout.outcome), start[-1], start[-1]), dtype=np.int64)
    for (a, b), counts in zip(pairs, counted, strict=True):
        matrix[:, start[a] : start[a + 1], start[b] : start[b + 1]] = counts
    return matrix + matrix.transpose(0, 2, 1)


def scores(board: Scoreboard, exact: NDArray[np.int64]) -> NDArray[np.int64]:
    true, expected = board.on_options(exact).astype(np.int64), board.on_options(board.expected)
    start = offsets(board.options)[:-1]
    by_kind = []
    for have, want in ((true.sum(axis=0)[None], expected.sum(axis=0)[None]), (true, expected)):
        gain = np.maximum(np.abs(have - np.rint(want).astype(np.int64)) - board.slack, 0)
        by_kind.append(np.add.reduceat(np.add.reduceat(gain.sum(axis=0), start), start, axis=1))
    first, second, by_outcome = board.candidates.T
    return np.asarray(np.stack(by_kind)[by_outcome, first, second])
