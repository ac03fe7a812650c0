"""A private column's type, values and edges, from noisy answers and its name alone.

What a few rows hold stays unknown, so every column is declared to take it: it may be empty, it
has a catch-all, and whole numbers may have fractions among them.
"""

import numpy as np

from cortec.curator.draft.columns import (
    MAX_VALUES,
    catch_all,
    event,
    in_natural_order,
    named_like_a_code,
    ranged,
    spellings_merged,
    truly_missing,
)
from cortec.curator.draft.document import Entry
from cortec.curator.draft.edges import date_marks, number_marks, stepped_marks
from cortec.curator.draft.noisy_edges import date_grid, noisy_cuts, number_grid
from cortec.curator.gate.questions import Answer, Questions
from cortec.curator.kinds import (
    DAY_FIRST,
    MISSING_AMONG_DATES,
    MISSING_AMONG_NUMBERS,
    MONTH_FIRST,
    PLACES,
    SENTINELS,
    Kind,
)
from cortec.schema.column import Column
from cortec.schema.ruler import Ruler

_PRESENT = 7  # times the noise's scale. A kind that no cell has passes once in 2,000 times.
_DEVIATIONS = 3.5  # of the noise in an average of counts: a column of pure numbers seldom passes
_MORE = "Declare it from a codebook, which is free."
_TOO_FEW = f"Too few of its values stand out from the noise. {_MORE}"
_MIXED = f"It seems to hold words or codes among its numbers or dates. {_MORE}"
_CODED = 0.03  # of the rows: a value that may be a code is taken for one from this share on


def discover(name: str, questions: Questions) -> Entry:
    kinds = questions.kinds()
    text = kinds.counts[Kind.TEXT]
    dates = kinds.counts[Kind.DATE : Kind.MONTH]
    numbers = kinds.counts[Kind.MONTH :]
    if text > min(_PRESENT * kinds.scale, max(dates.max(), numbers.max())):
        return _category(name, questions, kinds)
    if dates.max() > numbers.max():
        return _dates(name, questions, kinds)
    if named_like_a_code(name):
        return _category(name, questions, kinds)
    if kinds.counts[Kind.EXTREME] > max(numbers.max() / 3, _PRESENT * kinds.scale):
        return Entry(name, None, f"Its numbers are very small or very large. {_MORE}")
    if kinds.counts[Kind.MONTH] > max(10 * numbers[1:].max(), _PRESENT * kinds.scale):
        return _months(name, questions)
    return _numbers(name, questions, kinds)


def _category(name: str, questions: Questions, kinds: Answer) -> Entry:
    found = questions.values()
    missing = truly_missing(list(found))
    absent = {spelling.lower() for spelling in ("", "nan", *missing)}
    named = ((text, count) for text, count in found.items() if text.lower() not in absent)
    counts = dict(spellings_merged(named).most_common(MAX_VALUES))
    filled = kinds.counts[Kind.TEXT :]
    rows = filled[filled > _PRESENT * kinds.scale].sum()
    if not counts or 4 * sum(counts.values()) < rows:
        return Entry(
            name,
            None,
            "Too few of its rows hold a value common enough to be named at this budget: it may be "
            f"an identifier, free text, a fine code, or numbers mixed with words. {_MORE}",
        )
    other = catch_all(list(counts))
    column = Column(
        type="category",
        values=(*in_natural_order(list(counts)), other),
        other=other,
        nullable=True,
        missing=missing,
    )
    return Entry(name, column, positive=event(counts))


def _dates(name: str, questions: Questions, kinds: Answer) -> Entry:
    lead = kinds.counts[Kind.DAY_FIRST] - kinds.counts[Kind.MONTH_FIRST]
    format = None
    if abs(lead) > _PRESENT * kinds.scale:
        format = DAY_FIRST if lead > 0 else MONTH_FIRST
    elif kinds.counts[Kind.DAY_FIRST : Kind.MONTH].max() > kinds.counts[Kind.DATE] / 2:
        return Entry(name, None, f"It may hold dates, with the day or the month first. {_MORE}")
    cuts, answers = noisy_cuts(
        lambda grid: questions.dates(grid, format),
        questions.histograms_left,
        date_grid(),
        date_marks,
    )
    if cuts is None or _has_words([kinds, *answers]):
        return Entry(name, None, _TOO_FEW if cuts is None else _MIXED)
    column = ranged(
        cuts, 0, type="date", format=format, nullable=True, missing=MISSING_AMONG_DATES, other=""
    )
    return Entry(name, column)


def _months(name: str, questions: Questions) -> Entry:
    ruler = Ruler(0, packing="%Y%m")
    cuts, _ = noisy_cuts(
        lambda grid: questions.numbers([ruler.units(tick) for tick in grid], 0),
        questions.histograms_left,
        list(range(1900 * 12, 2101 * 12, 120)),
        stepped_marks((1, 3, 6, 12, 60)),
    )
    if cuts is None:
        return Entry(name, None, _TOO_FEW)
    keys = {"nullable": True, "missing": MISSING_AMONG_NUMBERS, "other": ""}
    return Entry(name, ranged(cuts, 0, type="integer", format="%Y%m", **keys))


def _numbers(name: str, questions: Questions, kinds: Answer) -> Entry:
    counts = kinds.counts[Kind.NUMBER :]
    present = np.flatnonzero(counts > max(1.5 * _PRESENT * kinds.scale, counts.max() / 50))
    places = PLACES[max(present, default=counts.argmax())]
    least = max(_PRESENT * kinds.scale, _CODED * kinds.counts[Kind.MONTH :].sum())
    heaps = [
        SENTINELS[i] for i in np.flatnonzero(kinds.counts[Kind.SENTINEL : Kind.NUMBER] > least)
    ]
    cuts, answers = noisy_cuts(
        lambda grid: questions.numbers(grid, places, heaps),
        questions.histograms_left,
        number_grid(places),
        number_marks,
    )
    if cuts is None or _has_words([kinds, *answers]):
        return Entry(name, None, _TOO_FEW if cuts is None else _MIXED)
    if cuts[-1] - cuts[-2] >= 10:  # a wide last bin may as well end on its round cut
        cuts[-1] += 1
    # A heap among the amounts is one of them, and a release finds it again.
    special = [code for code in heaps if not cuts[0] <= code * 10**places < cuts[-1]]
    keys = {"nullable": True, "missing": MISSING_AMONG_NUMBERS, "other": "", "special": special}
    column = ranged(cuts, places, type="real", **keys)
    return Entry(name, column, positive="1" if column.labels[:-1] == ("0", "1") else None)


def _has_words(answers: list[Answer]) -> bool:
    """Whether cells that would be lost as missing show in all the answers taken together."""
    weights = np.array([answer.scale**-2 for answer in answers])
    unread = np.average([answer.unread for answer in answers], weights=weights)
    return bool(unread > _DEVIATIONS * np.sqrt(2 / weights.sum()))
