"""The inner loops of counting and editing rows, compiled. `tables.py` lays out their arguments."""

import math

import numpy as np
from numpy.typing import NDArray

from cortec.compiled import compiled
from cortec.model.numeric import Codes, Floats

Ints = NDArray[np.int32]

_HOPELESS = 12.0  # nats that the tree alone holds against a move, which no table will make good


@compiled
def count_rows(places: Codes, terms: Ints, starts: Ints, counts: Floats) -> None:
    """Add the rows to every table. `places` is (views, rows)."""
    cells = np.zeros(places.shape[1], dtype=np.uint32)
    for term in range(len(terms)):
        table, view, stride, last = terms[term]
        own = places[view]
        for row in range(len(cells)):
            cells[row] += np.uint32(stride) * own[row]
        if last:
            into = counts[starts[table] :]
            for cell in cells:
                into[cell] += 1
            cells[:] = 0


@compiled
def edit_rows(
    places: Codes,
    order: NDArray[np.intp],
    terms: Ints,
    starts: Ints,
    moves: Ints,
    move_terms: Ints,
    move_views: Ints,
    place_of_bin: Codes,
    menus: Codes,
    log_menus: Floats,
    energy: Floats,
    rng: np.random.Generator,
) -> None:
    """One Metropolis sweep over the rows, two at a time. `places` is (rows, views).

    `energy[cell]` is (slope, curve, count), and the cell adds count * (slope + count * curve / 2)
    to the energy. A line of `moves` is (column, side, its range in `move_terms` with the end of
    the tree's part between, its range in `move_views`). With a column, the row on that side tries
    a bin from the column's menu. With -1, the two rows try to swap the move's columns.
    """
    cells = np.empty((2, len(starts)), dtype=np.int32)
    shifts = np.empty((len(starts), 2), dtype=np.int32)
    rows = np.empty((3, places.shape[1]), dtype=np.int32)  # two rows, and a proposal
    for turn in range(0, len(order) - 1, 2):
        for side in range(2):
            for view in range(places.shape[1]):
                rows[side, view] = places[order[turn + side], view]
            for table in range(len(starts)):
                cells[side, table] = starts[table]
            for k in range(len(terms)):
                cells[side, terms[k, 0]] += terms[k, 2] * rows[side, terms[k, 1]]
        for move in range(len(moves)):
            column, side = moves[move, 0], moves[move, 1]
            swap, rise, donor = column < 0, 0.0, 1
            if not swap:
                old, donor = rows[side, column], 2
                new = menus[column, int(rng.random() * menus.shape[1])]
                rise = log_menus[column, new] - log_menus[column, old]
                for k in range(moves[move, 5], moves[move, 6]):
                    rows[2, move_views[k]] = place_of_bin[move_views[k], new]
            differs = False
            for k in range(moves[move, 5], moves[move, 6]):
                differs |= rows[side, move_views[k]] != rows[donor, move_views[k]]
            if not differs:
                continue
            shift = moved = 0
            for k in range(moves[move, 2], moves[move, 4]):
                if k == moves[move, 3] and rise > _HOPELESS:
                    break
                table, view = move_terms[k, 0], move_terms[k, 1]
                shift += move_terms[k, 2] * (rows[donor, view] - rows[side, view])
                if not (move_terms[k, 3] and shift):
                    continue
                here, there = cells[side, table], cells[1, table]
                if not (swap and here + shift == there):
                    for _ in range(1 + swap):
                        to = here + shift
                        rise += energy[to, 0] + energy[to, 1] * (energy[to, 2] + 0.5)
                        rise -= energy[here, 0] + energy[here, 1] * (energy[here, 2] - 0.5)
                        here, shift = there, -shift
                    shift = shift if swap else -shift
                shifts[moved, 0], shifts[moved, 1] = table, shift
                moved, shift = moved + 1, 0
            if rise > 0 and (rise > _HOPELESS or rng.random() > math.exp(-rise)):
                continue
            for own in range(side, side + 1 + swap):
                for k in range(moved):
                    table, shift = shifts[k, 0], shifts[k, 1] * (1 if own == side else -1)
                    energy[cells[own, table], 2] -= 1
                    cells[own, table] += shift
                    energy[cells[own, table], 2] += 1
            for k in range(moves[move, 5], moves[move, 6]):
                view = move_views[k]
                rows[side, view], rows[donor, view] = rows[donor, view], rows[side, view]
        for side in range(2):
            for view in range(places.shape[1]):
                places[order[turn + side], view] = rows[side, view]
