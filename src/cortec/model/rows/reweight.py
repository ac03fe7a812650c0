"""Fitting by reweighting rows, for tables of what the tree does not draw: a context, or a weight.

Each step scales the rows in each cell of one table. The steps' factors, multiplied up, are what the
fit has learned.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cortec.model.denoise.denoiser import Denoiser
from cortec.model.denoise.merge import merge
from cortec.model.numeric import Codes, Floats, Margins, rake, ratio, sums
from cortec.model.tree.fit import TreeFit
from cortec.release.measurement import Measurement
from cortec.schema.axis import Axes, cell_count
from cortec.schema.cells import row_cells
from cortec.schema.partition import cell_index, common

Tilts = Mapping[Axes, Floats]
"""For tables whose given axes come first, the factor by which each cell multiplies the tree."""

# In people, the pull of a prior on the log of each tilt. Without one, tables that overlap chase
# each other's chance features. A stronger one leaves more rows in cells that should be empty.
_RIDGE = 0.3
_LAST_TURNS = 0.25  # more, as a part of all turns, that match single columns alone


@dataclass(eq=False)
class Weighted:
    codes: Codes
    weights: Floats

    def resampled(self, n: int) -> Codes:
        """Rows of equal weight, by systematic sampling."""
        marks = (np.arange(n) + 0.5) / n * self.weights.sum()
        return self.codes[:, np.searchsorted(np.cumsum(self.weights)[:-1], marks)]

    def match(
        self, axes: Axes, wanted: Callable[[Axes, Floats], Floats], pace: float = 1
    ) -> Floats:
        """Move towards the table that is `wanted`, given the present one. Returns the factors."""
        cells, faint = row_cells(self.codes, axes), self.weights.mean()
        now = sums(cells, self.weights, cell_count(axes))
        # One row more on both sides keeps a cell that no row happens to be in from running away.
        change = ((wanted(axes, now) + faint) / (now + faint)) ** pace
        self.weights = self.weights * change[cells]
        return np.asarray(change)


Simulation = Callable[[Tilts], Weighted | None]


class TiltFit:
    """Brings `tilts` to where rows that are drawn given their contexts agree with `tables`.

    Each turn simulates rows and reweights them, which is Monte Carlo maximum likelihood (Geyer and
    Thompson). The contexts hold earlier rows of the model's own, and are drawn anew each turn. So
    errors do not build up from one row to the next.
    """

    def __init__(
        self,
        tree: TreeFit,
        tables: Sequence[Measurement],
        denoiser: Denoiser,
        tilts: dict[Axes, Floats],
    ) -> None:
        self._tree, self._tables, self._denoiser, self._tilts = tree, tables, denoiser, tilts
        self._layout = layout = tree.model.layout
        scopes = ((*layout.given(table.axes), *layout.drawn(table.axes)) for table in tables)
        self._links = list(dict.fromkeys(axes for axes in scopes if layout.given(axes)))
        self._columns = {own[-1].axes: own[-1].counts for own in tree.histograms.values() if own}

    def run(
        self, simulate: Simulation, more: Callable[[Weighted], list[Measurement]] | None = None
    ) -> None:
        """Given rows that fit the measured tables, `more` gives others that need no denoising."""
        layout, turns = self._layout, self._denoiser.sweeps
        limited = layout.timed or layout.bounds or any(layout.steered)
        if not (self._links or more or limited or any(map(layout.given, layout.rules))):
            return  # the context changes nothing, so the tree is right as it is
        added: list[Axes] = []
        for turn in range(1, turns + 1):
            if more and turn == turns // 2 and (rows := self._simulated(simulate)):
                for table in more(rows):
                    added.append(axes := (*layout.given(table.axes), *layout.drawn(table.axes)))
                    self._denoiser.known[axes] = table.summed(axes).counts
            # Links go in over the first quarter of the turns, as they were measured, so that each
            # is shrunk towards what the earlier ones imply.
            entered = self._links[: -(-len(self._links) * turn * 4 // turns)]
            # Later steps are shorter, and so average out the simulation's own sampling error.
            self._step(simulate, [*added, *self._tree.links, *entered], min(4 / turn, 1))
        # A link's step echoes down a history and moves the columns too, so they get the last word.
        for turn in range(int(_LAST_TURNS * turns)):
            self._step(simulate, [], 2 / (turn + 2))

    def _simulated(self, simulate: Simulation) -> Weighted | None:
        if rows := simulate(self._tilts):
            rows.weights *= self._tree.total / rows.weights.sum()
        return rows

    def _step(self, simulate: Simulation, links: Sequence[Axes], pace: float) -> None:
        if rows := self._simulated(simulate):
            for axes in (*links, *self._columns):
                change = rows.match(axes, self._wanted, pace)
                self._tilts[axes] = np.clip(self._tilts.get(axes, 1) * change, 1e-9, 1e9)

    def _wanted(self, axes: Axes, now: Floats) -> Floats:
        """A link sets how its columns move together, and leaves their own shares to histograms."""
        if axes in self._columns:
            return self._columns[axes]
        parts = [*((axis,) for axis in self._layout.drawn(axes)), self._layout.given(axes)]
        margins = [(index := cell_index(axes, own), sums(index, now, 0)) for own in parts]
        known, (context, simulated) = self._denoised(axes, now, margins[-1:]), margins[-1]
        # Where the simulation has more of a context than the table had, the rest stay as they are.
        surplus = np.maximum(1 - ratio(sums(context, known, 0), simulated), 1e-6)
        goal = rake(known + surplus[context] * now, margins)
        change = (goal + _RIDGE * (1 - np.log(self._tilts.get(axes, 1)))) / (now + _RIDGE)
        # The rows say little of what would happen far from where they lie, so a step is bounded.
        return rake(now * np.clip(change, 1 / np.e, np.e), margins, rounds=5)

    def _denoised(self, axes: Axes, now: Floats, context: Margins) -> Floats:
        known = self._denoiser.known
        if axes not in known:
            noisy = merge(axes, (t for t in self._tables if len(common(axes, t.axes)) > 1))
            # The simulated contexts are only a guess: early on, the rows before are far from right.
            margins = self._tree.margins(axes)
            # No cell is impossible only because the simulation missed it.
            implied = now + 0.01 * rake(np.ones(len(now)), [*margins, *context])
            known[axes] = self._denoiser.cells(noisy, implied, margins)
        return known[axes]
