"""Grouped horizontal bars, with or without intervals.

Only the marks are SVG, which the browser stretches to any width. Labels are ordinary text beside
them, so they wrap and stay legible on a phone.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from markupsafe import Markup

from cortec.pages.render import render, short
from cortec.pages.scale import Scale, Unit

MOST_SERIES = 6
"""The stylesheet has this many colours."""

LABEL_LENGTH = 96
"""A longer label is cut."""

_ROWS_IN_A_BLOCK = 20  # a printer can break a page between blocks, but not inside a picture
_SHORT_LABEL = 16  # characters that fit on one line of the label column, on a phone
_SIDE_LABEL = 48  # a longer label stands above its bars, where it has the whole width
_TWO_LINES = 30
_GAP = 6


@dataclass(frozen=True)
class Series:
    """One colour of bars: a value for each label. NaN draws nothing."""

    name: str
    values: Sequence[float]
    low: Sequence[float] = ()
    high: Sequence[float] = ()


@dataclass(frozen=True)
class _Block:
    labels: Sequence[str]
    bars: list[str]
    whiskers: str


def bars(
    labels: Sequence[str], series: Sequence[Series], *, title: str, unit: Unit = "count"
) -> Markup:
    """One row of bars for each label. `title` is for screen readers: the caller shows a heading."""
    scale = Scale.around([v for one in series for v in (*one.values, *one.low, *one.high)], unit)
    thickness = {1: 14, 2: 9}.get(len(series), 7)
    longest = min(max(map(len, labels), default=0), LABEL_LENGTH)
    above = _TWO_LINES if longest > _SIDE_LABEL else 0
    pitch = thickness * len(series) + _GAP + above
    if longest > _SHORT_LABEL:
        pitch = max(pitch, _TWO_LINES)
    blocks = []
    for start in range(0, len(labels), _ROWS_IN_A_BLOCK):
        rows = range(start, min(start + _ROWS_IN_A_BLOCK, len(labels)))
        paths, whiskers = [], []
        for number, one in enumerate(series):
            first = (above + pitch - thickness * len(series)) / 2 + thickness * (number + 0.5)
            middles = {row: first + pitch * (row - start) for row in rows}
            paths.append(_bar_path(one, middles, scale))
            whiskers.append(_whisker_path(one, middles, scale))
        blocks.append(
            _Block([short(labels[row], LABEL_LENGTH) for row in rows], paths, "".join(whiskers))
        )
    return Markup(
        render(
            "cortec.pages",
            "bars.html",
            title=title,
            names=[one.name for one in series],
            blocks=blocks,
            scale=scale,
            longest=longest,
            above=above,
            pitch=pitch,
            thickness=thickness,
        )
    )


def _bar_path(series: Series, middles: dict[int, float], scale: Scale) -> str:
    zero = scale.place(0)
    return "".join(
        f"M{zero} {y:g}H{scale.place(series.values[row])}"
        for row, y in middles.items()
        if math.isfinite(series.values[row])
    )


def _whisker_path(series: Series, middles: dict[int, float], scale: Scale) -> str:
    if not len(series.low):
        return ""
    return "".join(
        f"M{scale.place(series.low[row])} {y - 2:g}v4v-2H{scale.place(series.high[row])}v-2v4"
        for row, y in middles.items()
        if math.isfinite(series.high[row] - series.low[row])
    )
