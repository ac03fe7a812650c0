"""Warning when synthetic rows differ from their release by more than noise and sampling error."""

import numpy as np

from cortec.errors import quoted
from cortec.model.denoise.merge import grand_total
from cortec.model.distribution import Rows
from cortec.model.numeric import Floats, rake, sums
from cortec.model.rows.population import MOST_ROWS
from cortec.model.values.inside import recoded
from cortec.model.weighting import weighted_tables
from cortec.progress import log
from cortec.release.measurement import UNMEASURED, Measured, Measurement
from cortec.release.model import Release, contents
from cortec.schema.axis import Axes
from cortec.schema.cells import row_cells
from cortec.schema.partition import cell_index

# A marginal is missed if its chi-square exceeds twice its number of cells by this much. Laplace
# noise puts one cell so far out less than once in ten million times.
_BEYOND_CHANCE = 150
_NAMED = 3  # more would bury the advice that follows them


def warn_of_missed(release: Release, table: str | None, rows: Rows, people: int) -> None:
    """`rows` are all the rows of this many `people` in a child table, or in the top one (None)."""
    released = contents(release)
    missed = _missed_tables(released.measured(table), rows, released.rows / people)
    columns = ([quoted(rows.layout.names[axis.column]) for axis in axes] for axes in missed)
    if names := list(dict.fromkeys(map(" by ".join, columns))):
        more = f", and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
        log.warning(
            f"The rows of {table or release.table_schema.name} differ from the released counts of "
            f"{'; '.join(names[:_NAMED])}{more}, by more than noise and chance explain. Real rows "
            "that break the schema's rules can cause this. For these columns, trust `cortec "
            "estimate` over the rows."
        )


def _missed_tables(measured: Measured, rows: Rows, people: float) -> list[Axes]:
    """The released marginals that these rows miss, as a whole or in one column's histogram.

    Each synthetic person stands for this many real `people`. A survey's rows represent its
    population, so they are compared with the weighted marginals only.
    """
    tables = measured.counts()
    total, size = grand_total(tables), len(rows.person)
    if measured.layout.weight is not None:
        tables = weighted_tables(measured)
        unit = grand_total(tables) / total if tables else 1.0
        tables = [Measurement(t.axes, t.counts / unit, t.variance / unit**2) for t in tables]
    if not size:
        return []
    rows = rows.taken(slice(MOST_ROWS))
    codes = recoded(rows.codes, rows.ticks, rows.layout, measured.layout)
    mass = measured.amount.by_row(codes).astype(np.float64)
    mass, scale, missed = mass * total / mass.sum(), people * size / len(mass), []
    for table in tables:
        counts = sums(row_cells(codes, table.axes), mass, len(table.counts))
        # Such a marginal sets how these rows depend on a summary of another child table. The
        # summary's own histogram is that table's concern, so it is raked to match first.
        if sides := tuple(axis for axis in table.axes if axis.column in measured.layout.beside):
            wanted = table.summed(sides).counts.clip(0)
            counts = rake(counts + 1e-9, [(cell_index(table.axes, sides), wanted)])
        drawn = Measurement(table.axes, counts, counts)
        scopes = dict.fromkeys((table.axes, *((axis,) for axis in table.axes)))
        if any(_differs(table.summed(axes), drawn.summed(axes).counts, scale) for axes in scopes):
            missed.append(table.axes)
    return list(dict.fromkeys(missed))


def _differs(seen: Measurement, synthetic: Floats, scale: float) -> bool:
    """A chi-square test. Each synthetic row counts as `scale` real ones in `synthetic`."""
    # Allow for the sampling error of the synthetic rows, and of the real table too.
    variance = seen.variance + np.maximum(seen.counts, synthetic) * (1 + scale) + 1
    cells = ((variance > 2) & (seen.variance < UNMEASURED)).sum()
    return bool(((seen.counts - synthetic) ** 2 / variance).sum() > 2 * cells + _BEYOND_CHANCE)
