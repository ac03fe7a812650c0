"""Heat maps of noisy counts, shaded no more finely than the noise allows."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np
from markupsafe import Markup
from numpy.typing import NDArray

from cortec.pages.render import render, short, whole

MOST_COLUMNS = 24
"""Columns in one block. A wider map goes on in further blocks."""

LABEL_LENGTH = 32
"""A longer label is cut."""

SIDE_BY_SIDE = 16
"""Panels with at most this many columns in all share one set of row labels."""

_MOST_ROWS = 40
_SHADES = 5


@dataclass(frozen=True, eq=False)
class Grid:
    """Counts shaped (panels, rows, columns), with a label for each."""

    panels: Sequence[str]
    rows: Sequence[str]
    columns: Sequence[str]
    counts: NDArray[np.int64]


@dataclass(frozen=True)
class _Block:
    rows: Sequence[str]
    columns: Sequence[str]
    panels: list[tuple[str, dict[int, str]]]


def heat_map(grid: Grid, margin: int, *, title: str) -> Markup:
    """A count of at most `margin`, which cannot be told from zero, is left blank."""
    top = int(grid.counts.max())
    starts = _shade_starts(margin, top)
    # The darkest shade always marks the largest counts, however few shades there are.
    shades = list(range(_SHADES - len(starts) + 1, _SHADES + 1))
    shaded = np.array([0, *shades])[np.searchsorted(starts, grid.counts, side="right")]
    down, across = ([short(x, LABEL_LENGTH) for x in side] for side in (grid.rows, grid.columns))
    together = len(grid.panels) * len(across) <= SIDE_BY_SIDE
    blocks = []
    for left in range(0, len(across), MOST_COLUMNS):
        for upper in range(0, len(down), _MOST_ROWS):
            rows, columns = slice(upper, upper + _MOST_ROWS), slice(left, left + MOST_COLUMNS)
            panels = [
                (name, paths(panel[rows, columns]))
                for name, panel in zip(grid.panels, shaded, strict=True)
            ]
            groups = [panels] if together else [[panel] for panel in panels]
            blocks += [_Block(down[rows], across[columns], group) for group in groups]
    spans = [f"{whole(a)} to {whole(b - 1)}" for a, b in pairwise([*starts, top + 1])]
    key = list(zip(shades, spans, strict=True))
    return Markup(
        render("cortec.pages", "heat.html", title=title, blocks=blocks, key=key, margin=margin)
    )


def _shade_starts(margin: int, top: int) -> list[int]:
    """The least count of each shade. They grow by a ratio, and by a whole interval at least."""
    starts: list[int] = []
    start = margin + 1
    while start <= top and len(starts) < _SHADES:
        starts.append(start)
        ratio = (top / start) ** (1 / (_SHADES - len(starts) + 1))
        least = max(start * ratio, start + 2 * margin + 1)
        unit = 10 ** max(len(str(int(least))) - 2, 0)
        start = int(-(-least // unit)) * unit
    return starts


def paths(shaded: NDArray[np.int64]) -> dict[int, str]:
    """For each shade, a stroke along every run of its cells."""
    strokes: dict[int, list[str]] = {}
    for y, row in enumerate(shaded.tolist()):
        x = 0
        for shade, run in groupby(row):
            length = len(list(run))
            if shade:
                strokes.setdefault(shade, []).append(f"M{x} {y}h{length}")
            x += length
    return {shade: "".join(parts) for shade, parts in strokes.items()}
