"""The estimator of method `linked`: merge, shrink, and fit to consistency.

It works from small tables to large ones. Each is shrunk towards what the model so far implies, and
is then scaled to agree with the smaller ones, which are better known. Where even single columns are
noisy, it fits twice: the first fit shows which cells of each table tell most about its columns.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cortec.errors import CortecError
from cortec.model.blas import one_blas_thread
from cortec.model.distribution import Distribution
from cortec.model.junction import Floats, Model, View, sums
from cortec.model.merge import Summing, absorb, common, merge, pooled, rake, summed, summed_like
from cortec.model.nested import settle
from cortec.model.population import fit_population
from cortec.model.shapes import Shape, fit_shape
from cortec.model.shrink import FEW_SPREADS, shrink, shrink_quickly
from cortec.model.smooth import Margins, denoise
from cortec.model.targets import Stack, Target, fit_proportionally, match, part_index, stacks
from cortec.model.tree import Index, Tree, cell_index, covers
from cortec.progress import report
from cortec.release.contents import ALL_ROWS, Detail
from cortec.release.derived import Estimate
from cortec.schema.axis import Axes, cell_count, shape_of
from cortec.schema.resolve import Layout


@dataclass(frozen=True)
class Care:
    """How much time a fit may take."""

    smooths: bool
    refits: int
    """Times that the model is made consistent while the links go in."""
    sweeps: int
    edits: int
    """Sweeps over the rows of a population."""

    def report(self, share: float) -> None:
        """A draft is part of other work, which reports for itself."""
        if self.smooths:
            report(share)


FINAL = Care(smooths=True, refits=4, sweeps=12, edits=12)
DRAFT = Care(smooths=False, refits=1, sweeps=4, edits=2)
"""Enough to see which links are still missing."""

_MOST_SHRUNK = 20_000  # cells of all cohorts: more would take seconds in every fit
_NOISY_COLUMNS = 0.015  # of the rows, over a column's bins: under it a second fit gains nothing
_OFF_THE_SHAPE = 0.4  # how far a class's count in a finer bin lies from its shape's, as a part
_DETAIL_CELLS = 3  # that a finer bin sums, about
_FAINT_NOISE = 0.01  # of the rows, over a whole table: a draft gains nothing by shrinking it


@one_blas_thread()
def fit_linked(
    layout: Layout,
    tables: Sequence[Estimate],
    details: Mapping[int, Detail],
    *,
    laplace: bool,
    care: Care = FINAL,
) -> Distribution:
    by_cohort = stacks([table for table in tables if table.part != ALL_ROWS])
    whole = [table for table in tables if table.part == ALL_ROWS]
    held = [table.axes for table in whole if not table.crossing]
    tree = Tree(layout, held + [stack.scope for stack in by_cohort])
    everyone = whole + [_over_everyone(stack) for stack in by_cohort]
    fit = _Fit(Model(tree), everyone, laplace, care)
    work = 1.0 if len(held) == len(whole) else 0.4
    if care.smooths and not by_cohort and fit.column_noise() > _NOISY_COLUMNS:
        work /= 2
        fit.add_all(details, by_cohort, held, work)
        fit = _Fit(Model(tree), everyone, laplace, care, guide=fit.model)
    model, shapes = fit.model, fit.add_all(details, by_cohort, held, work)
    if len(held) == len(whole):
        return Distribution(model, None, shapes)
    population = fit_population(
        model, whole, fit.total, care.edits, swept=lambda: care.report(0.6 / care.edits)
    )
    return Distribution(model, population, shapes)


def _over_everyone(stack: Stack) -> Estimate:
    if part_index(stack.parts).max() == len(stack.parts):
        raise CortecError("The release lacks a table for one of its cohorts. Run `cortec verify`.")
    shape = (len(stack.parts), *shape_of(stack.axes))
    counts, variance = (x.reshape(shape).sum(axis=0) for x in (stack.counts, stack.variance))
    return Estimate(ALL_ROWS, stack.axes, counts, variance)


class _Fit:
    def __init__(
        self,
        model: Model,
        tables: Sequence[Estimate],
        laplace: bool,
        care: Care,
        guide: Model | None = None,
    ) -> None:
        self.model, self.layout, self.tables = model, model.tree.layout, tables
        self.laplace, self.care, self.guide = laplace, care, guide
        self.small: list[Target] = []
        self.large: list[Target] = []
        self.histograms: dict[int, Estimate] = {}
        self.with_column: defaultdict[int, list[Estimate]] = defaultdict(list)
        for table in tables:
            for axis in table.axes:
                self.with_column[axis.column].append(table)
        outcome = self.layout.outcome
        counts, variance = _merged(outcome, tables)
        self.classes = _positive(counts, variance) * (model.table(outcome).ravel() > 0)
        self.total = float(self.classes.sum())
        self._add(self.small, model.view(outcome), self.classes)

    def features(self, axes: Axes) -> Axes:
        return tuple(axis for axis in axes if axis != self.layout.target)

    def column_noise(self) -> float:
        """The deviations of a column's bins, summed, as a part of all rows. The mean column's."""
        noise = [_merged((a,), self.with_column[a.column])[1] for a in self.layout.features]
        return sum(float(np.sqrt(own).sum()) for own in noise) / max(len(noise), 1) / self.total

    def add_all(
        self,
        details: Mapping[int, Detail],
        by_cohort: Sequence[Stack],
        held: Sequence[Axes],
        work: float,
    ) -> dict[int, Shape]:
        """`work` is the part of the whole fit that this is."""
        self.add_histograms(0.3 * work)
        shapes = self.add_shapes(details)
        if by_cohort:
            self.add_cohorts(by_cohort)
        links = list(dict.fromkeys(axes for axes in held if len(self.features(axes)) > 1))
        for turn, axes in enumerate(links, 1):
            self.add_link(axes)
            self.care.report(0.6 * work / len(links))
            if turn % max(len(links) // self.care.refits, 1) == 0:
                fit_proportionally(self.model, self.large + self.small, 1)
        fit_proportionally(self.model, self.large + self.small, self.care.sweeps)
        fit_proportionally(self.model, self.small, self.care.sweeps)
        return shapes

    def add_histograms(self, work: float) -> None:
        outcome = self.layout.outcome
        for axis in self.layout.features:
            axes = (axis, *outcome)
            counts, variance = _merged(axes, self.with_column[axis.column])
            view = self.model.view(axes)
            possible = np.sign(self.model.marginal(view))
            bins, classes = cell_index(axes, (axis,)), cell_index(axes, outcome)
            # First the column alone, against an even spread, and then its split by outcome.
            alone, noise = _merged((axis,), self.with_column[axis.column], self._summed)
            even = np.sign(sums(bins, possible, axis.size))
            alone = shrink(alone, noise, even * self.total / even.sum(), laplace=False).mean
            cells = rake(possible * alone[bins], [(classes, self.classes)])
            if outcome:
                margins = [(bins, alone * self.total / alone.sum()), (classes, self.classes)]
                cells = self._denoised(axes, (counts, variance), cells, margins)
            self.histograms[axis.column] = Estimate(ALL_ROWS, axes, cells, variance)
            self._add(self.small, view, cells)
            self.care.report(work / len(self.layout.features))

    def add_shapes(self, details: Mapping[int, Detail]) -> dict[int, Shape]:
        """Each number's shape inside its bins, which also fills the finer bins that links use."""
        layout, shapes = self.layout, {}
        for index, column in enumerate(layout.columns):
            full, declared = layout.axes[index], layout.declared.columns[index]
            if not column.spans or (column.size == declared.size and not self.care.smooths):
                continue
            if full == layout.target:
                shares = self.classes[:, None]
            else:
                shares = self.histograms[index].counts.reshape(declared.size, -1)
            shape = fit_shape(declared, column, shares, details.get(index), laplace=self.laplace)
            if full == layout.target:
                shape = Shape(shape.edges, np.repeat(shape.shares, full.size, axis=1))
            elif column.size > declared.size:
                cells = np.zeros((full.size, shares.shape[1]))
                np.add.at(cells, shape.cells_of(column), shape.shares)
                cells[len(column.spans) :] = shares[len(declared.spans) :]
                axes = (full, *layout.outcome)
                flat = self._with_sharp_links(axes, cells.ravel(), details.get(index))
                self.histograms[index] = Estimate(ALL_ROWS, axes, flat, np.zeros(len(flat)))
                self._add(self.small, self.model.view(axes), flat)
            shapes[index] = shape
        return shapes

    def _with_sharp_links(self, axes: Axes, shaped: Floats, detail: Detail | None) -> Floats:
        """A number's finer bins by class, as its shape has them and as links counted them."""
        declared = self.histograms[axes[0].column]
        known = shaped, shaped + (_OFF_THE_SHAPE * shaped) ** 2
        if detail:  # which is in the shape already, so it only makes the bins surer
            alone = cell_index(axes, axes[:1])
            noise = np.full(axes[0].size, _DETAIL_CELLS * detail.table.noise.variance + 1e-6)
            known = absorb(known, alone, (sums(alone, shaped, axes[0].size), noise))
        for table in self.with_column[axes[0].column]:
            if not covers(declared.axes, shared := common(axes, table.axes)):
                known = absorb(known, cell_index(axes, shared), summed(table, shared))
        bins = cell_index(axes, declared.axes)
        return rake(np.maximum(known[0], 0.02 * shaped), [(bins, declared.counts)])

    def add_cohorts(self, by_cohort: Sequence[Stack]) -> None:
        """The cohorts' sizes by outcome, from every table that shows them; then the histograms."""
        outcome, parts = self.layout.outcome, by_cohort[0].parts
        sizes = Stack(parts, outcome, *np.zeros((2, len(parts) * cell_count(outcome))))
        place, size = sizes.index(), len(sizes.counts)
        seen = [
            (sums(place, counts, size), sums(place, variance, size))
            for counts, variance in (
                summed(t, sizes.scope) for t in self.tables if covers(t.axes, sizes.scope)
            )
        ]
        margins = []
        for stack in by_cohort:
            if stack.parts != parts or not covers(stack.axes, outcome):
                raise CortecError("The cohorts' tables do not match. Run `cortec verify`.")
            index = _stacked(cell_index(stack.axes, outcome), len(parts), cell_count(outcome))
            seen.append((sums(index, stack.counts, size), sums(index, stack.variance, size)))
            margins.append(index)
        by_class = [(np.arange(size) % cell_count(outcome), self.classes)]
        view = sizes.view(self.model)
        wanted = rake(_positive(*pooled(seen)) * (self.model.marginal(view) > 0), by_class)
        self._add(self.small, view, wanted)
        for stack, index in zip(by_cohort, margins, strict=True):
            view = stack.view(self.model)
            implied = self.total * self.model.marginal(view)
            if sum(len(own.counts) for own in by_cohort) > _MOST_SHRUNK:
                cells = shrink_quickly(stack.counts, stack.variance, implied)
            else:
                cells = shrink(stack.counts, stack.variance, implied, laplace=self.laplace).mean
            known = [(np.tile(i, len(parts)), sum_) for i, sum_ in self._margins(stack.axes)]
            self._add(self.large, view, rake(cells, [*known, (index, wanted)]))

    def add_link(self, axes: Axes) -> None:
        near = {id(t): t for axis in self.features(axes) for t in self.with_column[axis.column]}
        noisy = merge(
            axes, (t for t in near.values() if len(self.features(common(axes, t.axes))) > 1)
        )
        view = self.model.view(axes)
        implied = self.model.marginal(view)
        self._add(self.large, view, self._denoised(axes, noisy, implied, self._margins(axes)))

    def _denoised(
        self, axes: Axes, noisy: tuple[Floats, Floats], implied: Floats, margins: Margins
    ) -> Floats:
        implied = rake(implied, margins)
        if self.care.smooths:
            cells = denoise(self.layout, axes, noisy, implied, margins, laplace=self.laplace)
        elif np.sqrt(noisy[1]).sum() <= _FAINT_NOISE * self.total:
            cells = _positive(*noisy) * (implied > 0)
        else:
            cells = shrink(*noisy, implied, laplace=self.laplace, spreads=FEW_SPREADS).mean
        cells = settle(self.layout, axes, noisy, rake(cells, margins), self.laplace)
        return rake(cells, margins, rounds=20)

    def _margins(self, axes: Axes) -> list[tuple[Index, Floats]]:
        margins = []
        for axis in self.features(axes):
            histogram = self.histograms[axis.column]
            shared = common(axes, histogram.axes)
            margins.append((cell_index(axes, shared), summed(histogram, shared)[0]))
        return margins

    def _summed(self, table: Estimate, axes: Axes) -> tuple[Floats, Floats]:
        """For a column alone. A rare class's guide is mostly noise, and would mislead."""
        if self.guide is None or table.crossing:
            return summed(table, axes)
        return summed_like(self.total * self.guide.table(table.axes), table, axes)

    def _add(self, targets: list[Target], view: View, counts: Floats) -> None:
        targets.append(Target(view, counts))
        match(self.model, targets[-1])


def _merged(
    axes: Axes, tables: Sequence[Estimate], sum_: Summing = summed
) -> tuple[Floats, Floats]:
    if not any(covers(table.axes, axes) for table in tables):
        raise CortecError("The release lacks a column's histogram. Run `cortec verify`.")
    return merge(axes, tables, sum_)


def _positive(counts: Floats, variance: Floats) -> Floats:
    """Counts kept above zero, for a table with nothing smaller to lean on."""
    return np.maximum(counts, 0.1 * np.sqrt(variance))


def _stacked(index: Index, copies: int, width: int) -> Index:
    return (np.arange(copies)[:, None] * width + index).ravel()
