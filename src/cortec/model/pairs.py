"""All of a model's pair-by-outcome tables, in one pass over its tree."""

from collections.abc import Sequence

import numpy as np

from cortec.model.blas import one_blas_thread
from cortec.model.junction import Floats, Model, ratio
from cortec.model.tree import Index
from cortec.schema.axis import Axes, cell_count

_AT_ONCE = 2**16  # numbers, so that the work stays in the processor's cache


def pair_tables(model: Model, scopes: Sequence[Axes]) -> list[Floats]:
    """Tables of two views, with the outcome last or without it. A column has one view in all."""
    views = tuple(dict.fromkeys(view for axes in scopes for view in axes[:2]))
    start = _offsets(views)
    span = {view: slice(start[place], start[place + 1]) for place, view in enumerate(views)}
    by_outcome = np.moveaxis(_pair_matrix(model, views), 0, -1)
    pooled = by_outcome.sum(axis=-1)
    return [(by_outcome if split else pooled)[span[a], span[b]] for a, b, *split in scopes]


def _offsets(views: Axes) -> Index:
    """Where each view's places start when all stand side by side, and then their total."""
    return np.cumsum([0, *(view.size for view in views)], dtype=np.intp)


@one_blas_thread()
def _pair_matrix(model: Model, views: Axes) -> Floats:
    """P(class, place i, place j) for the places of all `views` side by side.

    `views` holds at most one axis for each column but the target. Blocks on the diagonal, a view
    against itself, are left at zero.
    """
    classes = cell_count(model.tree.layout.outcome)
    start = _offsets(views)
    matrix = np.zeros((classes, start[-1], start[-1]))
    homes = [model.view((view,)) for view in views]
    for class_ in range(classes):
        # A branch is some places, and each one's chance given a clique's cell, in factored form.
        branches: list[list[tuple[Index, Floats, Index]]] = [[] for _ in model.tree.cliques]
        for first, home in zip(start, homes, strict=False):
            places = first + np.arange(home.size)
            branches[home.clique].append((places, np.eye(home.size), home.index[class_::classes]))
        for place in range(len(branches) - 1, -1, -1):
            if not branches[place]:
                continue
            belief = model.beliefs()[place][class_::classes]
            separator = model.own_separator[place][class_::classes] // classes
            places, chances = _meet(matrix[class_], branches[place], belief, separator)
            if place:
                index = model.parent_separator[place][class_::classes] // classes
                branches[model.tree.cliques[place].parent].append((places, chances, index))
    return matrix + matrix.transpose(0, 2, 1)


def _meet(
    matrix: Floats, branches: list[tuple[Index, Floats, Index]], belief: Floats, separator: Index
) -> tuple[Index, Floats]:
    """Fill in the pairs that meet in this clique, and give each place's chance by separator."""
    # One row of cells for each separator cell, padded with cells of no weight.
    runs = np.bincount(separator)
    filled = np.arange(runs.max()) < runs[:, None]
    cells = np.zeros(filled.shape, dtype=np.intp)
    cells[filled] = np.argsort(separator, kind="stable")
    weights = belief[cells] * filled
    places = np.concatenate([branch[0] for branch in branches])
    ends = np.cumsum([len(branch[0]) for branch in branches])
    crossed = [
        np.zeros((end - len(b[0]), len(b[0]))) for end, b in zip(ends, branches, strict=True)
    ]
    message = np.empty((len(runs), len(places)))
    step = max(_AT_ONCE // (len(places) * int(runs.max())), 1)
    for first in range(0, len(runs), step):
        own, weight = cells[first : first + step], weights[first : first + step]
        given_cell = np.hstack([chances[index[own.ravel()]] for _, chances, index in branches])
        # Branches are independent given the clique's cell.
        for block in crossed[1:]:
            done, width = np.shape(block)
            later = given_cell[:, done : done + width] * weight.reshape(-1, 1)
            block += given_cell[:, :done].T @ later
        message[first : first + step] = (weight[:, None] @ given_cell.reshape(*own.shape, -1))[:, 0]
    for block, (own, _, _) in zip(crossed, branches, strict=True):
        matrix[np.ix_(places[: len(block)], own)] = block
    return places, ratio(message, weights.sum(axis=1, keepdims=True))
