"""The junction tree that lets a model hold a set of tables exactly.

A junction tree is a tree of small groups of columns, called cliques. A distribution that is a
product over the cliques can be fitted and sampled exactly, at a cost that grows with their cells.

A view is a grouping of one column's bins. Each view is a variable of its own, tied to the next
finer view, and a clique holds a column only as finely as it needs. So three bands of a column with
hundreds of values cost three cells. The target is in every clique, as its last axis. A child
table's context, such as its parent's columns, is in none.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from cortec.errors import CortecError
from cortec.limits import MAX_MODEL_CELLS
from cortec.schema.axis import Axes, Axis, cell_count
from cortec.schema.partition import covers, joined, refines
from cortec.schema.resolve import Layout


@dataclass(frozen=True)
class Clique:
    axes: Axes
    parent: int
    """The place of the parent, which comes earlier. The root, at place 0, has -1."""
    separator: Axes


class Tree:
    def __init__(self, layout: Layout, scopes: Iterable[Axes]) -> None:
        self.layout, self.scopes = layout, tuple(scopes)
        rules: defaultdict[tuple[int, ...], list[Axis]] = defaultdict(list)
        for rule in layout.rules:
            rules[tuple(axis.column for axis in rule)].extend(rule)
        apart = {axis.column for axis in layout.outcome} | layout.context
        features = [
            {axis for axis in scope if axis.column not in apart}
            for scope in (*self.scopes, *map(joined, rules.values()), layout.timed, *layout.steered)
        ]
        variables = sorted(
            {axis for axis in layout.axes if axis.column not in apart}.union(*features),
            key=lambda axis: (axis.column, not axis.is_full, -axis.size, axis.group_of),
        )
        number = {axis: place for place, axis in enumerate(variables)}
        edges = [{number[axis] for axis in scope} for scope in features] + _ties(variables)

        def axes_of(members: set[int]) -> Axes:
            return joined(variables[member] for member in sorted(members)) + layout.outcome

        self.cliques = tuple(
            Clique(axes_of(members), parent, axes_of(shared))
            for members, parent, shared in _junction(_eliminate(variables, edges))
        ) or (Clique(layout.outcome, -1, layout.outcome),)
        self.cells = sum(cell_count(clique.axes) for clique in self.cliques)
        self._with_column: defaultdict[int, list[int]] = defaultdict(list)
        self._by_size = sorted(
            range(len(self.cliques)), key=lambda place: cell_count(self.cliques[place].axes)
        )
        for place in self._by_size:
            for axis in self.cliques[place].axes:
                self._with_column[axis.column].append(place)

    def holders(self, axes: Axes) -> list[int]:
        """The cliques that hold a table over `axes`, the smallest first."""
        places = self._with_column[axes[0].column] if axes else self._by_size
        return [place for place in places if covers(self.cliques[place].axes, axes)]

    def require_small(self) -> None:
        if self.cells > MAX_MODEL_CELLS:
            raise CortecError(
                f"The workload and the forbid rules tie so many columns together that the model "
                f"needs over {MAX_MODEL_CELLS:,} cells. Name fewer links, levels or rules, or "
                "use bands in place of whole columns."
            )


def _ties(variables: Sequence[Axis]) -> list[set[int]]:
    """Each coarse view with the smallest view that refines it. A column's own axis sorts first."""
    return [
        {place, next(p for p in range(place - 1, -1, -1) if refines(variables[p], view))}
        for place, view in enumerate(variables)
        if not view.is_full
    ]


def _eliminate(variables: Sequence[Axis], edges: Iterable[set[int]]) -> list[tuple[int, set[int]]]:
    """A greedy order of variable elimination. Each variable comes with its neighbours then."""
    near: list[set[int]] = [set() for _ in variables]
    for edge in edges:
        for member in edge:
            near[member] |= edge - {member}

    def cost(member: int) -> float:
        around = near[member]
        # A variable whose neighbours all meet already adds nothing to the tree.
        if all(len(around & near[other]) == len(around) - 1 for other in around):
            return 0.0
        return _log_cells(tuple(variables[place] for place in sorted(around | {member}))) + 1

    costs = {member: cost(member) for member in range(len(variables))}
    order = []
    while costs:
        member = min(costs, key=costs.__getitem__)
        del costs[member]
        around = near[member]
        order.append((member, around))
        for other in around:
            near[other] = (near[other] | around) - {other, member}
        costs.update((other, cost(other)) for other in around)
    return order


@lru_cache(maxsize=16_384)  # the rounds build many trees that differ by one table
def _log_cells(views: Axes) -> float:
    return sum(math.log(view.size) for view in joined(views))


def _junction(order: Sequence[tuple[int, set[int]]]) -> list[tuple[set[int], int, set[int]]]:
    """(variables, parent, separator) for each maximal clique, parents first."""
    cliques: list[tuple[set[int], int, set[int]]] = []
    turn = {member: place for place, (member, _) in enumerate(order)}
    home: dict[int, int] = {}
    for member, around in reversed(order):
        parent = home[min(around, key=turn.__getitem__)] if around else min(0, len(cliques) - 1)
        if around and cliques[parent][0] == around:
            cliques[parent][0].add(member)
            home[member] = parent
        else:
            home[member] = len(cliques)
            cliques.append((around | {member}, parent, set(around)))
    return cliques
