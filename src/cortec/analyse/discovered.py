"""Questions about a schema that was privately discovered, and so may have missed rare values.

Discovery leaves spare bins for what it could not see, such as other categories or missing values.
It also sets a number's outer edges far out, in case there is a tail that the noise hid.
"""

from itertools import compress

import numpy as np

from cortec.analyse.question import Question
from cortec.analyse.simulated import SimulatedRows
from cortec.schema.keys import Discovered
from cortec.schema.resolve import Layout
from cortec.schema.variables import is_flag, sources, spare_labels

# A number's range is trusted only if the rows outside its fullest bin add up to this many standard
# deviations of discovery's noise. With fewer, the noise could hide a tail that decides the mean.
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
    """The discovered numbers among a regression's terms, whose empty bins must stay empty.

    Their outer edges lie so far out that one added row there would decide the fit, by its leverage.
    """
    terms = question.analysis.terms if question.analysis else ()
    read = {
        i for term in terms for factor in term for n in factor.names for i in sources(layout, n)
    }
    return read & _discovered_numbers(layout, question).keys()


def unseen_tail(layout: Layout, question: Question, *, scored: bool) -> str:
    """In words, why the answer depends on a tail that the release does not show."""
    for index, found in _discovered_numbers(layout, question).items():
        name, ranges = layout.names[index], len(layout.declared.columns[index].spans)
        if sum(sorted(found.counts[:ranges])[:-1]) < _SPREAD * found.noise:
            return f"discovery saw too few values of {name} to tell how far they reach"
    # A Cox model's hazard is exponential in each number. So a few simulated rows that lie too far
    # out, in a wide outer bin, pull its coefficient towards zero.
    if question.analysis and question.analysis.time and not scored and open_ended(layout, question):
        return "this Cox regression was not measured, and leans on the outer bins of its numbers"
    return ""


def _discovered_numbers(layout: Layout, question: Question) -> dict[int, Discovered]:
    """The discovered columns whose values the question reads, unless only as a flag of 0 or 1."""
    factors = question.analysis.factors if question.analysis else ()
    flags = {layout.named[one.names[0]].column for one in factors if is_flag(layout, one)}
    columns = {i: layout.declared.columns[i] for i in sorted(question.valued(layout) - flags)}
    return {index: column.discovered for index, column in columns.items() if column.discovered}
