"""What is derived from the raw counts on reading: sizes, rates and suppression."""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cortec.errors import CortecError
from cortec.release.contents import ALL_ROWS, Contents, NoisyTable, Part
from cortec.schema.axis import Axes, cell_count

SUPPRESSED_SHARE = 0.005
"""Method `paper` lists a category as suppressed at or under this share of its histogram."""

_LEAST_VARIANCE = 1e-6  # at a huge epsilon the variance underflows, and it is a divisor


@dataclass(frozen=True, eq=False)
class Estimate:
    """Unbiased estimates of every cell of a table, and the variance of each."""

    part: Part
    axes: Axes
    counts: NDArray[np.float64]
    variance: NDArray[np.float64]
    crossing: bool = False
    """Whether the junction tree leaves it out."""


def estimates(tables: Sequence[NoisyTable]) -> list[Estimate]:
    """Every table over all its cells. The paper's positives and sizes become class counts."""
    sizes = {table.axes: table for table in tables if table.purpose == "level_sizes"}
    paired = {table.axes[:-1] for table in tables if table.omitted_class is not None}
    found = []
    for table in tables:
        counts = table.counts.astype(np.float64)
        variance = np.full(counts.shape, max(table.noise.variance, _LEAST_VARIANCE))
        if table.omitted_class is not None:
            if (size := sizes.get(table.axes[:-1])) is None:
                raise CortecError("The release has a level's positives but not its sizes.")
            rest = size.counts - counts.sum(axis=-1)
            spread = max(size.noise.variance, _LEAST_VARIANCE) + variance.sum(axis=-1)
            counts = np.insert(counts, table.omitted_class, rest, axis=-1)
            variance = np.insert(variance, table.omitted_class, spread, axis=-1)
        elif table.purpose == "level_sizes" and table.axes in paired:
            continue
        found.append(
            Estimate(table.part, table.axes, counts, variance, table.purpose == "crossing")
        )
    return found


def level_estimate(contents: Contents, level: Axes) -> Estimate:
    """A level's cells by outcome, whichever way the method released them."""
    tables = [table for table in contents.tables if table.purpose.startswith("level")]
    for estimate in estimates(tables):
        if estimate.axes == (*level, *contents.layout.outcome):
            return estimate
    raise CortecError("The release names a level that it has no table for. Run `cortec verify`.")


def noisy_total(tables: Sequence[NoisyTable], part: Part = ALL_ROWS) -> tuple[float, float]:
    """The number of rows in `part` and its variance, merged over every table that sums to it."""
    views = []
    by_axes: dict[Axes, list[Estimate]] = {}
    for estimate in estimates(tables):
        if estimate.part == part:
            views.append((estimate.counts.sum(), estimate.variance.sum()))
        elif part == ALL_ROWS:
            by_axes.setdefault(estimate.axes, []).append(estimate)
        elif estimate.part == ALL_ROWS and estimate.axes == part.axes:
            cells = list(part.cells)
            views.append((estimate.counts.flat[cells].sum(), estimate.variance.flat[cells].sum()))
    for group in by_axes.values():
        cells = [cell for estimate in group for cell in estimate.part.cells]
        if sorted(cells) == list(range(cell_count(group[0].part.axes))):
            views.append((sum(e.counts.sum() for e in group), sum(e.variance.sum() for e in group)))
    return merged(views)


def merged(views: Iterable[tuple[float, float]]) -> tuple[float, float]:
    """The inverse-variance mean of (value, variance) pairs, and its variance."""
    pairs = list(views)
    precision = sum(1 / variance for _, variance in pairs)
    if not precision:
        return 0.0, math.inf
    return float(sum(value / variance for value, variance in pairs) / precision), 1 / precision


def cell_names(axes: Axes) -> list[str]:
    """A name for each cell of `axes`, the last axis running fastest."""
    labelled = [[f"{axis.name} = {label}" for label in axis.labels] for axis in axes]
    return ["; ".join(cell) or ALL_ROWS.name for cell in itertools.product(*labelled)]


def lost_cells(contents: Contents) -> list[str]:
    """The cells of the cohort rule that fell to the floor and so have no histograms."""
    kept = {cell for part in contents.cohorts for cell in part.cells}
    return [name for cell, name in enumerate(cell_names(contents.cohort_axes)) if cell not in kept]


def suppressed(histogram: NoisyTable) -> NDArray[np.bool_]:
    """Which cells of a histogram hold a negligible share of their class."""
    clipped = np.maximum(histogram.counts, 0).astype(np.float64)
    return np.asarray(clipped <= SUPPRESSED_SHARE * clipped.sum(axis=0))
