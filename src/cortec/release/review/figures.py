"""A released table as a chart and as raw numbers."""

import itertools
from dataclasses import dataclass

import numpy as np
from markupsafe import Markup
from numpy.typing import NDArray

from cortec.pages.bars import Series, bars
from cortec.pages.heat import MOST_COLUMNS, Grid, heat_map
from cortec.pages.render import short
from cortec.release.contents import NoisyTable
from cortec.release.intervals import margin
from cortec.schema.axis import Axes, Axis, cell_count

_MOST_CLASSES = 4  # more than this many are an axis like any other, not colours or panels
_MOST_JOINT_BARS = 16  # rows of bars for two or more columns, past which a heat map reads better
_MOST_ROWS = 30  # a longer chart opens with its largest rows, and the whole is a click away
_EXCERPT_ROWS = 16


@dataclass(frozen=True, eq=False)
class Figure:
    table: NoisyTable
    title: str
    layout: str
    """For a heat map, which columns run down and which across."""
    margin: int
    chart: Markup
    excerpt: str
    """What `chart` is limited to, if it is not the whole table."""
    whole_chart: Markup | None
    numbers: Grid
    row_title: str
    wide: bool


def figure(table: NoisyTable, target: Axis | None) -> Figure:
    axes, counts = list(table.axes), table.counts
    if table.omitted_class is not None:
        kept = tuple(name for n, name in enumerate(axes[-1].labels) if n != table.omitted_class)
        axes[-1] = Axis(axes[-1].column, tuple(range(len(kept))), kept, axes[-1].name)
    title = " by ".join(short(axis.name) for axis in axes) or "All rows"
    width = margin(table.noise)
    if not counts.size:
        # The positives of a target with one class: there is nothing to count.
        axes, counts = [], np.zeros(0, dtype=np.int64)
    by_outcome = len(axes) > 1 and table.axes[-1] == target and axes[-1].size <= _MOST_CLASSES
    features = tuple(axes[:-1] if by_outcome else axes)
    classes = [f"{short(axes[-1].name, 30)}: {c}" for c in axes[-1].labels] if by_outcome else [""]
    counts = counts.reshape(*(axis.size for axis in features), -1)
    if len(features) < 2 or cell_count(features) <= _MOST_JOINT_BARS:
        rows = joint_labels(features) if counts.size else []
        grid = Grid([""], rows, classes, counts.reshape(1, len(rows), len(classes)))
        down, layout = features, ""

        def draw(part: Grid) -> Markup:
            return _bar_chart(part, width, title)
    else:
        down, across = _split(features)
        order = [-1, *(features.index(axis) for axis in (*down, *across))]
        laid = counts.transpose(order).reshape(len(classes), cell_count(down), -1)
        grid = Grid(classes, joint_labels(down), joint_labels(across), laid)
        layout = f"Down: {joint_name(down)}. Across: {joint_name(across)}."

        def draw(part: Grid) -> Markup:
            return heat_map(part, width, title=title)

    shown = _largest(grid)
    whole = shown.counts.size == grid.counts.size
    return Figure(
        table=table,
        title=title,
        layout=layout,
        margin=width,
        chart=draw(shown),
        excerpt="" if whole else _excerpt(shown, grid),
        whole_chart=None if whole else draw(grid),
        numbers=grid,
        row_title=joint_name(down),
        wide=bool(layout) and len(shown.panels) * (len(shown.columns) + 9) > 24,
    )


def joint_labels(axes: Axes) -> list[str]:
    """A label for each cell. Labels that are repeated are cut, or a page could dwarf its file."""
    if len(axes) == 1:
        return list(axes[0].labels)
    cut = [[short(label, 40) for label in axis.labels] for axis in axes]
    return [" · ".join(cell) or "Everyone" for cell in itertools.product(*cut)]


def joint_name(axes: Axes) -> str:
    return " · ".join(short(axis.name) for axis in axes)


def _bar_chart(grid: Grid, width: int, title: str) -> Markup:
    values = grid.counts[0].T.astype(np.float64)
    series = [
        Series(name, one.tolist(), (one - width).tolist(), (one + width).tolist())
        for name, one in zip(grid.columns, values, strict=True)
    ]
    return bars(grid.rows, series, title=title)


def _split(axes: Axes) -> tuple[Axes, Axes]:
    """The axes that run down and across, for a map that is nearly square and no wider than tall."""
    sides: tuple[list[Axis], list[Axis]] = ([], [])
    for axis in sorted(axes, key=lambda axis: -axis.size):
        min(sides, key=lambda side: (cell_count(side), len(side))).append(axis)
    down, across = sorted(sides, key=lambda side: -cell_count(side))
    return tuple(a for a in axes if a in down), tuple(a for a in axes if a in across)


def _largest(grid: Grid) -> Grid:
    """The rows and columns with the most in them, in their own order, if there are too many."""
    counts = grid.counts.astype(np.float64)
    rows = _top(counts.sum(axis=(0, 2)), _MOST_ROWS)
    columns = _top(counts.sum(axis=(0, 1)), MOST_COLUMNS)
    return Grid(
        grid.panels,
        [grid.rows[row] for row in rows],
        [grid.columns[column] for column in columns],
        grid.counts[:, rows][:, :, columns],
    )


def _top(totals: NDArray[np.float64], most: int) -> NDArray[np.intp]:
    kept = len(totals) if len(totals) <= most else _EXCERPT_ROWS
    return np.sort(np.argsort(-totals, kind="stable")[:kept])


def _excerpt(shown: Grid, grid: Grid) -> str:
    sides = ((shown.rows, grid.rows, "lines"), (shown.columns, grid.columns, "columns"))
    return " and ".join(
        f"the {len(some)} largest of {len(every):,} {name}"
        for some, every, name in sides
        if len(some) < len(every)
    )
