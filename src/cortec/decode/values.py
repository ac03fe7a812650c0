"""Values inside bins. A release fixes how many rows each bin holds, and nothing finer.

Method `paper` draws them evenly. That inflates amounts wherever a wide bin holds a tail, so
`linked` gives each bin an exponential slope, class by class, that joins it to its neighbours.
"""

import numpy as np
from numpy.typing import NDArray

from cortec.model.coarsen import by_class
from cortec.model.distribution import Distribution
from cortec.model.junction import Codes, Floats
from cortec.schema.cells import row_cells
from cortec.schema.column import Column

_SPIKE = 3.0  # a single value this many times denser than its neighbours is a heap of its own
_STEEPEST_INSIDE = 4.0
_STEEPEST_RISE = 1.0  # towards an end, where a rise is more likely a cap than a trend
_TILTS = np.sinh(np.linspace(-14, 14, 560))
# log(density at the low edge / mean density) under each tilt; it falls as the tilt rises.
_LOW_EDGE = np.log(np.abs(_TILTS) / -np.expm1(-np.abs(_TILTS))) - np.maximum(_TILTS, 0)


class Values:
    def __init__(self, model: Distribution, *, shaped: bool) -> None:
        self._layout = layout = model.layout
        self._tilts: dict[int, Floats] = {}
        for axis, column in zip(layout.axes, layout.columns, strict=True):
            if column.spans and shaped and axis != layout.target:
                shares = by_class(model, axis)[: len(column.spans)]
                self._tilts[axis.column] = np.array([tilts(column, own) for own in shares.T])

    def draw(self, codes: Codes, rng: np.random.Generator) -> dict[int, NDArray[np.int64]]:
        """Ticks for each number and date column. A missing value's tick means nothing."""
        classes = row_cells(codes, self._layout.outcome)
        ticks = {}
        for index, column in enumerate(self._layout.columns):
            if not column.spans:
                continue
            bins = np.minimum(codes[index], len(column.spans) - 1).astype(np.intp)
            low, high = np.array(column.spans, dtype=np.int64).T
            along = rng.random(len(bins))
            if (tilt := self._tilts.get(index)) is not None:
                cell = classes * tilt.shape[1] + bins
                fall = -np.maximum(np.abs(tilt), 1e-9).ravel()
                along = np.log1p(along * np.expm1(fall)[cell]) / fall[cell]
                along = np.where((tilt > 0).ravel()[cell], 1 - along, along)
            room = (high - low)[bins]
            ticks[index] = low[bins] + np.minimum((along * (room + 1)).astype(np.int64), room)
        return ticks


def tilts(column: Column, shares: Floats) -> Floats:
    """For each bin, the log of its density at the high edge over that at the low edge."""
    widths = np.array([high - low + 1 for low, high in column.spans], dtype=np.float64)
    if len(widths) < 2 or not shares.any():
        return np.zeros(len(widths))
    level = np.log(np.maximum(shares / shares.sum(), 1e-5) / widths)
    around = np.maximum(np.append(level[1:], -np.inf), np.append(-np.inf, level[:-1]))
    spike = (widths == 1) & (level > around + np.log(_SPIKE))
    tilt = np.zeros(len(widths))
    # The bins on the two sides of a heap are each other's neighbours.
    tilt[~spike] = _joined(level[~spike], widths[~spike])
    return tilt


def _joined(level: Floats, widths: Floats) -> Floats:
    """Tilts under which bins of these mean log-densities meet at their edges."""
    tilt = np.zeros(len(widths))
    if len(widths) < 2:
        return tilt
    # At an edge, trust the narrower of the two bins: its density is the more local.
    trust = widths[1:] / (widths[:-1] + widths[1:])
    for _ in range(20):
        at_low = level + np.interp(tilt, _TILTS, _LOW_EDGE)
        at_high = at_low + tilt
        edges = trust * at_high[:-1] + (1 - trust) * at_low[1:]
        inside = np.clip(np.diff(edges), -_STEEPEST_INSIDE, _STEEPEST_INSIDE)
        first, last = -_tail(at_low[1] - level[0]), _tail(at_high[-2] - level[-1])
        tilt = (tilt + np.array([first, *inside, last])) / 2
    return tilt


def _tail(step: float) -> float:
    """The tilt, going outwards, that starts a bin `step` above its mean log-density."""
    return min(float(np.interp(-step, -_LOW_EDGE, _TILTS)), _STEEPEST_RISE)
