"""Where a release's own noisy counts say that its rows fall short."""

from itertools import compress
from statistics import median_high

import numpy as np

from cortec.release.contents import Contents
from cortec.release.intervals import margin
from cortec.release.measurement import UNMEASURED, Measurement
from cortec.schema.column import Column
from cortec.schema.resolve import Layout


def typical_margin(held: Contents) -> int:
    """The 95% margin of one count, in the middle table of those that describe the top view."""
    return median_high([margin(table.noise) for table in held.tables if table.axes] or [0])


def faint_values(held: Contents) -> list[tuple[str, list[str]]]:
    """Each column's name, and its bins whose counts lie within two deviations of zero."""
    found = []
    for table, grid in held.grids.items():
        tables = held.measured(table).counts()
        for index in held.views[table].own if table else range(len(grid.names)):
            if own := _column(grid, tables, index):
                column = grid.declared.columns[index]
                faint = own.counts < 2 * np.sqrt(own.variance)
                faint[_spare(column)] = False
                labels = [column.legend.get(a, a) for a in compress(column.labels, faint)]
                name = f"{table}: {grid.names[index]}" if table else grid.names[index]
                found += [(faint.mean(), name, labels)] if labels else []
    return [(name, labels) for _, name, labels in sorted(found, key=lambda own: -own[0])]


def _spare(column: Column) -> list[int]:
    """The bins that discovery adds whether or not anyone is in them."""
    ends = [0, len(column.spans) - 1] if column.spans else []
    other = [column.values.index(column.other)] if column.other else []
    return [*ends, *other, *[-1] * column.nullable] if column.discovered else []


def at_limit(held: Contents) -> dict[str, float]:
    """For each table beneath, the noisy share of parents whose rows may have been cut short."""
    found = {}
    for name, view in held.views.items():
        above = held.measured(view.owner)
        if rows := _column(above.layout, above.counts(), view.sources[view.rows]):
            found[name] = float(np.clip(rows.counts[-1] / max(rows.counts.sum(), 1), 0, 1))
    return found


def _column(grid: Layout, tables: list[Measurement], index: int) -> Measurement | None:
    """A column's counts in its declared bins, from the table that has them with the least noise."""
    axes = grid.over((grid.declared.axes[index],))
    sums = (own.summed(axes) for own in tables if axes[0] in own.axes)
    whole = (own for own in sums if own.variance.max() < UNMEASURED)
    return min(whole, key=lambda own: own.variance.sum(), default=None)
