"""The names of a table's cells, by which cohorts and outcome rates are known to a reader."""

import itertools

from cortec.release.contents import Contents
from cortec.release.noisy import ALL_ROWS
from cortec.schema.axis import Axes


def cell_names(axes: Axes) -> list[str]:
    """A name for each cell of `axes`, the last axis running fastest."""
    labelled = [[f"{axis.name} = {label}" for label in axis.labels] for axis in axes]
    return ["; ".join(cell) or ALL_ROWS.name for cell in itertools.product(*labelled)]


def lost_cells(contents: Contents) -> list[str]:
    """The cells of the cohort rule that fell to the floor and so have no histograms."""
    kept = {cell for part in contents.cohorts for cell in part.cells}
    return [name for cell, name in enumerate(cell_names(contents.cohort_axes)) if cell not in kept]
