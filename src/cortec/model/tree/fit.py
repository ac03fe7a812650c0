"""Fitting the junction tree: merge, shrink, and scale to consistency.

It works from small tables to large ones. Each is shrunk towards what the model so far implies, and
is then scaled to agree with the smaller ones, which are better known.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from cortec.model.denoise.denoiser import Denoiser
from cortec.model.denoise.discovered import TRACE, only_noise, with_discovery
from cortec.model.denoise.merge import absorb, merge, positive, summed_like
from cortec.model.denoise.shrink import shrink_column
from cortec.model.numeric import Floats, Margins, rake, sums
from cortec.model.tree.cliques import Tree
from cortec.model.tree.junction import Model
from cortec.model.tree.proportional import Target, fit_proportionally, match
from cortec.model.values.shapes import Detail, Shape, fit_shape
from cortec.progress import report
from cortec.release.measurement import UNMEASURED, Measurement
from cortec.schema.axis import Axes, Axis
from cortec.schema.partition import cell_index, common, covers

# A second, guided fit pays once the noise on a column's bins adds up to this share of the rows.
_NOISY = 0.015


class TreeFit:
    """Fits each column's histogram when it is made, and the larger tables in `add_links`.

    Every table with a column also tells something of that column's histogram. A `guide`, which is
    an earlier fit, shows which of its cells hold rows, so that the noise of the others is left out.
    """

    def __init__(
        self,
        tree: Tree,
        tables: Sequence[Measurement],
        details: Mapping[int, Detail],
        denoiser: Denoiser,
        guide: Model | None = None,
        shapes: dict[int, Shape] | None = None,
    ) -> None:
        """Any `shapes` are kept as they are, and those that are lacking are added to them."""
        self.model, self._layout = Model(tree), tree.layout
        self._denoiser, self._guide = denoiser, guide
        self._small: list[Target] = []
        self._large: list[Target] = []
        self.histograms: defaultdict[int, list[Measurement]] = defaultdict(list)
        """For each column, its denoised counts: by outcome, and then in any finer bins."""
        self.shapes = {} if shapes is None else shapes
        self._noise: list[float] = []
        self._with_column: defaultdict[int, list[Measurement]] = defaultdict(list)
        for table in tables:
            for axis in table.axes:
                self._with_column[axis.column].append(table)
        layout, outcome = self._layout, self._layout.outcome
        classes = with_discovery(layout, merge(outcome, tables))
        possible = self.model.table(outcome).ravel() > 0
        self._classes = np.where(only_noise(layout, classes), TRACE, positive(classes)) * possible
        self.total = float(self._classes.sum())
        self._add(self._small, outcome, self._classes)
        for axis in layout.features:
            self._add_histogram(axis)
        for index, column in enumerate(layout.columns):
            if column.spans and index not in layout.context:
                self._add_shape(index, details.get(index))
        held = (layout.drawn(table.axes) for table in tables if not table.crossing)
        self.links = list(dict.fromkeys(axes for axes in held if len(self._features(axes)) > 1))

    @property
    def noisy(self) -> bool:
        """Whether even single columns are so noisy that a second fit is worth its time."""
        return sum(self._noise) > _NOISY * self.total * len(self._noise)

    def margins(self, axes: Axes) -> Margins:
        """The sums that a table over `axes` must have, if it is to agree with the histograms."""
        found = []
        for axis in self._features(axes):
            for histogram in self.histograms[axis.column]:
                shared = common(axes, histogram.axes)
                found.append((cell_index(axes, shared), histogram.summed(shared).counts))
        return found

    def _features(self, axes: Axes) -> Axes:
        return tuple(axis for axis in self._layout.drawn(axes) if axis != self._layout.target)

    def _links_in(self, table: Measurement, axes: Axes) -> bool:
        return len(self._features(common(axes, table.axes))) > 1

    def _add_histogram(self, declared: Axis) -> None:
        outcome, tables = self._layout.outcome, self._with_column[declared.column]
        # Format 2 has no histogram of the column that orders the rows, and at most merged bins.
        views = {own for table in tables for own in common((declared,), table.axes)}
        if (axis := max(views, key=lambda view: (view.size, view.group_of), default=None)) is None:
            return
        if (axes := (axis, *outcome)) not in self._denoiser.known:
            self._denoiser.known[axes] = self._histogram(axes, tables)
        self._add_column(axes, self._denoiser.known[axes])

    def _histogram(self, axes: Axes, tables: Sequence[Measurement]) -> Floats:
        """The denoised counts of one column by the outcome."""
        axis, outcome, prior = axes[0], axes[1:], self._denoiser.prior
        possible = np.sign(self.model.table(axes).ravel())
        bins, classes = cell_index(axes, (axis,)), cell_index(axes, outcome)
        # First the column alone, and then its split by outcome. All columns together know the
        # total well, so a column's most common bin also tells how many rows the others have.
        total = Measurement((), np.array([self.total]), np.ones(1))
        seen = absorb(with_discovery(self._layout, merge((axis,), tables, self._summed)), total)
        like = prior.table((axis,)) if prior and prior.held((axis,)) else None
        empty = only_noise(self._layout, seen)
        alone = shrink_column(seen, (sums(bins, possible, 0) > 0) & ~empty, like)
        alone += empty * TRACE
        self._noise.append(float(np.sqrt(seen.variance).sum()))
        cells = rake(possible * alone[bins], [(classes, self._classes)])
        if outcome and any(covers(table.axes, axes) for table in tables):
            margins = [(bins, alone * self.total / alone.sum()), (classes, self._classes)]
            cells = self._denoiser.cells(merge(axes, tables), cells, margins)
        return cells

    def _add_shape(self, index: int, detail: Detail | None) -> None:
        """A number's shape inside its bins, which also fills the finer bins that links use."""
        layout, prior = self._layout, self._denoiser.prior
        full, column, declared = (
            layout.axes[index],
            layout.columns[index],
            layout.declared.columns[index],
        )
        shaped_by = partial(
            fit_shape, declared, column, detail=detail, laplace=self._denoiser.laplace
        )
        if prior and (like := prior.detail(index)):
            counted = Detail(*like, variance=like[1] + 1)
            shaped_by = partial(shaped_by, prior=counted, trust=prior.trust[index])
        if full == layout.target:
            shape = shaped_by(self._classes[:, None])
            self.shapes[index] = Shape(shape.edges, np.repeat(shape.shares, full.size, axis=1))
            return
        axes = (layout.named[full.name], *layout.outcome)
        # The column's own histogram is better than the model's, which a rule may have shifted.
        held = (own.counts for own in self.histograms[index] if own.axes == axes)
        shares = next(held, None)
        shares = (self.model.table(axes) if shares is None else shares).reshape(declared.size, -1)
        shares = shares * self.total / shares.sum()
        self.shapes[index] = shape = self.shapes.get(index) or shaped_by(shares)
        if column.size == declared.size:
            return
        cells = np.zeros((full.size, shares.shape[1]))
        np.add.at(cells, shape.cells_of(column), shape.shares)
        cells[len(column.spans) :] = shares[len(declared.spans) :]
        match(self.model, Target(self.model.view((full, *layout.outcome)), cells.ravel()))
        # A link that uses the finer bins has counted them too, so its counts are merged in.
        shaped = cells.sum(axis=1)
        doubt = np.minimum(shaped**2, detail.variance.mean() if detail else UNMEASURED)
        known = Measurement((full,), shaped, doubt + 1e-12)
        for table in self._with_column[index]:
            if not covers(axes[:1], shared := common((full,), table.axes)):
                known = absorb(known, table.summed(shared))
        bins = [(cell_index((full,), axes[:1]), shares.sum(axis=1))]
        self._add_column((full,), rake(np.maximum(known.counts, 1e-3 * shaped), bins))

    def add_links(self, denoiser: Denoiser) -> None:
        """Complete the fit, which so far has only the columns' histograms."""
        sweeps = denoiser.sweeps
        for turn, axes in enumerate(self.links, 1):
            margins = self.margins(axes)
            if axes not in denoiser.known:
                near = (t for a in self._features(axes) for t in self._with_column[a.column])
                tables = (t for t in dict.fromkeys(near) if self._links_in(t, axes))
                implied = self.model.table(axes).ravel()
                denoiser.known[axes] = denoiser.cells(merge(axes, tables), implied, margins)
            self._add(self._large, axes, rake(denoiser.known[axes], margins))
            if not denoiser.draft:  # a draft is part of other work, which reports for itself
                report(0.45 / len(self.links))
                if turn % max(len(self.links) // 4, 1) == 0:
                    fit_proportionally(self.model, self._large + self._small, 1)
        fit_proportionally(self.model, self._large + self._small, sweeps)
        fit_proportionally(self.model, self._small, sweeps)

    def _summed(self, table: Measurement, axes: Axes) -> Measurement:
        """Sum a table down to one column, with the help of the guide if that holds the table."""
        if self._guide is None or table.crossing or self._layout.given(table.axes):
            return table.summed(axes)
        return summed_like(self.total * self._guide.table(table.axes), table, axes)

    def _add_column(self, axes: Axes, counts: Floats) -> None:
        self.histograms[axes[0].column].append(Measurement(axes, counts, np.zeros(len(counts))))
        self._add(self._small, axes, counts)

    def _add(self, targets: list[Target], axes: Axes, counts: Floats) -> None:
        targets.append(Target(self.model.view(axes), counts))
        match(self.model, targets[-1])
