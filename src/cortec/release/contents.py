"""A release's workload, and its tables as arrays on axes that are checked against the schema."""

from collections import Counter
from collections.abc import Sequence
from functools import cache, cached_property

import numpy as np
from pydantic import Field

from cortec import limits
from cortec.errors import quoted
from cortec.release.measurement import Measured
from cortec.release.mechanism import EVERYONE, Mechanism, StoredAxes, StoredAxis, Table, Vector
from cortec.release.noisy import ALL_ROWS, NoisyTable, Part, noisy_total
from cortec.schema.amount import ONE, Amount
from cortec.schema.axis import Axes, cell_count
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


class Contents:
    """A release's mechanisms, resolved and checked. Views go by table name, the top one by None."""

    def __init__(
        self, schema: Schema, workload: ChosenWorkload, ran: Sequence[Mechanism], steps: int
    ) -> None:
        self.layout, self._most_views = layout(released(schema)), steps * limits.MAX_VIEWS
        self.views = views(schema).beneath if schema.tables else {}
        self._layouts = {None: self.layout} | {n: view.layout for n, view in self.views.items()}
        self._axis = cache(StoredAxis.resolve)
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
        self._chosen = [axis for own in (*workload.levels, *workload.links) for axis in own]
        self._parts = {part.name: part for part in (ALL_ROWS, *self.cohorts)}
        self._stored: dict[str | None, list[Table]] = {name: [] for name in self._layouts}
        self.vectors = [one for one in ran if isinstance(one, Vector)]
        cells = sum(len(one.counts) for one in ran if isinstance(one, Table))
        if cells + sum(len(one.sums) for one in self.vectors) > limits.MAX_RELEASE_CELLS:
            raise ValueError(f"it holds over {limits.MAX_RELEASE_CELLS:,} counts.")
        alike = Counter(
            (one.table, one.function.purpose, getattr(one.function, "analysis", None))
            for one in self.vectors
        )
        if max(alike.values(), default=0) > steps * limits.MAX_REPEATS:
            raise ValueError(f"it holds one vector sum over {steps * limits.MAX_REPEATS} times.")
        for mechanism in ran:
            self._admit(mechanism)
        self.grids = {name: self._finest(name) for name in self._layouts}
        """Each view's layout, with every cut that any of its tables has."""
        self.released = {name: self.over(name, grid) for name, grid in self.grids.items()}
        """Each view's tables, over its grid."""
        self.measured = cache(self._measured)

    @cached_property
    def tables(self) -> tuple[NoisyTable, ...]:
        """The top view's counts of rows on the schema's own bins, as method `paper` has them."""
        return tuple(
            self._table(table, self.layout)
            for table in self._stored[None]
            if table.amount is None and not any(axis.ticks for axis in table.axes)
        )

    @cached_property
    def rows(self) -> float:
        """The noisy number of rows in the top view, and at least one."""
        return max(noisy_total(self.tables)[0], 1.0)

    def over(self, name: str | None, grid: Layout) -> list[NoisyTable]:
        """A view's tables, over a layout that has all their cuts."""
        return [self._table(table, grid) for table in self._stored[name]]

    def resolve(self, stored: Sequence[StoredAxis]) -> Axes:
        if any(axis.ticks for axis in stored):
            raise ValueError("only a detail, a link or a crossing may cut bins finer.")
        return self._axes(stored, self.layout)

    def layout_of(self, mechanism: Mechanism) -> Layout:
        return self._layouts[mechanism.table]

    def amount_of(self, mechanism: Mechanism, layout: Layout | None = None) -> Amount:
        """What each row added to the mechanism. With a `layout`, the amount is over its bins."""
        if (stored := mechanism.amount) is None:
            return ONE
        return Amount(self._axes(stored.axes, layout or self.layout_of(mechanism)), stored.values)

    def _measured(self, name: str | None) -> Measured:
        vectors = [one for one in self.vectors if one.table == name]
        return Measured.of(self.grids[name], self.released[name], vectors)

    def _axes(self, stored: Sequence[StoredAxis], layout: Layout) -> Axes:
        require_distinct((axis.column for axis in stored), "a list of axes")
        return tuple(self._axis(axis, layout) for axis in stored)

    def _admit(self, mechanism: Mechanism) -> None:
        if mechanism.covers not in self._parts:
            raise ValueError(f"the workload has no cohort {quoted(mechanism.covers)}.")
        if mechanism.table not in self._layouts:
            raise ValueError(f"the schema has no table {quoted(mechanism.table)}.")
        own, amount = self.layout_of(mechanism), self.amount_of(mechanism)
        if isinstance(mechanism, Vector):
            size = mechanism.clipping.size(mechanism.function.entries(own))
            if mechanism.covers != EVERYONE or len(mechanism.sums) != size:
                raise ValueError(f"a vector sum counts everyone, and this one has {size:,} sums.")
            stored: StoredAxes = ()
        else:
            stored = mechanism.axes if isinstance(mechanism, Table) else mechanism.chosen
        every = (*stored, *(mechanism.amount.axes if mechanism.amount else ()))
        if own.given(self._axis(axis, own) for axis in every if axis.ticks):
            raise ValueError("a table beneath cuts only its own columns' bins finer.")
        axes = self._axes(stored, own)
        if not isinstance(mechanism, Table):
            return
        cutting, everyone = [axis for axis in stored if axis.ticks], mechanism.covers == EVERYONE
        if mechanism.purpose == "detail" and not (everyone and len(stored) == len(cutting) == 1):
            raise ValueError("a detail counts everyone, on one axis with `ticks`.")
        if cutting and not (everyone and mechanism.purpose in ("detail", "link", "crossing")):
            raise ValueError("only a detail, a link or a crossing may cut bins finer.")
        by_outcome = [axis for axis in axes if own.target and axis.column == own.target.column]
        whole_and_last = not by_outcome or by_outcome[0] == own.target == axes[-1]
        if mechanism.purpose != "detail" and not whole_and_last:
            raise ValueError("the target, with all its classes, must be a table's last axis.")
        if mechanism.omitted_class is not None and not by_outcome:
            raise ValueError("only a class of the target can be omitted.")
        if mechanism.table is not None:
            if not everyone or mechanism.purpose == "crossing" or (axes and not own.drawn(axes)):
                raise ValueError("a table beneath counts everyone, by one of its own columns.")
            by_rows = [axis.column for axis in amount.axes] == [*own.rows_by_bin]
            if not by_rows or min(amount.values) < 1:
                raise ValueError("a row beneath the people adds a weight, by its person's rows.")
        self._stored[mechanism.table].append(mechanism)

    def _finest(self, name: str | None) -> Layout:
        own, stored = self._layouts[name], self._stored[name]
        axes = {axis for table in stored for axis in table.axes}
        axes.update(axis for table in stored if table.amount for axis in table.amount.axes)
        axes.update(self._chosen if name is None else ())
        merged = Counter(axis.column for axis in axes if axis.bins is not None)
        if max(merged.values(), default=0) > self._most_views:
            raise ValueError(f"it merges one column's bins in over {self._most_views} ways.")
        cuts: dict[int, list[Ticks]] = {}
        for axis in axes:
            if axis.ticks:
                cuts.setdefault(own.named[axis.column].column, []).append(axis.ticks)
        ticks = {index: sorted(set().union(*ways)) for index, ways in cuts.items()}
        for index, ways in cuts.items():
            # A detail is one more way, beside those of the links.
            if len(ways) > self._most_views + 1 or len(ticks[index]) > MOST_CELLS:
                raise ValueError("its tables cut one column's bins in too many ways.")
        return own.refined(ticks) if ticks else own

    def _table(self, table: Table, layout: Layout) -> NoisyTable:
        omitted = table.omitted_class
        return NoisyTable(
            table.purpose,
            self._parts[table.covers],
            self._axes(table.axes, layout),
            np.array(table.counts, np.int64).reshape(table.shape),
            table.noise,
            None if omitted is None else table.axes[-1].labels.index(omitted),
            self.amount_of(table, layout),
        )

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
        if {axis.column for axis in self.layout.outcome} & {a.column for a in self.cohort_axes}:
            raise ValueError("the target cannot be an axis of the cohort rule.")
