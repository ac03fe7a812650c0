"""Answering a question, and saying how far the answer can be trusted."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, groupby, islice, takewhile
from statistics import NormalDist, fmean
from typing import Any

import numpy as np

from cortec.analyse.correction import Corrected, Correction
from cortec.analyse.discovered import open_ended, spare_shares, unlisted, unseen_tail
from cortec.analyse.discrepancy import discrepancy, joint_cells
from cortec.analyse.edges import Beyond, beyond
from cortec.analyse.estimates import Estimates, Group
from cortec.analyse.evidence import sums_on, tables_on
from cortec.analyse.fitted import FittedTable
from cortec.analyse.question import Question
from cortec.analyse.summaries import Linearised
from cortec.errors import CortecError
from cortec.model.numeric import one_blas_thread, ratio
from cortec.model.totals import check_agreement
from cortec.release.measurement import Measurement
from cortec.schema.axis import Axes
from cortec.schema.partition import joined
from cortec.schema.resolve import Layout
from cortec.schema.variables import count_of_terms

# An answer is `measured` only if the model's error is at most this share of its variance.
_MOST_MODEL = 0.5
# Nor is it `measured` if more than this share of its influence function depends on combinations of
# columns that the release never counted together.
_MOST_ASSUMED = 0.25
# An answer that is not `measured` gets a further error, as large as one that would shift a mean by
# this many standard deviations of its column.
_WIDENED = 0.1
# A group is told from an empty one if its size is this many standard deviations of its noise.
_CLEAR_GROUP = 2.0
# A mean or a share divides by that noisy size, and is only close to normal from this many upwards.
_STEADY_GROUP = 4.0
# Values past a column's edge may move a `measured` answer by this many standard errors. The limit
# is tighter if the release clearly shows such values (True) than if it only may (False).
_MOVED = {True: 0.8, False: 1.5}
_UNSEEN = 2.0  # An interval is this many times as wide where discovery may have missed a tail.
_LOST = 0.25  # A survival curve says nothing once its standard error passes this, so it ends there.
# To keep the memory under a gigabyte, the simulated rows hold about this many numbers in all.
_MOST_NUMBERS = 4_000_000
_FEWEST_ROWS, _MOST_ROWS = 10_000, 70_000
_AT_ONCE = 50  # So many estimates are corrected at a time, which also bounds the memory.


@dataclass(frozen=True)
class Answer:
    term: str
    by: dict[str, str]
    estimate: float | None
    low: float | None
    high: float | None
    """The ends of the interval. These three and the standard error are None if it is withheld."""
    measured: bool
    note: str
    """Why the answer is not `measured`."""
    standard_error: float | None
    question: str


class Answers:
    """The answers to one question: one for each group and term."""

    @one_blas_thread()
    def __init__(self, table: FittedTable, question: Question) -> None:
        self._table, self._question = table, question
        layout, totals = table.rows.layout, table.rows.totals
        columns = question.columns(layout)
        axes = layout.over(layout.declared.axes[index] for index in columns)
        published, in_totals = (totals.columns, totals.every_column) if totals else ([], set())
        margins = tables_on(table.tables, {*columns, *table.rows.amount_columns}, in_totals)
        scopes = _scopes_to_fill(layout, question, axes, margins)
        groups = [layout.over(group) for group in totals.groups] if totals else []
        crossed = joined(axis for group in groups for axis in group)
        rows = table.rows.at_most(_size(table, question)).filled([*scopes, crossed, *groups])
        self._rows = rows
        if totals:
            check_agreement(totals, rows.members @ (rows.mass * rows.weights))
        self.estimates = Estimates(rows, question)
        self.estimates.check_defined()
        self._title = self.estimates.title
        sums = sums_on(rows, table.measured.vectors, set(columns))
        prior = discrepancy(rows, table.tables, margins, axes, scopes)
        self._correction = Correction(rows, margins, sums, prior, joint_cells(rows, axes))
        # The reasons that an answer may be given for not being `measured`.
        counted = [{axis.column for axis in one.axes if axis.size > 1} for one in margins]
        varying = tuple(axis for axis in axes if axis.size > 1)
        self._missing = _missing(varying, [*counted, *sums.columns, *published])
        self._tail = unseen_tail(layout, question, scored=sums.scored)
        self._spare = spare_shares(layout, question)
        self._assumed = _assumed(varying, counted)
        if layout.weight is not None:
            self._assumed += " with the weights"

    @one_blas_thread()
    def given(self, level: float = 0.95) -> list[Answer]:
        table, question = self._table, self._question
        z, empty = NormalDist().inv_cdf((1 + level) / 2), unlisted(table.rows, question)
        groups = [group for group in self.estimates.groups() if empty.isdisjoint(group.by.items())]
        unclamped = (beyond(self._rows, table.view, edge, question) for edge in table.clamped)
        edges = [edge for edge in unclamped if edge]
        # Each group's size, in standard deviations of its noise.
        sizes = {
            group: (size.plug_in + corrected.shift) / (corrected.noise + 1e-9) ** 0.5
            for group, size, corrected in self._corrected((group, group.size) for group in groups)
        }
        found, each = [], ((group, one) for group in groups for one in group.estimates)
        if not question.analysis:
            each = ((g, one) for g, one in each if (question.names[0], one.term) not in empty)
        for group, one, corrected in self._corrected(each):
            deviations = np.inf if question.kind == "total" else sizes[group]
            if deviations < _CLEAR_GROUP or math.isnan(one.plug_in):
                why = (
                    "the group cannot be told from empty"
                    if deviations < _CLEAR_GROUP
                    else "the regression is singular in this group"
                )
                found.append(_withheld(one.term, group.by, f"withheld: {why}", self._title))
            else:
                found.append(self._answer(group, one, corrected, deviations, z, edges))
        if all(answer.estimate is None for answer in found):
            raise next(iter(self.estimates.refusals), None) or CortecError(
                "That group is empty, or too small to tell from empty through the noise. Ask for a "
                "wider one."
            )
        return _falling(found) if question.kind == "survival" else found

    def _answer(
        self,
        group: Group,
        one: Linearised,
        found: Corrected,
        deviations: float,
        z: float,
        edges: Sequence[Beyond],
    ) -> Answer:
        """The corrected estimate, plus and minus `z` standard errors.

        For a quantile these three are shares of the rows, which `finish` turns into values.
        """
        error, note = self._error(one, found, deviations)
        shifts = [found.shift + side * z * error for side in (0, -1, 1)]
        estimate, low, high = ends = [one.finish(one.plug_in + shift) for shift in shifts]
        error = (high - low) / (2 * z) if self._question.kind == "quantile" else error
        answer = Answer(one.term, group.by, estimate, low, high, not note, note, error, self._title)
        for edge in edges:
            other = edge.estimates.get((*group.by.values(), one.term), one)
            moved = fmean(other.finish(other.plug_in + shift) for shift in shifts) - fmean(ends)
            answer = _stretched(answer, moved, edge, one, z)
        return answer

    def _corrected(
        self, estimates: Iterator[tuple[Group, Linearised]]
    ) -> Iterator[tuple[Group, Linearised, Corrected]]:
        while batch := list(islice(estimates, _AT_ONCE)):
            influences = np.zeros((len(self._rows.mass), len(batch)))
            for place, (_, one) in enumerate(batch):
                influences[one.rows, place] = one.influence
            for (group, one), found in zip(batch, self._correction.of(influences), strict=True):
                yield group, one, found

    def _error(self, one: Linearised, found: Corrected, deviations: float) -> tuple[float, str]:
        """The standard error, and the reason why it was widened, if it was.

        `deviations` is the size of the group, in standard deviations of its noise.
        """
        # A person's rows are not independent. This assumes the worst, that they are all alike.
        clustering = (self._table.cluster_size - 1) * found.sampling
        variance = found.noise + found.model + found.sampling + clustering
        # A share near zero would get an interval of no width. Agresti and Coull add two rows to it.
        variance += 2 * one.step**2
        # Noise and bins weaken the correlation between two predictors. The model's rows then have
        # less collinearity than the real ones, and would give too small a standard error.
        variance += one.overlap * min(variance, 2 * (found.noise + found.model))
        # A spare bin (see `discovered.py`) is listed only if its count is high, perhaps by chance.
        if one.term in self._spare:
            z_score = (one.plug_in + found.shift) / (found.noise + found.model + 1e-18) ** 0.5
            deviations = min(deviations, max(z_score, _CLEAR_GROUP))
        if self._tail:
            variance *= _UNSEEN**2
        if (unknown := self._rows.weight_error) is not None:
            if self._question.kind == "total":  # In a mean or a share, this error cancels.
                variance += (unknown * (one.plug_in + found.shift)) ** 2
            why = "this table was not measured with its weights, only with their classes"
        elif self._tail or self._missing:
            why = self._tail or self._missing
        elif found.assumed > _MOST_ASSUMED * found.whole or found.model > _MOST_MODEL * variance:
            # This at most doubles the standard deviation of the model's error.
            variance += min(3 * found.model, _WIDENED**2 * found.whole)
            why = self._assumed
        elif found.model + clustering > _MOST_MODEL * variance:
            why = "the release does not show which rows are one person's"
        elif deviations < _STEADY_GROUP:
            variance *= _STEADY_GROUP / deviations
            why = "the group is small beside the noise"
        elif self._table.far_totals:
            why = "it follows totals that lie far from the release"
        else:
            return math.sqrt(variance), ""
        if self._table.far_totals:  # The totals may be wrong, so cover the answer without them too.
            rows = self._rows
            undone = rows.mass * (ratio(rows.given_weights, rows.weights) - 1)
            variance += float(one.influence @ undone[one.rows] / 2) ** 2
        return math.sqrt(variance + _WIDENED**2 * found.assumed), f"widened: {why}"


def _scopes_to_fill(
    layout: Layout, question: Question, axes: Axes, margins: Sequence[Measurement]
) -> list[Axes]:
    """The tables in which a cell may hold real rows although the model leaves it empty.

    These are the histogram of each column, any finer histogram of it that was released, and the
    table of all the columns together. A regression's last table has only its --by and --where.
    """
    columns = question.columns(layout)
    finer = (one.axes[0] for one in margins if one.purpose == "detail" and one.axes)
    singles = dict.fromkeys((*axes, *(axis for axis in finer if axis.column in columns)))
    grouping = {axis.column for axis in (*question.by, *(a for a, _ in question.where))}
    joint = tuple(axis for axis in axes if axis.column in grouping or not question.analysis)
    left_out = open_ended(layout, question) - grouping
    return [(axis,) for axis in singles if axis.column not in left_out] + [joint] * (len(joint) > 1)


def _withheld(term: str, by: dict[str, str], note: str, question: str) -> Answer:
    return Answer(term, by, None, None, None, False, note, None, question)


def _size(table: FittedTable, question: Question) -> int:
    """How many simulated rows fit in memory. Each takes a number for each pair of columns, and
    three for each term of a regression."""
    layout = table.rows.layout
    terms = count_of_terms(layout, question.analysis) if question.analysis else 0
    width = (len(question.columns(layout)) + len(table.rows.amount_columns)) ** 2 + 3 * terms
    return int(np.clip(_MOST_NUMBERS // width, _FEWEST_ROWS, _MOST_ROWS))


def _stretched(answer: Answer, moved: float, edge: Beyond, one: Linearised, z: float) -> Answer:
    """Widen one side of an interval, by how far the values past an edge may have `moved` it."""
    centre, error = answer.estimate or 0.0, answer.standard_error or 0.0
    if not abs(moved) > 1e-9 * abs(centre):
        return answer
    side, marked = "high" if moved > 0 else "low", abs(moved) > _MOVED[edge.clear] * error
    reach = abs(getattr(answer, side) - centre)
    reach = reach + 2 * abs(moved) if marked else math.hypot(reach, z * moved)
    changes: dict[str, Any] = {side: one.bounded(centre + math.copysign(reach, moved))}
    if marked:
        note = f"{answer.note}; {edge.words}" if answer.note else f"widened: {edge.words}"
        changes |= {"measured": False, "note": note}
    return replace(answer, standard_error=math.hypot(error, moved), **changes)


def _falling(answers: Sequence[Answer]) -> list[Answer]:
    """A survival curve never rises, but noise can make it. Isotonic regression mends that."""
    from scipy.optimize import isotonic_regression

    found = []
    for _, same in groupby(answers, key=lambda one: one.by):
        times = sorted(same, key=lambda one: float(one.term))
        curve = list(
            takewhile(lambda one: one.estimate is not None and _spread(one) < _LOST, times)
        )
        weights = [_spread(one) ** -2 for one in curve]
        for key in ("estimate", "low", "high") if curve else ():
            values: Any = isotonic_regression(
                [getattr(one, key) for one in curve], weights=weights, increasing=False
            ).x.tolist()
            curve = [replace(one, **{key: x}) for one, x in zip(curve, values, strict=True)]
        found += curve
        for one in times[len(curve) :]:
            note = one.note if one.estimate is None else "withheld: too few are left at risk"
            found.append(_withheld(one.term, one.by, note, one.question))
    return found


def _spread(one: Answer) -> float:
    return max(one.standard_error or 0.0, 1e-9)


def _missing(axes: Axes, counted: Sequence[set[int]], size: int = 2) -> str:
    """In words, the sets of `size` columns that lie within none of the `counted` sets."""
    lacking = [
        " by ".join(axis.name for axis in some)
        for some in combinations(axes, size)
        if not any({axis.column for axis in some} <= columns for columns in counted)
    ]
    lacking[12:] = [f"and {len(lacking) - 12} more"] * (len(lacking) > 12)
    return f"{', '.join(lacking)} not measured" if lacking else ""


def _assumed(axes: Axes, counted: Sequence[set[int]]) -> str:
    """Why an answer rests on the model, although each pair of its columns was measured."""
    names = " by ".join(axis.name for axis in axes) if len(axes) <= 5 else "these columns"
    if len(axes) > 1 and _missing(axes, counted, len(axes)):
        return f"{names} not counted together"
    return f"{names} measured too coarsely"
