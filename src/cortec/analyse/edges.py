"""What the values past a column's edges could do to an answer.

A release clamps such values, which is to count them at the edge, and says about how many they were.
How far out they lay is unknown. So this is a sensitivity analysis: that many simulated rows are
pushed out by a typical distance, and the question is asked again.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from cortec.analyse.estimates import Estimates
from cortec.analyse.question import Question
from cortec.analyse.simulated import SimulatedRows
from cortec.analyse.summaries import Linearised
from cortec.errors import CortecError
from cortec.model.denoise.merge import merge
from cortec.release.measurement import Measured
from cortec.release.past import Past, past_edges
from cortec.schema.cells import row_cells
from cortec.schema.related import View

_CLEAR = 3.0  # A count under this many standard deviations of noise may well be a true zero.
_ODDS = 10  # These are the prior odds against any value lying past an edge.
_FEWEST = 3e-3  # A count that is not clear, and is under this share of the rows, is ignored.


@dataclass(frozen=True)
class Clamped:
    """The rows past one edge. `clear` is false if the noise alone could explain their count."""

    past: Past
    clear: bool
    of_bin: float
    of_all: float
    """Those rows as a share of the bin at that edge, and of the table that has the column."""


@dataclass(frozen=True, eq=False)
class Beyond:
    """A question's estimates with the rows at one edge pushed out past it."""

    clear: bool
    words: str
    """For the note on an answer that this moves."""
    estimates: dict[tuple[str, ...], Linearised]
    """By group and term."""


def clamped_in(measured: Measured) -> Iterator[Clamped]:
    layout = measured.layout.declared
    tables = measured.on(layout).counts()
    for past in past_edges(measured):
        clear = past.count > _CLEAR * past.variance**0.5 + 0.1
        counts = merge((layout.axes[past.column],), tables).counts * measured.unit
        held, column = (counts[past.bins[-past.high]], counts.sum()), layout.columns[past.column]
        if clear:
            count = past.count
        elif column.summary and column.summary.count and len(set(column.spans[-1])) == 1:
            # Most people who reach the limit on rows also pass it. So the count at the limit is a
            # prior, with half of it as deviation, and this is the posterior mean.
            prior = (held[0] / 2) ** 2 + 1e-9
            count = (past.count * prior + held[0] * past.variance) / (prior + past.variance)
        else:
            count = _likely(measured, past)
        if count > 0:
            yield Clamped(past, clear, *(count / max(rows, count) for rows in held))


def _likely(measured: Measured, past: Past) -> float:
    """How many rows to allow for, where their count is lost in the noise.

    Clamped values would make a spike right at the edge, which a finer histogram may show too. Three
    hypotheses are weighed by their likelihood: no spike, a spike of values that truly lie there,
    and a spike of clamped ones.
    """
    grid = measured.layout
    last = grid.named[grid.names[past.column]].groups[past.bins[-past.high]][-past.high]
    count, precision, spike = past.count, 1 / (past.variance + 1e-9), 0.0
    for table in measured.tables:
        if table.purpose == "detail" and table.axes[0].column == past.column:
            cell = table.axes[0].group_of[last]
            seen, weight = table.counts[cell], 1 / table.variance[cell]
            count = (count * precision + seen * weight) / (precision + weight)
            precision, spike = precision + weight, max(seen, 0) ** 2 * weight
    clamped = max(count, 0) ** 2 * precision / 2  # This is a log-likelihood ratio against none.
    chance = np.exp(clamped - np.logaddexp.reduce([math.log(_ODDS), spike / 2, clamped]))
    return float(count * chance**0.5)  # It is a root mean square, as a standard error is.


def beyond(
    rows: SimulatedRows, view: View | None, clamped: Clamped, question: Question
) -> Beyond | None:
    """None if the question has nothing to do with that edge."""
    layout, past, declared = rows.layout, clamped.past, rows.layout.declared
    index, name, end = past.column, layout.names[past.column], past.bins[-past.high]
    if index not in (*question.columns(layout), *rows.amount_columns):
        return None
    bins, side = row_cells(rows.codes, (layout.named[name],)), 1 if past.high else -1
    inside = np.flatnonzero(bins == end)
    # The simulated rows that lie nearest the edge stand for the ones that were clamped.
    ticks, reached = rows.ticks[index][inside] * side, np.zeros(len(bins))
    order = inside[np.lexsort((rows.person[inside], -ticks))]
    reached[order] = np.cumsum(rows.mass[order]) - rows.mass[order] / 2
    out = (bins == end) & (reached <= clamped.of_bin * rows.mass[inside].sum())
    column, share = declared.columns[index], f"{100 * clamped.of_all:.2g}%"
    edge = column.spell(column.spans[end][past.high])
    share = f"about {share}" if clamped.clear else f"perhaps {share}"
    if rows.mass[out].sum() <= _FEWEST * rows.mass.sum() * (not clamped.clear):
        return None
    words = (
        f"{share} of {name} lay {'above' if past.high else 'below'} {edge} and was counted there"
    )
    if view and index in layout.rows_by_bin:
        # People at the limit on rows are assumed to have had 50% more rows than that. If the lost
        # rows belong to this table, they are assumed to be like the person's last row.
        more = (rows.codes[view.remaining] == 0) * view.limit if index == view.rows else 1
        moved = replace(rows, scaled=1 + out * more / 2)
        words = (
            f"{share} had over {edge} {name.removesuffix(' (rows)')}, and the rest were left out"
        )
    else:
        ends = column.ruler.numbers(np.array(column.spans))[past.bins]
        # Rows are pushed out by the width of the last bin, or of its neighbour if that is wider.
        widths = np.diff(ends)[::side, 0][-2:] + column.ruler.numbers(np.array([1]))
        # What cannot be negative, such as an amount with a lowest edge above zero, stays positive.
        far = min(widths.max(), ends[0, 0] / 2) if ends[0, 0] > 0 > side else widths.max()
        moved = replace(rows, pushed={index: out * side * float(far)})
    try:
        groups = Estimates(moved, question).groups()
    except CortecError:  # The outcome would no longer have two values, or be a count.
        return None
    found = {
        (*g.by.values(), one.term): replace(one, influence=np.zeros(0))
        for g in groups
        for one in g.estimates
    }
    return Beyond(clamped.clear, words, found)
