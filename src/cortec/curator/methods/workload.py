"""Choosing a level from released numbers alone, for both methods.

A level is a table of a few coarse columns, in each cell of which the outcome's rate is measured.
"""

from dataclasses import dataclass

import numpy as np

from cortec import limits
from cortec.model.distribution import Distribution
from cortec.model.numeric import Floats, ratio
from cortec.model.rows.coarsen import by_class, merge_bins
from cortec.model.tree.cliques import Tree
from cortec.release.noisy import ALL_ROWS, Part
from cortec.schema.axis import Axes, Axis, cell_count

BANDS = 3
_MOST_LEVEL_COLUMNS = 3


@dataclass(frozen=True)
class Workload:
    """The cohorts, levels and links that a method measured."""

    cohorts: tuple[Part, ...] = (ALL_ROWS,)
    levels: tuple[Axes, ...] = ()
    links: tuple[Axes, ...] = ()


def information(counts: Floats) -> float:
    """The mutual information between the last axis of a table and all its others, in nats."""
    joint = np.maximum(counts, 0).reshape(-1, counts.shape[-1])
    joint = ratio(joint, np.asarray(joint.sum()))
    lift = ratio(joint, joint.sum(axis=1, keepdims=True) * joint.sum(axis=0))
    return float(joint[lift > 0] @ np.log(lift[lift > 0]))


def automatic_level(model: Distribution, rows: float, least: float) -> Axes:
    """Bands of the columns that tell most about the outcome, while each cell has `least` rows."""
    layout, tree = model.layout, model.tree.tree
    room = min(2 * tree.cells + 10_000, limits.MAX_MODEL_CELLS)
    features = (axis for axis in layout.features if axis.column != layout.weight)
    ranked = sorted(features, key=lambda axis: -information(by_class(model, axis)))
    bands: list[Axis] = [
        merge_bins(layout, axis, by_class(model, axis), most, least / rows)
        for axis in ranked[: 2 * _MOST_LEVEL_COLUMNS]
        for most in (2, BANDS)
    ]
    level: Axes = ()
    while len(level) < _MOST_LEVEL_COLUMNS:
        used = {axis.column for axis in level}
        gains = {}
        for band in bands:
            if band.size > 1 and band.column not in used:
                table = rows * model.table((*level, band, *layout.outcome))
                if table.sum(axis=-1).min() >= least:
                    gains[*level, band] = information(table)
        best_first = sorted(gains, key=lambda axes: (-gains[axes], cell_count(axes)))
        fitting = (axes for axes in best_first if Tree(layout, [*tree.scopes, axes]).cells <= room)
        if (wider := next(fitting, None)) is None:
            break
        level = wider
    return level
