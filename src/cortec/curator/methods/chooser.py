"""Choosing the next tables to measure, by how far the model so far is from their real counts.

The score of a candidate is defined in `gate/scores.py`, and a noisy max picks among the scores.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from cortec import limits
from cortec.curator.gate.meter import Meter
from cortec.curator.gate.scores import Scoreboard
from cortec.curator.methods.candidates import candidates
from cortec.model.distribution import Distribution
from cortec.model.rows.tables import Tables
from cortec.model.tree.cliques import Tree
from cortec.release.mechanism import Purpose
from cortec.schema.amount import Amount
from cortec.schema.axis import Axes

_TREE_CELLS = 100_000  # that links may add to the junction tree, so that a fit stays under a second
_MOST_COMPETING = 5_000  # candidates in one choice, since each takes time in the noisy max
# After denoising, a measured cell is still off by about this many standard deviations of its noise.
# A cell that the model already has as close as that adds nothing to a candidate's score.
_SLACK = 0.45
# An incidental column only helps to draw the others, as a row's position or a copy of an earlier
# row does. Analysts do not ask about it, so its tables must be this many times as wrong to score.
_INCIDENTAL = 3


class Growth:
    """Decides which chosen tables the junction tree has room for.

    Any other is called a crossing, and is fitted by editing sampled rows.
    """

    def __init__(self, tree: Tree, earlier: Sequence[Axes] = ()) -> None:
        """The `earlier` tables, of a release that is being extended, take up room first."""
        self.tree = Tree(tree.layout, [*tree.scopes, *earlier]) if earlier else tree
        self._misses = 0
        # Drawing each row of a child table takes a pass over the whole tree, which must stay small.
        more = _TREE_CELLS // (20 if tree.layout.context else 1)
        self._room = max(min(2 * tree.cells + more, limits.MAX_MODEL_CELLS), self.tree.cells)

    @property
    def full(self) -> bool:
        """Whether so many tables found no room that it is not worth trying another."""
        return 2 * self._misses > len(self.tree.layout.features)

    def holds(self, axes: Axes) -> bool:
        return bool(self.tree.holders(self.tree.layout.drawn(axes)))

    def purpose(self, axes: Axes) -> Purpose:
        """Take the table into the tree if there is room."""
        if self.holds(axes) or not self.full:
            grown = Tree(self.tree.layout, [*self.tree.scopes, axes])
            if grown.cells <= self._room:
                self.tree = grown
                return "link"
        self._misses += 1
        return "crossing"


class Chooser:
    def __init__(
        self,
        meter: Meter,
        model: Distribution,
        amount: Amount,
        rows: float,
        deviation: float,
        count: int,
    ) -> None:
        """For `count` tables of `rows` in all, whose cells will have noise of this `deviation`."""
        self._meter, self._amount, self._rows, self._deviation = meter, amount, rows, deviation
        self._candidates = candidates(model, deviation / rows, count * meter.among)
        self._tables, self._lots = Tables(self._candidates), np.random.default_rng(0)
        linked = ([a.column for a in axes if a != model.layout.target] for axes in self._candidates)
        self._columns = np.array([[*two, two[-1]][:3] for two in linked], np.intp).reshape(-1, 3).T
        self._discounts = [
            _INCIDENTAL if any(axis.column in model.layout.incidental for axis in axes) else 1
            for axes in self._candidates
        ]

    def choose(
        self, model: Distribution, growth: Growth, shares: Sequence[Fraction], *, early: bool
    ) -> dict[Axes, Purpose]:
        """Up to one table for each of these shares of the budget, by a noisy max.

        Tables with incidental columns are large, and would soon fill the tree. An `early` round is
        therefore kept for pairs of the other columns, on which most analyses rest.
        """
        if not self._candidates:
            return {}
        layout, codes = model.layout, model.stand_in()
        expected = self._tables.count(codes) * (self._rows / codes.shape[1])
        # The model's own rows are a sample, whose chance errors are no reason to measure.
        slack = _SLACK * np.sqrt(self._deviation**2 + expected * self._rows / codes.shape[1])
        slack *= np.repeat(self._discounts, self._tables.sizes)
        expected, slack = (np.rint(cells).astype(np.int64) for cells in (expected, slack))
        board = Scoreboard(self._candidates, expected, slack, self._amount)
        usable, (_, second, third) = np.ones(len(self._candidates), np.bool_), self._columns
        if layout.context and growth.full:
            usable = np.array([growth.holds(axes) for axes in self._candidates])
        plain = usable & np.equal(self._discounts, 1) & (second == third)
        if early and layout.incidental - layout.context and plain.any():
            usable = plain
        # One other thread fits each winner into the tree, in order, while the next is chosen.
        with ThreadPoolExecutor(1) as pool:
            winners = self._winners(board, usable, shares)
            placed = [(axes, pool.submit(growth.purpose, axes)) for axes in winners]
        chosen = {axes: purpose.result() for axes, purpose in placed}
        # The rows of a child table come from the tree alone, so a crossing is of no use there.
        return {axes: kind for axes, kind in chosen.items() if kind == "link" or not layout.context}

    def _winners(
        self, board: Scoreboard, usable: NDArray[np.bool_], shares: Sequence[Fraction]
    ) -> Iterator[Axes]:
        # The model is not fitted again within a round. So two columns that this round has linked,
        # even through a third, are not offered together: the chosen tables may have corrected them.
        layout = self._meter.layout
        joined, (a, b, c) = np.eye(len(layout.axes), dtype=np.bool_), self._columns
        for share in shares:
            open_to = np.flatnonzero(
                usable & ~(joined[a, b] | joined[a, c] | joined[b, c] & (b != c))
            )
            if not len(open_to):
                break
            if len(open_to) > _MOST_COMPETING:
                open_to = np.sort(self._lots.choice(open_to, _MOST_COMPETING, replace=False))
            winner = self._meter.choose(board, open_to, share)
            yield self._candidates[winner]
            group = self._columns[:, winner]
            # If the model has an incidental column's histogram wrong, every table with that column
            # looks wrong. So a round takes only one of them.
            once = list(layout.incidental & layout.context & set(group.tolist()))
            usable &= ~np.isin(self._columns, once).any(axis=0)
            if len(shares) < len(layout.features):  # a longer round would run out of columns
                group = np.flatnonzero(joined[group].any(axis=0))
            joined[np.ix_(group, group)] = True
