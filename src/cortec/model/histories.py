"""A distribution over each person's rows in one table beneath, drawn a row and a column at a time.

A column's chances are its own shares times one factor for each *tie*: an earlier column that it was
measured with, be that the person's, the previous row's or this row's. `fit_histories.py` sets the
factors. The column that orders the rows is not drawn: it moves on by a drawn gap.

The rules may leave some people no possible row, and noise may still give such a person rows. Their
history then ends early, so drawing never fails and never breaks a rule.
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from cortec.model.distribution import Distribution
from cortec.model.junction import Codes, Floats
from cortec.model.lookahead import Lookahead
from cortec.model.shapes import fit_shape
from cortec.model.values import Inside, Values
from cortec.schema.axis import Axis
from cortec.schema.cells import breaks_a_rule
from cortec.schema.related import View, bins_at, spans_of

Ints = NDArray[np.int64]
Chances = NDArray[np.float32]

_GOLDEN = (5**0.5 - 1) / 2  # its multiples spread evenly over any run of rows
_SORTED_TIES = (
    4  # rows alike in this many ties share out their chances; more would leave none alike
)
_REDRAWS = 10  # of a row whose gap led to a time at which the rules allow it no values
_LEAST = np.float32(1e-12)  # a chance that no tie can take away, so that only a rule makes a zero


@dataclass(eq=False)
class Tie:
    earlier: Axis
    later: Axis
    factors: Chances
    """By (place on `later`, place on `earlier`)."""

    @property
    def strength(self) -> float:
        return float(np.log(self.factors).std(axis=1).mean())


@dataclass(eq=False)
class Step:
    """How one column is drawn: first its place on an axis, then its bin within that place."""

    places: Axis
    """Fine enough for every tie and rule."""
    shares: Floats
    """Of each bin."""
    base: Chances
    """The factor of each place."""
    ties: list[Tie] = field(default_factory=list)

    def on(self, axis: Axis) -> Ints:
        """For each of `places`, the place on a coarser axis."""
        return np.array([axis.group_of[bins[0]] for bins in self.places.groups])


@dataclass(frozen=True, eq=False)
class People:
    """Rows of the people's view, on its declared bins."""

    codes: Codes
    ticks: dict[int, Ints]

    @classmethod
    def of(
        cls, model: Distribution, values: Values, codes: Codes, rng: np.random.Generator
    ) -> "People":
        return cls(model.layout.declared_bins(codes), values.draw(codes, rng))


@dataclass(frozen=True)
class Drawn:
    """Rows of a view, position by position."""

    codes: Codes
    person: Ints
    """For each row, its person's place among those given."""
    ticks: Ints
    """Each row's value in the column that orders them, if there is one."""

    def taken(self, rows: NDArray[np.intp]) -> "Drawn":
        return Drawn(self.codes[:, rows], self.person[rows], self.ticks[rows])


class Histories:
    def __init__(self, view: View, steps: dict[int, Step], rules: dict[int, Lookahead]) -> None:
        self.view, self.steps, self.rules = view, steps, rules
        columns = view.layout.columns
        self._spans = {
            place: np.array(spans_of(column), np.int64).T for place, column in enumerate(columns)
        }
        self._inside = {
            index: Inside(own, own, fit_shape(own, own, step.shares[:, None], None, laplace=False))
            for index, step in steps.items()
            if (own := columns[index]).spans
        }

    @classmethod
    def unfitted(cls, view: View) -> "Histories":
        turns = list(view.drawn)
        if view.clock:  # whose value is known once the gap, which comes first, is drawn
            turns.insert(1, view.clock.column)
        rules = {own: Lookahead(view.layout, turns[turns.index(own) :]) for own in view.drawn}
        return cls(view, {}, rules)

    def chances(self, column: int, codes: Codes, ticks: Ints) -> Chances:
        """By (place, row), given the earlier columns of `codes`. `ticks` are the rows' before."""
        step = self.steps[column]
        chances = np.repeat(step.base[:, None], codes.shape[1], axis=1)
        for number, tie in enumerate(step.ties, 1):
            by_bin = tie.factors[step.on(tie.later)][:, tie.earlier.group_of]
            chances *= by_bin.take(codes[tie.earlier.column], axis=1)
            if number % 3 == 0:  # before single precision could overflow
                chances /= chances.max(axis=0)
        chances = np.maximum(chances / chances.max(axis=0), _LEAST)
        chances *= self.rules[column].allowed(step.places, codes)
        if self.view.clock and column == self.view.clock.gap:
            self._keep_time(chances, codes, ticks)
        total = chances.sum(axis=0)
        return np.asarray(
            np.where(total > 0, chances / np.maximum(total, _LEAST), 1 / len(chances))
        )

    def ticks(self, drawn: Drawn, rng: np.random.Generator) -> dict[int, Ints]:
        """The values of the rows' own numbers and dates."""
        view, found = self.view, {}
        for index in (index for index in view.own if view.layout.columns[index].spans):
            found[index] = (
                self._within(index, drawn.codes, rng) if index in self.steps else drawn.ticks
            )
        return found

    def _within(self, column: int, codes: Codes, rng: np.random.Generator) -> Ints:
        rows: int = codes.shape[1]
        return self._inside[column].at(codes[column], np.zeros(rows, np.intp), rng.random(rows))

    def sample(self, people: People, rng: np.random.Generator) -> Drawn:
        view = self.view
        sizes = people.ticks[view.rows]
        person = np.argsort(-sizes, kind="stable")
        codes = np.zeros((len(view.layout.axes), len(person)), np.uint16)
        codes[: len(people.codes)] = people.codes[:, person]
        for copy in (*view.previous, *view.first):
            codes[copy] = view.layout.axes[copy].size - 1
        ticks = np.zeros(len(person), np.int64)
        if view.clock:
            wanted = people.ticks.get(
                view.clock.start, people.codes[view.clock.start].astype(np.int64)
            )
            ticks = self._starts(codes, wanted[person], sizes[person], rng)
        parts = [(codes[:, :0], person[:0], ticks[:0])]
        for position in range(int(sizes.max(initial=0))):
            active = np.flatnonzero(sizes[person] > position)
            codes, person, ticks = codes.take(active, axis=1), person[active], ticks[active]
            codes[view.position] = self._bins(view.position, np.array(position + 1))
            codes[view.remaining] = self._bins(view.remaining, sizes[person] - position - 1)
            if position:
                for column, previous, first in view.copies:
                    codes[previous] = codes[column]
                    if first is not None and position == 1:
                        codes[first] = codes[column]
            ticks, broken = self._lawful_rows(codes, ticks, rng)
            if len(broken):
                kept = np.delete(np.arange(len(person)), broken)
                codes, person, ticks = codes.take(kept, axis=1), person[kept], ticks[kept]
            parts.append((codes, person, ticks))
        return Drawn(*(np.concatenate(each, axis=-1) for each in zip(*parts, strict=True)))

    def _lawful_rows(
        self, codes: Codes, before: Ints, rng: np.random.Generator
    ) -> tuple[Ints, NDArray[np.intp]]:
        """Fill in `codes`. Returns the rows' ticks, and the places of those that break a rule."""
        ticks, rules = self._rows(codes, before, rng), self.view.layout.rules
        broken = np.flatnonzero(breaks_a_rule(codes, rules))
        for _ in range(_REDRAWS if self.view.clock else 0):
            if not len(broken):
                break
            again = codes[:, broken]
            ticks[broken] = self._rows(again, before[broken], rng)
            codes[:, broken] = again
            broken = broken[breaks_a_rule(again, rules)]
        return ticks, broken

    def _rows(self, codes: Codes, before: Ints, rng: np.random.Generator) -> Ints:
        ticks, clock = before.copy(), self.view.clock
        for column in self.view.drawn:
            step, chances = self.steps[column], self.chances(column, codes, before)
            codes[column] = drawn_bins(step, chances, codes, rng)
            if clock and column == clock.gap:
                gaps = self._within(column, codes, rng) * (codes[self.view.position] > 0)
                ticks = np.minimum(before + gaps, self._spans[clock.column][1, -1])
                codes[clock.column] = self._bins(clock.column, ticks)
        return ticks

    def _keep_time(self, chances: Chances, codes: Codes, ticks: Ints) -> None:
        """A first row has no gap, and a later one has one that stays within the column's edges."""
        assert self.view.clock is not None
        first = codes[self.view.position] == 0
        shortest = self._spans[self.view.clock.gap][0]
        room = self._spans[self.view.clock.column][1, -1] - ticks
        for place, bins in enumerate(self.steps[self.view.clock.gap].places.groups[:-1]):
            chances[place] *= ~first & (shortest[bins[0]] <= room)
        chances[-1] *= first

    def _starts(self, codes: Codes, wanted: Ints, sizes: Ints, rng: np.random.Generator) -> Ints:
        """Each person's first tick: in its bin, and if it can be, early enough for all to fit."""
        clock = self.view.clock
        assert clock is not None
        spans = self._spans[clock.column]
        # Noise can give someone rows but no start. They take that of another who has both.
        lost = codes[clock.start] == spans.shape[1]
        known = wanted[~lost & (sizes > 0)]
        wanted = np.where(lost, rng.choice(known if len(known) else spans[0], len(lost)), wanted)
        codes[clock.start] = self._bins(clock.column, wanted)
        gaps = self.steps[clock.gap].shares[:-1]
        usual = gaps @ self._spans[clock.gap].mean(axis=0) / gaps.sum()
        low = spans[0, codes[clock.start]]
        latest = spans[1, -1] - np.rint(np.maximum(sizes - 1, 0) * usual).astype(np.int64)
        return np.asarray(
            np.where(wanted > latest, rng.integers(low, np.maximum(latest, low) + 1), wanted)
        )

    def _bins(self, column: int, ticks: Ints) -> NDArray[np.intp]:
        return bins_at(self.view.layout.columns[column], ticks)


def drawn_bins(step: Step, chances: Chances, codes: Codes, rng: np.random.Generator) -> Ints:
    return _bins_within(step, _picked(chances, _even_luck(step, codes, rng)), rng)


def _even_luck(step: Step, codes: Codes, rng: np.random.Generator) -> Floats:
    """A uniform number for each row. Like rows get unlike ones, which cuts sampling error."""
    keys = np.zeros(codes.shape[1], np.int64)
    for tie in sorted(step.ties, key=lambda tie: -tie.strength)[:_SORTED_TIES]:
        keys = keys * tie.earlier.size + np.take(tie.earlier.group_of, codes[tie.earlier.column])
    luck = np.empty(len(keys))
    luck[np.argsort(keys + rng.random(len(keys)))] = np.arange(len(keys)) * _GOLDEN + rng.random()
    return luck % 1


def _picked(chances: Chances, luck: Floats) -> Ints:
    reached = np.cumsum(chances, axis=0, dtype=np.float64)
    return np.asarray((reached[:-1] <= luck * reached[-1]).sum(axis=0))


def _bins_within(step: Step, places: Ints, rng: np.random.Generator) -> Ints:
    if step.places.is_full:
        return places
    bins = np.empty(len(places), np.int64)
    for place, group in enumerate(step.places.groups):
        rows, shares = places == place, step.shares[list(group)]
        bins[rows] = rng.choice(group, np.count_nonzero(rows), p=shares / shares.sum())
    return bins
