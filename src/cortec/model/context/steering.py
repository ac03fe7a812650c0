"""Drawing a parent's rows so that they agree with its summaries, such as a total or a last value.

Summaries with the same `where` form a group, which tracks how many matching rows each parent still
needs. Before a row is drawn, it is decided for each group whether the row must match. If it must, a
first or last value is fixed to the summary's, and a summed value is drawn near an even share of the
remaining sum. A first or last time is an *appointment*: the next row takes that time unless another
row is drawn to come sooner.

The schema's rules override all of this. `Family.exact` recomputes the summaries afterwards.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from cortec.model.context.clock import Timing, Window
from cortec.model.distribution import Distribution, Rows
from cortec.model.numeric import Codes, Floats, Ints
from cortec.model.tree.conditional import Factor
from cortec.schema.axis import Axes, cell_count
from cortec.schema.grid import bins_at, spans_of
from cortec.schema.partition import Index
from cortec.schema.related import View
from cortec.schema.summaries import Summarised

Mask = NDArray[np.bool_]
Peek = Callable[[Mask, list[Factor], Window], tuple[Codes, Mask]]
"""Draws a trial row for some of the parents, which is inspected and then discarded."""

_UNWANTED = 1e-30  # a factor so small that its cell is drawn only if the rules allow no other
# How far a row may stray from an even share of its sum, as a fraction of the column's variance. A
# larger value leaves the last row to make up too much, so that it is unlike the others.
_NEAR = 0.2
_FREE, _MUST, _MUST_NOT = range(3)  # whether the next row may, must or must not match a group


@dataclass(eq=False)
class _Goal:
    """A first, last or summed value that the rows should give, in ticks of the `source` column."""

    kind: str
    source: int
    ticks: Floats
    """The value for each parent, or NaN if it has none. For a sum, the part that remains."""
    bins: range
    """The bins of the source column that matching rows can lie in."""
    shift: int = 0
    """In a column with bins for each kind of row, the offset of this kind's ticks."""


class _Group:
    """The summaries that are computed from the same matching rows, and each parent's progress."""

    def __init__(self, view: View, summaries: list[Summarised], parents: Rows) -> None:
        self.summary, sizes = summaries[0], parents.ticks[view.rows]
        count, columns = view.count_of(self.summary.match), view.layout.columns
        self.counted = count is not None
        """Whether the number of matching rows is known. If not, at least one is `owed`."""
        self.owed = np.ones_like(sizes) if count is None else parents.ticks[count].clip(0, sizes)
        self.barred = np.zeros(len(sizes), np.bool_)
        """The parents whose summary is missing, and so may have no matching row."""
        for summary in [s for s in summaries if columns[s.place].nullable and s.match][:1]:
            self.barred = parents.codes[summary.place] == columns[summary.place].size - 1
            self.owed = np.where(self.barred, 0, np.maximum(self.owed, 1))
        self.seen, self.at = 0 * sizes, 0 * sizes
        """How many matching rows are drawn, and the time of the latest."""
        steered = (summary for summary in summaries if summary.kind == "first" or self.counted)
        self.goals = [goal for summary in steered for goal in _goal(view, summary, parents)]
        self.goals.sort(key=lambda goal: ("sum", "last", "first").index(goal.kind))

    def decides(self, goal: _Goal, who: Index) -> Mask:
        """For each of the parents `who`, whether its next matching row determines this value."""
        owed = self.owed[who]
        deciding = (self.seen[who] == 0) & (owed > 0) if goal.kind == "first" else owed == 1
        return np.asarray(deciding & ~np.isnan(goal.ticks[who]))


def _goal(view: View, summary: Summarised, parents: Rows) -> Iterator[_Goal]:
    """The summary's goal. A count has none, nor has a difference or a mix of several kinds."""
    if summary.source is None or (source := view.layout.columns[summary.source]).after:
        return
    column, bins = view.layout.columns[summary.place], parents.codes[summary.place]
    known = bins < len(spans_of(column))
    scale, shift, among = source, 0, range(len(spans_of(source)))
    if source.by:
        by = view.layout.named[source.by]
        wanted = next((a.groups[-1] for a in summary.match if a.column == by.column), by.group_of)
        kinds = [kind for kind in source.kinds if by.labels.index(kind.name) in wanted]
        if len(kinds) != 1:
            return
        (_, scale, shift), among = kinds[0], source.bins_of(kinds[0])
    if summary.bins:
        source_bin = {at: bin_ for bin_, at in enumerate(summary.bins[: len(among)])}
        ticks = np.array([source_bin.get(bin_, np.nan) for bin_ in range(column.size)])[bins]
    else:
        ticks = scale.ruler.ticks_to(column.ruler.numbers(parents.ticks[summary.place]))
    yield _Goal(summary.kind, summary.source, np.where(known, ticks, np.nan), among, shift)


class Steering:
    """Steers one batch of parents. For each position, call `plan`, draw, and then call `note`.

    Throughout, `who` lists the parents that still have rows to draw.
    """

    def __init__(self, view: View, model: Distribution, parents: Rows, timing: Timing | None):
        self._view, self._model, self._layout, self._timing = view, model, model.layout, timing
        self._clock = view.time
        self._groups = [
            _Group(view, [summary for summary in view.steering if summary.match == match], parents)
            for match in dict.fromkeys(summary.match for summary in view.steering)
        ]
        self._fixed: dict[int, Floats] = {}

    def plan(
        self, who: Index, window: Window, peek: Peek, rng: np.random.Generator
    ) -> tuple[list[Factor], Window]:
        """The factors that steer these parents' next rows, and the narrowed window of times."""
        self._fixed, groups = {}, self._groups
        states = np.zeros((len(groups), len(who)), np.intp)
        if not groups:
            return [], window
        window, due, free = self._appoint(who, window, states, rng)
        owed = np.array([group.owed[who] for group in groups])
        tight = owed[[bool(group.summary.match) for group in groups]].sum(axis=0) >= window.left
        # Where no row is spare, a group claims this one at random. The groups take disjoint parts
        # of one uniform draw, so two that exclude each other never both claim it.
        uniform, odds = rng.random(len(who)), []
        for group, state, needed in zip(groups, states, owed, strict=True):
            match, undecided = group.summary.match, state == _FREE
            share = undecided * needed / np.maximum(free, 1) * bool(match)
            chosen, uniform = uniform < share, (uniform - share) % 1
            state[undecided & ((~due & chosen & tight) | (needed >= window.left))] = _MUST
            state[(needed == 0) & (group.counted | group.barred[who])] = _MUST_NOT
            state[:] = state if match else _MUST
            if match and group.counted:
                odds.append(self._odds(match, share))
        # Otherwise a trial row from the model decides. That preserves how matching depends on a
        # row's position and on the previous row.
        if (undetermined := (open_ := (states == _FREE) & (owed > 0)).any(axis=0)).any():
            tried, _ = peek(undetermined, [*self._factors(who, window, states), *odds], window)
            for group, state, is_open in zip(groups, states, open_, strict=True):
                matched = group.summary.matches(self._layout, tried)[is_open[undetermined]]
                state[is_open] = np.where(matched, _MUST, _MUST_NOT)
        return [*self._factors(who, window, states), *self._values(who, states)], window

    def note(
        self, who: Index, codes: Codes, times: Ints, possible: Mask, rng: np.random.Generator
    ) -> dict[int, Floats]:
        """Record the rows that were drawn, and return the values that they must have, or NaN.

        `possible` marks the parents of the last `plan` for which the rules allowed a row.
        """
        fixed, layout = {}, self._layout
        for place, ticks in self._fixed.items():
            bins = bins_at(layout.columns[place], np.nan_to_num(ticks[possible]).astype(np.int64))
            fixed[place] = np.where(bins == codes[place], ticks[possible], np.nan)
        for group in self._groups:
            matched = group.summary.matches(layout, codes)
            for goal in (goal for goal in group.goals if goal.kind == "sum"):
                drawn = self._model.inside[goal.source].at(
                    codes[goal.source], 0 * who, rng.random(len(who))
                )
                values = fixed[goal.source]
                values[:] = np.where(np.isnan(values), drawn, values)
                goal.ticks[who] -= matched * (values - goal.shift)
            group.owed[who] = np.maximum(group.owed[who] - matched, 0)
            group.seen[who] += matched
            group.at[who[matched]] = times[matched]
        return {place: ticks for place, ticks in fixed.items() if layout.columns[place].spans}

    def _appoint(
        self, who: Index, window: Window, states: Index, rng: np.random.Generator
    ) -> tuple[Window, Mask, Ints]:
        """Decide which next rows fall on an appointment, and update `states` to match.

        Returns the narrowed window, those rows, and how many rows could precede the appointment.
        """
        low, high, end, free = window.low, window.high, window.end, window.left
        times = np.full(states.shape, np.inf)
        for group, appointed in zip(self._groups, times, strict=True):
            for goal in (goal for goal in group.goals if goal.source == self._clock):
                wanted = goal.ticks[who]
                appointed[:] = np.where(group.decides(goal, who), wanted, appointed)
                if goal.kind == "last":
                    horizon = np.where(group.owed[who] > 1, np.fmin(wanted, end), end)
                    end = np.maximum(horizon, low).astype(np.int64)
            free = free - np.isfinite(appointed) * group.owed[who]
        pending = np.isfinite(soonest := times.min(axis=0))
        if self._timing is None:
            return window, pending, free
        # An appointment may move a first row earlier than the start time that its parent drew.
        least = np.minimum(low, self._timing.earliest) if window.first else low
        when = np.where(pending, soonest.clip(least, window.end), end).astype(np.int64)
        column = self._view.layout.columns[self._clock]
        # Only the start's bin is binding, so an appointment in that bin may itself be the start.
        opening = np.array(spans_of(column))[bins_at(column, low)].T
        since = opening[0] if window.first else low
        chance = self._timing.later(when, since, window.end, np.maximum(free, 0))
        if window.first:
            chance *= (when <= opening[1]) | (low < high) | (free <= 0)
        due = pending & (rng.random(len(who)) < chance)
        states[np.isfinite(times)] = _MUST_NOT
        states[due & (times == soonest)] = _MUST
        low = np.where(due, when, low)
        high = np.where(due, when, np.minimum(high, np.maximum(np.minimum(when, end), low)))
        return replace(window, low=low, high=high, end=np.maximum(end, high)), due, free

    def _factors(self, who: Index, window: Window, states: Index) -> Iterator[Factor]:
        """Factors that make each next row match a group or not, as `states` says."""
        for group, state in zip(self._groups, states, strict=True):
            if match := group.summary.match:
                yield self._on_last_cell(match, state)
            # A first or last row must not tie with another, or which one counts would be arbitrary.
            ends = [a for a in group.goals if a.kind != "sum" and a.source != self._clock]
            if ends and self._timing:
                seen, last = group.seen[who], group.owed[who] == 1
                close = [seen == 1 if goal.kind == "first" else (seen > 0) & last for goal in ends]
                tied = np.any(close, axis=0) & (group.at[who] == window.before)
                yield self._on_last_cell((*self._view.same_time, *match), tied * _MUST_NOT)

    def _odds(self, match: Axes, shares: Floats) -> Factor:
        """A factor under which rows match at about these `shares`, instead of the model's share."""
        axes = self._layout.over(match)
        usual = float(self._model.tree.table(axes).flat[-1])
        values = np.ones((len(shares), cell_count(axes)))
        values[:, -1] = _odds_of(shares) / _odds_of(np.array(usual))
        return Factor(axes, values, np.arange(len(shares)))

    def _on_last_cell(self, axes: Axes, lines: Index) -> Factor:
        """A factor that requires or bars the last cell of `axes`, by the states in `lines`."""
        values = np.ones((3, cell_count(axes)))
        values[_MUST, :-1] = values[_MUST_NOT, -1] = _UNWANTED
        return Factor(self._layout.over(axes), values, lines)

    def _values(self, who: Index, states: Index) -> Iterator[Factor]:
        """Factors on the summarised columns. Exact values are kept in `_fixed` for `note`."""
        weights: dict[int, Floats] = {}
        for group, state in zip(self._groups, states, strict=True):
            for goal in (goal for goal in group.goals if goal.source != self._clock):
                column = self._layout.columns[goal.source]
                spans = spans_of(self._layout.declared.columns[goal.source])
                by_bin = weights.setdefault(goal.source, np.ones((len(who), column.size)))
                fixed = self._fixed.setdefault(goal.source, np.full(len(who), np.nan))
                ends = spans[goal.bins[0]][0], spans[goal.bins[-1]][1]
                if goal.kind == "sum":
                    rows = (state == _MUST) & (group.owed[who] > 1) & ~np.isnan(goal.ticks[who])
                    others = group.owed[who[rows]] - 1
                    by_bin[rows] = self._towards_sum(goal, ends, who[rows], others)
                rows = np.flatnonzero((state == _MUST) & group.decides(goal, who))
                fixed[rows] = ticks = (goal.ticks[who[rows]] + goal.shift).clip(*ends)
                by_bin[rows] = _UNWANTED
                by_bin[rows, bins_at(column, ticks.astype(np.int64))] = 1
        for place, by_bin in weights.items():
            yield Factor((self._layout.axes[place],), by_bin, np.arange(len(who)))

    def _towards_sum(self, goal: _Goal, ends: tuple[int, int], who: Index, others: Ints) -> Floats:
        """Bin weights that favour an even share of the remaining sum, with `others` rows to come.

        Each weight is a Gaussian kernel, averaged over eight quantiles of the bin. Values that
        would put the sum out of the other rows' reach get almost none.
        """
        axis, spans = self._layout.axes[goal.source], self._layout.columns[goal.source].spans
        bins = np.array([n for n, (low, _) in enumerate(spans) if ends[0] <= low <= ends[1]])
        grid, quantiles = np.repeat(bins, 8), np.tile(np.arange(0.5, 8) / 8, len(bins))
        ticks = self._model.inside[goal.source].at(grid, 0 * grid, quantiles) - goal.shift
        shares = self._model.table((axis,))[grid] + 1e-12
        mean = np.average(ticks, weights=shares)
        variance = np.average((ticks - mean) ** 2, weights=shares) + 1
        rest, others = goal.ticks[who, None] - ticks, others[:, None]
        logs = -((ticks - goal.ticks[who, None] / (others + 1)) ** 2) / (2 * _NEAR * variance)
        beyond = (rest < others * (ends[0] - goal.shift)) | (rest > others * (ends[1] - goal.shift))
        logs = np.where(beyond, logs - 30, logs)
        weights = np.full((len(who), axis.size), _UNWANTED)
        chances = np.exp(logs - logs.max(axis=1, keepdims=True)).reshape(len(who), len(bins), 8)
        weights[:, bins] += chances.mean(axis=2)
        return weights


def _odds_of(shares: Floats) -> Floats:
    shares = shares.clip(1e-6, 1 - 1e-6)
    return np.asarray(shares / (1 - shares))
