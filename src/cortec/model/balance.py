"""Removing the sampling error of drawn rows, one cell at a time.

This samples from the model *given* that the rows' pair tables lie close to the model's own: a
Metropolis chain over single cells, whose energy adds the distance to those tables, cooled step by
step. A row of probability zero, such as a forbidden one, is never reached.
"""

from itertools import pairwise

import numpy as np

from cortec.model.coarsen import by_class, pair_views
from cortec.model.junction import Codes, Floats, Model
from cortec.model.pairs import offsets, pair_matrix
from cortec.model.tree import coarsening
from cortec.schema.axis import Axis, cell_count
from cortec.schema.cells import row_cells

HISTOGRAM_WEIGHT = 8.0
_WORK = 6e7  # rows times columns squared times sweeps
_TEMPERATURES = (2.0, 0.2)


def cell_weights(target: Floats) -> Floats:
    """Between equal weights, which neglect small cells, and chi-square's, which chase them."""
    return 1 / np.sqrt(target + 1)


def polish(model: Model, codes: Codes, rng: np.random.Generator) -> Codes:
    from cortec.model.kernels import revise_column

    layout, n = model.tree.layout, codes.shape[1]
    if not layout.features:
        return codes
    codes = codes.copy()
    views = pair_views(model, 0.0)
    start = offsets(views)
    classes = row_cells(codes, layout.outcome).astype(np.int32)
    places = np.stack([start[i] + row_cells(codes, (v,)) for i, v in enumerate(views)], axis=1)
    places = places.astype(np.int32)
    seen = np.zeros((cell_count(layout.outcome), start[-1], start[-1]))
    for own in places.T:
        np.add.at(seen, (classes[:, None], own[:, None], places), 1)
    pairs = _ledger(seen, n * pair_matrix(model, views), 1.0)
    for first, stop in pairwise(start):
        pairs[:, first:stop, first:stop, 1] = 0
    with np.errstate(divide="ignore"):
        conditionals = model.conditionals()
        log_model = np.log(np.concatenate(conditionals))
    firsts = np.cumsum([0, *map(len, conditionals[:-1])])
    cells = np.stack(
        [
            first + row_cells(codes, c.axes)
            for first, c in zip(firsts, model.tree.cliques, strict=True)
        ],
        axis=1,
    ).astype(np.int32)
    columns = [
        _Column(model, axis, codes, view, first)
        for axis, view, first in zip(layout.features, views, start, strict=False)
    ]
    sweeps = int(np.clip(_WORK / (n * len(views) * (len(views) + 10)), 10, 80))
    for temperature in np.geomspace(*_TEMPERATURES, sweeps):
        for place, column in enumerate(columns):
            own = codes[column.index]
            proposed = column.menu[rng.integers(len(column.menu), size=n)]
            luck = column.log_menu[proposed] - column.log_menu[own] - rng.standard_exponential(n)
            revise_column(
                *(place, own, classes, proposed, luck, column.cliques, column.steps, cells),
                *(log_model, column.place_of_bin, places, pairs, column.singles, temperature),
            )
    return codes


def _ledger(seen: Floats, target: Floats, weight: float) -> Floats:
    """(excess, weight) for each cell of each class, and then of everyone."""
    seen, target = (np.concatenate([x, x.sum(axis=0, keepdims=True)]) for x in (seen, target))
    return np.stack([seen - target, weight * cell_weights(target)], axis=-1)


class _Column:
    """What the kernel needs to know about one column."""

    def __init__(self, model: Model, axis: Axis, codes: Codes, view: Axis, first: int) -> None:
        self.index = axis.column
        self.place_of_bin = (first + np.asarray(view.group_of)).astype(np.int32)
        shares = by_class(model, axis).T
        cells = row_cells(codes, (*model.tree.layout.outcome, axis))
        seen = np.bincount(cells, minlength=shares.size).reshape(shares.shape).astype(np.float64)
        self.singles = np.ascontiguousarray(
            _ledger(seen, codes.shape[1] * shares, HISTOGRAM_WEIGHT)
        )
        # Bins are proposed from a menu that lists the common ones more often.
        root = np.sqrt(shares.sum(axis=0))
        listed = np.ceil(1_000 * root / root.sum()).astype(np.intp)
        self.menu = np.repeat(np.arange(axis.size, dtype=np.uint16), listed)
        self.log_menu = np.log(np.maximum(listed, 1))
        holding = [
            (place, cell_count(clique.axes[at + 1 :]) * coarsening(axis, own))
            for place, clique in enumerate(model.tree.cliques)
            for at, own in enumerate(clique.axes)
            if own.column == axis.column
        ]
        self.cliques = np.array([place for place, _ in holding], dtype=np.int32)
        self.steps = np.array([steps for _, steps in holding], dtype=np.int32)
