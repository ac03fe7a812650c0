"""The released counts and sums that bear on a few columns, with their noise left as it is.

Besides tables of counts, a release may hold *vector sums*, to which each row adds a short vector. A
*score* is the gradient of a regression's log-likelihood, and the *moments* are products of pairs of
columns, as in a covariance.
"""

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

_MOST_CELLS = 3_000  # Each cell adds an equation to one dense system, so this bounds the time.
_MOST_SUMS = 200  # No more moments are taken past this, since each needs a number for every row.


@dataclass(frozen=True, eq=False)
class Sums:
    """Some entries of the released vector sums: regressions' scores, and moments of pairs."""

    added: Floats
    """What each simulated row adds to each, as (entries, rows)."""
    seen: Floats
    """Their noisy values."""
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
            of = np.array([layout.names.index(score.column) for score in function.scores])
            first, second = np.triu_indices(len(of), 1)
            wanted = np.isin(of, [*columns, *rows.amount_columns])
            kept = np.flatnonzero(wanted[first] & wanted[second] & (of[first] != of[second]))
            if len(kept := kept[: max(_MOST_SUMS - sum(len(part[1]) for part in parts), 0)]):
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
    """Each table's margin on `columns`. Equal margins are pooled, by their inverse variances.

    A table that has none of those columns is summed to one of the columns `others`, if it has any.
    """
    summed = []
    for table in tables:
        held = [axis.column for axis in table.axes]
        spare = [column for column in held if column in others][:1]
        summed.append(_summed(table, columns if {*columns} & {*held} else spare))
    counted = [one for one in summed if one.variance.min() < UNMEASURED]
    kept = []
    # Method `paper` may count a column in only some cohorts. A sum over the cohorts is then
    # unknown, so their axes must stay.
    for table, one in zip(tables, summed, strict=True):
        if not any(covers(other.axes, one.axes) for other in counted):
            known = (table.variance < UNMEASURED).reshape(shape_of(table.axes))
            uneven = (a for n, a in enumerate(table.axes) if (known.any(n) != known.all(n)).any())
            kept.append(_summed(table, {*columns, *(axis.column for axis in uneven)}))
    alike: defaultdict[object, list[Measurement]] = defaultdict(list)
    for one in (*counted, *kept):
        alike[one.axes, one.amount].append(one)
    # The largest tables are left out if there are too many cells, which only widens an interval.
    found = sorted(map(pooled, alike.values()), key=lambda one: len(one.counts))
    return found[: np.searchsorted(np.cumsum([len(e.counts) for e in found]), _MOST_CELLS, "right")]


def _summed(table: Measurement, columns: Collection[int]) -> Measurement:
    shared = (axis for axis in table.axes if axis.column in columns)
    return table.summed(tuple(sorted(shared, key=lambda axis: axis.column)))
