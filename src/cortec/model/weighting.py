"""Turning the model of a survey's sample into a model of its population.

The weight is binned and modelled like any column. Unweighted counts have less noise, so they
measure how the weight relates to the other columns, and each row starts with its bin's weight. The
weighted marginals show what that misses, so the rows are then raked to them, after denoising.
"""

from dataclasses import replace

import numpy as np

from cortec.errors import CortecError
from cortec.model.denoise.merge import grand_total, merge, positive
from cortec.model.denoise.shrink import shrink
from cortec.model.distribution import Distribution
from cortec.model.numeric import Floats
from cortec.model.rows.population import MOST_ROWS, Population
from cortec.model.rows.reweight import Weighted
from cortec.release.measurement import Measured, Measurement
from cortec.schema.amount import ONE
from cortec.schema.axis import Axes
from cortec.schema.cells import row_cells
from cortec.schema.partition import covers
from cortec.schema.weight import UNITS


def weighted_tables(measured: Measured) -> list[Measurement]:
    """The weighted marginals: each cell's total weight, in `UNITS`.

    To lessen the noise, a constant was subtracted from each row's weight before summing. It is
    added back here, times the unweighted counts.
    """
    unweighted, found = measured.counts(), []
    for table in (table for table in measured.tables if table.amount != ONE):
        if any(covers(other.axes, table.axes) for other in unweighted):
            rows, offset = merge(table.axes, unweighted), UNITS - max(table.amount.values)
            counts = table.counts + offset * rows.counts
            found.append(
                Measurement(table.axes, counts, table.variance + offset**2 * rows.variance)
            )
    return found


def weighted(model: Distribution, measured: Measured) -> Distribution:
    """The population's model, from the sample's `model` and the release's weighted marginals."""
    layout, measured = model.layout, measured.on(model.layout)
    assert layout.weight is not None
    column = layout.declared.columns[layout.weight]
    weight_bins = layout.over((layout.declared.axes[layout.weight],))
    # The weight column's own marginal goes first, and sets the mean weight in each of its bins.
    tables = sorted(weighted_tables(measured), key=lambda table: table.axes != weight_bins)
    if not tables or tables[0].axes != weight_bins:
        raise CortecError("The release lacks its weighted tables. Run `cortec verify`.")
    size = grand_total(measured.counts())
    total = float(positive(merge((), tables))[0])
    codes, unit = model.stand_in(), total / size
    means = np.mean(column.spans, axis=1)
    start = means[row_cells(codes, weight_bins)]
    rows = Weighted(codes, start * size / start.sum())
    tree = model.tree.copy()
    tree.scale(tree.view(weight_bins), means)
    denoised: dict[Axes, Floats] = {}

    def wanted(axes: Axes, current: Floats) -> Floats:
        if axes not in denoised:
            seen = merge(axes, (table for table in tables if table.axes == axes))
            cells = shrink(seen.counts / unit, seen.variance / unit**2, current, laplace=False).mean
            denoised[axes] = cells * size / cells.sum()
        return denoised[axes]

    for axes in [table.axes for table in tables] * 4:
        change = rows.match(axes, wanted)
        if tree.tree.holders(axes):
            tree.scale(tree.view(axes), change)
    scopes = model.population.scopes if model.population else model.tree.tree.scopes
    scopes = tuple(filter(None, dict.fromkeys((*scopes, *denoised))))
    trends = model.population.trends if model.population else None
    population = Population(rows.resampled(MOST_ROWS), scopes, trends)
    return replace(model, tree=tree, population=population, people=total / UNITS * column.cuts[-1])
