"""Drawing a parent's rows towards its summaries.

Summaries that take the same rows form a group, which knows how many such rows are still owed.
Before each row it is settled whether that row is one of them. If it is, a first or last value is
pinned, and a sum leans on the value by what is left of it. A first or last time is an appointment,
which falls due unless one of the other rows comes sooner.

All this gives way to the rules. `family.py` makes the summaries exact afterwards.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from cortec.model.context.clock import Moment, Timing
from cortec.model.distribution import Distribution, Rows
from cortec.model.numeric import Codes, Floats, Ints
from cortec.model.tree.conditional import Factor
from cortec.schema.axis import Axes, cell_count
from cortec.schema.grid import bins_at, spans_of
from cortec.schema.partition import Index
from cortec.schema.related import View
from cortec.schema.summaries import Summarised

Mask = NDArray[np.bool_]
Peek = Callable[[Mask, list[Factor], Moment], tuple[Codes, Mask]]
"""Draws a row for some of the histories, which is looked at and thrown away."""

_UNWANTED = 1e-30  # a factor that only loses to a rule
# The part of a column's variance by which a row may stray from an even share of its sum. With more,
# the last row is left to make up too much, and is unlike the others.
_NEAR = 0.2
_FREE, _MUST, _MUST_NOT = range(3)


@dataclass(eq=False)
class _Aim:
    """A first, last or summed value. Ticks are those of the column beneath."""

    kind: str
    source: int
    ticks: Floats
    """By parent, or NaN. Of a sum, what is left."""
    bins: range
    """Those of the source that the group's rows lie in."""
    shift: int = 0


class _Group:
    def __init__(self, view: View, summaries: list[Summarised], parents: Rows) -> None:
        self.summary, sizes = summaries[0], parents.ticks[view.rows]
        count, columns = view.count_of(self.summary.match), view.layout.columns
        self.counted = count is not None
        """Whether the number of its rows is known. If not, one row is owed and more may come."""
        self.owed = np.ones_like(sizes) if count is None else parents.ticks[count].clip(0, sizes)
        self.barred = np.zeros(len(sizes), np.bool_)
        for own in [s for s in summaries if columns[s.place].nullable and s.match][:1]:
            self.barred = parents.codes[own.place] == columns[own.place].size - 1
            self.owed = np.where(self.barred, 0, np.maximum(self.owed, 1))
        self.seen, self.at = 0 * sizes, 0 * sizes
        """How many of its rows are drawn, and the time of the latest."""
        steered = (own for own in summaries if own.kind == "first" or self.counted)
        self.aims = [aim for own in steered for aim in _aim(view, own, parents)]
        self.aims.sort(key=lambda aim: ("sum", "last", "first").index(aim.kind))

    def decides(self, aim: _Aim, who: Index) -> Mask:
        """Whether the group's next row settles this value."""
        owed = self.owed[who]
        mine = (self.seen[who] == 0) & (owed > 0) if aim.kind == "first" else owed == 1
        return np.asarray(mine & ~np.isnan(aim.ticks[who]))


def _aim(view: View, summary: Summarised, parents: Rows) -> Iterator[_Aim]:
    """Nothing for a value that no one tick gives: a difference, or one of several kinds."""
    if summary.source is None or (source := view.layout.columns[summary.source]).after:
        return
    column, bins = view.layout.columns[summary.place], parents.codes[summary.place]
    known, own, shift, among = bins < len(spans_of(column)), source, 0, range(len(spans_of(source)))
    if source.by:
        by = view.layout.named[source.by]
        wanted = next((a.groups[-1] for a in summary.match if a.column == by.column), by.group_of)
        kinds = [kind for kind in source.kinds if by.labels.index(kind.name) in wanted]
        if len(kinds) != 1:
            return
        (_, own, shift), among = kinds[0], source.bins_of(kinds[0])
    if summary.bins:
        back = {at: bin_ for bin_, at in enumerate(summary.bins[: len(among)])}
        ticks = np.array([back.get(bin_, np.nan) for bin_ in range(column.size)])[bins]
    else:
        ticks = own.ruler.ticks_to(column.ruler.numbers(parents.ticks[summary.place]))
    yield _Aim(summary.kind, summary.source, np.where(known, ticks, np.nan), among, shift)


class Steering:
    """Of one set of histories. `plan` and `note` take turns, once for each position."""

    def __init__(self, view: View, model: Distribution, parents: Rows, timing: Timing | None):
        self._view, self._model, self._layout, self._timing = view, model, model.layout, timing
        self._clock = view.time
        self._groups = [
            _Group(view, [own for own in view.steering if own.match == match], parents)
            for match in dict.fromkeys(own.match for own in view.steering)
        ]
        self._wished: dict[int, Floats] = {}

    def plan(
        self, who: Index, moment: Moment, peek: Peek, rng: np.random.Generator
    ) -> tuple[list[Factor], Moment]:
        """The factors on these parents' next rows, and the times that are left to them."""
        self._wished, groups = {}, self._groups
        states = np.zeros((len(groups), len(who)), np.intp)
        if not groups:
            return [], moment
        moment, due, free = self._appoint(who, moment, states, rng)
        owed = np.array([group.owed[who] for group in groups])
        tight = owed[[bool(group.summary.match) for group in groups]].sum(axis=0) >= moment.left
        # Where no row is spare, each group takes its own stretch of one number, so that two which
        # exclude each other never both want the row.
        luck, odds = rng.random(len(who)), []
        for group, state, own in zip(groups, states, owed, strict=True):
            match, undecided = group.summary.match, state == _FREE
            share = undecided * own / np.maximum(free, 1) * bool(match)
            chosen, luck = luck < share, (luck - share) % 1
            state[undecided & ((~due & chosen & tight) | (own >= moment.left))] = _MUST
            state[(own == 0) & (group.counted | group.barred[who])] = _MUST_NOT
            state[:] = state if match else _MUST
            if match and group.counted:
                odds.append(self._odds(match, share))
        # Otherwise the model decides, which keeps how a row depends on its place and the last.
        if (some := (open_ := (states == _FREE) & (owed > 0)).any(axis=0)).any():
            tried, _ = peek(some, [*self._factors(who, moment, states), *odds], moment)
            for group, state, own in zip(groups, states, open_, strict=True):
                matched = group.summary.matches(self._layout, tried)[own[some]]
                state[own] = np.where(matched, _MUST, _MUST_NOT)
        return [*self._factors(who, moment, states), *self._values(who, states)], moment

    def note(
        self, who: Index, codes: Codes, times: Ints, possible: Mask, rng: np.random.Generator
    ) -> dict[int, Floats]:
        """Take in the rows that were `possible`. Gives the ticks that they should have, or NaN."""
        wished, layout = {}, self._layout
        for place, own in self._wished.items():
            bins = bins_at(layout.columns[place], np.nan_to_num(own[possible]).astype(np.int64))
            wished[place] = np.where(bins == codes[place], own[possible], np.nan)
        for group in self._groups:
            matched = group.summary.matches(layout, codes)
            for aim in (aim for aim in group.aims if aim.kind == "sum"):
                drawn = self._model.inside[aim.source].at(
                    codes[aim.source], 0 * who, rng.random(len(who))
                )
                own = wished[aim.source]
                own[:] = np.where(np.isnan(own), drawn, own)
                aim.ticks[who] -= matched * (own - aim.shift)
            group.owed[who] = np.maximum(group.owed[who] - matched, 0)
            group.seen[who] += matched
            group.at[who[matched]] = times[matched]
        return {place: own for place, own in wished.items() if layout.columns[place].spans}

    def _appoint(
        self, who: Index, moment: Moment, states: Index, rng: np.random.Generator
    ) -> tuple[Moment, Mask, Ints]:
        """Also which rows keep an appointment, and how many could come before the next one."""
        low, high, end, free = moment.low, moment.high, moment.end, moment.left
        times = np.full(states.shape, np.inf)
        for group, own in zip(self._groups, times, strict=True):
            for aim in (aim for aim in group.aims if aim.source == self._clock):
                wanted = aim.ticks[who]
                own[:] = np.where(group.decides(aim, who), wanted, own)
                if aim.kind == "last":
                    horizon = np.where(group.owed[who] > 1, np.fmin(wanted, end), end)
                    end = np.maximum(horizon, low).astype(np.int64)
            free = free - np.isfinite(own) * group.owed[who]
        pending = np.isfinite(soonest := times.min(axis=0))
        if self._timing is None:
            return moment, pending, free
        # A first row may be moved back from the start that its parent was given.
        least = np.minimum(low, self._timing.earliest) if moment.first else low
        when = np.where(pending, soonest.clip(least, moment.end), end).astype(np.int64)
        column = self._view.layout.columns[self._clock]
        # Only the start's bin is taken as known, so an appointment in that bin may be the start.
        opening = np.array(spans_of(column))[bins_at(column, low)].T
        since = opening[0] if moment.first else low
        chance = self._timing.later(when, since, moment.end, np.maximum(free, 0))
        if moment.first:
            chance *= (when <= opening[1]) | (low < high) | (free <= 0)
        due = pending & (rng.random(len(who)) < chance)
        states[np.isfinite(times)] = _MUST_NOT
        states[due & (times == soonest)] = _MUST
        low = np.where(due, when, low)
        high = np.where(due, when, np.minimum(high, np.maximum(np.minimum(when, end), low)))
        return replace(moment, low=low, high=high, end=np.maximum(end, high)), due, free

    def _factors(self, who: Index, moment: Moment, states: Index) -> Iterator[Factor]:
        for group, state in zip(self._groups, states, strict=True):
            if match := group.summary.match:
                yield self._on_last_cell(match, state)
            # Which of two rows at one time is the first would be a matter of chance.
            ends = [a for a in group.aims if a.kind != "sum" and a.source != self._clock]
            if ends and self._timing:
                seen, last = group.seen[who], group.owed[who] == 1
                close = [seen == 1 if aim.kind == "first" else (seen > 0) & last for aim in ends]
                tied = np.any(close, axis=0) & (group.at[who] == moment.before)
                yield self._on_last_cell((*self._view.same_time, *match), tied * _MUST_NOT)

    def _odds(self, match: Axes, shares: Floats) -> Factor:
        """Makes rows match at about these `shares`, in place of the usual one."""
        axes = self._layout.over(match)
        usual = float(self._model.tree.table(axes).flat[-1])
        values = np.ones((len(shares), cell_count(axes)))
        values[:, -1] = _odds_of(shares) / _odds_of(np.array(usual))
        return Factor(axes, values, np.arange(len(shares)))

    def _on_last_cell(self, axes: Axes, lines: Index) -> Factor:
        values = np.ones((3, cell_count(axes)))
        values[_MUST, :-1] = values[_MUST_NOT, -1] = _UNWANTED
        return Factor(self._layout.over(axes), values, lines)

    def _values(self, who: Index, states: Index) -> Iterator[Factor]:
        weights: dict[int, Floats] = {}
        for group, state in zip(self._groups, states, strict=True):
            for aim in (aim for aim in group.aims if aim.source != self._clock):
                column, declared = (
                    own.columns[aim.source] for own in (self._layout, self._layout.declared)
                )
                own = weights.setdefault(aim.source, np.ones((len(who), column.size)))
                wished = self._wished.setdefault(aim.source, np.full(len(who), np.nan))
                ends = spans_of(declared)[aim.bins[0]][0], spans_of(declared)[aim.bins[-1]][1]
                if aim.kind == "sum":
                    rows = (state == _MUST) & (group.owed[who] > 1) & ~np.isnan(aim.ticks[who])
                    own[rows] = self._leaning(aim, ends, who[rows], group.owed[who[rows]] - 1)
                rows = np.flatnonzero((state == _MUST) & group.decides(aim, who))
                wished[rows] = ticks = (aim.ticks[who[rows]] + aim.shift).clip(*ends)
                own[rows] = _UNWANTED
                own[rows, bins_at(column, ticks.astype(np.int64))] = 1
        for place, own in weights.items():
            yield Factor((self._layout.axes[place],), own, np.arange(len(who)))

    def _leaning(self, aim: _Aim, ends: tuple[int, int], who: Index, others: Ints) -> Floats:
        """Favours the bins near an even share of what is left, for this row and the `others`."""
        axis, spans = self._layout.axes[aim.source], self._layout.columns[aim.source].spans
        bins = np.array([n for n, (low, _) in enumerate(spans) if ends[0] <= low <= ends[1]])
        grid, each = np.repeat(bins, 8), np.tile(np.arange(0.5, 8) / 8, len(bins))
        ticks = self._model.inside[aim.source].at(grid, 0 * grid, each) - aim.shift
        shares = self._model.table((axis,))[grid] + 1e-12
        mean = np.average(ticks, weights=shares)
        variance = np.average((ticks - mean) ** 2, weights=shares) + 1
        rest, others = aim.ticks[who, None] - ticks, others[:, None]
        logs = -((ticks - aim.ticks[who, None] / (others + 1)) ** 2) / (2 * _NEAR * variance)
        beyond = (rest < others * (ends[0] - aim.shift)) | (rest > others * (ends[1] - aim.shift))
        logs = np.where(beyond, logs - 30, logs)
        found = np.full((len(who), axis.size), _UNWANTED)
        chances = np.exp(logs - logs.max(axis=1, keepdims=True)).reshape(len(who), len(bins), 8)
        found[:, bins] += chances.mean(axis=2)
        return found


def _odds_of(shares: Floats) -> Floats:
    shares = shares.clip(1e-6, 1 - 1e-6)
    return np.asarray(shares / (1 - shares))
