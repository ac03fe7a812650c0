"""What a release's raw counts say about a few columns, with no shrinkage."""

from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from cortec.model.denoise.merge import pooled
from cortec.release.measurement import UNMEASURED, Measurement
from cortec.schema.axis import shape_of
from cortec.schema.partition import covers

_MOST_CELLS = 3_000  # one system of equations holds them all


def evidence_on(tables: Sequence[Measurement], columns: Collection[int]) -> list[Measurement]:
    """Each table summed over all other columns, and pooled with those that then match it."""
    summed = [_summed(table, columns) for table in tables]
    counted = [one for one in summed if one.variance.min() < UNMEASURED]
    kept = []
    # Method `paper` may count a column only in some cohorts, whose axes must then stay.
    for table, one in zip(tables, summed, strict=True):
        if not any(covers(other.axes, one.axes) for other in counted):
            known = (table.variance < UNMEASURED).reshape(shape_of(table.axes))
            uneven = (a for n, a in enumerate(table.axes) if (known.any(n) != known.all(n)).any())
            kept.append(_summed(table, {*columns, *(axis.column for axis in uneven)}))
    alike: defaultdict[object, list[Measurement]] = defaultdict(list)
    for one in (*counted, *kept):
        alike[one.axes, one.amount].append(one)
    # Leaving a table out only widens an interval.
    found = sorted(map(pooled, alike.values()), key=lambda one: len(one.counts))
    return found[: np.searchsorted(np.cumsum([len(e.counts) for e in found]), _MOST_CELLS, "right")]


def _summed(table: Measurement, columns: Collection[int]) -> Measurement:
    shared = (axis for axis in table.axes if axis.column in columns)
    return table.summed(tuple(sorted(shared, key=lambda axis: axis.column)))
