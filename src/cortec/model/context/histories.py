"""Each person's rows in one table beneath, drawn one position at a time.

A row's context is its person, its position, and copies of the first and the previous row. The
rules may leave some people no possible row, and noise may still give such a person rows. Their
history then ends early, so drawing never fails and never breaks a rule.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cortec.model.context.clock import Ints, Moment, Timing
from cortec.model.context.thinning import halvings, thinned
from cortec.model.distribution import Distribution, Rows
from cortec.model.numeric import Codes
from cortec.model.rows.reweight import Weighted
from cortec.schema.amount import Amount
from cortec.schema.axis import cell_count
from cortec.schema.cells import row_cells
from cortec.schema.related import View, bins_at
from cortec.schema.resolve import Layout


@dataclass(frozen=True, eq=False)
class Context:
    """Where a view's contexts come from while it is fitted: the model of the people above it."""

    view: View
    people: Distribution
    """Of those who have rows."""
    mean_rows: float
    enough: float
    """So many people that their sampling error is small beside the real table's own."""

    @classmethod
    def of(cls, view: View, people: Distribution, real: float) -> Self:
        """`real` is the noisy number of people."""
        (axis,) = people.layout.over((people.layout.declared.axes[view.rows],))
        some = np.array(view.rows_by_bin) > 0
        if people.table((axis,)) @ some > 0:
            people = people.given(axis, some)
        return cls(
            view, people, max(float(people.table((axis,)) @ view.rows_by_bin), 1.0), 5 * real
        )

    def simulated(
        self, model: Distribution, amount: Amount, size: int, copies: int, rng: np.random.Generator
    ) -> Weighted | None:
        """Rows for about `size` contexts, weighted by their amounts. Rules may allow none."""
        count = max(round(min(size / self.mean_rows, self.enough)), 30)
        people = self.people.with_values(self.people.sample(count, rng), rng)
        codes, person, _ = Histories(self.view, people).drawn(model, copies, rng)
        return Weighted(codes, amount.by_row(codes).astype(np.float64)) if len(person) else None


@dataclass(frozen=True, eq=False)
class Histories:
    """The rows of a view, for some people."""

    view: View
    people: Rows

    def sample(
        self, model: Distribution, rng: np.random.Generator, *, balanced: bool = False
    ) -> Rows:
        """Each person's rows together, and in order. `balanced` takes out most sampling error."""
        view, axes = self.view, model.layout.over(model.layout.declared.axes)
        pairs = [(a, b) for b in view.own for a in (*view.person, *view.own) if a <= b]
        scopes = [(axes[a], axes[b]) for a, b in (*pairs, *view.layout.standing)]
        turns = balanced * halvings(int(self.people.ticks[view.rows].sum()), len(scopes))
        several = self.people.taken(np.arange(len(self.people.person)).repeat(2**turns))
        codes, history, times = Histories(view, several).drawn(model, 1, rng)
        if turns and len(history):
            kept = np.isin(history, thinned(codes, history, scopes, turns, rng))
            codes, history, times = codes[:, kept], history[kept], times[kept]
        person = history // 2**turns
        rows = model.with_values(codes, rng)
        ticks = rows.ticks | {index: own[person] for index, own in self.people.ticks.items()}
        if self.view.clock and self.view.clock.column in ticks:
            ticks[self.view.clock.column] = times
        return replace(rows, ticks=ticks, person=person).taken(np.argsort(person, kind="stable"))

    def drawn(
        self, model: Distribution, copies: int, rng: np.random.Generator
    ) -> tuple[Codes, NDArray[np.intp], Ints]:
        """The rows, and each context's person and time. A history goes on from the first copy."""
        view, layout, sizes = self.view, model.layout, self.people.ticks[self.view.rows]
        timing, copies = Timing(model) if view.clock else None, copies if view.ordered else 1
        person = np.arange(len(sizes))
        codes = np.zeros((len(layout.axes), len(person)), np.uint16)
        codes[: len(view.person)] = self.people.layout.declared_bins(self.people.codes)
        for copy in (*view.previous, *view.first):
            codes[copy] = layout.axes[copy].size - 1
        times, reach = self._starts(timing)
        declared = layout.over(layout.declared.axes)
        parts = [(codes[:, :0], person[:0], times[:0])]
        for position in range(int(sizes.max(initial=0))):
            active = np.flatnonzero(sizes[person] > position)
            codes, person, times = codes[:, active], person[active], times[active]
            left = sizes[person] - position
            codes[view.position] = bins_at(layout.columns[view.position], np.array(position + 1))
            codes[view.remaining] = bins_at(layout.columns[view.remaining], left - 1)
            for column, previous, first in view.copies if position else ():
                codes[previous] = row_cells(codes, (declared[column],))
                if first is not None and position == 1:
                    codes[first] = codes[previous]
            moment = Moment(times, left, None if position else reach[person])
            drawn, possible = _next_rows(model, codes, timing, moment, copies, rng)
            drawn = drawn[:, np.repeat(possible, copies)]
            codes, person = drawn[:, ::copies].copy(), person[possible]
            times = timing.ticks(codes, moment.taken(possible), rng) if timing else times[possible]
            parts.append((drawn, person, times))
            if not len(person):
                break
        codes, person, times = (np.concatenate(own, axis=-1) for own in zip(*parts, strict=True))
        if view.ordered:
            return codes, person, times
        return self._shuffled(codes, person, layout, rng), np.sort(person), times

    def _shuffled(
        self, drawn: Codes, person: NDArray[np.intp], layout: Layout, rng: np.random.Generator
    ) -> Codes:
        """Rows without an order were counted in a random one. Counting ours so too makes the fit
        match how all of a person's rows resemble each other, and not only those drawn in turn."""
        codes, own = drawn[:, np.argsort(person, kind="stable")], list(self.view.copied)
        codes[own] = drawn[own][:, np.lexsort((rng.random(len(person)), person))]
        person = np.sort(person)
        starts = np.searchsorted(person, person)
        later = np.flatnonzero(starts != np.arange(len(person)))
        for column, previous, first in self.view.copies:
            bins = row_cells(codes, layout.over((layout.declared.axes[column],)))
            codes[previous, later], codes[first, later] = bins[later - 1], bins[starts[later]]
        return codes

    def _starts(self, timing: Timing | None) -> tuple[Ints, Ints]:
        """Each person's first time, and how much later it may be."""
        people, clock = self.people, self.view.clock
        if clock is None or timing is None:
            return 0 * people.person, 0 * people.person
        bins = people.codes[clock.start].astype(np.int64)
        # Noise can give someone rows but no start. Theirs may then be at any time.
        lost = bins == people.layout.axes[clock.start].size - 1
        start = np.where(lost, timing.earliest, people.ticks.get(clock.start, bins))
        return start, lost * (timing.latest - timing.earliest)


def _next_rows(
    model: Distribution,
    context: Codes,
    timing: Timing | None,
    moment: Moment,
    copies: int,
    rng: np.random.Generator,
) -> tuple[Codes, NDArray[np.bool_]]:
    """Some contexts at a time, since each may have a large factor of its own for the clock."""
    parts = [(context[:, :0], np.zeros(0, np.bool_))]
    most = 2**22 // cell_count(model.layout.timed) + 1
    for start in range(0, context.shape[1], most):
        some = slice(start, start + most)
        factor = timing.factor(moment.taken(some)) if timing else None
        parts.append(model.sample_given(context[:, some], rng, copies, factor))
    codes, possible = zip(*parts, strict=True)
    return np.hstack(codes), np.concatenate(possible)
