"""Some people's rows in all their tables, and the columns that follow from those rows.

Real rows and synthetic ones get their summaries and contexts here, so the two cannot differ.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from cortec.schema.cells import breaks_a_rule, narrow_cells
from cortec.schema.grid import bins_at
from cortec.schema.partition import Index
from cortec.schema.related import View
from cortec.schema.resolve import Layout
from cortec.schema.ruler import Numbers


@dataclass(frozen=True, eq=False)
class Kin:
    """The rows of one view. Each parent's lie together, in order, and so do each person's."""

    layout: Layout
    codes: NDArray[np.uint16]
    values: dict[int, Numbers]
    """By column index, the exact values that a summary, a bound or `unique` needs."""
    person: Index
    parent: Index
    """For each row, the index of its person, and of the row directly above it."""

    def declared(self, place: int) -> NDArray[np.integer]:
        return narrow_cells(self.codes, self.layout.over((self.layout.declared.axes[place],)))

    def repeats(self, view: View) -> NDArray[np.bool_]:
        """The rows that break `unique`: all but the first of those that are alike."""
        found = np.zeros(len(self.parent), np.bool_)
        if view.unique:
            exact = (np.nan_to_num(self.values[i]) for i in view.unique if i in self.values)
            keys = np.array([*map(self.declared, view.unique), *exact, self.parent], np.float64)
            order = np.lexsort(keys)
            found[order[1:]] = (keys[:, order[1:]] == keys[:, order[:-1]]).all(axis=0)
        return found

    def faulty(self, view: View | None) -> NDArray[np.bool_]:
        """The rows that break any rule that the schema states."""
        layout = self.layout
        found = breaks_a_rule(self.codes, map(layout.over, layout.declared.stated))
        for bound in (bound for bound in layout.bounds if bound.key):
            found |= bound.broken(self.values)
        return found | self.repeats(view) if view else found


Family = Mapping[str | None, Kin]
"""The rows of each table beneath, by its name. The people are under None."""


def with_summaries(views: Mapping[str, View], family: Family) -> Family:
    """A copy with every summary filled in. The deepest come first, as others may read them."""
    found = {n: replace(k, codes=k.codes.copy(), values=dict(k.values)) for n, k in family.items()}
    for view in reversed(list(views.values())):
        rows = found[view.name]
        for summary in view.summaries:
            home, place = view.home(summary.place)
            owners = found[home.name if home else None]
            owner, column = rows.parent if home else rows.person, owners.layout.columns[place]
            owners.codes[place], values = summary.over(
                column, rows.layout, rows.codes, rows.values, owner, len(owners.person)
            )
            if column.spans:
                owners.values[place] = values
    return found


def with_context(views: Mapping[str, View], family: Family) -> Family:
    """Fill in each row's position, and its copies of the rows above it and before it."""
    for view in views.values():
        rows, above = family[view.name], family[view.owner]
        for place, source in enumerate(view.sources):
            rows.codes[place] = above.declared(source)[rows.parent]
            if source in above.values:
                rows.values[place] = above.values[source][rows.parent]
        here, columns = np.arange(len(rows.parent)), rows.layout.columns
        starts, ends = (np.searchsorted(rows.parent, rows.parent + past) for past in (0, 1))
        rows.codes[view.position] = bins_at(columns[view.position], here - starts + 1)
        rows.codes[view.remaining] = bins_at(columns[view.remaining], ends - here - 1)
        view.copy_earlier(rows.layout, rows.codes, rows.parent)
    return family


def beside(view: View, family: Family) -> dict[int, Index]:
    """For each parent, its bin of each summary of an earlier table that `family` has."""
    parents, found = len(family[view.owner].person), {}
    for summary in view.beside:
        if rows := family.get(summary.table):
            column = view.layout.columns[summary.place]
            found[summary.place] = summary.over(
                column, rows.layout, rows.codes, {}, rows.parent, parents
            )[0]
    return found
