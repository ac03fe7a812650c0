"""Choosing which columns to measure together, a few at a time, against the model so far."""

import itertools
import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from cortec.curator.gate.meter import Meter
from cortec.curator.methods.board import scoreboard, storable
from cortec.curator.methods.details import sharp_views
from cortec.curator.methods.shares import Shares
from cortec.limits import MAX_MODEL_CELLS
from cortec.model.coarsen import pair_views, whole_views
from cortec.model.dependence import dependence, twins
from cortec.model.distribution import Distribution
from cortec.model.junction import Floats
from cortec.model.tree import Tree
from cortec.schema.axis import Axes, cell_count

_MODEL_CELLS = 100_000  # what links may add, so that a fit stays under a second
_MOST_LINK_CELLS = 2_500
_MOST_WHOLE_CELLS = 20_000  # with a many-valued column kept whole
# In one choice, whose noise takes time for each. Lots are drawn anew for the next choice.
_MOST_COMPETING = 5_000
_RARE = 5  # a bin with fewer rows than this many deviations of noise joins another
_SLACK = 0.5  # the error that is left in a cell after shrinking, in deviations
_WHOLE_SLACK = 1.0  # more, where most cells are too small to shrink well
_NEGLECT = 1.5  # keeps the pay gap in benchmarks/survey.py, and costs other tables nothing


class LinkChooser:
    def __init__(
        self, meter: Meter, model: Distribution, scopes: Sequence[Axes], rows: float, shares: Shares
    ) -> None:
        layout = meter.layout
        deviation = meter.allowance.deviation(shares.chosen_links / shares.links)
        self._meter, self._rows, self._deviation = meter, rows, deviation
        self._lots = np.random.default_rng(0)
        self._room = min(2 * Tree(layout, scopes).cells + _MODEL_CELLS, MAX_MODEL_CELLS)
        merged = pair_views(model, min(_RARE * deviation / rows, 0.05))
        sharp = sharp_views(model, merged, deviation / rows)
        # A pair's table holds one view of each column, so the whole columns make a second family.
        families = [
            [
                axes
                for pair in itertools.combinations([v for v in views if v.size > 1], 2)
                for axes in dict.fromkeys((pair, (*pair, *layout.outcome)))
                if cell_count(axes) <= most
            ]
            for views, most in (
                (merged, _MOST_LINK_CELLS),
                (whole_views(layout, sharp), _MOST_WHOLE_CELLS),
            )
        ]
        families[1] = [a for a in families[1] if not set(a[:2]) <= set(merged)]
        self._families = [storable(meter, family, shares.links) for family in families]
        self._candidates = [axes for family in self._families for axes in family]
        self._views = tuple(dict.fromkeys(v for axes in self._candidates for v in axes[:2]))
        place = {view: number for number, view in enumerate(self._views)}
        self._ends = np.array([(place[a], place[b]) for a, b, *_ in self._candidates]).T

    def choose(
        self, model: Distribution, scopes: Sequence[Axes], count: int, each: Fraction, size: float
    ) -> list[Axes]:
        """Up to `count` links that form no cycle, since the model is not refitted between them.

        `scopes` are the tables released so far, and `each` is the share of one noisy choice.
        Only the part `size` of the candidates, those with the fewest cells, may be chosen.
        """
        if not self._candidates:
            return []
        layout = self._meter.layout
        rows = model.sampled()
        expected = [self._rows * t for own in self._families if own for t in rows.pairs(own)]
        odds = self._log_odds(model) + (self._neglect(scopes) if size < 1 else 0)
        bonus = self._meter.allowance.for_max(each).scale * odds
        cells = np.array([table.size for table in expected])
        small = cells <= np.quantile(cells, size)
        slack = np.repeat([_SLACK, _WHOLE_SLACK], [len(family) for family in self._families])
        board = scoreboard(self._candidates, expected, slack * self._deviation, bonus)
        first, second = self._ends
        # Twins, such as a code and its name, would each ask for the same link to a third column.
        pairs = (t for t in zip(self._candidates, expected, strict=True) if len(t[0]) == 2)
        twin = twins(dependence(pairs), len(layout.axes))
        component = np.array([twin[view.column] for view in self._views])
        between_twins = component[first] == component[second]
        tree = Tree(layout, scopes)
        links: list[Axes] = []
        for _ in range(count):
            fits = self._growth(tree)[first, second] <= max(self._room - tree.cells, 0)
            apart = (component[first] != component[second]) | between_twins
            open_to = np.flatnonzero(small & fits & apart)
            if not len(open_to):
                break
            if len(open_to) > _MOST_COMPETING:
                open_to = np.sort(self._lots.choice(open_to, _MOST_COMPETING, replace=False))
            winner = self._meter.choose(board, open_to, each)
            between_twins &= component[first] != component[first[winner]]
            component[component == component[first[winner]]] = component[second[winner]]
            grown = Tree(layout, [*scopes, *links, self._candidates[winner]])
            if grown.cells <= min(2 * self._room, MAX_MODEL_CELLS):
                tree = grown
                links.append(self._candidates[winner])
        packed = self._pack(links)
        fits_packed = Tree(layout, [*scopes, *packed]).cells <= max(self._room, tree.cells)
        return packed if fits_packed else links

    def _log_odds(self, model: Distribution) -> Floats:
        """How likely each candidate is to be a good one, before the table is read.

        A noisy max weighs a candidate by about exp(score / scale), so these settle only the
        choices that the noise would otherwise settle.
        """
        first, second = self._ends
        # A column that is nearly constant cannot depend much on anything.
        varied = np.array([1 - (model.table((view,)) ** 2).sum() for view in self._views])
        spread = np.log(np.minimum(varied[first], varied[second]) + 0.01)
        # Most dependence is alike in every class, and is cheaper to measure without the outcome.
        by_outcome = np.array([len(axes) - 2 for axes in self._candidates])
        return np.asarray(1.5 * spread - by_outcome)

    def _neglect(self, scopes: Sequence[Axes]) -> Floats:
        """Log-odds in favour of a column that has few links so far, so that none is left alone."""
        layout = self._meter.layout
        partners = np.zeros(len(layout.axes))
        for axes in scopes:
            columns = [axis.column for axis in axes if axis != layout.target]
            partners[columns] += len(columns) - 1
        fewest = partners[[view.column for view in self._views]][self._ends].min(axis=0)
        return np.asarray(-_NEGLECT * np.log1p(fewest))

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
