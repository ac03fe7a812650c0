"""What both choosers share: a scoreboard against a model, and the room that is left in the file."""

from collections.abc import Sequence

import numpy as np

from cortec import limits
from cortec.curator.gate.meter import Meter
from cortec.curator.gate.scores import Scoreboard
from cortec.model.junction import Floats
from cortec.release.mechanism import Table, store
from cortec.schema.axis import Axes, Axis, cell_count


def scoreboard(
    candidates: Sequence[Axes], expected: Sequence[Floats], slack: Floats, bonus: Floats
) -> Scoreboard:
    """`slack` is for each cell of a candidate, and `bonus` for the whole of it."""
    sizes = [table.size for table in expected]
    parts = (np.concatenate([table.ravel() for table in expected]), np.repeat(slack, sizes), bonus)
    return Scoreboard(candidates, *(np.rint(part).astype(np.int64) for part in parts))


def storable(meter: Meter, candidates: Sequence[Axes], count: int) -> list[Axes]:
    """Those whose labels, stored three times for each of `count` tables, leave the file small."""
    text: dict[Axis, int] = {}
    for axis in {axis for axes in candidates for axis in axes}:
        text[axis] = len(store((axis,), meter.layout)[0].model_dump_json().encode())
    room = limits.MAX_RELEASE_BYTES // 18 // count // meter.among
    return [axes for axes in candidates if sum(map(text.__getitem__, axes)) <= room]


def has_room(meter: Meter, tables: Sequence[Axes]) -> bool:
    stored = sum(len(one.counts) for one in meter.mechanisms if isinstance(one, Table))
    return stored + sum(map(cell_count, tables)) <= limits.MAX_RELEASE_CELLS // 2 // meter.among
