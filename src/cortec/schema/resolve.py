"""Resolving the names in a schema to axes, which also checks that they fit together."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from cortec import limits
from cortec.errors import quoted
from cortec.schema.after import followers
from cortec.schema.analysis import Analysis, parse_analysis
from cortec.schema.axis import Axes, Axis, cell_count, full_axis, regroup
from cortec.schema.band import Band
from cortec.schema.base import UnknownNameError, located, require_distinct
from cortec.schema.bounds import Bound, bins_apart, declared_bounds, ends_of
from cortec.schema.cells import Places, narrow_cells
from cortec.schema.column import Column
from cortec.schema.derived import Derived, shapes
from cortec.schema.grid import carried, grid, pieces, refine
from cortec.schema.keys import Condition, Regression, Workload
from cortec.schema.rules import matching_bins, rule_axis
from cortec.schema.variables import check_analysis, tables_for
from cortec.schema.weight import Weight

_MOST_WORTH = 4  # a cap, or a column with many kinds would take the budget of all the others


def misplaced(name: str, table: str) -> str:
    """The reason why a column of another table cannot be named."""
    return (
        f"{quoted(name)} is a column of the table {quoted(table)}, which has any number of rows "
        "for one row here. Name it in that table, or declare a `summary` of it and name that."
    )


class Layout:
    """A schema's names resolved to axes. It is kept out of `Schema`, which is public."""

    def __init__(
        self,
        columns: Mapping[str, Column],
        bands: Mapping[str, Band],
        target: str | None,
        forbid: Iterable[Mapping[str, Condition]],
        workload: Workload,
        derived: Mapping[str, Derived],
        weight: Weight | None = None,
        context: Collection[int] = (),
    ) -> None:
        columns = {**columns, weight.column: weight.counted} if weight else columns
        self.weight = len(columns) - 1 if weight else None
        """The place of the column that holds a survey's weight."""
        self.declared = self
        """The layout on the schema's own bins, of which this one may be a finer cutting."""
        self.names = tuple(columns)
        self.columns = tuple(columns.values())
        self.axes: Axes = tuple(map(full_axis, range(len(columns)), self.names, self.columns))
        self.named = {axis.name: axis for axis in self.axes}
        """Every column and band, by name."""
        for name, band in bands.items():
            with located(f"bands.{name}"):
                if band.column not in columns:
                    raise UnknownNameError(band.column)
                index = self.named[band.column].column
                self.named[name] = band.axis(name, index, self.columns[index])
        self.target = None if target is None else self.named[target]
        self.outcome: Axes = () if self.target is None else (self.target,)
        """The target's axis, or nothing: what a table "by outcome" has as its last axis."""
        self.context = frozenset(context)
        """The places of the columns that are given when a row is drawn. A flat table has none."""
        self.features: Axes = tuple(axis for axis in self.drawn(self.axes) if axis != self.target)
        self.timed: Axes = ()
        """In an ordered view, the axes of the gap and of the time, which are drawn together."""
        self.incidental: frozenset[int] = frozenset()
        """The columns that only help to draw others, such as a position or a number of rows."""
        self.beside: frozenset[int] = frozenset()
        """Those of them that summarise another table beneath the same parent."""
        self.standing: tuple[tuple[int, int], ...] = ()
        """In a view beneath, pairs of indices: a copy from the row before, and its own column."""
        self.rows_by_bin: dict[int, tuple[int, ...]] = {}
        """For each column that counts a parent's rows, from the top down: the most in each bin."""
        self.steered: tuple[Axes, ...] = ()
        """In a view beneath, columns that are drawn together, to keep a summary or `unique`."""
        self.elsewhere: dict[str, str] = {}
        """The table of each column that the schema has, and this layout has not."""
        self.followers = followers(columns)
        """The places of each column that comes `after` another, and of that other."""
        self.formulas, self.derived = derived, shapes(columns, derived)
        self.forbidden = tuple(self._rule(rule, n) for n, rule in enumerate(forbid, 1))
        self.rules = self.forbidden
        self.bounds: tuple[Bound, ...] = ()
        self.forbid(self._no_difference_from_nothing())
        self.forbid(self._no_bin_of_another_kind())
        self.stated = self.rules
        """The rules that the schema states. Those after them only help the model to keep others."""
        self.bind(declared_bounds(columns, self.context))
        self.cohorts = (
            None
            if workload.cohorts is None
            else self._workload(workload.cohorts, "cohorts", limits.MAX_COHORTS)
        )
        most = limits.MAX_TABLE_CELLS // cell_count(self.outcome)
        self.levels = tuple(
            dict.fromkeys(self._workload(level, "levels", most) for level in workload.levels or ())
        )
        self.links = tuple(
            dict.fromkeys(self._workload(sorted(pair), "links", most) for pair in workload.links)
        )
        self.positive: dict[str, str] = {}
        """For the target, the class that a regression of it models."""
        self.analyses, self.share = tuple(map(self._analysis, workload.analyses)), workload.share
        needed = (names for analysis in self.analyses for names in tables_for(self, analysis))
        drawn = (names for names in needed if self.drawn(self.named[name] for name in names))
        named = [*workload.tables, *drawn]
        if len(set(named)) > 2 * limits.MAX_NAMED_TABLES:
            raise ValueError("workload.analyses: these need too many tables. Name fewer terms.")
        self.tables = tuple(dict.fromkeys(map(self._table, named)))
        """The tables that must be kept. The target, where one has it, is the last axis."""

    def forbid(self, rules: Iterable[Mapping[int, set[int]]]) -> None:
        """Add rules that follow from other keys. Each gives some bins of some columns."""
        self.rules += tuple(self.narrowing(bins) for bins in rules if all(bins.values()))

    def bind(self, bounds: Iterable[Bound]) -> None:
        for bound in bounds:
            self.bounds += (bound,)
            pair = self.columns[bound.lower], self.columns[bound.upper]
            # A value from above is known before the row is drawn, and limits it exactly.
            if self.context.isdisjoint((bound.lower, bound.upper)):
                self.forbid(bins_apart(bound, *map(ends_of, pair)))

    def narrowing(self, bins: Mapping[int, set[int]]) -> Axes:
        """The axes of a rule over these bins. A column with all its bins is left out."""
        some = (index for index in sorted(bins) if len(bins[index]) < self.axes[index].size)
        return tuple(rule_axis(self.axes[index], bins[index]) for index in some)

    def matching(self, entries: Mapping[str, Condition], key: str) -> dict[int, set[int]]:
        """By column, the bins that all these entries pick out."""
        bins: dict[int, set[int]] = {}
        for name, condition in entries.items():
            axis = self._axis(name, key)
            with located(key):
                matched = matching_bins(condition, axis, self.columns[axis.column])
            bins[axis.column] = bins.get(axis.column, matched) & matched
        if not all(bins.values()):
            raise ValueError(f"{key}: its entries for one column share no value. Correct one.")
        return bins

    def worth(self, axes: Iterable[Axis]) -> int:
        """How many shares of the budget a table of these axes gets. A column with `by` is several
        columns in one, so it gets a share for each kind, up to a cap."""
        kinds = (len(self.columns[axis.column].each) for axis in self.drawn(axes))
        return min(max([1, *kinds]), _MOST_WORTH)

    def drawn(self, axes: Iterable[Axis]) -> Axes:
        """Those of `axes` that are not of the context."""
        return tuple(axis for axis in axes if axis.column not in self.context)

    def given(self, axes: Iterable[Axis]) -> Axes:
        """Those of `axes` that are of the context."""
        return tuple(axis for axis in axes if axis.column in self.context)

    def refined(self, ticks: Mapping[int, Sequence[int]]) -> "Layout":
        """This layout with some columns cut into finer bins, which start at these ticks."""
        finer = copy(self)
        finer.columns = tuple(
            refine(column, ticks[index]) if index in ticks else column
            for index, column in enumerate(self.columns)
        )
        finer.axes = tuple(map(full_axis, range(len(self.names)), self.names, finer.columns))
        over = finer.over
        finer.named = dict(zip(self.named, over(self.named.values()), strict=True))
        finer.outcome, finer.features = over(self.outcome), over(self.features)
        finer.timed = tuple(finer.axes[axis.column] for axis in self.timed)
        finer.target = finer.outcome[0] if finer.outcome else None
        finer.cohorts = None if self.cohorts is None else over(self.cohorts)
        finer.rules, finer.levels, finer.links, finer.tables, finer.steered = (
            tuple(map(over, each))
            for each in (self.rules, self.levels, self.links, self.tables, self.steered)
        )
        return finer

    def over(self, axes: Iterable[Axis]) -> Axes:
        """Axes of the declared layout, over this one's bins."""
        declared = self.declared.columns
        return tuple(carried(a, declared[a.column], self.columns[a.column]) for a in axes)

    def declared_bins(self, codes: Places) -> NDArray[np.uint16]:
        """Recode rows from this layout's bins to the declared ones."""
        return np.array(
            [narrow_cells(codes, (a,)) for a in self.over(self.declared.axes)], np.uint16
        )

    def gridded(self, columns: Iterable[int]) -> "Layout":
        """With the numbers and dates among these columns cut on their public grid."""
        return self.refined({i: grid(self.columns[i]) for i in columns if self.columns[i].spans})

    def for_links(self) -> "Layout":
        """The layout that links use: finer than the declared bins, and coarser than this grid. The
        target's classes stay as declared."""
        declared = self.declared
        finer = (a.column for a in self.features if not a.is_full and a.column != self.weight)
        ticks = {i: pieces(declared.columns[i], self.columns[i]) for i in finer}
        return declared.refined(ticks) if self is not declared else self

    def on_declared(self, axes: Axes) -> Axes:
        """These axes over the schema's own bins. One that cuts them finer becomes its column."""
        found = []
        for axis in axes:
            fine, declared = self.columns[axis.column], self.declared.columns[axis.column]
            coarse, whole = carried(axis, fine, declared), self.declared.axes[axis.column]
            if carried(coarse, declared, fine) != axis:
                coarse = whole
            elif coarse.name == whole.name and fine.size != declared.size:
                coarse = regroup(whole, declared, coarse.groups)
            found.append(coarse)
        return tuple(found)

    def worded(self, name: str, label: str) -> str:
        """A bin's label for a reader, with the words that the schema has for it."""
        axis = self.named.get(name)
        if axis is None or name != self.names[axis.column]:
            return label
        legend = self.columns[axis.column].legend
        # A merged place is named after its bins.
        parts = [label] if label in legend else label.split(" or ")
        return " or ".join(
            f"{legend[own]} ({own.strip('()')})" if own in legend else own for own in parts
        )

    def in_words(self, axes: Axes) -> Axes:
        return tuple(
            replace(a, labels=tuple(self.worded(a.name, x) for x in a.labels)) for a in axes
        )

    def _analysis(self, named: str | Regression) -> Analysis:
        text, family = (named, None) if isinstance(named, str) else (named.regress, named.family)
        with located("workload.analyses"):
            analysis = parse_analysis(text, [*self.named, *self.derived], family)
            check_analysis(self, analysis)
        return analysis

    def _no_difference_from_nothing(self) -> Iterator[dict[int, set[int]]]:
        for index, base in self.followers:
            if self.columns[base].nullable and index not in self.context:
                known = set(range(len(self.columns[index].spans)))
                yield {base: {self.columns[base].size - 1}, index: known}

    def _no_bin_of_another_kind(self) -> Iterator[dict[int, set[int]]]:
        for index, column in enumerate(self.columns):
            if column.by is None or index in self.context:
                continue
            key = f"columns.{self.names[index]}"
            by = self._axis(column.by, f"{key}.by")
            kinds = self.columns[by.column]
            if (
                by.column in self.context
                or by.name not in self.names
                or not kinds.values
                or kinds.summary
            ):
                raise ValueError(f"{key}.by: name a category that is read from this table.")
            for name in column.each.keys() - set(kinds.values):
                raise ValueError(f"{key}.each: {quoted(name)} is not a value of {quoted(by.name)}.")
            for name in () if column.nullable else set(by.labels) - column.each.keys():
                raise ValueError(
                    f"{key}.each: give {quoted(name)} its edges, or set `nullable = true` if that "
                    "kind has no value."
                )
            for kind in column.kinds:
                others = set(range(by.size)) - {by.labels.index(kind.name)}
                yield {by.column: others, index: set(column.bins_of(kind))}

    def _table(self, names: tuple[str, ...]) -> Axes:
        require_distinct(names, "workload.tables")
        outcome = tuple(axis for axis in self.outcome if axis.name in names)
        features = sorted(set(names) - {axis.name for axis in outcome})
        most = limits.MAX_TABLE_CELLS // cell_count(outcome)
        return (*self._workload(features, "tables", most), *outcome)

    def _axis(self, name: str, key: str) -> Axis:
        if name not in self.named:
            raise UnknownNameError(name, key, "there is no column or band {}.")
        return self.named[name]

    def _workload(self, names: Iterable[str], key: str, most: int) -> Axes:
        key = f"workload.{key}"
        axes = tuple(self._axis(name, key) for name in names)
        require_distinct((self.names[axis.column] for axis in axes), key)
        if self.target and any(axis.column == self.target.column for axis in axes):
            raise ValueError(f"{key}: leave the target out. Tables are split by it anyway.")
        if axes and not self.drawn(axes):
            raise ValueError(f"{key}: name a column of this table too, or move it to the top.")
        if cell_count(axes) > most:
            raise ValueError(
                f"{key}: {' by '.join(quoted(axis.name) for axis in axes)} has "
                f"{cell_count(axes):,} cells, over the limit of {most:,}. Use bands."
            )
        return axes

    def _rule(self, rule: Mapping[str, Condition], number: int) -> Axes:
        key = f"forbid, rule {number}"
        if not rule:
            raise ValueError(f"{key}: it names no column, and so would forbid every row.")
        if not (axes := self.narrowing(self.matching(rule, key))):
            raise ValueError(f"{key}: it lists every value, and so would leave no possible row.")
        return axes
