"""What a release's raw counts say about a few columns, with no shrinkage."""

from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from cortec.model.denoise.merge import pooled
from cortec.release.measurement import UNMEASURED, Measurement

_MOST_CELLS = 3_000  # one system of equations holds them all


def evidence_on(tables: Sequence[Measurement], columns: Collection[int]) -> list[Measurement]:
    """Each table summed over all other columns, and pooled with those that then match it."""
    alike: defaultdict[object, list[Measurement]] = defaultdict(list)
    for table in tables:
        shared = sorted((a for a in table.axes if a.column in columns), key=lambda a: a.column)
        if (summed := table.summed(tuple(shared))).variance.min() < UNMEASURED:
            alike[summed.axes, summed.amount].append(summed)
    # Leaving a table out only widens an interval.
    found = sorted(map(pooled, alike.values()), key=lambda one: len(one.counts))
    return found[: np.searchsorted(np.cumsum([len(e.counts) for e in found]), _MOST_CELLS, "right")]
