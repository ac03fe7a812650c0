"""Fitting marginals by reweighting rows, where they involve a context or a survey weight.

The junction tree cannot fit those, because it does not draw such columns. Each step scales the rows
in each cell of one marginal. The product of a marginal's factors over all steps is its *tilt*.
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
"""For each marginal, the factor by which each cell multiplies the tree. Context axes come first."""

# A ridge penalty on the log of each tilt, in people. Without one, overlapping marginals chase each
# other's noise. A stronger one leaves more rows in cells that should be empty.
_RIDGE = 0.3
_LAST_TURNS = 0.25  # extra iterations that match only the histograms, as a fraction of the others


@dataclass(eq=False)
class Weighted:
    codes: Codes
    weights: Floats

    def resampled(self, n: int) -> Codes:
        """`n` rows of equal weight, by systematic sampling."""
        marks = (np.arange(n) + 0.5) / n * self.weights.sum()
        return self.codes[:, np.searchsorted(np.cumsum(self.weights)[:-1], marks)]

    def match(
        self, axes: Axes, wanted: Callable[[Axes, Floats], Floats], pace: float = 1
    ) -> Floats:
        """Take one step of raking towards `wanted(axes, current counts)`, and return the factors.

        A `pace` under 1 damps the step.
        """
        cells, one_row = row_cells(self.codes, axes), self.weights.mean()
        current = sums(cells, self.weights, cell_count(axes))
        # Adding a row to both counts keeps the factor finite in a cell that no row is in.
        change = ((wanted(axes, current) + one_row) / (current + one_row)) ** pace
        self.weights = self.weights * change[cells]
        return np.asarray(change)


Simulation = Callable[[Tilts], Weighted | None]


class TiltFit:
    """Adjusts `tilts` in place, until child rows drawn given their contexts agree with `tables`.

    Each iteration simulates rows and reweights them, which is Monte Carlo maximum likelihood (Geyer
    and Thompson). The earlier rows in each context are simulated too, and are drawn again in each
    iteration. So errors do not build up from one row to the next.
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
        finest = (histograms[-1] for histograms in tree.histograms.values() if histograms)
        self._columns = {histogram.axes: histogram.counts for histogram in finest}

    def run(
        self, simulate: Simulation, more: Callable[[Weighted], list[Measurement]] | None = None
    ) -> None:
        """Fit the tilts. Halfway, `more` may supply extra marginals, which need no denoising."""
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
            # Marginals enter over the first quarter of the iterations, in the order in which they
            # were measured, so that each is shrunk towards what the earlier ones imply.
            entered = self._links[: -(-len(self._links) * turn * 4 // turns)]
            # Later steps are shorter, and so average out the simulation's own sampling error.
            self._step(simulate, [*added, *self._tree.links, *entered], min(4 / turn, 1))
        # A change to one row carries on to the later rows and shifts the histograms, so the last
        # iterations match only those.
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

    def _wanted(self, axes: Axes, current: Floats) -> Floats:
        """The target of one step. A marginal sets only dependence, and keeps the margins."""
        if axes in self._columns:
            return self._columns[axes]
        parts = [*((axis,) for axis in self._layout.drawn(axes)), self._layout.given(axes)]
        margins = [(index := cell_index(axes, part), sums(index, current, 0)) for part in parts]
        known, (context, simulated) = self._denoised(axes, current, margins[-1:]), margins[-1]
        # If a context has more simulated rows than measured ones, the surplus is left unchanged.
        surplus = np.maximum(1 - ratio(sums(context, known, 0), simulated), 1e-6)
        goal = rake(known + surplus[context] * current, margins)
        change = (goal + _RIDGE * (1 - np.log(self._tilts.get(axes, 1)))) / (current + _RIDGE)
        # Importance weights are unreliable far from the simulated rows, so the step is bounded.
        return rake(current * np.clip(change, 1 / np.e, np.e), margins, rounds=5)

    def _denoised(self, axes: Axes, current: Floats, context: Margins) -> Floats:
        """The marginal's noisy counts, shrunk towards the simulated ones when first asked for."""
        known = self._denoiser.known
        if axes not in known:
            noisy = merge(axes, (t for t in self._tables if len(common(axes, t.axes)) > 1))
            # The contexts' margins are not imposed, since early simulations get them far wrong.
            margins = self._tree.margins(axes)
            # A cell must not become impossible only because the simulation missed it.
            implied = current + 0.01 * rake(np.ones(len(current)), [*margins, *context])
            known[axes] = self._denoiser.cells(noisy, implied, margins)
        return known[axes]
