"""Choosing the next question to ask of one private column.

Common values are found first. The *rest* of the rows are counted by kind (blank, text, date or
number) until it is clear what they hold. Text is searched for more values, and numbers or dates
are counted by range. Every choice reads only earlier noisy answers and the column's name.
"""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np

from cortec import limits
from cortec.curator.draft.private.spread import Spread
from cortec.curator.draft.private.tally import LIKELY, Tally
from cortec.curator.draft.values import named_like_a_code
from cortec.curator.gate.questions import Answer, Questions
from cortec.curator.kinds import Kind, Reading

_MOST_NAMED = limits.MAX_CLASSES - 2  # leaves room for `other` and for missing values
_NEGLIGIBLE = 0.02  # the search may stop once the rest is surely under this share of the rows
_HEAPED = 0.4  # if isolated numbers hold this share of the rows, the column may be a list of codes
# A value is found only if its count is about seven standard deviations of the noise. So a search
# for values gets the budget of 24 plain counts, or up to 40 where most rows are still unexplained.
_VALUES, _MANY_VALUES = 24, 40
# These two are sizes of the rest, in standard deviations of the noise.
_WORTH_A_SEARCH = 2  # a smaller rest holds no value that a second search could find
_FAINT = 8  # a smaller rest gets twice the budget
_STEPS = 300  # its divisors are the usual steps: 2, 3, 5, 6, 10, 12, 25, 50, 100 and so on


class Search:
    def __init__(
        self, name: str, questions: Questions, decimal: str | None, *, target: bool = False
    ) -> None:
        self.name, self.target, self._questions = name, target, questions
        self.tally = Tally({}, decimal, coded=named_like_a_code(name))
        self.spread: Spread | None = None
        self._searched = False

    @property
    def reading(self) -> Reading | None:
        return self.spread.reading if self.spread else self.tally.reading()

    def find_values(self, share: Fraction) -> None:
        self.tally = self.tally.with_values(self._questions.values(share), _MOST_NAMED)

    def need(self, rounds: int) -> float:
        """The budget that its next question deserves, where a plain count has 1. 0 ends it."""
        if not (tally := self.tally).by_kind:
            return 1
        if self.wants_values(rounds):
            unnamed = tally.rest[Kind.TEXT] / tally.rows * (not named_like_a_code(self.name))
            return float(_VALUES + (_MANY_VALUES - _VALUES) * np.clip(2 * unnamed, 0, 1))
        largest = tally.rest[Kind.TEXT :].max()
        if self.spread or tally.shown.any():
            return 0 if self.reading is None else 2 if largest < _FAINT * tally.noise else 1
        return float(largest + 1.5 * tally.noise > _NEGLIGIBLE * tally.rows)

    def wants_values(self, rounds: int) -> bool:
        """Whether a second, sharper search is due. A round must be left to count what it finds."""
        if self._searched or self.spread or not (tally := self.tally).by_kind or rounds < 2:
            return False
        if (reading := self.reading) is None:
            words, most = tally.rest[Kind.TEXT], tally.rest[Kind.TEXT :].max()
            return self.target or bool(max(words / _WORTH_A_SEARCH, most / LIKELY) > tally.noise)
        ticks, filled = tally.cells.ticks(reading), tally.kinds[Kind.DATE :]
        apart = ~np.isnan(ticks) & ~np.isin(ticks + 1, ticks) & ~np.isin(ticks - 1, ticks)
        others = filled[filled > LIKELY * tally.noise].sum() - tally.counts[ticks == 0].sum()
        heaped = tally.counts[apart & (ticks != 0)].sum() > _HEAPED * max(others, 1)
        return bool(heaped and tally.rest[Kind.DATE :].max() > _WORTH_A_SEARCH * tally.noise)

    def ask(self, share: Fraction, rounds: int) -> None:
        """Ask one question with this share of the budget. `rounds` are left, with this one."""
        if self.wants_values(rounds):
            self._searched = True
            self.find_values(share)
            return
        divisors = self._begin_ranges() if self.spread is None and self.tally.by_kind else []
        tally, spread = self.tally, self.spread
        if spread is None:
            tally.by_kind.append(self._questions.kinds(tally.named, share))
        elif len(divisors) > 1 and rounds > 2:
            answer = self._questions.divisors(tally.named, spread.reading, divisors, share)
            spread.reading = replace(spread.reading, step=_step(divisors, answer))
        else:
            cuts = spread.next_cuts(self._questions.deviation(share))
            answer = self._questions.ranges(tally.named, spread.reading, cuts, share)
            tally.by_range.append(answer)
            spread.add(cuts, answer.rest[2:].astype(np.float64), answer.scale)

    def _begin_ranges(self) -> list[int]:
        """Start a `spread` if the rest holds numbers or dates. Returns the steps worth testing."""
        if (reading := self.reading) is None or not self.tally.shown[Kind.DATE :].any():
            return []
        tally = self.tally = self.tally.with_codes()
        clear = tally.rest[Kind.DATE :][tally.shown[Kind.DATE :]]
        # Kinds that are too rare to show make the total a little less certain.
        self.spread = Spread(reading, clear.sum(), tally.noise * (len(clear) + 1) ** 0.5)
        shared = int(np.gcd.reduce(np.nan_to_num(tally.cells.ticks(reading)).astype(np.int64)))
        # Testing steps takes a round. Unless named values suggest one, it needs many whole numbers.
        worth = clear.sum() > _FAINT * tally.noise / (2 if shared else 1)
        if reading.kind != Kind.NUMBER or not worth or (reading.places and not shared):
            return []
        whole = math.gcd(shared, 10 * _STEPS) if shared else _STEPS
        return [step for step in range(1, whole + 1) if whole % step == 0]


def _step(divisors: list[int], answer: Answer) -> int:
    """The largest divisor whose multiples clearly hold rows, while other numbers do not."""
    counts = answer.rest[:-1]
    for step in divisors[:0:-1]:
        on = np.array(divisors) % step == 0
        kept, broken = counts[on].sum(), counts[~on].sum()
        noise = answer.scale * np.sqrt([on.sum(), (~on).sum()])
        if kept > LIKELY * noise[0] and broken < min(2 * noise[1], kept / 3):
            return step
    return 1
