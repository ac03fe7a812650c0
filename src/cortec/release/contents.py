"""A release's workload, and its tables as arrays on axes that are checked against the schema."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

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
from cortec.schema.grid import MOST_CELLS, Ticks
from cortec.schema.model import Schema, layout
from cortec.schema.resolve import Layout
from cortec.schema.views import released, views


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


@dataclass(frozen=True, eq=False)
class Detail:
    """One column's counts inside its declared bins."""

    ticks: Ticks
    table: NoisyTable


class Contents:
    def __init__(self, schema: Schema, workload: ChosenWorkload, ran: Sequence[Mechanism]) -> None:
        self.layout = layout(released(schema))
        self.views = views(schema).beneath if schema.tables else {}
        self._axis = cache(StoredAxis.resolve)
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
        every = [mechanism for mechanism in ran if isinstance(mechanism, Table)]
        self._stored = stored = [table for table in every if table.table is None]
        if sum(len(table.counts) for table in every) > limits.MAX_RELEASE_CELLS:
            raise ValueError(f"it holds over {limits.MAX_RELEASE_CELLS:,} counts.")
        self._parts = {part.name: part for part in (ALL_ROWS, *self.cohorts)}
        for mechanism in ran:
            if mechanism.covers not in self._parts:
                raise ValueError(f"the workload has no cohort {quoted(mechanism.covers)}.")
            if mechanism.table not in (None, *self.views):
                raise ValueError(f"the schema has no table {quoted(mechanism.table)}.")
            if not isinstance(mechanism, Table):
                self.amount_of(mechanism)
                for axis in mechanism.chosen:
                    self._axis(axis, self.layout_of(mechanism))
        self.beneath = {n: [self._beneath(t) for t in every if t.table == n] for n in self.views}
        """The tables of each view."""
        self.details = {
            (one := self._detail(table)).table.axes[0].column: one
            for table in stored
            if table.purpose == "detail"
        }
        sharp = [t for t in stored if t.purpose != "detail" and any(a.ticks for a in t.axes)]
        self.fine = self._refined(sharp)
        """The layout with every cut that a link has."""
        self.sharp = tuple(self._table(table, self._on_fine(table.axes)) for table in sharp)
        """The links that cut some column's bins finer, over `fine`."""
        tables = [
            self._table(table, self.resolve(table.axes))
            for table in stored
            if not any(axis.ticks for axis in table.axes)
        ]
        self.tables = tuple(table for table in tables if table.amount == ONE)
        self.sums = tuple(table for table in tables if table.amount != ONE)
        """Kept apart from `tables`, so that nothing takes them for numbers of rows."""
        merged = Counter(axis.column for axis in self._resolved if axis.bins is not None)
        if max(merged.values(), default=0) > limits.MAX_VIEWS:
            raise ValueError(f"it merges one column's bins in over {limits.MAX_VIEWS} ways.")

    def resolve(self, stored: Sequence[StoredAxis]) -> Axes:
        require_distinct((axis.column for axis in stored), "a list of axes")
        for axis in stored:
            if axis.ticks:
                raise ValueError("only a detail, a link or a crossing may cut bins finer.")
            if axis not in self._resolved:
                self._resolved[axis] = axis.resolve(self.layout)
        return tuple(self._resolved[axis] for axis in stored)

    @property
    def every_table(self) -> list[NoisyTable]:
        """All counts of rows, on whatever bins."""
        return [*self.tables, *self.sharp, *(detail.table for detail in self.details.values())]

    def on_finest(self) -> tuple[Layout, list[NoisyTable]]:
        """The layout with every cut that any table has, and all tables over it."""
        cuts: dict[int, set[int]] = {}
        for table in self._stored:
            for axis in {*table.axes, *(table.amount.axes if table.amount else ())}:
                if axis.ticks:
                    cuts.setdefault(self.layout.named[axis.column].column, set()).update(axis.ticks)
        finest = self.layout.refined({index: sorted(own) for index, own in cuts.items()})
        return finest, [self._over(table, finest) for table in self._stored]

    def layout_of(self, mechanism: Mechanism) -> Layout:
        return self.layout if mechanism.table is None else self.views[mechanism.table].layout

    def amount_of(self, mechanism: Mechanism) -> Amount:
        """Over axes that may cut the bins of their layout finer."""
        if (stored := mechanism.amount) is None:
            return ONE
        axes = tuple(self._axis(axis, self.layout_of(mechanism)) for axis in stored.axes)
        require_distinct((axis.column for axis in axes), "a list of axes")
        if mechanism.table is not None and any(axis.ticks for axis in stored.axes):
            raise ValueError("an amount of a table beneath cuts no bins finer.")
        return Amount(axes, stored.values)

    def _over(self, table: Table, layout: Layout) -> NoisyTable:
        def resolved(axis: StoredAxis) -> Axis:
            return self._axis(axis, layout)

        part, omitted, amount = self._parts[table.covers], table.omitted_class, table.amount
        return NoisyTable(
            table.purpose,
            replace(part, axes=layout.over(part.axes)),
            tuple(map(resolved, table.axes)),
            np.array(table.counts, np.int64).reshape(table.shape),
            table.noise,
            None if omitted is None else table.axes[-1].labels.index(omitted),
            Amount(tuple(map(resolved, amount.axes)), amount.values) if amount else ONE,
        )

    def _beneath(self, table: Table) -> NoisyTable:
        view = self.views[table.table or ""]
        if table.covers != EVERYONE or table.omitted_class or any(a.ticks for a in table.axes):
            raise ValueError("a table beneath the people counts everyone, on declared bins.")
        found = self._over(table, view.layout)
        *earlier, last = (axis.column for axis in found.axes or view.layout.axes[:1])
        allowed = (
            []
            if last not in view.drawn
            else [view.rows, *view.earlier_than(last), *view.previous, *view.first]
        )
        if not allowed or len(earlier) > 1 or not set(earlier) <= set(allowed):
            raise ValueError(
                "a table beneath the people has a row's column, after at most one more."
            )
        if (
            found.amount != self.amount_of(table)
            or [a.column for a in found.amount.axes] != [view.rows]
            or min(found.amount.values) < 1
        ):
            raise ValueError("a row beneath the people adds a weight, by its person's rows.")
        return found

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

    def _detail(self, table: Table) -> Detail:
        if len(table.axes) != 1 or not table.axes[0].ticks or not _is_plain(table):
            raise ValueError("a detail counts everyone, on one axis with `ticks`.")
        axes, counts = (table.axes[0].resolve(self.layout),), np.array(table.counts, np.int64)
        return Detail(
            table.axes[0].ticks, NoisyTable("detail", ALL_ROWS, axes, counts, table.noise)
        )

    def _refined(self, sharp: Sequence[Table]) -> Layout:
        if not all(table.purpose in ("link", "crossing") and _is_plain(table) for table in sharp):
            raise ValueError("only a detail, a link or a crossing may cut bins finer.")
        cuts: dict[int, list[Ticks]] = {}
        for axis in {axis for table in sharp for axis in table.axes}:
            if axis.ticks:
                cuts.setdefault(axis.resolve(self.layout).column, []).append(axis.ticks)
        merged = {index: sorted(set().union(*own)) for index, own in cuts.items()}
        if any(
            len(own) > limits.MAX_VIEWS or len(merged[i]) > MOST_CELLS for i, own in cuts.items()
        ):
            raise ValueError("its links cut one column's bins in too many ways.")
        if self.layout.target and self.layout.target.column in cuts:
            raise ValueError("the target, with all its classes, must be a table's last axis.")
        return self.layout.refined(merged) if merged else self.layout

    def _on_fine(self, stored: Sequence[StoredAxis]) -> Axes:
        require_distinct((axis.column for axis in stored), "a list of axes")
        self.resolve([axis for axis in stored if not axis.ticks])
        return tuple(axis.resolve(self.fine) for axis in stored)

    def _table(self, table: Table, axes: Axes) -> NoisyTable:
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


def _is_plain(table: Table) -> bool:
    return table.covers == EVERYONE and table.amount is None
