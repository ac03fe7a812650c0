"""Fitting histories to the noisy tables of a view, by simulation.

Some people are given rows by the model so far. Over those rows, each column's factors are scaled
in turn until its expected tables are the measured ones, and the people are given rows again. As the
tables are matched on the model's own rows, errors do not build up from one row to the next.

Rows count by their person's weight, as they did when measured. The number of rows is drawn with
the person, so the rows that come out need no weight.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from cortec.errors import CortecError
from cortec.model.blas import one_blas_thread
from cortec.model.distribution import Distribution
from cortec.model.histories import Chances, Histories, People, Step, Tie, drawn_bins
from cortec.model.junction import Floats, ratio, sums
from cortec.model.merge import merge, rake
from cortec.model.nested import settle
from cortec.model.population import SEED
from cortec.model.shrink import FEW_SPREADS, shrink
from cortec.model.smooth import Margins, denoise
from cortec.model.tree import Index, cell_index, joined
from cortec.model.values import Values
from cortec.release.contents import NoisyTable
from cortec.release.derived import Estimate, estimates
from cortec.schema.axis import Axes, Axis, cell_count
from cortec.schema.cells import row_cells
from cortec.schema.related import View

_ROWS = 30_000  # simulated: their sampling error is then well under the noise of most releases
_RAKES = 3
_WIDEST = np.float32(1e6)  # a factor this far from one already acts as a rule

_STAGES, _LAST_PASSES, _TRIMS = 2, 5, 4  # more gain nothing


def fit_histories(view: View, people: Distribution, tables: Sequence[NoisyTable]) -> Histories:
    fit = HistoryFit(view, people, [table for table in tables if len(table.axes) == 1])
    # Ties go in as they were measured, so that each is shrunk towards what the earlier ones imply.
    for stop in np.unique(np.linspace(0, len(tables), _STAGES + 1).astype(int)[1:]):
        fit.take([t for n, t in enumerate(tables) if n < stop or len(t.axes) == 1], 2, smooths=True)
    fit.take(tables, _LAST_PASSES, smooths=True)
    fit.trim(_TRIMS)
    return fit.model


class HistoryFit:
    """A model that takes in tables as they are measured."""

    def __init__(self, view: View, people: Distribution, histograms: Sequence[NoisyTable]) -> None:
        if {table.axes for table in histograms} != {(view.layout.axes[c],) for c in view.drawn}:
            raise CortecError("The release lacks a column's histogram. Run `cortec verify`.")
        self._view, self._amount = view, histograms[0].amount
        self._laplace = not histograms[0].noise.concentrated
        self._rng = rng = np.random.default_rng(SEED)
        (axis,) = people.layout.over((people.layout.declared.axes[view.rows],))
        some = np.array(view.rows_by_bin) > 0
        if people.table((axis,)) @ some > 0:
            people = people.given(axis, some)
        mean = max(float(people.table((axis,)) @ view.rows_by_bin), 1.0)
        codes = people.sample(max(round(_ROWS / mean), 100), rng)
        self._people = People.of(people, Values(people), codes, rng)
        self._targets: dict[Tie, Floats] = {}
        self.model = Histories.unfitted(view)
        self.take(histograms, 1, smooths=False)

    @one_blas_thread()
    def take(self, measured: Sequence[NoisyTable], passes: int, *, smooths: bool) -> None:
        """Take in the tables that are new, and bring the model nearer to all of them."""
        layout, tables = self._view.layout, [_per_person(table) for table in measured]
        self._tables = tables
        self._total = max(float(merge((), tables)[0][0]), 1.0)
        own = {c: [t for t in tables if t.axes[-1].column == c] for c in self._view.drawn}
        steps = {column: self._step(layout.axes[column], own[column], tables) for column in own}
        for tie in self._targets:
            steps[tie.later.column].ties.append(tie)
        for column, old in self.model.steps.items():
            per_share = old.base / sums(np.array(old.places.group_of), old.shares, 0)
            steps[column].base *= per_share[steps[column].on(old.places)].astype(np.float32)
        self.model = Histories(self._view, steps, self.model.rules)
        for turn in range(passes):
            self._simulate()
            # With no rows to fit on, as when the rules allow none, the factors stay as they are.
            for column, step in steps.items() if len(self._weight) else ():
                self._fit_column(column, step, own[column] if turn == 0 else [], smooths)
        self._simulate()

    def trim(self, passes: int) -> None:
        """Bring each column to its shares. A change echoes down a history, so steps are short."""
        for _ in range(passes):
            for step in self.model.steps.values():
                wanted = self._total * sums(np.array(step.places.group_of), step.shares, 0)
                change = (wanted + 1) / (self.expected((step.places,)) + 1)
                step.base *= (change.clip(0.5, 2) ** 0.5).astype(np.float32)
            self._simulate()

    def expected(self, axes: Axes) -> Floats:
        """The model's counts in a table of the view, flattened."""
        return sums(row_cells(self._drawn.codes, axes), self._weight, cell_count(axes))

    def _simulate(self) -> None:
        self._drawn = drawn = self.model.sample(self._people, self._rng)
        weight = self._amount.by_row(drawn.codes)
        self._weight = weight * self._total / max(float(weight.sum()), 1.0)
        order = np.argsort(drawn.person, kind="stable")
        self._before = np.empty_like(drawn.ticks)
        self._before[order] = np.roll(drawn.ticks[order], 1)

    def _step(self, axis: Axis, own: Sequence[Estimate], tables: Sequence[Estimate]) -> Step:
        even = np.full(axis.size, self._total / axis.size)
        counts = shrink(*merge((axis,), tables), even, laplace=False).likeliest
        shares = np.maximum(counts / counts.sum(), 1e-9)
        rules = (each for rule in self._view.layout.rules for each in rule)
        views = [t.axes[-1] for t in own if len(t.axes) == 2]
        views += [each for each in rules if each.column == axis.column]
        (places,) = joined((*views, self._least_places(axis)))
        base = sums(np.array(places.group_of), shares, places.size)
        return Step(places, shares, base.astype(np.float32))

    def _least_places(self, axis: Axis) -> Axis:
        """Every gap stays apart, since not all of them fit before the column's last edge."""
        if self._view.clock and axis.column == self._view.clock.gap:
            return axis
        return Axis(axis.column, (0,) * axis.size, ("",), axis.name)

    def _fit_column(self, column: int, step: Step, own: Sequence[Estimate], smooths: bool) -> None:
        codes = self._drawn.codes
        chances = self.model.chances(column, codes, self._before)
        wanted = self._total * sums(np.array(step.places.group_of), step.shares, 0)
        known = {(tie.earlier, tie.later) for tie in step.ties}
        new = dict.fromkeys(t.axes for t in own if len(t.axes) == 2 and t.axes not in known)
        step.ties += [Tie(a, b, np.ones((b.size, a.size), np.float32)) for a, b in new]
        places = {tie: row_cells(codes, (tie.earlier,)) for tie in step.ties}
        weight = self._settled_weights({tie.earlier: own for tie, own in places.items()})
        # One sweep: fitted to the end on rows that are themselves off, the factors would overshoot.
        for tie in step.ties:
            on, place = step.on(tie.later), places[tie]
            implied = np.zeros((tie.earlier.size, tie.later.size))
            for later, row in zip(on, chances, strict=True):
                implied[:, later] += sums(place, row * weight, tie.earlier.size)
            axes = (tie.earlier, tie.later)
            margins = [
                (cell_index(axes, axes[1:]), sums(on, wanted, tie.later.size)),
                (cell_index(axes, axes[:1]), implied.sum(axis=1)),
            ]
            if tie not in self._targets:
                same = [table for table in own if table.axes == axes]
                self._targets[tie] = self._denoised(same, implied.ravel(), margins, smooths)
            target = rake(self._targets[tie] + 1e-6 * implied.ravel(), margins)
            change = ratio(target + 1e-12, implied.ravel() + 1e-12).reshape(implied.shape).T
            factors = np.clip(tie.factors * change, 1 / _WIDEST, _WIDEST).astype(np.float32)
            _scale(chances, (factors / tie.factors)[on].take(place, axis=1))
            tie.factors = factors
        change = np.clip(ratio(wanted, (chances @ weight).astype(np.float64)), 0.1, 10)
        step.base *= change.astype(np.float32)
        _scale(chances, change.astype(np.float32)[:, None])
        if not (self._view.clock and column == self._view.clock.gap):
            codes[column] = drawn_bins(step, chances, codes, self._rng)

    def _settled_weights(self, places: Mapping[Axis, Index]) -> Chances:
        """Weights under which the copies of earlier rows have their measured shares.

        Until the fit has settled, the simulated ones do not. Making up for that would overshoot.
        """
        weight, copies = self._weight, {*self._view.previous, *self._view.first}
        wanted = {}
        for axis in (axis for axis in places if axis.column in copies):
            counts, variance = merge((axis,), self._tables)
            # Where noise is all that tells them apart, the simulation stands.
            gap = counts - (now := sums(places[axis], weight, axis.size))
            wanted[axis] = np.maximum(
                now + gap * max(1 - float(variance.sum() / (gap @ gap + 1e-9)), 0), 0.1 * now
            )
        for axis in [*wanted] * _RAKES:
            weight = (
                weight * ratio(wanted[axis], sums(places[axis], weight, axis.size))[places[axis]]
            )
        return np.asarray(weight * (self._total / weight.sum()), np.float32)

    def _denoised(
        self, same: Sequence[Estimate], implied: Floats, margins: Margins, smooths: bool
    ) -> Floats:
        axes = same[0].axes
        noisy, implied = merge(axes, same), rake(implied, margins)
        if not implied.any():
            return implied
        if smooths:
            cells = denoise(self._view.layout, axes, noisy, implied, margins, laplace=self._laplace)
        else:
            cells = shrink(*noisy, implied, laplace=self._laplace, spreads=FEW_SPREADS).mean
        return settle(self._view.layout, axes, noisy, rake(cells, margins), self._laplace)


def _per_person(table: NoisyTable) -> Estimate:
    """In units of the whole weight of a person with the most rows."""
    (found,), whole = estimates([table]), table.noise.sensitivity
    return replace(found, counts=found.counts / whole, variance=found.variance / whole**2 + 1e-6)


def _scale(chances: Chances, by: Chances) -> None:
    chances *= by
    chances /= chances.sum(axis=0)
