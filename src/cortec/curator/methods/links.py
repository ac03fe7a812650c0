"""Choosing which columns to measure together, a few at a time, against the model so far."""

import itertools
import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from cortec.curator.gate.meter import Meter
from cortec.curator.gate.scores import Scoreboard
from cortec.curator.methods.shares import Shares
from cortec.limits import MAX_MODEL_CELLS, MAX_RELEASE_BYTES
from cortec.model.coarsen import pair_views
from cortec.model.distribution import Distribution
from cortec.model.junction import Floats
from cortec.model.tree import Tree
from cortec.release.mechanism import store
from cortec.schema.axis import Axes, cell_count

_MODEL_CELLS = 100_000  # what links may add, so that a fit stays under a second
_MOST_LINK_CELLS = 2_500
_RARE = 5  # a bin with fewer rows than this many deviations of noise joins another
_SLACK = 0.5  # the error that is left in a cell after shrinking, in deviations


def _text(meter: Meter, axes: Axes) -> int:
    return sum(len(axis.model_dump_json().encode()) for axis in store(axes, meter.layout))


class LinkChooser:
    def __init__(
        self, meter: Meter, model: Distribution, scopes: Sequence[Axes], rows: float, shares: Shares
    ) -> None:
        deviation = meter.allowance.deviation(shares.chosen_links / shares.links)
        self._meter, self._rows, self._deviation = meter, rows, deviation
        self._room = min(2 * Tree(meter.layout, scopes).cells + _MODEL_CELLS, MAX_MODEL_CELLS)
        views = pair_views(model, min(_RARE * deviation / rows, 0.05))
        self._views = tuple(view for view in views if view.size > 1)
        classes = cell_count(meter.layout.outcome)
        # A link's labels are stored three times, and the release must stay small enough to load.
        room = MAX_RELEASE_BYTES // 9 // shares.links - _text(meter, meter.layout.outcome)
        text = [_text(meter, (view,)) for view in self._views]
        self._candidates = np.array(
            [
                (a, b, by_outcome)
                for (a, first), (b, second) in itertools.combinations(enumerate(self._views), 2)
                for by_outcome in range(1 + (classes > 1))
                if first.size * second.size * classes**by_outcome <= _MOST_LINK_CELLS
                and text[a] + text[b] <= room
            ],
            dtype=np.intp,
        )

    def choose(
        self, model: Distribution, scopes: Sequence[Axes], count: int, each: Fraction
    ) -> list[Axes]:
        """Up to `count` links that form no cycle, since the model is not refitted between them.

        `scopes` are the tables released so far, and `each` is the share of one noisy choice.
        """
        if not len(self._candidates):
            return []
        layout = self._meter.layout
        bonus = self._meter.allowance.for_max(each).scale * self._log_odds(model)
        board = Scoreboard(
            self._views,
            layout.outcome,
            self._candidates,
            self._rows * model.pairs(self._views),
            round(_SLACK * self._deviation),
            np.rint(bonus).astype(np.int64),
        )
        first, second, _ = self._candidates.T
        component = np.arange(len(self._views))
        tree = Tree(layout, scopes)
        links: list[Axes] = []
        for _ in range(count):
            fits = self._growth(tree)[first, second] <= max(self._room - tree.cells, 0)
            open_to = np.flatnonzero(fits & (component[first] != component[second]))
            if not len(open_to):
                break
            winner = self._meter.choose(board, open_to, each)
            component[component == component[first[winner]]] = component[second[winner]]
            grown = Tree(layout, [*scopes, *links, board.axes(winner)])
            if grown.cells <= min(2 * self._room, MAX_MODEL_CELLS):
                tree = grown
                links.append(board.axes(winner))
        packed = self._pack(links)
        fits_packed = Tree(layout, [*scopes, *packed]).cells <= max(self._room, tree.cells)
        return packed if fits_packed else links

    def _log_odds(self, model: Distribution) -> Floats:
        """How likely each candidate is to be a good one, before the table is read.

        A noisy max weighs a candidate by about exp(score / scale), so these settle only the
        choices that the noise would otherwise settle.
        """
        first, second, by_outcome = self._candidates.T
        # A column that is nearly constant cannot depend much on anything.
        varied = np.array([1 - (model.table((view,)) ** 2).sum() for view in self._views])
        spread = np.log(np.minimum(varied[first], varied[second]) + 0.01)
        # Most dependence is alike in every class, and is cheaper to measure without the outcome.
        return np.asarray(1.5 * spread - by_outcome)

    def _growth(self, tree: Tree) -> NDArray[np.float64]:
        """About how many cells a link between each two views would add to the model.

        The smaller view would have to be carried through every clique on the path between them.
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
        path[island[:, None] != island] = 0
        np.fill_diagonal(path, 0)
        holders = [tree.holders((view,)) for view in self._views]
        to_clique = np.array([path[own].min(axis=0) for own in holders])
        between = np.array([to_clique[:, own].min(axis=1) for own in holders])
        sizes = [view.size for view in self._views]
        return np.asarray(between * np.minimum.outer(sizes, sizes) / 2)

    def _pack(self, links: Sequence[Axes]) -> list[Axes]:
        """Join two links that share a column into one table of three, where that costs little.

        The joint table gets both shares, and its third pair and its three-way cells come free.
        """
        packed, waiting = [], list(links)
        while waiting:
            link = waiting.pop(0)
            unions = {other: union for other in waiting if (union := self._union(link, other))}
            if unions:
                partner = min(unions, key=lambda other: cell_count(unions[other]))
                waiting.remove(partner)
                link = unions[partner]
            packed.append(link)
        return packed

    def _union(self, first: Axes, second: Axes) -> Axes | None:
        target = self._meter.layout.target
        union = tuple(sorted({*first, *second}, key=lambda axis: (axis == target, axis.column)))
        cells = cell_count(union)
        if len(set(union) - {target}) != 3 or cells > _MOST_LINK_CELLS:
            return None
        # Twice the share divides the noise's variance by 4, or by 2 under zCDP. Summing the joint
        # table back to a pair multiplies it by the number of cells in each sum.
        summed = cells / math.sqrt(cell_count(first) * cell_count(second))
        little_noisier = summed <= 1.5 * (2 if self._meter.allowance.concentrated else 4)
        negligible = cells * self._deviation <= 0.05 * self._rows
        return union if little_noisier or negligible else None
