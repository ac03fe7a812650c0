"""A question's plug-in estimates: those on the simulated rows, before any correction."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from cortec.analyse import summaries
from cortec.analyse.question import Question, modelled
from cortec.analyse.simulated import SimulatedRows
from cortec.analyse.summaries import Linearised, Rows
from cortec.errors import CortecError, quoted
from cortec.model.regression import model_for, regression
from cortec.progress import log
from cortec.schema.cells import row_cells
from cortec.schema.column import MISSING_LABEL
from cortec.schema.design import Design, Model
from cortec.schema.variables import is_number, spare_labels

# A term such as log(x) may be undefined in up to this share of the rows. So few could be simulated
# values at the end of a bin, such as 0, that no real row has.
_UNDEFINED = 0.01


@dataclass(frozen=True, eq=False)
class Group:
    """The rows that have one combination of the values of `--by`."""

    by: dict[str, str]
    size: Linearised
    estimates: Iterator[Linearised]


class Estimates:
    def __init__(self, rows: SimulatedRows, question: Question) -> None:
        self._rows, self._question, layout = rows, question, rows.layout
        self._wanted = wanted = rows.weights > 0
        for axis, places in question.where:
            wanted &= np.append(places, False)[rows.places(*layout.over((axis,)))]
        self.model: Model | None = None
        self.refusals: list[CortecError] = []
        """Why the regression has no answer in some of the groups so far."""
        if question.analysis:
            whole = Design.of(layout, question.analysis, rows.codes, rows.numbers)
            self._design = whole.taken(wanted)
            wanted &= np.isin(np.arange(len(wanted)), whole.rows)
            self.model = model_for(question.analysis, self._design)
        elif question.kind != "share" and is_number(layout, question.names[0]):
            wanted &= ~np.isnan(rows.numbers[question.names[0]])

    @property
    def title(self) -> str:
        """The question in words."""
        question, name = self._question, self._question.names[0]
        if not (question.analysis and self.model):
            kind = f"Quantile {question.points[0]:g}" if question.points else question.kind.title()
            return f"{kind} of {name}"
        outcome = modelled(self._rows.layout, question.analysis)
        if question.kind == "survival":
            return f"Share without {outcome}, after each {name}"
        right = " ".join(question.analysis.text.split("~", 1)[1].split())
        return f"{self.model.title()} regression of {outcome} on {right}"

    def check_defined(self) -> None:
        """Warn of the rows that a regression leaves out, or refuse it if they are many."""
        mass = self._rows.mass
        for label, rows in self._design.undefined.items() if self.model else ():
            share = mass[rows].sum() / (mass[rows].sum() + mass[self._wanted].sum() + 1e-9)
            lacking = f"{quoted(label)} has no value in about {share:.1%} of the rows"
            if share > _UNDEFINED:
                raise CortecError(f"{lacking}. Add a constant, as in log(x + 1), or use --where.")
            if share > _UNDEFINED / 20:
                log.warning("%s, which are left out.", lacking)
        layout, analysis = self._rows.layout, self._question.analysis
        for name in filter(layout.named.__contains__, analysis.names if analysis else ()):
            axis, spare = layout.named[name], spare_labels(layout, name) - {MISSING_LABEL}
            held = np.isin(self._rows.places(axis), list(map(axis.labels.index, spare)))
            share = mass[held].sum() / mass.sum()
            if share > _UNDEFINED / 20 and not held[self._design.rows].any():
                log.warning(
                    "About %.1f%% of the rows are left out, whose %s is too rare for discovery.",
                    100 * share,
                    quoted(name),
                )

    def groups(self) -> Iterator[Group]:
        by, rows = self._rows.layout.over(self._question.by), self._rows
        cells = row_cells(rows.codes, by)
        for axis in by:
            cells[rows.places(axis) < 0] = -1
        for cell, labels in enumerate(product(*(axis.labels for axis in by))):
            if len(members := np.flatnonzero(self._wanted & (cells == cell))):
                ones = np.ones(len(members))
                yield Group(
                    {axis.name: label for axis, label in zip(by, labels, strict=True)},
                    summaries.total("", ones, members, rows.mass[members], ones),
                    self._within(members),
                )

    def _within(self, members: Rows) -> Iterator[Linearised]:
        question, rows, name = self._question, self._rows, self._question.names[0]
        mass, weight = rows.mass[members], rows.weights[members]
        group = members, mass, weight
        if self.model:
            design = self._design.taken(np.isin(np.arange(len(rows.mass)), members))
            if question.kind == "survival":
                yield from summaries.survival(question.points, design.time, design.outcome, *group)
                return
            try:
                fit = regression(self.model, design, mass * weight)
            except CortecError as error:  # The other groups may still have an answer.
                self.refusals.append(error)
                yield from (Linearised(term, np.nan, members, 0 * mass) for term in design.names)
                return
            influences = fit.influence(design) * weight / (mass @ weight)
            each = zip(
                design.names, fit.coefficients, influences, fit.overlaps(design), strict=True
            )
            for term, plug_in, one, overlap in each:
                yield Linearised(term, float(plug_in), members, one, overlap=overlap)
        elif question.kind == "quantile":
            yield summaries.quantile(name, question.points[0], rows.numbers[name][members], *group)
        elif question.kind != "share" and is_number(rows.layout, name):
            summary = summaries.mean if question.kind == "mean" else summaries.total
            yield summary(name, rows.numbers[name][members], *group)
        else:
            summary = summaries.share if question.kind == "share" else summaries.count
            places = rows.places(axis := rows.layout.named[name])[members]
            for place, label in enumerate(axis.labels):
                yield summary(label, 1.0 * (places == place), *group)
