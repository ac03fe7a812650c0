"""Method `linked`: measure histograms, and then the tables that the model so far gets most wrong.

A link is a table of two or three columns. Links are chosen in rounds. Each round fits a quick
model, the draft, to all that is released so far, and picks the next links by how far the draft is
from the real counts. A flat table, a table of people and each of its child tables all go through
this code.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial

import numpy as np

from cortec import limits
from cortec.curator.gate.meter import Meter, Query
from cortec.curator.methods.analyses import measure_analysis
from cortec.curator.methods.candidates import merged_views
from cortec.curator.methods.chooser import Chooser, Growth
from cortec.curator.methods.details import detail_axis
from cortec.curator.methods.earlier import Earlier
from cortec.curator.methods.moments import moments_for
from cortec.curator.methods.stages import (
    TOTAL,
    Stage,
    Step,
    amount_of,
    by_size,
    detailed,
    scored,
    stages,
)
from cortec.curator.methods.workload import Workload, automatic_level
from cortec.errors import CortecError
from cortec.model.context.family import Context
from cortec.model.denoise.merge import merge
from cortec.model.distribution import Distribution
from cortec.model.fit import Draft, fit
from cortec.model.numeric import SEED, Floats
from cortec.model.rows.coarsen import by_class, merge_bins
from cortec.model.rows.population import MOST_ROWS, Population, population_size
from cortec.model.rows.reweight import Weighted
from cortec.model.tree.cliques import Tree
from cortec.model.tree.possible import named_scopes
from cortec.privacy.clipping import MAX_NORM
from cortec.progress import log
from cortec.release.measurement import Measured, Measurement
from cortec.release.mechanism import Purpose
from cortec.release.noisy import ALL_ROWS, REMAINDER, NoisyTable, Part, cell_names, noisy_total
from cortec.release.vectors.edges import Edges
from cortec.release.vectors.moments import Moments
from cortec.schema.axis import Axes, cell_count
from cortec.schema.weight import UNITS, weight_amount

# Each round costs a fit. With fewer, more links are chosen that another link would have made
# needless.
_ROUNDS = 4
# Each cell of an automatic level holds at least this many standard deviations of its noise. The
# smallest cell decides how narrow the bound on outcome rates can be.
_CLEAR_OF_NOISE = 16


class Rounds:
    """Spends the whole budget of one table, stage by stage."""

    def __init__(
        self,
        meter: Meter,
        floor: int,
        context: Context | None = None,
        earlier: Earlier | None = None,
        part: float = 1.0,
    ) -> None:
        """A child table needs a `context`: the synthetic people for whom its rows are drawn.

        When a release is extended, `earlier` is what it holds, and the meter's budget is this
        `part` of the budget of all steps together.
        """
        self._meter, self._floor, self._context, self._part = meter, floor, context, part
        self._layout, self._draft, self._earlier = meter.layout, Draft(), earlier or Earlier()
        # In an extension, each child row must count as much as it did before. Format 2 differs
        # here.
        tables = self._earlier.tables
        self._amount = tables[0].amount if tables else amount_of(meter.layout)
        self._allowance = meter.allowance_for(self._amount)
        named = Tree(self._layout, named_scopes(self._layout))
        self._growth = Growth(named, self._earlier.scopes(meter.grid))
        self._links: list[Axes] = []
        self._latest: Distribution | None = None

    def run(self) -> Workload:
        layout, outcome = self._layout, self._layout.outcome
        if not self._earlier.tables:
            self._measure("total", [()], TOTAL)
        plan = stages(self._meter.grid, self._allowance, self.rows, self._part)
        histograms = [(axis, *outcome) for axis in layout.features] or [outcome]
        self._measure("histogram", histograms, plan[Step.HISTOGRAMS].share)
        if Step.DETAILS in plan:
            self._measure_details(plan[Step.DETAILS].share)
        if Step.EDGES in plan and (edges := Edges.of(layout)):
            norm = edges.norm(concentrated=self._allowance.concentrated)
            self._meter.vector(edges, norm, plan[Step.EDGES].share, self._amount)
        cohorts = self._measure_cohorts(histograms, plan) if layout.cohorts else (ALL_ROWS,)
        if Step.NAMED in plan:
            named: dict[Axes, Purpose] = {(*link, *outcome): "link" for link in layout.links}
            named |= {
                axes: self._growth.purpose(axes) for axes in layout.tables if axes not in named
            }
            self._measure_links(named, plan[Step.NAMED].share)
        levels = layout.levels if layout.target else ()
        if levels:
            self._measure("level", [(*axes, *outcome) for axes in levels], plan[Step.LEVELS].share)
        if Step.STANDING in plan:
            self._measure_standing(plan[Step.STANDING])
        if Step.MOMENTS in plan:
            # Earlier moments are measured again as they were, so that the two sums can be pooled.
            known = (v.function for v in self._earlier.vectors if isinstance(v.function, Moments))
            moments = next(known, None) or moments_for(self.draft())
            self._meter.vector(moments, MAX_NORM, plan[Step.MOMENTS].share)
        if Step.LINKS in plan:
            self._choose_and_measure(
                plan[Step.CHOICES].each, plan[Step.LINKS].each, plan[Step.LINKS].count
            )
        if layout.target and not levels:
            levels = (self._measure_automatic_level(plan[Step.LEVELS].share),)
        if Step.SUMS in plan:
            singles = [(axis,) for axis in layout.over(layout.declared.axes)]
            self._measure_sums(singles, levels, plan[Step.SUMS].share)
        if Step.NAMED_SUMS in plan:
            self._measure_sums(layout.tables, (), plan[Step.NAMED_SUMS].share)
        if Step.SCORES in plan:
            self._measure_analyses(scored(layout), plan[Step.SCORES].share)
        # A release always spends exactly what it states, so that `verify` notices a missing entry.
        if self._meter.left:
            self._measure("histogram", histograms, self._meter.left)
        return Workload(cohorts, levels, tuple(dict.fromkeys(self._links)))

    def draft(self) -> Distribution:
        """A quick fit to all that is released so far."""
        return fit(self._measured(), self._layout, context=self._context, draft=self._draft)

    def _measured(self) -> Measured:
        ran = [*self._earlier.vectors, *self._meter.mechanisms]
        return Measured.of(self._meter.grid, self._released, ran)

    @property
    def _released(self) -> list[NoisyTable]:
        return [*self._earlier.tables, *self._meter.released]

    def _model(self) -> Distribution:
        """The draft, with a sample of rows on which any candidate table can be counted."""
        model = self.draft()
        rows = None
        if self._context is not None:
            rng = np.random.default_rng(SEED + 1)
            rows = self._context.simulated(model, self._amount, MOST_ROWS // 2, 2, rng)
        if rows is not None:
            self._set_contexts(rows)
        codes = (
            rows.resampled(len(rows.weights))
            if rows
            else model.stand_in(population_size(self.rows, quickly=True))
        )
        self._latest = replace(model, population=model.population or Population(codes, ()))
        return self._latest

    def _set_contexts(self, rows: Weighted) -> None:
        """Reweight simulated child rows, so that their parents' columns match the noisy counts.

        Measuring a child table cannot correct the model of the parents. Without this step, the same
        tables would go on looking wrong, and would be chosen again and again.
        """
        rows.weights *= self.rows / rows.weights.sum()
        for table in self._measured().on(self._layout).tables:
            if given := self._layout.given(table.axes):
                rows.match(given, partial(_counts_of, table))

    @property
    def rows(self) -> float:
        """The noisy number of rows. In a child table, it is the sum of the rows' amounts."""
        plain = [table for table in self._released if table.amount == self._amount]
        return max(noisy_total(plain)[0], 1.0)

    def _measure(
        self,
        purpose: Purpose,
        tables: list[Axes],
        share: Fraction,
        parts: Sequence[Part] = (ALL_ROWS,),
    ) -> list[NoisyTable]:
        shared = list(
            zip(tables, by_size(share, self._layout, tables, self._allowance), strict=True)
        )
        return self._meter.tables(
            [
                Query(purpose, *table, part, amount=self._amount)
                for part in parts
                for table in shared
            ]
        )

    def _measure_cohorts(self, histograms: list[Axes], plan: dict[Step, Stage]) -> tuple[Part, ...]:
        """Find the cohorts that are large enough, and measure their histograms.

        An extension keeps the cohorts of the release that it extends.
        """
        rule, share = self._layout.cohorts or (), plan[Step.COHORTS].share
        if self._earlier.cohorts[0].axes:
            cohorts = tuple(replace(part, axes=rule) for part in self._earlier.cohorts)
            share += plan[Step.GATE].share
        else:
            (gate,) = self._measure("gate", [rule], plan[Step.GATE].share)
            cohorts = _with_remainder(gate, self._floor)
        self._measure("histogram", histograms, share, cohorts)
        return cohorts

    def _measure_details(self, share: Fraction) -> None:
        """Count each number and date on finer bins, as many as would stand clear of the noise."""
        grid, columns = self._meter.grid, detailed(self._meter.grid)
        deviation = self._allowance.deviation(share / len(columns))
        known = self._measured().tables
        counts = (merge((grid.named[grid.names[index]],), known).counts for index in columns)
        axes = {c: detail_axis(grid, c, n, deviation) for c, n in zip(columns, counts, strict=True)}
        # An extension uses the earlier bins again, so that the two counts can be averaged, unless
        # its own noise is far smaller.
        for table in sorted(self._earlier.tables, key=lambda table: -table.variance):
            if table.purpose == "detail" and table.variance < 2 * deviation**2:
                axes[table.axes[0].column] = table.axes[0]
        self._measure("detail", [(axes[column],) for column in columns], share)

    def _measure_links(
        self, tables: dict[Axes, Purpose], share: Fraction, last: float = 1.0
    ) -> None:
        shares = by_size(share, self._layout, list(tables), self._allowance, last)
        queries = zip(tables.values(), tables, shares, strict=True)
        self._meter.tables([Query(*query, amount=self._amount) for query in queries])
        for axes, purpose in tables.items():
            self._draft.denoised.pop(axes, None)
            self._links += [axes] * (purpose == "link")

    def _measure_standing(self, stage: Stage) -> None:
        """Measure the links that a child table always gets.

        Each column is counted against its own value in the row before, which nearly always matters.
        It is also counted against its parent's number of rows. Rows of large families count for
        less in every table, and this link lets the fit undo that.
        """
        layout, model = self._layout, self._model()
        # A value that repeats from row to row falls in one cell, so rarer values can be kept apart.
        views = merged_views(model, self._allowance.deviation(stage.each) / self.rows / 4)
        sizes = [views[column] for column in layout.rows_by_bin]
        sizes = [merge_bins(layout, size, by_class(model, size), 6, 0) for size in sizes]
        pairs = [(views[a], views[b]) for a, b in layout.standing if views[b].size > 1]
        sized = [(size, column) for size in sizes for _, column in pairs]
        if pairs and self._has_room([*pairs, *sized]):
            self._measure_links(dict.fromkeys(pairs, "link"), stage.share * 3 / 4)
            self._measure_links(dict.fromkeys(sized, "link"), stage.share / 4)

    def _choose_and_measure(self, choice: Fraction, table: Fraction, count: float) -> None:
        """Buy `count` links, each with these shares of the budget to choose and to measure it.

        The count need not be whole: the last link then gets only a part of its shares.
        """
        meter, whole, chooser = self._meter, math.ceil(count), None
        worths = [Fraction(1)] * (whole - 1) + [Fraction(count) - whole + 1]
        noise = self._allowance.deviation(table)
        for turn, batch in enumerate(np.array_split(range(whole), rounds := min(_ROUNDS, whole))):
            model, before = self._model(), meter.left
            worth = worths[batch[0] : batch[-1] + 1]
            if sum(worth) < TOTAL:  # too little to tell anything
                return
            chooser = chooser or Chooser(meter, model, self._amount, self.rows, noise, whole)
            shares, early = [choice * max(w, TOTAL) for w in worth], turn < rounds // 2
            chosen = chooser.choose(model, self._growth, shares, early=early)
            if before == meter.left:  # there was nothing to choose from
                return
            if chosen and self._has_room(chosen):
                share = (choice + table) * sum(worth) - (before - meter.left)
                self._measure_links(
                    chosen,
                    share,
                    float(max(worth[-1], TOTAL)) if len(chosen) == len(worth) else 1.0,
                )

    def _has_room(self, tables: Iterable[Axes]) -> bool:
        stored = sum(table.counts.size for table in self._released)
        return (
            stored + sum(map(cell_count, tables))
            <= limits.MAX_RELEASE_CELLS // 2 // self._meter.among
        )

    def _measure_automatic_level(self, share: Fraction) -> Axes:
        least = max(self._floor, _CLEAR_OF_NOISE * self._allowance.deviation(share))
        level = automatic_level(self._latest or self._model(), self.rows, least)
        self._measure("level", [(*level, *self._layout.outcome)], share)
        return level

    def _measure_sums(
        self, tables: Sequence[Axes], levels: Sequence[Axes], share: Fraction
    ) -> None:
        """Count these tables and levels again, with every row adding its survey weight."""
        layout, grid = self._layout, self._meter.grid
        assert layout.weight is not None
        column, axis = grid.columns[layout.weight], grid.axes[layout.weight]
        rates = [(*level, *layout.outcome) for level in levels]
        # Half the largest weight is subtracted from each row's, which halves the noise. The fit
        # adds it back from the unweighted counts. Outcome rates keep whole weights, since their
        # exact intervals must come from one table alone.
        amounts = [weight_amount(column, axis, UNITS // 2)] * len(tables)
        amounts += [weight_amount(column, axis)] * len(rates)
        parts = by_size(share, self._layout, [*tables, *rates], self._allowance)
        queries = zip([*tables, *rates], parts, amounts, strict=True)
        self._meter.tables([Query("sum", axes, part, amount=by) for axes, part, by in queries])

    def _measure_analyses(self, places: Sequence[int], share: Fraction) -> None:
        """This needs a full fit, since a draft would not show how correlated the terms are."""
        try:
            model = fit(self._measured())
            codes = model.stand_in(population_size(self.rows))
            rows = model.with_values(codes, np.random.default_rng(SEED))
        except CortecError as error:  # limits that no row can keep must not cost the release
            log.warning("The named analyses were not measured. %s", error)
            return
        for place in places:
            measure_analysis(self._meter, rows, self.rows, place, share / len(places))


def _counts_of(table: Measurement, axes: Axes, _: Floats) -> Floats:
    return table.summed(axes).counts.clip(0)


def _with_remainder(gate: NoisyTable, floor: int) -> tuple[Part, ...]:
    """One cohort for each cell with at least `floor` rows, and one for all other cells."""
    names, clear = cell_names(gate.axes), gate.counts.ravel() >= floor
    cohorts = [Part(names[cell], gate.axes, (int(cell),)) for cell in np.flatnonzero(clear)]
    if not clear.all():
        cohorts.append(Part(REMAINDER, gate.axes, tuple(np.flatnonzero(~clear).tolist())))
    return tuple(cohorts)
