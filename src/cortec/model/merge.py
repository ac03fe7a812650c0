"""Merging what several noisy tables say about the same counts."""

from collections.abc import Callable, Iterable

import numpy as np

from cortec.model.junction import Floats, ratio, sums
from cortec.model.tree import Index, cell_index, refines
from cortec.release.derived import Estimate
from cortec.schema.axis import Axes, Axis, cell_count

_SETTLED = 1e-4
_OFF_THE_GUIDE = 0.15  # how far a cell's true count lies from a first fit's, as a part of it

Summing = Callable[[Estimate, Axes], tuple[Floats, Floats]]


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


def summed_like(guide: Floats, table: Estimate, axes: Axes) -> tuple[Floats, Floats]:
    """As `summed`, given a first guess at the table's counts.

    A plain sum takes the noise of every cell, though most cells of a link, or of a rare class, hold
    next to no rows. Here the guide says how each sum is spread, and nothing of its size. This is
    the best linear estimate under that spread, and tends to the plain sum as the noise fades.
    """
    index, size = cell_index(table.axes, axes), cell_count(axes)
    noise, guide = table.variance.ravel(), guide.ravel() + 1e-6
    spread, doubt = guide / sums(index, guide, size)[index], guide + (_OFF_THE_GUIDE * guide) ** 2
    precision = 1 / (doubt + noise)
    known, owed = (sums(index, spread * own * precision, size) for own in (spread, noise))
    weight = (doubt + (owed / known)[index] * spread) * precision
    variance = sums(index, doubt * noise * precision, size) + owed**2 / known
    return sums(index, weight * table.counts.ravel(), size), variance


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


def merge(axes: Axes, tables: Iterable[Estimate], sum_: Summing = summed) -> tuple[Floats, Floats]:
    """All that `tables` say about the cells of `axes`. At least one must cover them."""
    views: dict[Axes, list[tuple[Floats, Floats]]] = {}
    for table in tables:
        shared = common(axes, table.axes)
        views.setdefault(shared, []).append(sum_(table, shared))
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
