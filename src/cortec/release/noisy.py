"""A released table as it was drawn: raw counts, their noise, and the rows that they cover."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cortec.privacy.costs import Noise
from cortec.release.mechanism import EVERYONE, Purpose
from cortec.schema.amount import ONE, Amount
from cortec.schema.axis import Axes, cell_count

LEAST_VARIANCE = 1e-6  # at a huge epsilon the variance underflows, and it is a divisor


@dataclass(frozen=True)
class Part:
    """Some cells of the cohort rule. Each row lies in one cell, whatever the other rows are."""

    name: str
    axes: Axes
    cells: tuple[int, ...]

    def counts_within(self, counts: NDArray[np.int64], omitted: int | None) -> NDArray[np.int64]:
        """This part's table, from counts whose first axes are those of the cohort rule. An
        `omitted` class is dropped from the last axis."""
        by_cell = counts.reshape(-1, *counts.shape[len(self.axes) :])
        own = np.asarray(by_cell[list(self.cells)].sum(axis=0))
        return own if omitted is None else np.delete(own, omitted, axis=-1)


ALL_ROWS = Part(EVERYONE, (), (0,))
REMAINDER = "remainder: the cohorts under the floor"


def cell_names(axes: Axes) -> list[str]:
    """A name for each cell of `axes`, the last axis running fastest."""
    labelled = [[f"{axis.name} = {label}" for label in axis.labels] for axis in axes]
    return ["; ".join(cell) or ALL_ROWS.name for cell in itertools.product(*labelled)]


@dataclass(frozen=True, eq=False)
class NoisyTable:
    """A released table. Where it is split by outcome, the target is its last axis."""

    purpose: Purpose
    part: Part
    axes: Axes
    counts: NDArray[np.int64]
    noise: Noise
    omitted_class: int | None = None
    """For `level_positives`, the class that `counts` leaves out of its last axis."""
    amount: Amount = ONE

    @property
    def variance(self) -> float:
        """Of each count."""
        return max(self.noise.variance, LEAST_VARIANCE)


def noisy_total(tables: Sequence[NoisyTable], part: Part = ALL_ROWS) -> tuple[float, float]:
    """The number of rows in `part` and its variance, merged over every table that sums to it."""
    found: list[list[tuple[NDArray[np.int64], float]]] = []
    by_axes: dict[Axes, list[NoisyTable]] = {}
    for table in (table for table in tables if table.omitted_class is None):
        if table.part == part:
            found.append([(table.counts, table.variance)])
        elif part == ALL_ROWS:
            by_axes.setdefault(table.axes, []).append(table)
        elif table.part == ALL_ROWS and table.axes == part.axes:
            found.append([(table.counts.flat[list(part.cells)], table.variance)])
    for group in by_axes.values():
        cells = [cell for table in group for cell in table.part.cells]
        if sorted(cells) == list(range(cell_count(group[0].part.axes))):
            found.append([(table.counts, table.variance) for table in group])
    if not found:
        return 0.0, math.inf
    totals = [sum(float(counts.sum(dtype=float)) for counts, _ in own) for own in found]
    precisions = [1 / sum(counts.size * variance for counts, variance in own) for own in found]
    return float(np.average(totals, weights=precisions)), 1 / sum(precisions)
