"""Conditional error: how far the outcome's rate within groups lies from the real one.

A *family* is a list of axes, and its groups are their cells. Seen families are those that a
release describes. Unseen ones share no column with them, so a decoder can only infer their rates.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cortec.assess.cells import Cells, some_sets
from cortec.limits import FLOOR
from cortec.release.contents import Contents
from cortec.schema.axis import Axes
from cortec.schema.cells import row_cells
from cortec.schema.model import Schema, layout
from cortec.tables.code.coding import Codes

MOST_UNSEEN = 300  # all pairs of 25 columns; past it, time would grow with the square


@dataclass(frozen=True)
class Families:
    seen: tuple[Axes, ...]
    unseen: tuple[Axes, ...]
    from_workload: bool
    """False where no cohort or level is named, and single columns stand in as the seen groups."""


def families(schema: Schema, release: Contents | None) -> Families:
    resolved = layout(schema)
    if resolved.target is None:
        return Families((), (), from_workload=False)
    if release is None:
        named, links = (resolved.cohorts or (), *resolved.levels), resolved.links
    else:
        named, links = (release.cohort_axes, *release.levels), release.links
    seen = tuple({frozenset(family): family for family in named if family}.values())
    used = {axis.column for family in seen for axis in family}
    free = [axis for axis in resolved.features if axis.column not in used]
    linked = [{axis.column for axis in link} for link in links]
    pairs = ((free[a], free[b]) for a, b in some_sets(len(free), 2, MOST_UNSEEN))
    unseen: tuple[Axes, ...] = tuple(
        (a, b) for a, b in pairs if not any({a.column, b.column} <= link for link in linked)
    )
    singles = tuple((axis,) for axis in free)
    if not seen:
        return Families(singles, unseen, from_workload=False)
    return Families(seen, unseen or singles, from_workload=True)


def group_floor(real_rows: int) -> int:
    """The fewest real rows in a group that is scored. A smaller one's true rate is mostly luck."""
    return max(1, min(FLOOR, real_rows // 20))


def outcomes(schema: Schema, codes: Codes) -> NDArray[np.intp]:
    """Each row's class: 1 for `positive` and 0 for the rest, or else its bin of the target."""
    (target,) = layout(schema).outcome
    classes = codes[target.column]
    if schema.positive is not None:
        classes = classes == target.labels.index(schema.positive)
    return np.asarray(classes, np.intp)


def conditional_error(
    schema: Schema, real: Codes, synthetic: Codes, among: Sequence[Axes]
) -> float | None:
    """The mean gap in outcome rates over a family's groups, averaged over the families.

    With many classes the gap is the total variation between their shares. A group that the
    synthetic rows lack takes their overall rate, as an analyst would have to. None if no group
    reaches the floor.
    """
    if not among:
        return None
    both = np.concatenate([real, synthetic], axis=1)
    outcome, split = outcomes(schema, both), real.shape[1]
    classes = int(outcome.max()) + 1
    overall = np.bincount(outcome[split:], minlength=classes)
    errors = []
    for family in among:
        cells = Cells.whole(both.shape[1])
        for axis in family:
            cells = cells.split(row_cells(both, (axis,)), axis.size)
        scored = cells.counts(slice(split)) >= group_floor(split)
        if not (groups := int(scored.sum())):
            continue
        # Groups under the floor go to one last row of the table, which is then cut off.
        place = np.where(scored, np.cumsum(scored) - 1, groups)[cells.of_row]
        table = Cells(place * classes + outcome, (groups + 1) * classes)
        truth, made = (
            table.counts(rows).reshape(-1, classes)[:-1]
            for rows in (slice(split), slice(split, None))
        )
        made[~made.any(axis=1)] = overall
        errors.append(np.abs(_rates(truth) - _rates(made)).sum(axis=1).mean() / 2)
    return float(np.mean(errors)) if errors else None


def _rates(counts: NDArray[np.intp]) -> NDArray[np.float64]:
    return np.asarray(counts / counts.sum(axis=1, keepdims=True))
