"""A schema's column of numbers or times, made from cuts or from values (see `edges.py`)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cortec.curator.draft.edges import choose_cuts, date_marks, stepped_marks
from cortec.curator.kinds import ticks_of
from cortec.schema.column import Column
from cortec.schema.edge import DAY
from cortec.schema.keys import Range
from cortec.schema.ruler import Ruler

_STEPS = (1, 60, 300, 900, 1_800, 3_600, DAY)


def ranged(cuts: Sequence[int], places: int, **keys: Any) -> Column:
    """The column that has these cuts and decimal places. `keys` are its other keys."""
    keys["decimals"] = places if keys["type"] == "real" or places else None
    edges = map(Column.model_construct(**keys).edge, [*cuts[:-1], cuts[-1] - 1])
    short = [
        int(e) if isinstance(e, float) and e.is_integer() and abs(e) < 1e15 else e for e in edges
    ]
    return Column.model_validate(keys | {"edges": short})


def clocked(
    seconds: NDArray[np.float64], counts: NDArray[np.int64], keys: dict[str, Any]
) -> Column:
    """A column of times or durations for these rising seconds. `keys` must give its type."""
    places = 0
    if keys["type"] == "duration" and (seconds % 1).any():
        places = 3 if Ruler(3).holds(seconds).all() else 6
    ticks = ticks_of(seconds, places)
    step = max(s for s in _STEPS if s == 1 or not (places or (ticks % s).any()))
    keys = keys | {"step": step if step > 1 else None}
    if keys["type"] == "datetime" and not keys.get("after") and np.ptp(ticks) > 20 * DAY:
        cuts = [day * DAY // step for day in choose_cuts(*summed(ticks // DAY, counts), date_marks)]
    else:
        marks = stepped_marks(Ruler(places, step, clock=True).round_steps)
        cuts = choose_cuts(*summed(ticks // step, counts), marks)
    if keys["type"] == "time":
        cuts = sorted({min(cut, DAY // step) for cut in cuts})
    return ranged(cuts, places, **keys)


def range_over(column: Column, first: int, stop: int) -> Range:
    """A rule's range over the bins from `first` up to `stop`. It is left open at an outer edge."""
    below = column.edges[stop] if stop < len(column.spans) else None
    closed = first or (below is None and not column.by)
    return Range(min=column.edges[first] if closed else None, below=below)


def summed(
    values: NDArray[Any], counts: NDArray[np.int64]
) -> tuple[NDArray[Any], NDArray[np.int64]]:
    """The distinct values, and the total count of each."""
    distinct, places = np.unique(values, return_inverse=True)
    return distinct, np.bincount(places, counts).astype(np.int64)
