"""Moving rows towards many tables at once, which no junction tree could hold together.

The rows are a Metropolis chain. Its energy is each row's improbability under the tree, plus a
weighted squared distance from each table's target. So what the tables leave open stays as the tree
has it, and a row of probability zero, such as a forbidden one, is never reached.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from cortec.model.numeric import Codes, Floats
from cortec.model.rows.tables import Tables
from cortec.model.rows.trends import Trends
from cortec.model.tree.junction import Model
from cortec.schema.axis import Axes

NEVER = 1e9
"""A slope that keeps a cell empty."""


class Editor:
    def __init__(
        self,
        model: Model,
        scopes: Sequence[Axes],
        codes: Codes,
        *,
        blocks: Sequence[Collection[int]] = (),
        fixed: Collection[int] = (),
        trends: Trends | None = None,
    ) -> None:
        """Two rows may swap the columns of a block, which cannot change one by one.

        The columns in `fixed` never change. The rows are also held to any `trends`.
        """
        layout, cliques = model.layout, model.tree.cliques
        self._tables = tables = Tables([*(c.axes for c in cliques), *scopes], layout.axes)
        self._places = np.ascontiguousarray(tables.places(codes).T)
        self._width, self._energy = len(layout.axes), np.zeros((tables.sizes.sum(), 3))
        with np.errstate(divide="ignore"):
            improbability = np.minimum(-np.log(np.concatenate(model.conditionals())), NEVER)
        self._energy[: len(improbability), 0] = improbability
        self._energy[:, 2] = tables.count(codes)
        self._goals = self._energy[len(improbability) :]
        free = [axis.column for axis in layout.axes if axis.size > 1 and axis.column not in fixed]
        swapped = [block for block in blocks if set(block) <= set(free)]
        self._moves = _moves(tables, len(cliques), free, swapped)
        self._menus = _menus(model, tables.views)
        self._trends, self._force = trends, trends.force(codes) if trends else np.zeros((0, 0))

    @property
    def trends(self) -> Trends | None:
        """With the tilt under which the rows would stay as they now are."""
        return self._trends and replace(self._trends, tilt=self._force.copy())

    @property
    def codes(self) -> Codes:
        return np.ascontiguousarray(self._places[:, : self._width].T)

    @property
    def counts(self) -> Floats:
        """The rows' own tables, end to end."""
        return self._goals[:, 2].copy()

    def sweep(
        self, target: Floats, weight: Floats, rng: np.random.Generator, tilt: Floats | float = 0.0
    ) -> None:
        """Try each move on each row. A cell costs weight * excess^2 / 2, and `tilt` a row."""
        from cortec.model.rows.kernels import edit_rows

        self._goals[:, 0], self._goals[:, 1] = tilt - weight * target, weight
        order, tables = rng.permutation(len(self._places)), self._tables
        layout = (tables.terms, tables.starts, *self._moves, *self._menus)
        trends, force = self._trends, self._force
        firsts = np.searchsorted(trends.columns if trends else [], range(len(tables.views) + 1))
        values, stiffness = (trends.values, trends.stiffness) if trends else (force, force)
        edit_rows(self._places, order, *layout, self._energy, firsts, values, force, stiffness, rng)
        if trends:
            self._trends = trends.tightened(force)
            force += self._trends.tilt - trends.tilt


def _moves(
    tables: Tables, cliques: int, free: Sequence[int], blocks: Sequence[Collection[int]]
) -> tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.int32]]:
    """The moves, with the terms and the views that each changes, as `edit_rows` takes them."""
    column_of = np.array([view.column for view in tables.views])
    moves, terms, views = [], [tables.terms[:0]], [np.zeros(0, dtype=np.intp)]
    term = view = 0
    for column, block in [*((c, (c,)) for c in free), *((-1, block) for block in blocks)]:
        changed = np.isin(column_of, list(block))
        own = tables.terms[changed[tables.terms[:, 1]]]
        own[:, 3] = np.diff(own[:, 0], append=-1) != 0
        terms.append(own)
        views.append(np.flatnonzero(changed))
        in_tree = term + int((own[:, 0] < cliques).sum())
        ranges = (term, in_tree, term + len(own), view, view + len(views[-1]))
        moves += [(column, side, *ranges) for side in range(1 if column < 0 else 2)]
        term, view = ranges[2], ranges[4]
    lines = np.array(moves, np.int32).reshape(-1, 7)
    return lines, np.concatenate(terms), np.concatenate(views).astype(np.int32)


def _menus(model: Model, views: Axes) -> tuple[Codes, Codes, Floats]:
    """Each bin's place on each view; and menus that list common bins more often, with the logs."""
    axes = model.layout.axes
    most = max(axis.size for axis in axes)
    place_of_bin = np.zeros((len(views), most), dtype=np.uint16)
    for places, view in zip(place_of_bin, views, strict=True):
        places[: len(view.group_of)] = view.group_of
    menus = np.empty((len(axes), max(4 * most, 256)), dtype=np.uint16)
    logs = np.zeros((len(axes), most))
    for axis in axes:
        root = np.sqrt(model.table((axis,)))
        ends = np.rint(np.cumsum(root) / root.sum() * (menus.shape[1] - axis.size)).astype(np.intp)
        listed = 1 + np.diff(ends, prepend=0)
        menus[axis.column] = np.repeat(np.arange(axis.size), listed)
        logs[axis.column, : axis.size] = np.log(listed)
    return place_of_bin, menus, logs
