"""Choosing which columns to measure together, a few at a time, against the model so far."""

import itertools
from collections.abc import Sequence
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from cortec import limits
from cortec.curator.measure import Meter
from cortec.curator.scores import Scoreboard
from cortec.curator.shares import T
from cortec.decode.coarsen import by_class, merge_bins, pair_views
from cortec.decode.model import Model
from cortec.decode.pairs import pair_matrix
from cortec.decode.tree import Tree, covers, joined
from cortec.schema.axis import Axes, cell_count

MODEL_CELLS = int(T("CELLS", 100_000))
"""What chosen links may add to the model, so that it still fits in a fraction of a second."""

_MOST_LINK_CELLS = 2_500
_COARSE_PLACES = int(T("COARSE", 3))


class LinkChooser:
    def __init__(self, meter: Meter, model: Model, rows: float, deviation: float) -> None:
        """`deviation` is that of the noise which a link's counts will get."""
        self._meter, self._rows, self._deviation = meter, rows, deviation
        layout = meter.layout
        self.room = min(2 * model.tree.cells + MODEL_CELLS, limits.MAX_MODEL_CELLS)
        self._views = pair_views(model, min(T("RARE", 2) * deviation / rows, 0.05))
        coarse = [
            merge_bins(layout, view, by_class(model, view), _COARSE_PLACES, 0.0)
            for view in self._views
            if view.size > _COARSE_PLACES + 1
        ]
        self._options = tuple(axis for axis in (*self._views, *coarse) if axis.size > 1)
        self._columns = np.array([axis.column for axis in self._options], dtype=np.intp)
        self._sizes = np.array([axis.size for axis in self._options])
        classes = cell_count(layout.outcome)
        self._candidates = np.array(
            [
                (a, b, by_outcome)
                for (a, first), (b, second) in itertools.permutations(enumerate(self._options), 2)
                for by_outcome in range(1 + (classes > 1))
                if first.column < second.column
                and first.size * second.size * classes**by_outcome <= _MOST_LINK_CELLS
            ],
            dtype=np.intp,
        ).reshape(-1, 3)

    def choose(
        self, model: Model, scopes: Sequence[Axes], count: int, each: Fraction
    ) -> list[Axes]:
        """Up to `count` links that form no cycle, since the model is not refitted between them."""
        layout = self._meter.layout
        if not len(self._candidates):
            return []
        board = Scoreboard(
            self._views,
            self._options,
            layout.outcome,
            self._candidates,
            self._rows * pair_matrix(model, self._views),
            round(T("SLACK", 0.7) * self._deviation),
        )
        first, second = self._columns[self._candidates[:, :2].T]
        component = np.arange(len(layout.axes))
        tree = Tree(layout, scopes)
        links: list[Axes] = []
        for _ in range(count):
            growth = self._growth(tree)[self._candidates[:, 0], self._candidates[:, 1]]
            fits = growth <= max(self.room - tree.cells, 0)
            open_to = np.flatnonzero(fits & (component[first] != component[second]))
            if not len(open_to):
                break
            winner = self._meter.choose(board, open_to, each)
            component[component == component[first[winner]]] = component[second[winner]]
            grown = Tree(layout, [*scopes, *links, board.axes(winner)])
            if grown.cells <= min(3 * self.room, limits.MAX_MODEL_CELLS):
                tree = grown
                links.append(board.axes(winner))
        packed = self._pack(links)
        return (
            packed
            if Tree(layout, [*scopes, *packed]).cells <= max(self.room, tree.cells)
            else links
        )

    def _growth(self, tree: Tree) -> NDArray[np.float64]:
        """About how many cells a link between each two options would add to the model.

        The smaller axis would have to be carried through every clique on the path between them.
        """
        count = len(tree.cliques)
        path = np.zeros((count, count))
        island = np.arange(count)
        for place, clique in enumerate(tree.cliques):
            own = cell_count(clique.axes)
            if place:
                path[place, :place] = path[:place, place] = path[clique.parent, :place] + own
                if clique.separator != tree.layout.outcome:
                    island[place] = island[clique.parent]
            path[place, place] = own
        holders = [tree.holders((option,)) for option in self._options]
        path[island[:, None] != island] = 0
        np.fill_diagonal(path, 0)
        to_clique = np.array([path[own].min(axis=0) for own in holders])
        between = np.array([to_clique[:, own].min(axis=1) for own in holders])
        return np.asarray(between * np.minimum.outer(self._sizes, self._sizes) / 2)

    def _pack(self, links: Sequence[Axes]) -> list[Axes]:
        """Join two links that share a column into one table of three, where that is no noisier.

        The joint table gets both shares, and its third pair and its three-way cells come free.
        """
        outcome = self._meter.layout.outcome
        packed, waiting = [], list(links)
        while waiting:
            link = waiting.pop(0)
            unions = {}
            for other in waiting:
                features = {axis for axis in (*link, *other) if (axis,) != outcome}
                columns = {axis.column for axis in features}
                finest = tuple(
                    max((a for a in features if a.column == c), key=lambda a: a.size)
                    for c in sorted(columns)
                )
                if len(columns) == 3 and covers(finest, joined(features)):
                    by_outcome = outcome and outcome[0] in (*link, *other)
                    unions[other] = (*finest, *(outcome if by_outcome else ()))

            def blowup(other: Axes) -> float:
                return cell_count(unions[other]) / (cell_count(link) * cell_count(other)) ** 0.5

            best = min(unions, key=blowup, default=None)
            if (
                best is not None
                and cell_count(unions[best]) <= _MOST_LINK_CELLS
                and (
                    blowup(best) <= T("PACK", 4) / (2 if self._meter.allowance.concentrated else 1)
                    or cell_count(unions[best]) * self._deviation <= T("CHEAP", 0.05) * self._rows
                )
            ):
                waiting.remove(best)
                link = unions[best]
            packed.append(link)
        return packed
