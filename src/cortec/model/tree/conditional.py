"""Drawing rows from a junction tree, each conditioned on its own context.

The tree covers only the columns that are drawn. A row's context multiplies it by factors, each over
some columns of one clique. That is a conditional random field. Every row is drawn from it exactly,
by passing messages up the tree and then sampling on the way down. So a value is never drawn if the
rules would then leave no value for a later column.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cortec.model.numeric import Codes, Floats
from cortec.model.tree.junction import Model
from cortec.schema.axis import Axes, cell_count
from cortec.schema.partition import Index


@dataclass(frozen=True, eq=False)
class Factor:
    """Multipliers for the cells of some `drawn` columns, which may differ from row to row."""

    drawn: Axes
    values: Floats
    """The distinct sets of multipliers, with shape (lines, cells of `drawn`)."""
    lines: Index
    """For each row, which line of `values` applies."""


class Conditional:
    """A sampler for a tree times factors, whose columns must be among these `scopes`."""

    def __init__(self, model: Model, scopes: Sequence[Axes]) -> None:
        cliques, self._layout = model.tree.cliques, model.layout
        # One row's factors and messages are stored end to end, in numbered slots. For each factor
        # or message that enters a clique, `inputs` gives the slot that each cell reads.
        inputs: list[list[Index]] = [[] for _ in cliques]
        self._slot_of: dict[Axes, int] = {}
        self._slots = 0
        for axes in dict.fromkeys(scopes):
            view, self._slot_of[axes] = model.view(axes), self._slots
            inputs[view.clique].append(self._slots + view.index)
            self._slots += view.size
        messages = np.full(len(cliques), -1)
        for place in range(len(cliques) - 1, 0, -1):
            if inputs[place]:  # without inputs, its message is already part of the tree
                messages[place] = self._slots
                inputs[cliques[place].parent].append(self._slots + model.parent_separator[place])
                self._slots += cell_count(cliques[place].separator)
        self._arrays = _laid_out(model, inputs, messages)
        drawn = self._layout.drawn(self._layout.axes)
        self._homes = {axis.column: model.view((axis,)) for axis in drawn}

    def draw(
        self, context: Codes, factors: Sequence[Factor], copies: int, rng: np.random.Generator
    ) -> tuple[Codes, NDArray[np.bool_]]:
        """`copies` adjacent rows for each context, and whether the rules allow that context any.

        Consecutive rows get stratified random numbers, so sorting by context lessens sampling
        error.
        """
        from cortec.model.tree.kernels import draw_given

        rows, sizes = context.shape[1], [factor.values.size for factor in factors]
        values = np.concatenate([[], *(f.values.ravel() for f in factors)])
        starts = np.zeros((len(factors), rows), np.intp)
        for start, factor, end in zip(starts, factors, np.cumsum(sizes), strict=True):
            start += end - factor.values.size + factor.lines * factor.values.shape[1]
        spans = [(self._slot_of[f.drawn], f.values.shape[1]) for f in factors]
        cells = np.zeros((len(self._arrays[0]), rows * copies), np.int32)
        possible = np.ones(rows, np.bool_)
        into = np.array(spans, np.intp).reshape(-1, 2)
        draw_given(*self._arrays, values, starts, into, self._slots, rng, cells, possible)
        codes = np.repeat(context, copies, axis=1)
        for column, view in self._homes.items():
            codes[column] = view.index[cells[view.clique]]
        return codes, possible


def _laid_out(
    model: Model, inputs: Sequence[Sequence[Index]], messages: Index
) -> tuple[Index, Index, Index, Floats, Index, Index]:
    """The arrays of all cliques, concatenated in the form that `draw_given` takes."""
    lines, parts = [], []
    at = np.zeros(4, np.intp)
    for place, chances in enumerate(model.conditionals()):
        separator, above = model.own_separator[place], model.parent_separator[place]
        cells = np.flatnonzero(chances)
        cells = cells[np.argsort(separator[cells], kind="stable")]
        groups = cell_count(model.tree.cliques[place].separator)
        bounds = at[1] + np.searchsorted(separator[cells], np.arange(groups + 1))
        slots = np.array([slot_of_cell[cells] for slot_of_cell in inputs[place]], np.intp).T.ravel()
        parent = model.tree.cliques[place].parent
        lines.append((parent, messages[place], groups, len(inputs[place]), at[0], at[2], at[3]))
        parts.append((bounds, cells, chances[cells], slots, above))
        at += len(bounds), len(cells), len(slots), len(above)
    bounds, cells, weights, slots, above = map(np.concatenate, zip(*parts, strict=True))
    return np.array(lines, np.intp), bounds, cells, weights, slots, above
