"""From the model of a survey's sample to the model of its population.

The sample's model already ties each row to a class of weight, through plain counts, which have the
less noise. The weighted sums see what those classes and links miss. So each row starts with its
class's weight, and the rows are then reweighted to the sums, as far as their noise allows.
"""

from dataclasses import replace

import numpy as np

from cortec.errors import CortecError
from cortec.model.denoise.merge import merge, positive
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
    """Each cell's total weight, in `UNITS`. Plain counts put back what came off each row."""
    plain, found = measured.counts(), []
    for table in (table for table in measured.tables if table.amount != ONE):
        if any(covers(other.axes, table.axes) for other in plain):
            rows, centre = merge(table.axes, plain), UNITS - max(table.amount.values)
            counts = table.counts + centre * rows.counts
            found.append(
                Measurement(table.axes, counts, table.variance + centre**2 * rows.variance)
            )
    return found


def weighted(model: Distribution, measured: Measured) -> Distribution:
    layout, measured = model.layout, measured.on(model.layout)
    assert layout.weight is not None
    column = layout.declared.columns[layout.weight]
    classes = layout.over((layout.declared.axes[layout.weight],))
    # The weight's own table goes first, and sets the mean weight of each class.
    tables = sorted(weighted_tables(measured), key=lambda table: table.axes != classes)
    if not tables or tables[0].axes != classes:
        raise CortecError("The release lacks its weighted tables. Run `cortec verify`.")
    size = max(float(merge((), measured.counts()).counts[0]), 1.0)
    total = float(positive(merge((), tables))[0])
    codes, unit = model.stand_in(), total / size
    means = np.mean(column.spans, axis=1)
    start = means[row_cells(codes, classes)]
    rows = Weighted(codes, start * size / start.sum())
    tree = model.tree.copy()
    tree.scale(tree.view(classes), means)
    denoised: dict[Axes, Floats] = {}

    def wanted(axes: Axes, now: Floats) -> Floats:
        if axes not in denoised:
            seen = merge(axes, (table for table in tables if table.axes == axes))
            cells = shrink(seen.counts / unit, seen.variance / unit**2, now, laplace=False).mean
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
