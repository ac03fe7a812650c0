"""A private column's noisy counts so far, and the type of column that they suggest.

The common values that have been found are *named*, and all other rows are the *rest*. Answers that
count the same rows are averaged, each weighted by the inverse of its variance.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from cortec.curator.count.frequencies import Frequencies
from cortec.curator.count.undeclared import ColumnCounter
from cortec.curator.draft.values import spellings_merged
from cortec.curator.gate.questions import Answer
from cortec.curator.kinds import KINDS, PLACES, SENTINELS, Kind, Reading
from cortec.model.numeric import Floats

# A count is likely to be real, or sure to be, from this many standard deviations of its noise.
LIKELY, SURE = 3.0, 4.5
_DECIMALS = 3.7  # the same test for numbers with one or two decimal places, which are fairly usual
_CODED = 0.03  # a number that may be a code, such as 99, is named if it has this share of the rows


class Tally:
    def __init__(self, named: Mapping[str, int], decimal: str | None, *, coded: bool) -> None:
        """`coded` says that the column's name marks its numbers as labels."""
        self.named, self._decimal, self._coded = Frequencies.of(named, decimal), decimal, coded
        self.cells = ColumnCounter(self.named)
        """Reads the named values as the private cells are read."""
        self.by_kind: list[Answer] = []
        self.by_range: list[Answer] = []

    def with_values(self, found: Mapping[str, int], most: int) -> "Tally":
        """A tally with more named values. That changes the rest, so earlier counts are dropped."""
        known = dict(zip(self.named.texts.to_pylist(), self.named.counts.tolist(), strict=True))
        named = spellings_merged((known | dict(found)).items()).most_common(most)
        return Tally(dict(named), self._decimal, coded=self._coded)

    def with_codes(self) -> "Tally":
        """A tally in which frequent codes, such as 99, are named and no longer in the rest."""
        least = max(SURE * self.noise, _CODED * self.rows)
        codes = np.flatnonzero(self.rest[Kind.SENTINEL : Kind.NUMBER] > least)
        texts = [*self.named.texts.to_pylist(), *(str(SENTINELS[code]) for code in codes)]
        found = Tally(dict.fromkeys(texts, 0), self._decimal, coded=self._coded)
        moved = np.isin(np.arange(KINDS), Kind.SENTINEL + codes)
        found.by_kind = [
            Answer(np.append(answer.named, answer.rest[moved]), answer.rest * ~moved, answer.scale)
            for answer in self.by_kind
        ]
        return found

    @property
    def noise(self) -> float:
        """The standard deviation of an averaged count by kind."""
        return _noise(self.by_kind)

    @property
    def least_noise(self) -> float:
        """The same for named values, blanks and text, which the answers by range count too."""
        return _noise([*self.by_kind, *self.by_range])

    @property
    def rest(self) -> Floats:
        """The rows of the rest, for each `Kind`."""
        answers = [*self.by_kind, *self.by_range]
        found = _pooled(self.by_kind, [answer.rest for answer in self.by_kind])
        found[: Kind.DATE] = _pooled(answers, [answer.rest[: Kind.DATE] for answer in answers])
        return found

    @property
    def shown(self) -> NDArray[np.bool_]:
        """The kinds that the rest is taken to hold. The less usual ones need more evidence."""
        least = np.full(KINDS, SURE)
        least[[Kind.TEXT, Kind.NUMBER]] = LIKELY
        least[Kind.NUMBER + 1 : Kind.NUMBER + 3] = _DECIMALS
        least[Kind.BLANK] = np.inf
        return np.asarray(self.rest > least * self.noise)

    @property
    def counts(self) -> Floats:
        """The rows of each named value."""
        answers = [*self.by_kind, *self.by_range]
        return _pooled(answers, [answer.named for answer in answers])

    @property
    def kinds(self) -> Floats:
        """All rows, for each `Kind`. A named value counts as present even if noise hides it now."""
        named = np.maximum(self.counts, (SURE + 1) * self.noise)
        return self.rest + np.bincount(self.cells.kinds, named, KINDS)

    @property
    def rows(self) -> float:
        return max(float(self.kinds[self.kinds > LIKELY * self.noise].sum()), 1.0)

    def reading(self) -> Reading | None:
        """How to read the cells as numbers or dates, or None if they are words or codes."""
        kinds, sure = self.kinds, SURE * self.noise
        dates, numbers = kinds[Kind.DATE : Kind.MONTH], kinds[Kind.MONTH :]
        # Where the rest holds amounts, a few named words are only spellings of missing.
        amounts = self.rest[Kind.DATE :].max() > sure or len(self.named.counts) > 30
        words = self.rest[Kind.TEXT] if amounts else kinds[Kind.TEXT]
        if words > min(max(sure, self.rows / 200), kinds[Kind.DATE :].max()):
            return None
        if kinds[Kind.TEXT] > 10 * max(kinds[Kind.DATE :].max(), 0):
            return None
        if dates.max() > numbers.max():
            lead = kinds[Kind.DAY_FIRST] - kinds[Kind.MONTH_FIRST]
            if abs(lead) > sure:
                return Reading(Kind.DAY_FIRST if lead > 0 else Kind.MONTH_FIRST)
            return Reading(Kind.DATE) if dates[0] > 2 * dates[1:].max() else None
        if self._coded or kinds[Kind.EXTREME] > max(numbers.max() / 3, sure):
            return None
        if numbers[0] > max(10 * numbers[1:].max(), sure) or numbers[1:].max() < sure < numbers[0]:
            return Reading(Kind.MONTH)
        # The column gets the most decimal places that a fair number of its rows need.
        by_places, rest = kinds[Kind.NUMBER :], self.rest[Kind.NUMBER :]
        present = (by_places > max(sure, by_places[1:].max() / 50, self.rows / 1000)) | (
            (rest == rest.max()) & self.shown[Kind.NUMBER :]
        )
        return Reading(Kind.NUMBER, PLACES[max(np.flatnonzero(present), default=0)])


def _noise(answers: list[Answer]) -> float:
    return float(sum(answer.scale**-2 for answer in answers) ** -0.5)


def _pooled(answers: list[Answer], counts: list[NDArray[np.int64]]) -> Floats:
    weights = np.array([answer.scale**-2 for answer in answers])
    return np.asarray(weights @ np.array(counts) / weights.sum())
