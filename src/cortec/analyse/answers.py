"""Answering a question from a release's tables and its stand-in rows."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product
from statistics import NormalDist, median

import numpy as np

from cortec.analyse import summaries
from cortec.analyse.correction import Corrected, Correction, Doubt, Matrix
from cortec.analyse.evidence import evidence_on
from cortec.analyse.question import Question, is_number, sources
from cortec.analyse.standin import StandIn
from cortec.analyse.summaries import Linear, Rows
from cortec.errors import CortecError
from cortec.model.numeric import Floats, one_blas_thread
from cortec.release.measurement import Measurement
from cortec.schema.axis import Axes
from cortec.schema.cells import row_cells

_Z = NormalDist().inv_cdf(0.975)
_UNMEASURED = 0.25  # of an estimate's variance: past this, the pairs were measured too coarsely
_CLEAR_GROUP = 2.0  # deviations that a group must stand above zero, or it may be empty
_PAIR_DOUBT = (0.03, 0.2)  # the least, and the most: that of a release with no links
_FAINT = 1.5  # times the root of the noise's share of the rows: what goes unchosen at that noise
_AT_ONCE = 100  # estimates


@dataclass(frozen=True)
class Answer:
    term: str
    by: dict[str, str]
    estimate: float | None
    low: float | None
    high: float | None
    """The ends of the 95% interval. All three are None where the group may be empty."""
    measured: bool
    note: str
    """Why the answer is not `measured`."""


@dataclass(frozen=True, eq=False)
class _Group:
    by: dict[str, str]
    size: Linear
    estimates: list[Linear]


class Answers:
    @one_blas_thread()
    def __init__(self, rows: StandIn, tables: Sequence[Measurement], question: Question) -> None:
        layout, self._question = rows.layout, question
        grouping = {axis.column for axis in (*question.by, *(a for a, _ in question.where))}
        on_bins = question.kind == "share"
        read = (
            {layout.named[name].column} if on_bins else sources(layout, name)
            for name in question.names
        )
        columns = sorted(grouping.union(*read))
        axes = layout.over(layout.declared.axes[index] for index in columns)
        singles = dict.fromkeys((*axes, *(layout.axes[index] for index in columns)))
        cells = [(axis,) for axis in singles] + [axes] * (
            question.analysis is None and len(axes) > 1
        )
        self._rows = rows = rows.filled(cells)
        self._weight = rows.weights
        evidence = evidence_on(tables, {*columns, *rows.beside})
        self._correction = Correction(rows, evidence, axes, cells, _doubt(tables, rows))
        self._missing = _missing(axes, [one.axes for one in evidence])
        self._names = " by ".join(axis.name for axis in axes)

    @one_blas_thread()
    def given(self) -> list[Answer]:
        found = []
        groups = list(self._groups())
        sizes = self.corrected([group.size for group in groups])
        corrected = iter(self.corrected([one for group in groups for one in group.estimates]))
        for group, size in zip(groups, sizes, strict=True):
            clear = group.size.start + size.shift > _CLEAR_GROUP * size.noise**0.5
            for one in group.estimates:
                answer = self._answer(one, group.by, next(corrected))
                if not clear and self._question.kind != "total":
                    note = "withheld: the group cannot be told from empty"
                    answer = replace(
                        answer, estimate=None, low=None, high=None, measured=False, note=note
                    )
                found.append(answer)
        if all(answer.estimate is None for answer in found):
            raise CortecError(
                "That group is empty, or too small to tell from empty through the noise. Ask for a "
                "wider one."
            )
        return found

    def estimates(self) -> list[Linear]:
        return [one for group in self._groups() for one in group.estimates]

    def corrected(self, estimates: Sequence[Linear]) -> list[Corrected]:
        found = []
        for start in range(0, len(estimates), _AT_ONCE):
            some = estimates[start : start + _AT_ONCE]
            which = np.repeat(np.arange(len(some)), [len(one.rows) for one in some])
            places = np.concatenate([one.rows for one in some]), which
            values = np.concatenate([one.influence for one in some])
            found += self._correction.of(
                Matrix((values, places), shape=(len(self._weight), len(some)))
            )
        return found

    def _answer(self, one: Linear, by: dict[str, str], found: Corrected) -> Answer:
        centre, reach = one.start + found.shift, _Z * found.error
        note = ""
        if self._rows.class_weights is not None:
            unknown = self._rows.weight_error * centre * (self._question.kind == "total")
            reach = _Z * math.hypot(found.error, unknown)
            note = "widened: this table was not measured with its weights, only with their classes"
        elif self._missing:
            note = f"widened: {', '.join(self._missing)} not measured"
        elif found.unmeasured > _UNMEASURED:
            note = f"widened: {self._names} measured too coarsely"
        estimate, low, high = (one.finish(centre + side * reach) for side in (0, -1, 1))
        return Answer(one.term, by, estimate, low, high, not note, note)

    def _groups(self) -> Iterator[_Group]:
        question, stand_in, layout = self._question, self._rows, self._rows.layout
        numbers, wanted = stand_in.numbers, np.ones(len(self._weight), bool)
        for axis, places in question.where:
            wanted &= places[row_cells(stand_in.codes, layout.over((axis,)))]
        values: dict[str, Floats] = {}
        for name in question.names:
            if question.kind != "share" and is_number(layout, name):
                values[name] = numbers[name]
            else:
                axis = layout.named[name]
                values[name] = row_cells(stand_in.codes, (axis,)).astype(float)
                if question.analysis and layout.columns[axis.column].nullable:
                    values[name][values[name] == axis.size - 1] = np.nan
            wanted &= ~np.isnan(values[name])
        cells = row_cells(stand_in.codes, layout.over(question.by))
        for cell, labels in enumerate(product(*(axis.labels for axis in question.by))):
            rows = np.flatnonzero(wanted & (cells == cell) & (self._weight > 0))
            if len(rows):
                by = {axis.name: label for axis, label in zip(question.by, labels, strict=True)}
                mass, ones = stand_in.mass[rows], np.ones(len(rows))
                own = {name: each[rows] for name, each in values.items()}
                estimates = list(self._estimates(own, rows, mass, self._weight[rows]))
                yield _Group(by, summaries.total("", ones, rows, mass, ones), estimates)

    def _estimates(
        self, values: dict[str, Floats], *group: *tuple[Rows, Floats, Floats]
    ) -> Iterator[Linear]:
        question, layout = self._question, self._rows.layout
        name = question.names[0]
        if question.analysis:
            from cortec.analyse.regression import categories, coefficients

            columns = {
                n: own if is_number(layout, n) else categories(layout, n, own)
                for n, own in values.items()
            }
            yield from coefficients(question.analysis, columns, *group)
        elif question.kind == "mean":
            yield summaries.mean(name, values[name], *group)
        elif question.kind == "quantile":
            yield summaries.quantile(name, question.level, values[name], *group)
        elif question.kind == "total" and is_number(layout, name):
            yield summaries.total(name, values[name], *group)
        else:
            summary = summaries.share if question.kind == "share" else summaries.total
            for place, label in enumerate(layout.named[name].labels):
                yield summary(label, 1.0 * (values[name] == place), *group)


def _doubt(tables: Sequence[Measurement], rows: StandIn) -> Doubt:
    """A pair goes unmeasured if it is faint beside the noise, or if no link is bought."""
    noise = median(
        t.variance.min() ** 0.5 / (np.abs(t.amount.by_row(rows.codes[:, ::97])).mean() or 1)
        for t in tables
    )
    linked = any(table.purpose in ("link", "crossing") for table in tables)
    faint = _FAINT * (noise / rows.mass.sum()) ** 0.5 if linked else np.inf
    return Doubt(float(np.clip(faint, *_PAIR_DOUBT)), float(noise))


def _missing(axes: Axes, measured: Sequence[Axes]) -> list[str]:
    held = [{axis.column for axis in own if axis.size > 1} for own in measured]
    return [
        f"{a.name} by {b.name}"
        for a, b in combinations((axis for axis in axes if axis.size > 1), 2)
        if not any({a.column, b.column} <= own for own in held)
    ]
