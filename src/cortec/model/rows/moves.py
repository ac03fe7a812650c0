"""The changes that the editor may try on a row, as the arrays that its compiled loop reads."""

from collections.abc import Collection, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from cortec.model.numeric import Codes, Floats
from cortec.model.rows.tables import Tables
from cortec.model.tree.junction import Model


class Moves(NamedTuple):
    """A row's cell in a table is the table's start, plus an offset for each column's bin."""

    starts: NDArray[np.uint32]
    columns: NDArray[np.uint32]
    """For each column: its first place in `tables`, how many it has, and its first offset."""
    tables: NDArray[np.uint32]
    """The tables that have each column, and then those that have each block of columns."""
    offsets: NDArray[np.uint32]
    """For each column, a line for each of its bins, with an entry for each of its tables."""
    moves: NDArray[np.uint32]
    """Lines of (first row, last row, range in `moved`, range in `tables`). The second range has the
    end of the tree's cliques in its middle. In a move of one row, that row tries a bin from the
    column's menu. In a move of both, they try to swap the columns."""
    moved: NDArray[np.uint32]
    """The columns that each move changes."""
    menus: Codes
    """For each column, the bins to propose, in which common bins are listed more often."""
    log_menus: Floats
    """The logarithm of how often each bin is listed."""

    @classmethod
    def of(
        cls, model: Model, held: Tables, free: Sequence[int], blocks: Sequence[Collection[int]]
    ) -> Self:
        """`held` starts with the model's cliques. Each `free` column and each block is a move."""
        axes, cliques = model.layout.axes, len(model.tree.cliques)
        term_columns = np.array([view.column for view in held.views])[held.terms[:, 1]]
        tables, offsets = [], []
        for axis in axes:
            terms = held.terms[term_columns == axis.column]
            its_tables, which = np.unique(terms[:, 0], return_inverse=True)
            lines = np.zeros((len(its_tables), axis.size), np.uint32)
            for view in np.unique(terms[:, 1]):
                on_view = terms[:, 1] == view
                steps = np.outer(terms[on_view, 2], held.views[view].group_of)
                np.add.at(lines, which[on_view], steps.astype(np.uint32))
            tables.append(its_tables)
            offsets.append(lines.T.ravel())
        tables += [np.unique(np.concatenate([tables[c] for c in block])) for block in blocks]
        firsts, lines_from = _starts(tables), _starts(offsets)
        columns = [(firsts[c], len(tables[c]), lines_from[c]) for c in range(len(axes))]
        moved = [*([axis.column] for axis in axes), *map(list, blocks)]
        places, moves = _starts(moved), []
        for k in (*free, *range(len(axes), len(moved))):
            in_tree = firsts[k] + np.searchsorted(tables[k], cliques)
            ranges = (places[k], places[k + 1], firsts[k], in_tree, firsts[k + 1])
            sides = [(0, 0), (1, 1)] if k < len(axes) else [(0, 1)]
            moves += [(*rows, *ranges) for rows in sides]
        flat = (np.concatenate(tables), np.concatenate(offsets))
        arrays = (held.starts, columns, *flat, np.reshape(moves, (-1, 7)), np.concatenate(moved))
        return cls._make([*(np.array(one, np.uint32) for one in arrays), *_menus(model)])


def _starts(parts: Sequence[Collection[object]]) -> NDArray[np.intp]:
    """Where each part starts when they are laid end to end, and where the last one ends."""
    return np.cumsum([0, *map(len, parts)])


def _menus(model: Model) -> tuple[Codes, Floats]:
    """A bin is listed once, and then more often in proportion to the square root of its share."""
    axes = model.layout.axes
    most = max(axis.size for axis in axes)
    menus = np.empty((len(axes), max(4 * most, 256)), dtype=np.uint16)
    logs = np.zeros((len(axes), most))
    for axis in axes:
        root = np.sqrt(model.table((axis,)))
        ends = np.rint(np.cumsum(root) / root.sum() * (menus.shape[1] - axis.size)).astype(np.intp)
        listed = 1 + np.diff(ends, prepend=0)
        menus[axis.column] = np.repeat(np.arange(axis.size), listed)
        logs[axis.column, : axis.size] = np.log(listed)
    return menus, logs
