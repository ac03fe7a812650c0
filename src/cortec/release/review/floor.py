"""What a release leaves out or sets aside because it is small."""

from dataclasses import dataclass

import numpy as np

from cortec.pages.render import short
from cortec.release.contents import Contents
from cortec.release.noisy import ALL_ROWS, NoisyTable
from cortec.release.review.figures import RAW_LABEL_LENGTH, joint_labels, joint_name

SUPPRESSED_SHARE = 0.005
"""Method `paper` lists a category as suppressed at or under this share of its histogram."""


@dataclass(frozen=True)
class SmallCell:
    """A cell of the cohort rule under the floor."""

    columns: str
    name: str
    size: int
    merged_into: str | None
    """The cohort that took its rows, or None if they were not measured."""


@dataclass(frozen=True)
class Suppression:
    cohort: str
    column: str
    outcome: str
    values: list[str]


def small_cells(held: Contents) -> list[SmallCell]:
    gate = next((table for table in held.tables if table.purpose == "gate"), None)
    if gate is None or not gate.axes or held.cohort_axes not in ((), gate.axes):
        return []
    home = {cell: short(part.name) for part in held.cohorts for cell in part.cells}
    # Where no cell clears the floor, method `paper` drops the rule and counts everyone together.
    if not held.cohort_axes:
        home = dict.fromkeys(range(gate.counts.size), ALL_ROWS.name)
    names = joint_labels(gate.axes, RAW_LABEL_LENGTH)
    return [
        SmallCell(joint_name(gate.axes), names[cell], size, home.get(cell))
        for cell, size in enumerate(gate.counts.ravel().tolist())
        if size < held.floor
    ]


def pooled_cohorts(held: Contents) -> list[str]:
    """The cohorts whose histograms are not split by outcome."""
    if held.layout.target is None:
        return []
    pooled = (table for table in _histograms(held) if len(table.axes) == 1)
    return list(dict.fromkeys(table.part.name for table in pooled))


def suppressions(held: Contents) -> list[Suppression]:
    """The categories that method `paper` sets aside as negligible."""
    found = []
    for table in _histograms(held):
        axis = table.axes[0]
        if not held.layout.columns[axis.column].values or len(table.axes) > 2:
            continue
        outcomes = table.axes[1].labels if len(table.axes) == 2 else ("",)
        counts = np.maximum(table.counts, 0).astype(np.float64)
        negligible = counts <= SUPPRESSED_SHARE * counts.sum(axis=0)
        for outcome, flags in zip(outcomes, np.atleast_2d(negligible.T), strict=False):
            if flags.any():
                values = [axis.labels[place] for place in np.flatnonzero(flags)]
                found.append(Suppression(table.part.name, axis.name, outcome, values))
    return found


def _histograms(held: Contents) -> list[NoisyTable]:
    return [
        table
        for table in held.tables
        if table.purpose == "histogram" and table.axes and table.axes[0] != held.layout.target
    ]
