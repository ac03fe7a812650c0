"""A release's workload, and its tables as arrays on axes that are checked against the schema."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from cortec import limits
from cortec.errors import quoted
from cortec.privacy.costs import Noise
from cortec.release.mechanism import EVERYONE, Mechanism, Purpose, StoredAxes, StoredAxis, Table
from cortec.schema.amount import ONE, Amount
from cortec.schema.axis import Axes, Axis, cell_count
from cortec.schema.base import Frozen, Whole, require_distinct
from cortec.schema.model import Schema, layout


class Cohort(Frozen):
    name: str
    cells: tuple[Whole, ...] = Field(
        min_length=1,
        max_length=limits.MAX_COHORTS,
        description="Its cells of `cohort_axes`, numbered from 0, the last axis running fastest.",
    )


class ChosenWorkload(Frozen):
    floor: Whole = Field(ge=1, le=10**15)
    cohort_axes: StoredAxes = Field(description="Empty where everyone is one cohort.")
    cohorts: tuple[Cohort, ...] = Field(
        max_length=limits.MAX_COHORTS,
        description="Empty where everyone is one cohort. A cell in no cohort fell to the floor.",
    )
    levels: tuple[StoredAxes, ...] = Field(max_length=limits.MAX_LEVELS)
    links: tuple[StoredAxes, ...] = Field(max_length=2 * limits.MAX_LINKS)


@dataclass(frozen=True)
class Part:
    """Some cells of the cohort rule. Each row lies in one cell, whatever the other rows are."""

    name: str
    axes: Axes
    cells: tuple[int, ...]

    def counts_within(self, counts: NDArray[np.int64], omitted: int | None) -> NDArray[np.int64]:
        """Of counts over the cohort rule's axes and then others, this part's, less one class."""
        by_cell = counts.reshape(-1, *counts.shape[len(self.axes) :])
        own = np.asarray(by_cell[list(self.cells)].sum(axis=0))
        return own if omitted is None else np.delete(own, omitted, axis=-1)


ALL_ROWS = Part(EVERYONE, (), (0,))
REMAINDER = "remainder: the cohorts under the floor"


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


class Contents:
    def __init__(self, schema: Schema, workload: ChosenWorkload, ran: Sequence[Mechanism]) -> None:
        self.layout = layout(schema)
        self._resolved: dict[StoredAxis, Axis] = {}
        self.floor = workload.floor
        self.cohort_axes = self.resolve(workload.cohort_axes)
        if cell_count(self.cohort_axes) > limits.MAX_COHORTS:
            raise ValueError(f"the cohort rule has over {limits.MAX_COHORTS} cells.")
        self.cohorts = tuple(
            Part(cohort.name, self.cohort_axes, cohort.cells) for cohort in workload.cohorts
        ) or (ALL_ROWS,)
        self._check_cohorts(named=bool(workload.cohorts))
        self.levels = tuple(self.resolve(level) for level in workload.levels)
        """The axes of each level's cells, without the target."""
        self.links = tuple(self.resolve(link) for link in workload.links)
        stored = [mechanism for mechanism in ran if isinstance(mechanism, Table)]
        if sum(len(table.counts) for table in stored) > limits.MAX_RELEASE_CELLS:
            raise ValueError(f"it holds over {limits.MAX_RELEASE_CELLS:,} counts.")
        self._parts = {part.name: part for part in (ALL_ROWS, *self.cohorts)}
        for mechanism in ran:
            if mechanism.covers not in self._parts:
                raise ValueError(f"the workload has no cohort {quoted(mechanism.covers)}.")
            if not isinstance(mechanism, Table):
                self.resolve(mechanism.chosen)
        tables = [self._table(table) for table in stored]
        self.tables = tuple(table for table in tables if table.amount == ONE)
        self.sums = tuple(table for table in tables if table.amount != ONE)
        """Kept apart from `tables`, so that nothing takes them for numbers of rows."""
        views = Counter(axis.column for axis in self._resolved if axis.bins is not None)
        if max(views.values(), default=0) > limits.MAX_VIEWS:
            raise ValueError(f"it merges one column's bins in over {limits.MAX_VIEWS} ways.")

    def resolve(self, stored: Sequence[StoredAxis]) -> Axes:
        require_distinct((axis.column for axis in stored), "a list of axes")
        for axis in stored:
            if axis not in self._resolved:
                self._resolved[axis] = axis.resolve(self.layout)
        return tuple(self._resolved[axis] for axis in stored)

    def amount_of(self, mechanism: Mechanism) -> Amount:
        stored = mechanism.amount if isinstance(mechanism, Table) else None
        return ONE if stored is None else Amount(self.resolve(stored.axes), stored.values)

    def _check_cohorts(self, *, named: bool) -> None:
        if named != bool(self.cohort_axes):
            raise ValueError("`cohorts` and `cohort_axes` go together.")
        if named:
            require_distinct([EVERYONE, *(part.name for part in self.cohorts)], "`cohorts`")
        cells = [cell for part in self.cohorts for cell in part.cells]
        if len(set(cells)) != len(cells):
            raise ValueError("two cohorts share a cell, so they are not disjoint.")
        if not all(0 <= cell < cell_count(self.cohort_axes) for cell in cells):
            raise ValueError("a cohort names a cell that the cohort rule does not have.")
        if self.layout.target and any(
            axis.column == self.layout.target.column for axis in self.cohort_axes
        ):
            raise ValueError("the target cannot be an axis of the cohort rule.")

    def _table(self, table: Table) -> NoisyTable:
        axes = self.resolve(table.axes)
        target = self.layout.target
        by_outcome = [axis for axis in axes if target and axis.column == target.column]
        if by_outcome and not by_outcome[0] == target == axes[-1]:
            raise ValueError("the target, with all its classes, must be a table's last axis.")
        if table.omitted_class is not None and not by_outcome:
            raise ValueError("only a class of the target can be omitted.")
        return NoisyTable(
            table.purpose,
            self._parts[table.covers],
            axes,
            np.array(table.counts, dtype=np.int64).reshape(table.shape),
            table.noise,
            None if table.omitted_class is None else axes[-1].labels.index(table.omitted_class),
            self.amount_of(table),
        )
