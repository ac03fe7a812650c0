"""Each parent's rows in one table beneath, drawn one position at a time.

A row's context is the rows above it, its position, and copies of the first and the previous row.
The rules may leave some parents no possible row, and noise may still give such a parent rows. Its
history then ends early, so drawing never fails and never breaks a rule.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cortec.model.context.clock import Moment, Timing
from cortec.model.context.steering import Mask, Steering
from cortec.model.context.thinning import halvings, thinned
from cortec.model.distribution import Distribution, Rows
from cortec.model.numeric import Codes, Floats, Ints
from cortec.model.tree.conditional import Factor
from cortec.model.values.limits import limits_ahead, limits_in_bins
from cortec.schema.axis import cell_count
from cortec.schema.cells import row_cells
from cortec.schema.grid import bins_at
from cortec.schema.partition import Index
from cortec.schema.related import View

_AT_ONCE = 2**23  # cells of factors, of which each history may have a large one of its own
_TRIES = 20  # to find values inside bins that keep `unique`


@dataclass(frozen=True, eq=False)
class Drawn:
    codes: Codes
    """With several copies of each row in turn, if those were asked for."""
    parent: Index
    ticks: dict[int, Floats]
    """Those that are settled already, such as the times. Others are NaN."""

    @classmethod
    def joined(cls, parts: list["Drawn"]) -> "Drawn":
        ticks = {
            i: np.concatenate([p.ticks[i] for p in parts if len(p.parent)]) for i in parts[-1].ticks
        }
        parents = np.concatenate([part.parent for part in parts])
        return cls(np.hstack([part.codes for part in parts]), parents, ticks)

    def taken(self, rows: Index | Mask) -> "Drawn":
        ticks = {place: own[rows] for place, own in self.ticks.items()}
        return Drawn(self.codes[:, rows], self.parent[rows], ticks)


@dataclass(frozen=True, eq=False)
class Histories:
    """The rows of a view, for some parents."""

    view: View
    parents: Rows
    """In the view's own layout, with the columns above and beside filled in."""

    def sample(
        self, model: Distribution, rng: np.random.Generator, *, balanced: bool = False
    ) -> Rows:
        """Each parent's rows together, and in order. `balanced` takes out most sampling error."""
        view, axes = self.view, model.layout.over(model.layout.declared.axes)
        pairs = [(a, b) for b in view.own for a in (*view.above, *view.own) if a <= b]
        scopes = [(axes[a], axes[b]) for a, b in (*pairs, *view.layout.standing)]
        turns = balanced * halvings(int(self.parents.ticks[view.rows].sum()), len(scopes))
        several = self.parents.taken(np.arange(len(self.parents.person)).repeat(2**turns))
        drawn = Histories(view, several).drawn(model, 1, rng)
        if turns and len(drawn.parent):
            kept = thinned(drawn.codes, drawn.parent, scopes, turns, rng)
            drawn = drawn.taken(np.isin(drawn.parent, kept))
        drawn = drawn.taken(np.argsort(drawn.parent, kind="stable"))
        rows = self._with_values(model, replace(drawn, parent=drawn.parent // 2**turns), rng)
        for _ in range(_TRIES if any(view.layout.columns[i].spans for i in view.unique) else 0):
            if not (again := rows.kin().repeats(view)).any():
                break
            some = replace(drawn.taken(again), parent=rows.parent[again])
            for place, own in self._with_values(model, some, rng).ticks.items():
                rows.ticks[place][again] = own
        return rows

    def drawn(self, model: Distribution, copies: int, rng: np.random.Generator) -> Drawn:
        """A history goes on from the first copy of each row."""
        view, layout, count = self.view, model.layout, len(self.parents.person)
        widest = (layout.timed, view.distinct, *((axis,) for axis in layout.features))
        most = _AT_ONCE // max(map(cell_count, widest)) + 1
        parts = [Drawn(self.parents.codes[:, :0], np.zeros(0, np.intp), {})]
        for start in range(0, count, most):
            some = Histories(view, self.parents.taken(slice(start, start + most)))
            for part in some._positions(model, copies if view.ordered else 1, rng):
                parts.append(replace(part, parent=part.parent + start))
        drawn = Drawn.joined(parts)
        if view.ordered:
            return drawn
        # Rows without an order were counted in a random one. Counting ours so too makes the fit
        # match how all of a person's rows resemble each other, and not only those drawn in turn.
        placed = drawn.codes[:, np.argsort(drawn.parent, kind="stable")]
        drawn = drawn.taken(np.lexsort((rng.random(len(drawn.parent)), drawn.parent)))
        drawn.codes[[view.position, view.remaining]] = placed[[view.position, view.remaining]]
        view.copy_earlier(layout, drawn.codes, drawn.parent)
        return drawn

    def _with_values(self, model: Distribution, drawn: Drawn, rng: np.random.Generator) -> Rows:
        known = {index: own[drawn.parent] for index, own in self.parents.ticks.items()}
        if (clock := self.view.time) in drawn.ticks and model.layout.columns[clock].spans:
            known[clock] = drawn.ticks[clock].astype(np.int64)
        ticks = model.values.draw(drawn.codes, rng, known, drawn.ticks)
        return Rows(
            model.layout, drawn.codes, ticks, self.parents.person[drawn.parent], drawn.parent
        )

    def _positions(
        self, model: Distribution, copies: int, rng: np.random.Generator
    ) -> Iterator[Drawn]:
        view, layout, sizes = self.view, model.layout, self.parents.ticks[self.view.rows]
        timing, clock = Timing(model) if view.timed else None, view.time
        steering, used = Steering(view, model, self.parents, timing), _Used(view, model, len(sizes))
        who, codes = np.arange(len(sizes)), self.parents.codes.copy()
        times = np.full(len(who), timing.earliest if timing else 0)
        for copy in (*view.previous, *view.first):
            codes[copy] = layout.axes[copy].size - 1
        declared = layout.over(layout.declared.axes)

        def draw(
            rules: list[Factor], some: Mask, wishes: list[Factor], moment: Moment, copies: int = 1
        ) -> tuple[Codes, Mask]:
            factors = [replace(own, lines=own.lines[some]) for own in (*rules, *wishes)]
            factors += [timing.factor(moment.taken(some))] if timing else []
            return model.sample_given(codes[:, some], rng, copies, factors)

        for position in range(int(sizes.max(initial=0))):
            active = np.flatnonzero(sizes[who] > position)
            if not len(active):
                break
            codes, who, times = codes[:, active], who[active], times[active]
            left = sizes[who] - position
            codes[view.position] = bins_at(layout.columns[view.position], np.array(position + 1))
            codes[view.remaining] = bins_at(layout.columns[view.remaining], left - 1)
            for column, previous, first in view.copies if position else ():
                codes[previous] = row_cells(codes, (declared[column],))
                if first is not None and position == 1:
                    codes[first] = codes[previous]
            known = {i: own[who] for i, own in self.parents.ticks.items()} if layout.bounds else {}
            limits = limits_ahead(layout, codes, known, {clock: times})
            ends = limits.pop(clock, [times, 0 * times + (timing.latest if timing else 0)])
            moment = Moment(not position, times, left, ends[0], ends[1], ends[1])
            rules = [*(_within(model, *own) for own in limits.items()), *used.factors(who)]
            wishes, moment = steering.plan(
                who, self._started(moment, who), partial(draw, rules), rng
            )
            drawn, possible = draw(rules, np.ones(len(who), np.bool_), wishes, moment, copies)
            drawn = drawn[:, np.repeat(possible, copies)]
            codes, who, times = drawn[:, ::copies].copy(), who[possible], times[possible]
            if timing:
                known = {index: own[possible] for index, own in known.items()}
                within = limits_in_bins(layout, codes, known).get(clock)
                times = timing.ticks(codes, moment.taken(possible), within, rng)
            used.add(who, codes, times)
            ticks = steering.note(who, codes, times, possible, rng)
            if timing:
                ticks[clock] = times.astype(np.float64)
            if len(who):
                yield Drawn(drawn, who, ticks)

    def _started(self, moment: Moment, who: Index) -> Moment:
        """A first row lies at its parent's start."""
        parents, view = self.parents, self.view
        if not (view.timed and moment.first):
            return moment
        bins = parents.codes[view.start].astype(np.int64)
        start = np.clip(parents.ticks.get(view.start, bins)[who], moment.low, moment.high)
        # Noise can give someone rows but no start. Theirs may then be at any time.
        free = (bins[who] == parents.layout.axes[view.start].size - 1) | (moment.low > moment.high)
        low, high = (np.where(free, own, start) for own in (moment.low, moment.high))
        return replace(moment, low=low, high=high)


def _within(model: Distribution, place: int, limits: Ints) -> Factor:
    """The part of each bin that lies within each row's limits. A missing value keeps to any."""
    column, (low, high) = model.layout.columns[place], limits[:, :, None]
    firsts, lasts = np.array(column.spans).T
    values = np.ones((len(low), column.size))
    inside = np.minimum(lasts, high) - np.maximum(firsts, low) + 1
    values[:, : len(firsts)] = inside.clip(0) / (lasts - firsts + 1)
    return Factor((model.layout.axes[place],), values, np.arange(len(low)))


class _Used:
    """The cells that each parent's rows have taken, for `unique`. A wide bin holds several."""

    def __init__(self, view: View, model: Distribution, parents: int) -> None:
        self._axes, layout = model.layout.over(view.distinct), view.layout
        self._timed = view.time in view.unique
        self._room = np.ones(1)
        for axis in view.distinct[self._timed :]:
            widths = [high - low + 1.0 for low, high in layout.columns[axis.column].spans]
            self._room = np.outer(self._room, widths + [1] * (axis.size - len(widths))).ravel()
        self._taken = np.zeros((parents * bool(self._axes), len(self._room)), np.uint16)
        self._times = np.zeros(parents, np.int64)

    def factors(self, who: Index) -> Iterator[Factor]:
        if self._axes:
            values = (1 - self._taken[who] / self._room).clip(0)
            # A row at a later time may have any values.
            values = np.hstack([np.ones_like(values), values]) if self._timed else values
            yield Factor(self._axes, values, np.arange(len(who)))

    def add(self, who: Index, codes: Codes, times: Ints) -> None:
        if self._axes:
            self._taken[who[(times != self._times[who]) & self._timed]] = 0
            self._taken[who, row_cells(codes, self._axes[self._timed :])] += 1
            self._times[who] = times
