"""Merging what several measurements say about the same counts."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from cortec.model.numeric import Floats, ratio, sums
from cortec.release.measurement import Measurement
from cortec.schema.axis import Axes, cell_count
from cortec.schema.partition import cell_index, common

_OFF_THE_GUIDE = 0.15  # how far a cell's true count lies from a first fit's, as a part of it

Summing = Callable[[Measurement, Axes], Measurement]


def summed_like(guide: Floats, table: Measurement, axes: Axes) -> Measurement:
    """The table over coarser axes, given a first guess at its counts.

    A plain sum takes the noise of every cell, though most cells of a link, or of a rare class, hold
    next to no rows. Here the guide says how each sum is spread, and nothing of its size. This is
    the best linear estimate under that spread, and tends to the plain sum as the noise fades.
    """
    index, size = cell_index(table.axes, axes), cell_count(axes)
    noise, guide = table.variance, guide.ravel() + 1e-6
    spread, doubt = guide / sums(index, guide, size)[index], guide + (_OFF_THE_GUIDE * guide) ** 2
    precision = 1 / (doubt + noise)
    known, owed = (sums(index, spread * own * precision, size) for own in (spread, noise))
    weight = (doubt + (owed / known)[index] * spread) * precision
    variance = sums(index, doubt * noise * precision, size) + owed**2 / known
    return Measurement(axes, sums(index, weight * table.counts, size), variance, table.amount)


def pooled(same: Iterable[Measurement]) -> Measurement:
    """The inverse-variance mean of measurements of the same cells."""
    first, *others = same
    variance = 1 / sum((1 / one.variance for one in others), 1 / first.variance)
    counts = sum((one.counts / one.variance for one in others), first.counts / first.variance)
    return replace(first, counts=counts * variance, variance=variance)


def absorb(known: Measurement, coarse: Measurement) -> Measurement:
    """Update cells with noisy sums of them. The least certain cell of a sum moves most."""
    index, size = cell_index(known.axes, coarse.axes), len(coarse.counts)
    held, noise = sums(index, known.variance, size)[index], coarse.variance[index]
    gain = ratio(known.variance, held + noise)
    counts = known.counts + gain * (coarse.counts - sums(index, known.counts, size))[index]
    return replace(known, counts=counts, variance=gain * (held - known.variance + noise))


def merge(
    axes: Axes, tables: Iterable[Measurement], summed: Summing = Measurement.summed
) -> Measurement:
    """All that `tables` say about the cells of `axes`. At least one must cover them."""
    views: dict[Axes, list[Measurement]] = {}
    for table in tables:
        shared = common(axes, table.axes)
        views.setdefault(shared, []).append(summed(table, shared))
    known = pooled(views.pop(axes))
    for shared in sorted(views, key=cell_count, reverse=True):
        known = absorb(known, pooled(views[shared]))
    return known


def positive(table: Measurement) -> Floats:
    """Counts kept above zero, for a table with nothing smaller to lean on."""
    return np.maximum(table.counts, 0.1 * np.sqrt(table.variance))
