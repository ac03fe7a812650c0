"""Editing sampled rows until they match many tables at once, which no junction tree could hold.

This is the Metropolis algorithm. It proposes a new bin for one column of one row, and accepts it by
the change in an energy. The energy is minus each row's log-probability under the tree, plus a
weighted squared distance from each table's target. So what the tables leave open stays as the tree
has it, and a row of probability zero, such as a forbidden one, is never reached.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from cortec.cores import side_by_side
from cortec.model.numeric import Codes, Floats
from cortec.model.rows.moves import Moves
from cortec.model.rows.tables import Tables
from cortec.model.rows.trends import Trends
from cortec.model.tree.junction import Model
from cortec.schema.axis import Axes

NEVER = 1e9
"""The energy that a row pays in a cell that must stay empty."""

# No row is moved to a cell that the tree gives less chance than this. Otherwise the noise of many
# tables together could outweigh the tree, and put a few rows in cells that are known to be empty.
_RULED_OUT = 1e-6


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
        threads: int = 2,
    ) -> None:
        """Two rows may swap the columns of a block, which cannot change one by one.

        The columns in `fixed` never change. The rows are also held to any `trends`.

        Each of the `threads` edits its own part of the rows, and assumes that the others change the
        counts as it does. So each mends its part of every excess, and they need not confer. That
        cannot bring a count to within a row or two of its target, which takes a single thread.
        """
        layout = model.layout
        tables = Tables([*(clique.axes for clique in model.tree.cliques), *scopes])
        self._rows = codes.T.copy()
        self.counts = Tables(scopes).count(codes)
        """The rows' own tables over the `scopes`, end to end."""
        chances = np.concatenate(model.conditionals())
        improbability = np.where(chances < _RULED_OUT, NEVER, -np.log(chances.clip(_RULED_OUT)))
        # For each thread, the slope and the curvature of the energy in each cell.
        self._energy = np.zeros((threads, tables.sizes.sum(), 2), np.float32)
        self._energy[:, : len(improbability), 0] = improbability
        self._goals = slice(len(improbability), None)
        free = [axis.column for axis in layout.axes if axis.size > 1 and axis.column not in fixed]
        self._moves = Moves.of(model, tables, free, [b for b in blocks if set(b) <= set(free)])
        self._trends, self._force = trends, trends.force(codes) if trends else np.zeros((0, 0))

    @property
    def trends(self) -> Trends | None:
        """With the tilt under which the rows would stay as they now are."""
        return self._trends and replace(self._trends, tilt=self._force.copy())

    @property
    def codes(self) -> Codes:
        return self._rows.T.copy()

    def sweep(
        self,
        target: Floats,
        weight: Floats,
        rng: np.random.Generator,
        tilt: Floats | float = 0.0,
        tries: int = 1,
    ) -> None:
        """Try each move on each row. A cell costs weight * excess^2 / 2, and `tilt` a row.

        A row in overfull cells gets up to this many `tries` at each move.
        """
        from cortec.model.rows.kernels import edit_rows

        parts = len(self._energy)
        self._energy[:, self._goals, 0] = tilt + weight * (self.counts - target)
        self._energy[:, self._goals, 1] = parts * weight
        trends, width = self._trends, self._rows.shape[1]
        firsts = np.searchsorted(trends.columns if trends else [], range(width + 1))
        values, stiffness = (trends.values, trends.stiffness) if trends else (self._force,) * 2
        orders = np.array_split(rng.permutation(len(self._rows)), parts)
        counts, forces = np.zeros((parts, len(target))), np.array([self._force] * parts)

        def edit(part: int, stream: np.random.Generator) -> None:
            state = self._energy[part], counts[part], forces[part], parts * stiffness
            edit_rows(self._rows, orders[part], *self._moves, firsts, values, *state, tries, stream)

        side_by_side(partial(edit, *job) for job in enumerate(rng.spawn(parts)))
        self.counts, self._force = counts.sum(axis=0), forces.mean(axis=0)
        if trends:
            self._trends = trends.tightened(self._force)
            self._force += self._trends.tilt - trends.tilt
