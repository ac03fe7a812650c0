"""Drawing each parent's rows in one child table (its *history*), one position at a time.

A row is drawn given its context: its parent's columns, its position, and copies of the parent's
first and previous rows. The rules may allow a parent no further row although its noisy number of
rows calls for one. Its history then ends early, so drawing never fails and never breaks a rule.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cortec.model.context.clock import Timing, Window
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

_AT_ONCE = 2**23  # cells of factors in memory, since each parent may have a large factor
_TRIES = 20  # redraws of values inside their bins, to satisfy `unique`


@dataclass(frozen=True, eq=False)
class Drawn:
    """Child rows whose bins are drawn, but not yet all their values."""

    codes: Codes
    """Each row's bins. If several copies of a row were asked for, they are adjacent."""
    parent: Index
    ticks: dict[int, Floats]
    """The values that are already fixed, such as the times. The others are NaN."""

    @classmethod
    def joined(cls, parts: list["Drawn"]) -> "Drawn":
        ticks = {
            i: np.concatenate([p.ticks[i] for p in parts if len(p.parent)]) for i in parts[-1].ticks
        }
        parents = np.concatenate([part.parent for part in parts])
        return cls(np.hstack([part.codes for part in parts]), parents, ticks)

    def taken(self, rows: Index | Mask) -> "Drawn":
        ticks = {place: values[rows] for place, values in self.ticks.items()}
        return Drawn(self.codes[:, rows], self.parent[rows], ticks)


@dataclass(frozen=True, eq=False)
class Histories:
    """Draws the rows of one child table for the given parents."""

    view: View
    parents: Rows
    """In the child table's layout, with the context that the parents supply filled in."""

    def sample(
        self, model: Distribution, rng: np.random.Generator, *, balanced: bool = False
    ) -> Rows:
        """Rows with values, sorted by parent and position. `balanced` reduces sampling error."""
        view, axes = self.view, model.layout.over(model.layout.declared.axes)
        pairs = [(a, b) for b in view.own for a in (*view.above, *view.own) if a <= b]
        scopes = [(axes[a], axes[b]) for a, b in (*pairs, *view.layout.standing)]
        times = balanced * halvings(int(self.parents.ticks[view.rows].sum()), len(scopes))
        repeated = self.parents.taken(np.arange(len(self.parents.person)).repeat(2**times))
        drawn = Histories(view, repeated).drawn(model, 1, rng)
        if times and len(drawn.parent):
            kept = thinned(drawn.codes, drawn.parent, scopes, times, rng)
            drawn = drawn.taken(np.isin(drawn.parent, kept))
        drawn = drawn.taken(np.argsort(drawn.parent, kind="stable"))
        rows = self._with_values(model, replace(drawn, parent=drawn.parent // 2**times), rng)
        for _ in range(_TRIES if any(view.layout.columns[i].spans for i in view.unique) else 0):
            if not (again := rows.kin().repeats(view)).any():
                break
            duplicates = replace(drawn.taken(again), parent=rows.parent[again])
            for place, ticks in self._with_values(model, duplicates, rng).ticks.items():
                rows.ticks[place][again] = ticks
        return rows

    def drawn(self, model: Distribution, copies: int, rng: np.random.Generator) -> Drawn:
        """Draw `copies` alternatives for each row. A history continues from the first of them."""
        view, layout, count = self.view, model.layout, len(self.parents.person)
        widest = (layout.timed, view.distinct, *((axis,) for axis in layout.features))
        batch_size = _AT_ONCE // max(map(cell_count, widest)) + 1
        parts = [Drawn(self.parents.codes[:, :0], np.zeros(0, np.intp), {})]
        for start in range(0, count, batch_size):
            batch = Histories(view, self.parents.taken(slice(start, start + batch_size)))
            for part in batch._positions(model, copies if view.ordered else 1, rng):
                parts.append(replace(part, parent=part.parent + start))
        drawn = Drawn.joined(parts)
        if view.ordered:
            return drawn
        # Unordered rows were counted in a random order, so these are shuffled too. The fit then
        # matches how all of a parent's rows resemble each other, and not only consecutive ones.
        placed = drawn.codes[:, np.argsort(drawn.parent, kind="stable")]
        drawn = drawn.taken(np.lexsort((rng.random(len(drawn.parent)), drawn.parent)))
        drawn.codes[[view.position, view.remaining]] = placed[[view.position, view.remaining]]
        view.copy_earlier(layout, drawn.codes, drawn.parent)
        return drawn

    def _with_values(self, model: Distribution, drawn: Drawn, rng: np.random.Generator) -> Rows:
        known = {index: values[drawn.parent] for index, values in self.parents.ticks.items()}
        if (clock := self.view.time) in drawn.ticks and model.layout.columns[clock].spans:
            known[clock] = drawn.ticks[clock].astype(np.int64)
        ticks = model.values.draw(drawn.codes, rng, known, drawn.ticks)
        return Rows(
            model.layout, drawn.codes, ticks, self.parents.person[drawn.parent], drawn.parent
        )

    def _positions(
        self, model: Distribution, copies: int, rng: np.random.Generator
    ) -> Iterator[Drawn]:
        """Yield every parent's first row, then every second row, and so on.

        `who` lists the parents that still have rows to draw.
        """
        view, layout, sizes = self.view, model.layout, self.parents.ticks[self.view.rows]
        timing, clock = Timing(model) if view.timed else None, view.time
        steering, used = Steering(view, model, self.parents, timing), _Used(view, model, len(sizes))
        who, codes = np.arange(len(sizes)), self.parents.codes.copy()
        times = np.full(len(who), timing.earliest if timing else 0)
        for copy in (*view.previous, *view.first):
            codes[copy] = layout.axes[copy].size - 1
        declared = layout.over(layout.declared.axes)

        def draw(
            rules: list[Factor],
            subset: Mask,
            steers: list[Factor],
            window: Window,
            copies: int = 1,
        ) -> tuple[Codes, Mask]:
            factors = [replace(factor, lines=factor.lines[subset]) for factor in (*rules, *steers)]
            factors += [timing.factor(window.taken(subset))] if timing else []
            return model.sample_given(codes[:, subset], rng, copies, factors)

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
            known = self.parents.taken(who).ticks if layout.bounds else {}
            limits = limits_ahead(layout, codes, known, {clock: times})
            ends = limits.pop(clock, [times, 0 * times + (timing.latest if timing else 0)])
            window = Window(not position, times, left, ends[0], ends[1], ends[1])
            rules = [_within(model, place, allowed) for place, allowed in limits.items()]
            rules += used.factors(who)
            steers, window = steering.plan(
                who, self._started(window, who), partial(draw, rules), rng
            )
            drawn, possible = draw(rules, np.ones(len(who), np.bool_), steers, window, copies)
            drawn = drawn[:, np.repeat(possible, copies)]
            codes, who, times = drawn[:, ::copies].copy(), who[possible], times[possible]
            if timing:
                known = {index: values[possible] for index, values in known.items()}
                within = limits_in_bins(layout, codes, known).get(clock)
                times = timing.ticks(codes, window.taken(possible), within, rng)
            used.add(who, codes, times)
            ticks = steering.note(who, codes, times, possible, rng)
            if timing:
                ticks[clock] = times.astype(np.float64)
            if len(who):
                yield Drawn(drawn, who, ticks)

    def _started(self, window: Window, who: Index) -> Window:
        """Pin each first row to the start time that was drawn as a column of its parent."""
        parents, view = self.parents, self.view
        if not (view.timed and window.first):
            return window
        bins = parents.codes[view.start].astype(np.int64)
        start = np.clip(parents.ticks.get(view.start, bins)[who], window.low, window.high)
        # Noise can give a parent rows but a missing start. Its first row may then have any time.
        free = (bins[who] == parents.layout.axes[view.start].size - 1) | (window.low > window.high)
        low, high = (np.where(free, end, start) for end in (window.low, window.high))
        return replace(window, low=low, high=high)


def _within(model: Distribution, place: int, limits: Ints) -> Factor:
    """A factor: the fraction of each bin within each row's limits, and 1 for missing values."""
    column, (low, high) = model.layout.columns[place], limits[:, :, None]
    firsts, lasts = np.array(column.spans).T
    values = np.ones((len(low), column.size))
    inside = np.minimum(lasts, high) - np.maximum(firsts, low) + 1
    values[:, : len(firsts)] = inside.clip(0) / (lasts - firsts + 1)
    return Factor((model.layout.axes[place],), values, np.arange(len(low)))


class _Used:
    """Enforces `unique` by counting each parent's rows in each cell of the unique columns.

    A cell has room for as many rows as it has distinct values.
    """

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
            # If the time is one of the unique columns, a row at a later time may take any cell.
            values = np.hstack([np.ones_like(values), values]) if self._timed else values
            yield Factor(self._axes, values, np.arange(len(who)))

    def add(self, who: Index, codes: Codes, times: Ints) -> None:
        if self._axes:
            self._taken[who[(times != self._times[who]) & self._timed]] = 0
            self._taken[who, row_cells(codes, self._axes[self._timed :])] += 1
            self._times[who] = times
