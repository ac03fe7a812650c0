"""Whether rows agree with their release, as well as its noise and their own number warrant."""

import numpy as np

from cortec.model.denoise.merge import merge
from cortec.model.distribution import Rows
from cortec.model.numeric import Floats, rake, sums
from cortec.model.rows.population import MOST_ROWS
from cortec.model.values.inside import recoded
from cortec.model.weighting import weighted_tables
from cortec.release.measurement import UNMEASURED, Measured, Measurement
from cortec.schema.axis import Axes
from cortec.schema.cells import row_cells
from cortec.schema.partition import cell_index

# A table is missed if its squared errors, in deviations, add up to this much more than twice its
# cells. Laplace noise puts one cell so far out less than once in ten million times.
_BEYOND_CHANCE = 150


def missed_tables(measured: Measured, rows: Rows, people: float) -> list[Axes]:
    """The released tables that these rows miss, in whole or in a margin.

    Each person among the rows stands for this many real `people`. A survey's rows are of its
    population, so only its weighted tables say what they should hold.
    """
    tables = measured.counts()
    total, size = max(float(merge((), tables).counts[0]), 1.0), len(rows.person)
    if measured.layout.weight is not None:
        tables = weighted_tables(measured)
        unit = max(float(merge((), tables).counts[0]), 1.0) / total if tables else 1.0
        tables = [Measurement(t.axes, t.counts / unit, t.variance / unit**2) for t in tables]
    if not size:
        return []
    rows = rows.taken(slice(MOST_ROWS))
    codes = recoded(rows.codes, rows.ticks, rows.layout, measured.layout)
    mass = measured.amount.by_row(codes).astype(np.float64)
    mass, each, found = mass * total / mass.sum(), people * size / len(mass), []
    for table in tables:
        counts = sums(row_cells(codes, table.axes), mass, len(table.counts))
        # This table says how the rows depend on one beside them, and not what that one holds.
        if sides := tuple(axis for axis in table.axes if axis.column in measured.layout.beside):
            wanted = table.summed(sides).counts.clip(0)
            counts = rake(counts + 1e-9, [(cell_index(table.axes, sides), wanted)])
        made = Measurement(table.axes, counts, counts)
        scopes = dict.fromkeys((table.axes, *((axis,) for axis in table.axes)))
        if any(_apart(table.summed(own), made.summed(own).counts, each) for own in scopes):
            found.append(table.axes)
    return list(dict.fromkeys(found))


def _apart(seen: Measurement, made: Floats, each: float) -> bool:
    # The rows are a sample, and so was the real table, whose chance features no fit need keep.
    variance = seen.variance + np.maximum(seen.counts, made) * (1 + each) + 1
    cells = ((variance > 2) & (seen.variance < UNMEASURED)).sum()
    return bool(((seen.counts - made) ** 2 / variance).sum() > 2 * cells + _BEYOND_CHANCE)
