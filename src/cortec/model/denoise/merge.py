"""Combining several noisy measurements of the same counts, by inverse-variance weighting."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from cortec.model.numeric import Floats, ratio, sums
from cortec.release.measurement import Measurement
from cortec.schema.axis import Axes, cell_count
from cortec.schema.partition import cell_index, common

_OFF_THE_GUIDE = 0.15  # the assumed relative error of a first fit's count in one cell

Summing = Callable[[Measurement, Axes], Measurement]


def summed_like(guide: Floats, table: Measurement, axes: Axes) -> Measurement:
    """Sum a marginal to coarser `axes` with less noise, given a first fit `guide` of its counts.

    A plain sum collects the noise of every cell, although most cells may be almost empty. Here the
    guide says how each sum is divided among its cells, but not how large it is. The result is the
    best linear estimate under that division, and tends to the plain sum as the noise vanishes.
    """
    index, size = cell_index(table.axes, axes), cell_count(axes)
    noise, guide = table.variance, guide.ravel() + 1e-6
    share = guide / sums(index, guide, size)[index]
    guide_variance = guide + (_OFF_THE_GUIDE * guide) ** 2
    precision = 1 / (guide_variance + noise)
    information = sums(index, share * share * precision, size)
    shortfall = sums(index, share * noise * precision, size)
    weight = (guide_variance + (shortfall / information)[index] * share) * precision
    variance = sums(index, guide_variance * noise * precision, size) + shortfall**2 / information
    return Measurement(axes, sums(index, weight * table.counts, size), variance, table.amount)


def pooled(same: Iterable[Measurement]) -> Measurement:
    """The inverse-variance mean of measurements of the same cells."""
    first, *others = same
    variance = 1 / sum((1 / one.variance for one in others), 1 / first.variance)
    counts = sum((one.counts / one.variance for one in others), first.counts / first.variance)
    return replace(first, counts=counts * variance, variance=variance)


def absorb(known: Measurement, coarse: Measurement) -> Measurement:
    """Update cells with noisy sums of them (a Kalman update). The least certain cells move most."""
    index, size = cell_index(known.axes, coarse.axes), len(coarse.counts)
    sum_variance, noise = sums(index, known.variance, size)[index], coarse.variance[index]
    gain = ratio(known.variance, sum_variance + noise)
    counts = known.counts + gain * (coarse.counts - sums(index, known.counts, size))[index]
    return replace(known, counts=counts, variance=gain * (sum_variance - known.variance + noise))


def merge(
    axes: Axes, tables: Iterable[Measurement], summed: Summing = Measurement.summed
) -> Measurement:
    """The best estimate of the cells of `axes` from all `tables`. At least one must cover them."""
    views: dict[Axes, list[Measurement]] = {}
    for table in tables:
        shared = common(axes, table.axes)
        views.setdefault(shared, []).append(summed(table, shared))
    known = pooled(views.pop(axes))
    for shared in sorted(views, key=cell_count, reverse=True):
        known = absorb(known, pooled(views[shared]))
    return known


def grand_total(tables: Iterable[Measurement]) -> float:
    """The best estimate of what each of these tables sums to. It is at least 1."""
    return max(float(merge((), tables).counts[0]), 1.0)


def positive(table: Measurement) -> Floats:
    """The counts, raised to a small positive floor, for when there is nothing to shrink towards."""
    return np.maximum(table.counts, 0.1 * np.sqrt(table.variance))
