"""What private discovery's counts, which the schema keeps, add to a column's histogram.

A discovered column has spare bins, for whatever discovery could not see. Shrinking would leave a
few rows in each, and so invent missing cells and values that nobody has.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from cortec.model.denoise.merge import pooled
from cortec.release.measurement import UNMEASURED, Measurement
from cortec.schema.keys import Discovered
from cortec.schema.resolve import Layout

TRACE = 1e-6
"""The rows left in a bin that is taken for empty, so that `--where` can still reach it."""

# A range is a spare bin if discovery's count there was under this many standard deviations of
# noise.
_FOUND = 1.25
# A spare bin is given rows once the release's count reaches this many standard deviations. An extra
# range does little harm, but a complete column should seldom gain missing values.
_RANGE, _OTHER = 2.5, 3.5
_AGREES = 1e-3  # under this p-value, discovery's counts are taken to be of another table


def with_discovery(layout: Layout, seen: Measurement) -> Measurement:
    """A histogram with discovery's counts pooled in. A count of exactly zero was never taken.

    The schema may have been edited since, or be used on other rows. So its counts are pooled only
    where they agree with the release's, and only as one more sample of the same population.
    """
    if (found := _found(layout, seen)) is None:
        return seen
    from scipy.special import chdtrc

    counts = np.array(found.counts, np.float64)
    rows = np.maximum(counts, 0)
    variance = float(found.noise) ** 2 + rows * (1 - rows / rows.sum())
    variance[counts == 0] = UNMEASURED
    for factor in (1, max(seen.counts.sum(), 1) / rows.sum()):
        earlier = replace(seen, counts=factor * counts, variance=factor**2 * variance)
        misfit = ((seen.counts - earlier.counts) ** 2 / (seen.variance + earlier.variance)).sum()
        if chdtrc(np.count_nonzero(counts), misfit) > _AGREES:
            return pooled([seen, earlier])
    return seen


def only_noise(layout: Layout, seen: Measurement) -> NDArray[np.bool_]:
    """The spare bins of a histogram in which the release has not found rows either."""
    if (found := _found(layout, seen)) is None:
        return np.zeros(len(seen.counts), bool)
    column, bins = layout.declared.columns[seen.axes[0].column], np.arange(len(seen.counts))
    ranges = bins < len(column.spans)
    # A value that passed discovery's threshold exists, however low its later count came out.
    named = np.isin(bins, [n for n, value in enumerate(column.values) if value != column.other])
    spare = ~named & (np.array(found.counts) < np.where(ranges, _FOUND, _OTHER) * found.noise)
    faint = seen.counts < np.where(ranges, _RANGE, _OTHER) * np.sqrt(seen.variance)
    return np.asarray(spare & faint & ~spare.all())


def _found(layout: Layout, seen: Measurement) -> Discovered | None:
    for column in (layout.declared.columns[axis.column] for axis in seen.axes):
        found = column.discovered
        if found and len(found.counts) == column.size == len(seen.counts) and max(found.counts) > 0:
            return found
    return None
