"""Merging what several noisy tables say about the same counts."""

from collections.abc import Iterable

import numpy as np

from cortec.model.junction import Floats, ratio, sums
from cortec.model.tree import Index, cell_index, refines
from cortec.release.derived import Estimate
from cortec.schema.axis import Axes, Axis, cell_count

_SETTLED = 1e-4


def common(first: Axes, second: Axes) -> Axes:
    """The finest table that both can be summed to, in the order of `first`."""
    others = {axis.column: axis for axis in second}
    shared: list[Axis] = []
    for axis in first:
        if (other := others.get(axis.column)) is not None:
            if refines(other, axis):
                shared.append(axis)
            elif refines(axis, other):
                shared.append(other)
    return tuple(shared)


def summed(table: Estimate, axes: Axes) -> tuple[Floats, Floats]:
    """A table's counts and variances over coarser axes, flattened."""
    index, size = cell_index(table.axes, axes), cell_count(axes)
    return sums(index, table.counts.ravel(), size), sums(index, table.variance.ravel(), size)


def pooled(views: Iterable[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
    """The inverse-variance mean of several (counts, variances) of the same cells."""
    counts, variances = map(np.array, zip(*views, strict=True))
    variance = 1 / (1 / variances).sum(axis=0)
    return (counts / variances).sum(axis=0) * variance, variance


def absorb(
    known: tuple[Floats, Floats], index: Index, coarse: tuple[Floats, Floats]
) -> tuple[Floats, Floats]:
    """Update cells with noisy sums of them. The least certain cell of a sum moves most."""
    (counts, variance), (seen, noise) = known, coarse
    gain = ratio(variance, (sums(index, variance, len(seen)) + noise)[index])
    return counts + gain * (seen - sums(index, counts, len(seen)))[index], variance * (1 - gain)


def merge(axes: Axes, tables: Iterable[Estimate]) -> tuple[Floats, Floats]:
    """All that `tables` say about the cells of `axes`. At least one must cover them."""
    views: dict[Axes, list[tuple[Floats, Floats]]] = {}
    for table in tables:
        shared = common(axes, table.axes)
        views.setdefault(shared, []).append(summed(table, shared))
    known = pooled(views.pop(axes))
    for shared in sorted(views, key=cell_count, reverse=True):
        known = absorb(known, cell_index(axes, shared), pooled(views[shared]))
    return known


def rake(cells: Floats, margins: Iterable[tuple[Index, Floats]], rounds: int = 10) -> Floats:
    """Scale cells, one margin after another, until their sums agree with the margins."""
    fixed = list(margins)
    for _ in range(rounds if len(fixed) > 1 else 1):
        before = cells
        for index, wanted in fixed:
            cells = cells * ratio(wanted, sums(index, cells, len(wanted)))[index]
        if np.abs(cells - before).sum() <= _SETTLED * cells.sum():
            break
    return cells
