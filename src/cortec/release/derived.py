"""What is derived from the raw counts on reading: sizes, rates and suppression."""

import itertools

import numpy as np
from numpy.typing import NDArray

from cortec.errors import CortecError
from cortec.release.contents import Contents
from cortec.release.noisy import ALL_ROWS, NoisyTable
from cortec.schema.axis import Axes

SUPPRESSED_SHARE = 0.005
"""Method `paper` lists a category as suppressed at or under this share of its histogram."""


def level_counts(contents: Contents, level: Axes) -> NDArray[np.float64]:
    """A level's cells by outcome, whichever way the method released them."""
    tables = [table for table in contents.tables if table.purpose.startswith("level")]
    sizes = {table.axes: table for table in tables if table.purpose == "level_sizes"}
    for table in (table for table in tables if table.axes == (*level, *contents.layout.outcome)):
        counts = table.counts.astype(np.float64)
        if table.omitted_class is None:
            return counts
        if level not in sizes:
            raise CortecError("The release has a level's positives but not its sizes.")
        rest = sizes[level].counts - counts.sum(axis=-1)
        return np.insert(counts, table.omitted_class, rest, axis=-1)
    raise CortecError("The release names a level that it has no table for. Run `cortec verify`.")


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
