"""What a release's raw counts and sums say about a few columns, with no shrinkage."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from cortec.analyse.simulated import SimulatedRows
from cortec.model.denoise.merge import pooled
from cortec.model.numeric import Floats
from cortec.model.scores import added
from cortec.release.measurement import UNMEASURED, Measurement
from cortec.release.mechanism import Vector
from cortec.release.noisy import LEAST_VARIANCE
from cortec.release.vectors.moments import Moments
from cortec.release.vectors.score import Score
from cortec.schema.axis import shape_of
from cortec.schema.partition import covers
from cortec.schema.variables import sources

_MOST_CELLS = 3_000  # one system of equations holds them all
_MOST_SUMS = 200  # past which no more moments are taken: each has a number for every row


@dataclass(frozen=True, eq=False)
class Sums:
    """Some entries of the vector sums."""

    added: Floats
    """What each stand-in row adds to each, as (entries, rows)."""
    seen: Floats
    variance: Floats
    columns: list[set[int]]
    """The sets of columns whose dependence they measure."""
    scored: bool
    """Whether they hold the score of a regression of all the columns."""


def sums_on(rows: SimulatedRows, vectors: Sequence[Vector], columns: set[int]) -> Sums:
    """The scores of regressions among these columns, and the moments of their pairs."""
    layout, parts, held = rows.layout, [(np.zeros((0, len(rows.mass))), np.zeros(0), 0.0)], []
    scored = False
    for one in vectors:
        function, seen = one.function, np.array(one.sums, np.float64)
        variance = max(one.noise.variance, LEAST_VARIANCE)
        if isinstance(function, Score):
            read = {i for name in function.named(layout).names for i in sources(layout, name)}
            if read <= columns:
                parts.append((added([one], rows.rows), seen, variance))
                held.append(read)
                scored |= read == columns
        elif isinstance(function, Moments):
            of = np.array([layout.names.index(own.column) for own in function.scores])
            first, second = np.triu_indices(len(of), 1)
            wanted = np.isin(of, [*columns, *rows.beside])
            kept = np.flatnonzero(wanted[first] & wanted[second] & (of[first] != of[second]))
            if len(kept := kept[: max(_MOST_SUMS - sum(len(own[1]) for own in parts), 0)]):
                scores = one.clipping.clipped(function.vectors(layout, rows.codes))
                parts.append(
                    (1.0 * scores[first[kept]] * scores[second[kept]], seen[kept], variance)
                )
                held += [{of[first[n]], of[second[n]]} for n in kept]
    variances = np.concatenate([np.full(len(seen), variance) for _, seen, variance in parts])
    each, seen = np.vstack([p[0] for p in parts]), np.concatenate([p[1] for p in parts])
    return Sums(each, seen, variances, held, scored)


def tables_on(
    tables: Sequence[Measurement], columns: Collection[int], others: Collection[int] = ()
) -> list[Measurement]:
    """Each table summed over all other columns, and pooled with those that then match it.

    A table of none of these `columns` keeps the one of the `others` that comes first in it.
    """
    summed = [
        _summed(table, columns if {*columns} & {*own} else [c for c in own if c in others][:1])
        for table, own in ((table, [axis.column for axis in table.axes]) for table in tables)
    ]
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
