"""Measuring a table beneath the people: histograms, then the ties that matter most.

A tie is a table of two columns of the view: one that a row draws, and one that comes before it.
Each column is always tied to its own value in the row before, and to the person's number of rows.
The rest are chosen in rounds, as those that the model so far gets most wrong.
"""

from dataclasses import dataclass, replace
from fractions import Fraction
from statistics import geometric_mean

import numpy as np

from cortec.curator.gate.meter import Meter, Query
from cortec.curator.methods.board import has_room, scoreboard, storable
from cortec.curator.methods.shares import apportion, by_size
from cortec.model.coarsen import merge_bins
from cortec.model.distribution import Distribution
from cortec.model.fit_histories import HistoryFit
from cortec.privacy.allowance import Allowance
from cortec.release.contents import NoisyTable
from cortec.release.mechanism import Purpose
from cortec.schema.amount import Amount
from cortec.schema.axis import Axes, Axis, regroup
from cortec.schema.related import View

_TOTAL = 5_040  # a person's weight: most numbers of rows divide it, and the rest lose little
_LONGER = 0.3  # the power of their rows by which a person's weight grows
_ROUNDS = 3
_MOST_PLACES = 24  # of one column in a tie, which bounds the time of a fit
_MOST_TIES, _TIES_A_COLUMN = 200, 6
_STRENGTH = 0.28  # in L1, how far the best of a column's ties moves its table
_RARE = 3  # a bin with fewer rows than this many deviations of noise joins another
_SLACK = 0.6  # the error that is left in a cell after shrinking, in deviations
# Shares, against one for a chosen tie.
_HISTOGRAM, _BY_ROWS, _BY_NEIGHBOUR, _CHOICE = 0.4, 0.7, 2.0, 0.12


@dataclass(frozen=True)
class TieShares:
    """Parts of one table's budget, which sum to one."""

    ties: int
    """How many to choose."""
    histograms: Fraction
    by_rows: Fraction
    by_neighbours: Fraction
    choosing: Fraction
    chosen: Fraction


def spread(view: View) -> Amount:
    """Each person's rows share one total, so that a long history adds no more noise than a short.

    That total grows a little with their rows, or the few long histories would be known too badly.
    """
    rows = [max(most, 1) for most in view.rows_by_bin]
    values = (int(_TOTAL * (most / view.limit) ** _LONGER) // most for most in rows)
    return Amount((view.layout.axes[view.rows],), tuple(values))


def tie_shares(view: View, allowance: Allowance, weight: float) -> TieShares:
    """`allowance` is at a distance of one, and `weight` is in people of the most rows."""
    width, ties = len(view.drawn), 0
    candidates = sum(len(view.earlier_than(column)) for column in view.drawn)
    cells = geometric_mean(min(view.layout.axes[column].size, 12) for column in view.drawn) ** 2
    # As for links: the k-th best tie is worth about width / k, and its noise grows with k.
    while ties < min(candidates, _TIES_A_COLUMN * width, _MOST_TIES):
        noise = cells * allowance.deviation(0.5 / (ties + width + 1)) / weight
        if noise > _STRENGTH * width / (ties + 1):
            break
        ties += 1
    several = width * (view.limit > 1)
    weights = [_HISTOGRAM * width, _BY_ROWS * several, _BY_NEIGHBOUR * several, _CHOICE * ties]
    return TieShares(ties, *apportion(Fraction(1), [*weights, ties]))


def run_related(meter: Meter, view: View, model: Distribution, people: float) -> None:
    """Spend the meter's whole allowance. `model` is of the people's view, with `people` rows."""
    amount, allowance = spread(view), meter.allowance.reaching(1)
    whole = meter.allowance_for(amount).rows_per_person
    (rows,) = model.layout.over((model.layout.declared.axes[view.rows],))
    each_person = np.multiply(view.rows_by_bin, amount.values) / whole
    weight = max(people * float(model.table((rows,)) @ each_person), 1.0)
    shares = tie_shares(view, allowance, weight)
    measured: list[NoisyTable] = []

    def measure(purpose: Purpose, tables: list[Axes], share: Fraction) -> None:
        if tables and share and has_room(meter, tables):
            parts = zip(tables, by_size(share, tables, allowance), strict=True)
            measured.extend(meter.tables([Query(purpose, *own, amount=amount) for own in parts]))

    histograms: list[Axes] = [(view.layout.axes[column],) for column in view.drawn]
    measure("histogram", histograms, shares.histograms)
    each = shares.chosen / shares.ties if shares.ties else Fraction(1, 3 * len(view.drawn))
    deviation = allowance.deviation(each)
    fit = HistoryFit(view, model, measured)
    axes = _axes(view, fit, min(_RARE * deviation / weight, 0.05))
    varied = [copies for copies in view.copies if axes[copies[0]].size > 1]
    measure("link", [(axes[view.rows], axes[own]) for own, _, _ in varied], shares.by_rows)
    neighbours: list[Axes] = [(axes[previous], axes[own]) for own, previous, _ in varied]
    if not view.ordered and view.limit > 2:
        neighbours += [(axes[first], axes[own]) for own, _, first in varied if first is not None]
    measure("link", neighbours, shares.by_neighbours)
    pairs = [(axes[c], axes[own]) for own, _, _ in varied for c in view.earlier_than(own)]
    candidates = storable(meter, [own for own in pairs if own[0].size > 1], max(shares.ties, 1))
    for batch in np.array_split(range(shares.ties), _ROUNDS):
        if count := min(len(batch), len(candidates)):
            fit.take(measured, passes=2, smooths=False)
            expected = [whole * fit.expected(own) for own in candidates]
            slack = np.full(len(expected), _SLACK * deviation * whole)
            board = scoreboard(candidates, expected, slack, np.zeros(len(expected)))
            board, open_to = replace(board, amount=amount), np.arange(len(candidates))
            for _ in range(count):
                winner = meter.choose(board, open_to, shares.choosing / shares.ties)
                open_to = open_to[open_to != winner]
            chosen = [own for place, own in enumerate(candidates) if place not in open_to]
            candidates = [candidates[place] for place in open_to]
            measure("link", chosen, each * count)
    if meter.left:
        parts = zip(histograms, by_size(meter.left, histograms, allowance), strict=True)
        meter.tables([Query("histogram", *own, amount=amount) for own in parts])


def _axes(view: View, fit: HistoryFit, least: float) -> list[Axis]:
    """Each column as it stands in ties, with its rare bins merged."""
    layout, found = view.layout, []
    for axis, column in zip(layout.axes, layout.columns, strict=True):
        if axis.column == view.rows:
            classes = np.frexp(np.maximum(view.rows_by_bin, 1) - 1)[1]
            groups = [np.flatnonzero(classes == each).tolist() for each in np.unique(classes)]
            axis = regroup(axis, column, groups)
        found.append(merge_bins(layout, axis, fit.expected((axis,))[:, None], _MOST_PLACES, least))
    if view.clock:  # a first row's lack of a gap must stay apart from every gap
        gap, full = view.clock.gap, layout.axes[view.clock.gap]
        runs = ([bin_ for bin_ in own if bin_ < full.size - 1] for own in found[gap].groups)
        found[gap] = regroup(full, layout.columns[gap], [*filter(None, runs), [full.size - 1]])
    # A copy merges as its column does, so that "the same as before" is a cell of its own.
    for own, *copies in view.copies:
        for copy in (copy for copy in copies if copy is not None):
            extra = [(bin_,) for bin_ in range(layout.axes[own].size, layout.axes[copy].size)]
            found[copy] = regroup(
                layout.axes[copy], layout.columns[copy], [*found[own].groups, *extra]
            )
    return found
