"""A distribution over all rows of bins, held as the marginals of a junction tree's cliques."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cortec.errors import CortecError
from cortec.model.numeric import Codes, Floats, ratio, sums
from cortec.model.tree.cliques import Tree
from cortec.schema.axis import Axes, cell_count, shape_of
from cortec.schema.partition import Index, cell_index


@dataclass(frozen=True, eq=False)
class View:
    """A table as a partition of one clique's cells."""

    clique: int
    index: Index
    size: int


class Model:
    """Starts as the uniform distribution over the rows that no rule forbids.

    A change to one clique reaches the others lazily. Only the clique in focus is sure to be up to
    date, and moving the focus passes messages along the way, as in the Hugin algorithm.
    """

    def __init__(self, tree: Tree) -> None:
        tree.require_small()
        self.tree, self.layout = tree, tree.layout
        cliques = tree.cliques
        self.own_separator = [cell_index(c.axes, c.separator) for c in cliques]
        self.parent_separator = [
            cell_index(cliques[max(c.parent, 0)].axes, c.separator) for c in cliques
        ]
        self._allowed = [np.ones(cell_count(c.axes)) for c in cliques]
        # A rule that names a parent's column is applied when a row is drawn, in `conditional.py`.
        for rule in (rule for rule in self.layout.rules if not self.layout.given(rule)):
            view = self.view(rule)
            self._allowed[view.clique][view.index == view.size - 1] = 0
        self.reset()
        if not self._beliefs[0].any():
            raise CortecError("The forbid rules leave no possible row. Remove or narrow one.")

    def reset(self, potentials: Sequence[Floats] | None = None) -> None:
        """Become the distribution proportional to the product of one potential a clique."""
        factors = potentials or [np.ones(1)] * len(self._allowed)
        self._beliefs = [mask * p for mask, p in zip(self._allowed, factors, strict=True)]
        self._separators = [np.ones(cell_count(c.separator)) for c in self.tree.cliques]
        for child in range(len(self._beliefs) - 1, 0, -1):
            self._pass(child, upward=True)
            self._normalise(self.tree.cliques[child].parent)
        self._normalise(0)
        self._focus, self._settled = 0, False

    def view(self, axes: Axes) -> View:
        """The table over `axes`, which the tree must hold in one clique."""
        clique = self.tree.holders(axes)[0]
        return View(clique, cell_index(self.tree.cliques[clique].axes, axes), cell_count(axes))

    def marginal(self, view: View) -> Floats:
        if not self._settled:
            self._move(view.clique)
        return sums(view.index, self._beliefs[view.clique], view.size)

    def scale(self, view: View, factors: Floats) -> None:
        """Multiply each cell's probability by its factor."""
        self._move(view.clique)
        self._beliefs[view.clique] *= factors[view.index]
        self._normalise(view.clique)
        self._settled = False

    def beliefs(self) -> list[Floats]:
        """Every clique's marginal, flattened."""
        if not self._settled:
            self._move(0)
            for child in range(1, len(self._beliefs)):
                self._pass(child, upward=False)
            self._settled = True
        return self._beliefs

    def conditionals(self) -> list[Floats]:
        """Each clique given its separator, and the root alone. Their product is the model."""
        root, *others = self.beliefs()
        return [root] + [
            ratio(belief, sums(index, belief, 0)[index])
            for belief, index in zip(others, self.own_separator[1:], strict=True)
        ]

    def table(self, axes: Axes) -> Floats:
        """The probability of each cell of any table."""
        if self.tree.holders(axes):
            return self.marginal(self.view(axes)).reshape(shape_of(axes))
        # Split on the smallest axis: one pass over the tree for each of its places.
        place = min(range(len(axes)), key=lambda i: axes[i].size)
        view, rest = self.view((axes[place],)), axes[:place] + axes[place + 1 :]
        slices = [
            share * self.given(view, np.arange(view.size) == cell).table(rest)
            for cell, share in enumerate(self.marginal(view))
        ]
        return np.stack(slices, axis=place)

    def copy(self) -> "Model":
        twin = copy(self)
        twin._beliefs = [belief.copy() for belief in self._beliefs]
        twin._separators = list(self._separators)
        return twin

    def given(self, view: View, cells: NDArray[np.bool_]) -> "Model":
        """The model among the rows that lie in these cells of `view`."""
        twin = self.copy()
        twin.scale(view, cells.astype(np.float64))
        return twin

    def sample(self, n: int, rng: np.random.Generator) -> Codes:
        """Rows in random order, with controlled rounding.

        The rows that share a separator cell take evenly spaced quantiles of the next clique, so
        each of its cells gets its expected count to within one row.
        """
        from cortec.model.tree.kernels import deal

        def draw(chances: Floats, group_of_cell: Index, group_of_row: Index) -> Index:
            luck = rng.random(group_of_cell.max() + 1), rng.random(n)
            return deal(chances, group_of_cell, group_of_row, *luck)

        layout = self.tree.layout
        cells: list[Index] = []
        for place, belief in enumerate(self.beliefs()):
            parent = self.tree.cliques[place].parent
            if place == 0:
                classes = sums(self.own_separator[0], belief, cell_count(layout.outcome))
                drawn = draw(classes, np.zeros(len(classes), np.intp), np.zeros(n, np.intp))
            else:
                drawn = self.parent_separator[place][cells[parent]]
            cells.append(draw(belief, self.own_separator[place], drawn))
        codes = np.zeros((len(layout.axes), n), dtype=np.uint16)
        for axis in layout.drawn(layout.axes):
            view = self.view((axis,))
            codes[axis.column] = view.index.astype(np.uint16)[cells[view.clique]]
        return codes

    def _normalise(self, clique: int) -> None:
        if total := self._beliefs[clique].sum():
            self._beliefs[clique] /= total

    def _move(self, goal: int) -> None:
        here, there, descent = self._focus, goal, []
        while here != there and not self._settled:
            if here > there:
                self._pass(here, upward=True)
                here = self.tree.cliques[here].parent
            else:
                descent.append(there)
                there = self.tree.cliques[there].parent
        for child in reversed(descent):
            self._pass(child, upward=False)
        self._focus = goal

    def _pass(self, child: int, *, upward: bool) -> None:
        ends = [
            (child, self.own_separator[child]),
            (self.tree.cliques[child].parent, self.parent_separator[child]),
        ]
        (source, out), (sink, into) = ends if upward else ends[::-1]
        old = self._separators[child]
        self._separators[child] = sums(out, self._beliefs[source], len(old))
        self._beliefs[sink] *= ratio(self._separators[child], old)[into]
