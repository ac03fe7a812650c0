"""What a release's raw counts say about a few columns, with no shrinkage."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cortec.model.junction import Floats, sums
from cortec.model.merge import pooled
from cortec.model.tree import cell_index
from cortec.release.contents import ALL_ROWS, NoisyTable, Part
from cortec.schema.amount import Amount
from cortec.schema.axis import Axes, cell_count

_MOST_CELLS = 3_000  # one system of equations holds them all


@dataclass(frozen=True, eq=False)
class Evidence:
    """Unbiased sums of `amount` over each cell of `axes`, among the rows of `part`."""

    part: Part
    axes: Axes
    amount: Amount
    counts: Floats
    variance: Floats
    """Vast in a cell that was not counted."""


def evidence_on(tables: Sequence[NoisyTable], columns: Collection[int]) -> list[Evidence]:
    """Each table summed over all other columns, and pooled with those that then match it."""
    summed = [own for table in tables if (own := _summed(table, columns))]
    alike: defaultdict[object, list[Evidence]] = defaultdict(list)
    for one in _over_cohorts(summed, columns):
        alike[one.part, one.axes, one.amount].append(one)
    found = []
    for same in alike.values():
        counts, variance = pooled((one.counts, one.variance) for one in same)
        found.append(replace(same[0], counts=counts, variance=variance))
    # Leaving a table out only widens an interval.
    found.sort(key=lambda one: len(one.counts))
    return found[: np.searchsorted(np.cumsum([len(e.counts) for e in found]), _MOST_CELLS, "right")]


def _summed(table: NoisyTable, columns: Collection[int]) -> tuple[Axes, Evidence] | None:
    counts = table.counts.astype(np.float64)
    variance = np.full(counts.shape, max(table.noise.variance, 1e-6))
    if table.omitted_class is not None:
        if table.axes[-1].column not in columns:
            return None
        counts = np.insert(counts, table.omitted_class, 0, axis=-1)
        variance = np.insert(variance, table.omitted_class, 1e30, axis=-1)
    shared = tuple(sorted((a for a in table.axes if a.column in columns), key=lambda a: a.column))
    index, size = cell_index(table.axes, shared), cell_count(shared)
    cells = (sums(index, own.ravel(), size) for own in (counts, variance))
    return table.axes, Evidence(table.part, shared, table.amount, *cells)


def _over_cohorts(tables: list[tuple[Axes, Evidence]], columns: Collection[int]) -> list[Evidence]:
    """Cohorts that the question does not tell apart are added up."""
    found: list[Evidence] = []
    sums_of: dict[Axes, Evidence] = {}
    for source, one in tables:
        before = sums_of.get(source)
        if one.part == ALL_ROWS or any(axis.column in columns for axis in one.part.axes):
            found.append(one)
        elif before is None or set(before.part.cells) & set(one.part.cells):
            found += [] if before is None else [before]
            sums_of[source] = one
        else:
            cells = tuple(sorted((*before.part.cells, *one.part.cells)))
            part = (
                ALL_ROWS
                if len(cells) == cell_count(one.part.axes)
                else Part("", one.part.axes, cells)
            )
            sums_of[source] = replace(
                one,
                part=part,
                counts=before.counts + one.counts,
                variance=before.variance + one.variance,
            )
            found += [sums_of.pop(source)] if part == ALL_ROWS else []
    return [*found, *sums_of.values()]
