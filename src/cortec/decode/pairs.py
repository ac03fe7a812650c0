"""All of a model's pair-by-outcome tables, in one pass over its tree."""

import numpy as np

from cortec.decode.model import Floats, Model, ratio
from cortec.decode.tree import Index
from cortec.schema.axis import Axes, cell_count


def offsets(views: Axes) -> Index:
    """Where each view's places start when all stand side by side, and then their total."""
    return np.cumsum([0, *(view.size for view in views)], dtype=np.intp)


def pair_matrix(model: Model, views: Axes) -> Floats:
    """P(class, place i, place j) for the places of all `views` side by side.

    `views` holds at most one axis for each column but the target. Blocks on the diagonal, a view
    against itself, are left at zero.
    """
    classes = cell_count(model.tree.layout.outcome)
    start = offsets(views)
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
    order = np.argsort(separator, kind="stable")
    weight = belief[order, None]
    places = np.concatenate([branch[0] for branch in branches])
    joint = np.empty((len(belief), len(places)))
    done = 0
    for own, chances, index in branches:
        given_cell = chances[index[order]]
        # Branches are independent given the clique's cell.
        matrix[np.ix_(places[:done], own)] = joint[:, :done].T @ given_cell
        joint[:, done : done + len(own)] = given_cell * weight
        done += len(own)
    # Every separator cell holds some cells of the clique, so no run is empty.
    runs = np.flatnonzero(np.diff(separator[order], prepend=-1))
    return places, ratio(np.add.reduceat(joint, runs), np.add.reduceat(weight, runs))
