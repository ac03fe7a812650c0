"""What a question makes of the bins that private discovery left for what it could not see."""

from itertools import compress

import numpy as np

from cortec.analyse.question import Question
from cortec.analyse.simulated import SimulatedRows
from cortec.schema.keys import Discovered
from cortec.schema.resolve import Layout
from cortec.schema.variables import is_flag, sources, spare_labels

# Deviations of discovery's noise that a number needs outside its fullest bin. With fewer rows, the
# tail that decides a mean can hide in the noise, and the edges may fall far short of it.
_SPREAD = 12


def spare_shares(layout: Layout, question: Question) -> set[str]:
    """The terms that are shares or counts of spare bins."""
    binned = not (question.analysis or question.valued(layout))
    return spare_labels(layout, question.names[0]) if binned else set()


def unlisted(rows: SimulatedRows, question: Question) -> set[tuple[str, str]]:
    """By name and label, the spare bins in which neither the release nor a total shows rows."""
    layout, published = rows.layout, rows.totals.every_column if rows.totals else set()
    names = (*question.names, *(axis.name for axis in question.by))
    return {
        (axis.name, label)
        for axis in filter(None, map(layout.named.get, names))
        if axis.column not in published
        for label in spare_labels(layout, axis.name).difference(
            compress(axis.labels, np.bincount(rows.places(axis)))
        )
    }


def open_ended(layout: Layout, question: Question) -> set[int]:
    """The discovered numbers among a regression's terms. Their outer edges lie so far out that one
    row there, which only stands for a doubt, would decide the fit."""
    terms = question.analysis.terms if question.analysis else ()
    read = {i for term in terms for own in term for n in own.names for i in sources(layout, n)}
    return read & _amounts(layout, question).keys()


def unseen_tail(layout: Layout, question: Question, *, scored: bool) -> str:
    """In words, why the answer depends on a tail that the release does not show."""
    for index, found in _amounts(layout, question).items():
        name, ranges = layout.names[index], len(layout.declared.columns[index].spans)
        if sum(sorted(found.counts[:ranges])[:-1]) < _SPREAD * found.noise:
            return f"discovery saw too few values of {name} to tell how far they reach"
    # A hazard grows exponentially, so a few rows in a wide outer bin flatten its slope.
    if question.analysis and question.analysis.time and not scored and open_ended(layout, question):
        return "this Cox regression was not measured, and leans on the outer bins of its numbers"
    return ""


def _amounts(layout: Layout, question: Question) -> dict[int, Discovered]:
    """The discovered columns whose values are read, but for those that are taken as two values."""
    factors = question.analysis.factors if question.analysis else ()
    flags = {layout.named[own.names[0]].column for own in factors if is_flag(layout, own)}
    columns = {i: layout.declared.columns[i] for i in sorted(question.valued(layout) - flags)}
    return {index: column.discovered for index, column in columns.items() if column.discovered}
