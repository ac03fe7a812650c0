"""A released table as a chart and as raw numbers."""

import itertools
from dataclasses import dataclass, replace

import numpy as np
from markupsafe import Markup
from numpy.typing import NDArray

from cortec.pages import bars, heat
from cortec.pages.heat import Grid
from cortec.pages.render import short
from cortec.release.intervals import margin
from cortec.release.noisy import NoisyTable
from cortec.schema.amount import ONE
from cortec.schema.axis import Axes, Axis, cell_count, shape_of
from cortec.schema.resolve import Layout

RAW_LABEL_LENGTH = 160  # room for a sentence, while one huge label cannot swell the page

_MOST_CLASSES = 4  # more than this many are an axis like any other, not colours or panels
_MOST_JOINT_BARS = 16  # rows of bars for two or more columns, past which a heat map reads better
_MOST_ROWS = 30  # a longer chart opens with its largest rows, and the whole is a click away
_EXCERPT_ROWS = 16  # about half of that, so that an excerpt is clearly shorter
_AND = " · "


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
    numbers: Grid | None
    about: str
    """The schema's descriptions of its columns."""
    row_title: str
    wide: bool


def figure(table: NoisyTable, layout: Layout, *, whole: bool = True) -> Figure:
    """Unless `whole`, a long table has only its excerpt."""
    axes, target = list(layout.in_words(table.axes)), layout.target
    # A chart of sums is in units of the most that one person adds.
    unit = 1 if table.amount == ONE else table.noise.sensitivity
    if table.omitted_class is not None:
        kept = tuple(name for n, name in enumerate(axes[-1].labels) if n != table.omitted_class)
        axes[-1] = replace(axes[-1], labels=kept)
    title = " by ".join(short(axis.name) for axis in axes) or "All rows"
    by_outcome = len(axes) > 1 and axes[-1] == target and 0 < axes[-1].size <= _MOST_CLASSES
    features = tuple(axes[:-1] if by_outcome else axes)
    classes = [f"{short(axes[-1].name, 30)}: {c}" for c in axes[-1].labels] if by_outcome else [""]
    mapped = len(features) > 1 and cell_count(features) > _MOST_JOINT_BARS
    down, across = _split(features) if mapped else (features, ())
    counts = table.counts.reshape(*shape_of(features), len(classes))
    order = [-1, *(features.index(axis) for axis in (*down, *across))]
    counts = counts.transpose(order).reshape(len(classes), cell_count(down), cell_count(across))

    def labelled(room: int) -> Grid:
        if mapped:
            return Grid(classes, joint_labels(down, room), joint_labels(across, room), counts)
        return Grid([""], joint_labels(down, room), classes, counts.transpose(2, 1, 0))

    width = -(-margin(table.noise) // unit)
    draw = heat.heat_map if mapped else _bar_chart
    grid = labelled((heat if mapped else bars).LABEL_LENGTH)
    grid = replace(grid, counts=grid.counts // unit)
    shown = _largest(grid)
    excerpt = _excerpt(shown, grid)
    about = (layout.columns[axis.column].description for axis in axes)
    return Figure(
        table=table,
        title=title,
        layout=f"Down: {joint_name(down)}. Across: {joint_name(across)}." if mapped else "",
        margin=width,
        chart=draw(shown, width, title=title),
        excerpt=excerpt,
        whole_chart=draw(grid, width, title=title) if excerpt and whole else None,
        numbers=labelled(RAW_LABEL_LENGTH) if whole else None,
        about=" · ".join(short(own, 90) for own in about if own),
        row_title=joint_name(down),
        wide=mapped and len(shown.panels) * len(shown.columns) > heat.SIDE_BY_SIDE,
    )


def joint_labels(axes: Axes, room: int) -> list[str]:
    """A label for each cell. Those of several axes are cut to fit `room` characters together.

    Each is repeated across the other axes, so at full length a page could dwarf its release.
    """
    if len(axes) == 1:
        return list(axes[0].labels)
    longest = [max(map(len, axis.labels), default=0) for axis in axes]
    limit = room
    while limit > 6 and sum(min(n, limit) + len(_AND) for n in longest) > room + len(_AND):
        limit -= 1
    cut = [[short(label, limit) for label in axis.labels] for axis in axes]
    return [_AND.join(cell) or "Everyone" for cell in itertools.product(*cut)]


def joint_name(axes: Axes) -> str:
    return _AND.join(short(axis.name) for axis in axes)


def _bar_chart(grid: Grid, width: int, *, title: str) -> Markup:
    values = grid.counts[0].T.astype(np.float64)
    series = [
        bars.Series(name, one.tolist(), (one - width).tolist(), (one + width).tolist())
        for name, one in zip(grid.columns, values, strict=True)
    ]
    return bars.bars(grid.rows, series, title=title)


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
    counts = -counts if counts.sum() < 0 else counts  # as in a survey's centred sums
    rows = _top(counts.sum(axis=(0, 2)), _MOST_ROWS)
    columns = _top(counts.sum(axis=(0, 1)), heat.MOST_COLUMNS)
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
    sides = ((shown.rows, grid.rows, "values"), (shown.columns, grid.columns, "values across"))
    return " and ".join(
        f"the {len(some)} largest of {len(every):,} {name}"
        for some, every, name in sides
        if len(some) < len(every)
    )
