"""Answering a question, and saying how far the answer can be trusted."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, groupby, islice, takewhile
from statistics import NormalDist, fmean
from typing import Any

import numpy as np

from cortec.analyse.fitted import FittedTable
from cortec.analyse.correction import Corrected, Correction
from cortec.analyse.discrepancy import doubts, joint_cells
from cortec.analyse.edges import Beyond, beyond
from cortec.analyse.estimates import Estimates, Group
from cortec.analyse.evidence import sums_on, tables_on
from cortec.analyse.question import Question
from cortec.analyse.summaries import Linearised
from cortec.analyse.discovered import open_ended, spare_shares, unlisted, unseen_tail
from cortec.errors import CortecError
from cortec.model.numeric import one_blas_thread, ratio
from cortec.model.totals import check_agreement
from cortec.schema.axis import Axes
from cortec.schema.partition import joined
from cortec.schema.variables import count_of_terms

# An answer is `measured` while what rests on the model stays under these parts: of the variance of
# the answer, and of the variance between rows. Past either, the model's error decides.
_MOST_MODEL, _MOST_ASSUMED = 0.5, 0.25
# Any other answer gets this much more doubt in all that it assumes, in standard deviations.
_WIDENED = 0.1
# Deviations that a group must stand above zero: to be told from empty, and to be a steady divisor.
_CLEAR_GROUP, _STEADY_GROUP = 2.0, 4.0
# Standard errors by which values past an edge may move a `measured` answer, if there clearly are
# some, and if there only may be. Its interval allows for the move either way.
_MOVED = {True: 0.8, False: 1.5}
_UNSEEN = 2.0  # times as wide, where discovery may have missed a number's tail
_LOST = 0.25  # a survival curve ends where its standard error passes this, and so says nothing
_ROOM, _ROWS = 4_000_000, (10_000, 70_000)  # which keep the memory under a gigabyte
_AT_ONCE = 50  # estimates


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
    @one_blas_thread()
    def __init__(self, table: FittedTable, question: Question) -> None:
        layout, self._table, self._question = table.rows.layout, table, question
        columns = question.columns(layout)
        axes = layout.over(layout.declared.axes[index] for index in columns)
        totals = table.rows.totals
        published, others = (totals.columns, totals.every_column) if totals else ([], set())
        tables = tables_on(table.tables, {*columns, *table.rows.beside}, others)
        detailed = (one.axes[0] for one in tables if one.purpose == "detail" and one.axes)
        singles = dict.fromkeys((*axes, *(axis for axis in detailed if axis.column in columns)))
        grouping = {axis.column for axis in (*question.by, *(a for a, _ in question.where))}
        joint = tuple(axis for axis in axes if axis.column in grouping or not question.analysis)
        far = open_ended(layout, question) - grouping
        cells = [(axis,) for axis in singles if axis.column not in far] + [joint] * (len(joint) > 1)
        groups = [layout.over(own) for own in totals.groups] if totals else []
        together = joined(axis for own in groups for axis in own)
        rows = table.rows.at_most(_size(table, question)).filled([*cells, together, *groups])
        self._rows = rows
        if totals:
            check_agreement(totals, rows.members @ (rows.mass * rows.weights))
        self.estimates = Estimates(rows, question)
        self.estimates.check_defined()
        self._title = self.estimates.title
        sums = sums_on(rows, table.measured.vectors, set(columns))
        doubted = doubts(rows, table.tables, tables, axes, cells)
        self._correction = Correction(rows, tables, sums, doubted, joint_cells(rows, axes))
        held = [{axis.column for axis in one.axes if axis.size > 1} for one in tables]
        self._axes = tuple(axis for axis in axes if axis.size > 1)
        self._missing = _missing(self._axes, [*held, *sums.columns, *published])
        self._tail = unseen_tail(layout, question, scored=sums.scored)
        self._spare = spare_shares(layout, question)
        self._assumed = _assumed(self._axes, held) + " with the weights" * (
            layout.weight is not None
        )

    @one_blas_thread()
    def given(self, level: float = 0.95) -> list[Answer]:
        table, question = self._table, self._question
        z, empty = NormalDist().inv_cdf((1 + level) / 2), unlisted(table.rows, question)
        groups = [group for group in self.estimates.groups() if empty.isdisjoint(group.by.items())]
        edges = [beyond(self._rows, table.view, own, question) for own in table.clamped]
        clear = {
            group: (size.plug_in + own.shift) / (own.noise + 1e-9) ** 0.5
            for group, size, own in self._corrected((group, group.size) for group in groups)
        }
        found, each = [], ((group, one) for group in groups for one in group.estimates)
        if not question.analysis:
            each = ((g, one) for g, one in each if (question.names[0], one.term) not in empty)
        for group, one, corrected in self._corrected(each):
            answer = Answer(one.term, group.by, None, None, None, False, "", None, self._title)
            deviations = np.inf if question.kind == "total" else clear[group]
            if deviations < _CLEAR_GROUP:
                answer = replace(answer, note="withheld: the group cannot be told from empty")
            elif math.isnan(one.plug_in):
                answer = replace(answer, note="withheld: the regression is singular in this group")
            else:
                answer = self._given(answer, one, corrected, deviations, z, [*filter(None, edges)])
            found.append(answer)
        if all(answer.estimate is None for answer in found):
            raise next(iter(self.estimates.refusals), None) or CortecError(
                "That group is empty, or too small to tell from empty through the noise. Ask for a "
                "wider one."
            )
        return _falling(found) if question.kind == "survival" else found

    def _given(
        self,
        blank: Answer,
        one: Linearised,
        found: Corrected,
        clear: float,
        z: float,
        edges: Sequence[Beyond],
    ) -> Answer:
        error, note = self._error(one, found, clear)
        shifts = [found.shift + side * z * error for side in (0, -1, 1)]
        estimate, low, high = ends = [one.finish(one.plug_in + shift) for shift in shifts]
        error = (high - low) / (2 * z) if self._question.kind == "quantile" else error
        answer = Answer(one.term, blank.by, estimate, low, high, not note, note, error, self._title)
        for edge in edges:
            other = edge.estimates.get((*blank.by.values(), one.term), one)
            moved = fmean(other.finish(other.plug_in + shift) for shift in shifts) - fmean(ends)
            answer = _stretched(answer, moved, edge, one, z)
        return answer

    def _corrected(
        self, estimates: Iterator[tuple[Group, Linearised]]
    ) -> Iterator[tuple[Group, Linearised, Corrected]]:
        while some := list(islice(estimates, _AT_ONCE)):
            functions = np.zeros((len(self._rows.mass), len(some)))
            for place, (_, one) in enumerate(some):
                functions[one.rows, place] = one.influence
            for (group, one), found in zip(some, self._correction.of(functions), strict=True):
                yield group, one, found

    def _error(self, one: Linearised, found: Corrected, deviations: float) -> tuple[float, str]:
        """The standard error, with the reason why it was widened."""
        unlinked = (self._table.unlinked - 1) * found.sampling  # were a person's rows all alike
        variance = found.noise + found.model + found.sampling + unlinked
        # What a table seldom or never shows may still occur. Agresti and Coull add two rows for it.
        variance += 2 * one.step**2
        # Noise and bins blur how closely two columns move together, so the model tells their
        # effects apart more easily than the real table would.
        variance += one.overlap * min(variance, 2 * (found.noise + found.model))
        if one.term in self._spare:  # it is listed only if it came out high, perhaps by chance
            own = (one.plug_in + found.shift) / (found.noise + found.model + 1e-18) ** 0.5
            deviations = min(deviations, max(own, _CLEAR_GROUP))
        if self._tail:
            variance *= _UNSEEN**2
        if (unknown := self._rows.weight_error) is not None:
            variance += (
                unknown * (one.plug_in + found.shift) * (self._question.kind == "total")
            ) ** 2
            why = "this table was not measured with its weights, only with their classes"
        elif self._tail or self._missing:
            why = self._tail or self._missing
        elif found.assumed > _MOST_ASSUMED * found.whole or found.model > _MOST_MODEL * variance:
            variance += min(3 * found.model, _WIDENED**2 * found.whole)  # up to twice the doubt
            why = self._assumed
        elif found.model + unlinked > _MOST_MODEL * variance:
            why = "the release does not show which rows are one person's"
        elif deviations < _STEADY_GROUP:
            variance *= _STEADY_GROUP / deviations
            why = "the group is small beside the noise"
        elif self._table.far_totals:
            why = "it follows totals that lie far from the release"
        else:
            return math.sqrt(variance), ""
        if self._table.far_totals:  # they may be wrong, so reach the answer without them
            rows = self._rows
            undone = rows.mass * (ratio(rows.given_weights, rows.weights) - 1)
            variance += float(one.influence @ undone[one.rows] / 2) ** 2
        return math.sqrt(variance + _WIDENED**2 * found.assumed), f"widened: {why}"


def _size(table: FittedTable, question: Question) -> int:
    """How many stand-in rows there is room for. Each needs numbers for every pair and term."""
    layout = table.rows.layout
    terms = count_of_terms(layout, question.analysis) if question.analysis else 0
    width = (len(question.columns(layout)) + len(table.rows.beside)) ** 2 + 3 * terms
    return int(np.clip(_ROOM // width, *_ROWS))


def _stretched(answer: Answer, moved: float, edge: Beyond, one: Linearised, z: float) -> Answer:
    """Widened to the side where the answer would be `moved`, were the clamped values put back."""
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
    """Each time has its own noise, but a survival curve and its band never rise."""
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
            curve = [replace(one, **{key: own}) for one, own in zip(curve, values, strict=True)]
        found += curve
        for one in times[len(curve) :]:
            note = one.note if one.estimate is None else "withheld: too few are left at risk"
            found.append(
                Answer(one.term, one.by, None, None, None, False, note, None, one.question)
            )
    return found


def _spread(one: Answer) -> float:
    return max(one.standard_error or 0.0, 1e-9)


def _missing(axes: Axes, held: Sequence[set[int]], size: int = 2) -> str:
    """In words, the sets of so many columns that nothing measured together."""
    lacking = [
        " by ".join(axis.name for axis in some)
        for some in combinations(axes, size)
        if not any({axis.column for axis in some} <= own for own in held)
    ]
    lacking[12:] = [f"and {len(lacking) - 12} more"] * (len(lacking) > 12)
    return f"{', '.join(lacking)} not measured" if lacking else ""


def _assumed(axes: Axes, held: Sequence[set[int]]) -> str:
    """Why an answer rests on the model, although something is known of each pair."""
    names = " by ".join(axis.name for axis in axes) if len(axes) <= 5 else "these columns"
    if len(axes) > 1 and _missing(axes, held, len(axes)):
        return f"{names} not counted together"
    return f"{names} measured too coarsely"
