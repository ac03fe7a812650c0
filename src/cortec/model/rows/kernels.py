"""The inner loops of counting and editing rows, compiled. `tables.py` lays out their arguments."""

import math

import numpy as np
from numpy.typing import NDArray

from cortec.compiled import compiled
from cortec.model.numeric import Codes, Floats

Ints = NDArray[np.int32]

_HOPELESS = 12.0  # nats that the tree alone holds against a move, which no table will make good


@compiled
def count_rows(places: Codes, weights: Floats, terms: Ints, starts: Ints, counts: Floats) -> None:
    """Add the rows' weights to every table. `places` is (views, rows)."""
    cells = np.zeros(places.shape[1], dtype=np.uint32)
    for term in range(len(terms)):
        table, view, stride, last = terms[term]
        own = places[view]
        for row in range(len(cells)):
            cells[row] += np.uint32(stride) * own[row]
        if last:
            into = counts[starts[table] :]
            for row in range(len(cells)):
                into[cells[row]] += weights[row]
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
    firsts: NDArray[np.intp],
    values: Floats,
    force: Floats,
    stiffness: Floats,
    rng: np.random.Generator,
) -> None:
    """One Metropolis sweep over the rows, two at a time. `places` is (rows, views).

    `energy[cell]` is (slope, curve, count), and the cell adds count * (slope + count * curve / 2)
    to the energy. A line of `moves` is (column, side, its range in `move_terms` with the end of
    the tree's part between, its range in `move_views`). With a column, the row on that side tries
    a bin from the column's menu. With -1, the two rows try to swap the move's columns.

    A view has the scores from `firsts[view]` up to the next, and `values` gives them by bin. A row
    with scores x adds x' force x / 2 to the energy, over its squared length if that is more than
    one. `force` then moves by `stiffness` times the change in the row's products.
    """
    cells = np.empty((2, len(starts)), dtype=np.int32)
    shifts = np.empty((len(starts), 2), dtype=np.int32)
    rows = np.empty((3, places.shape[1]), dtype=np.int32)  # two rows, and a proposal
    size = len(values)
    scores, fields, before = np.zeros((2, size)), np.zeros((2, size)), np.zeros((2, size))
    forms, tried = np.zeros((2, 2)), np.zeros((2, 2))  # x' force x / 2, and the squared length
    changed, steps = np.empty(size, dtype=np.intp), np.empty(size)
    for turn in range(0, len(order) - 1, 2):
        for side in range(2):
            for view in range(places.shape[1]):
                rows[side, view] = places[order[turn + side], view]
            for table in range(len(starts)):
                cells[side, table] = starts[table]
            for k in range(len(terms)):
                cells[side, terms[k, 0]] += terms[k, 2] * rows[side, terms[k, 1]]
            if size:
                _score(rows[side], firsts, values, force, scores[side], fields[side], forms[side])
                before[side] = scores[side] / math.sqrt(max(forms[side, 1], 1.0))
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
            shift = moved = count = 0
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
            else:
                for k in range(moves[move, 5], moves[move, 6] if size else 0):
                    view = move_views[k]
                    for i in range(firsts[view], firsts[view + 1]):
                        changed[count] = i
                        steps[count] = values[i, rows[donor, view]] - scores[side, i]
                        count += 1
                for own in range(side, side + 1 + swap if count else 0):
                    form, length = forms[own, 0], forms[own, 1]
                    for k in range(count):
                        i, step = changed[k], steps[k] * (1 if own == side else -1)
                        form += step * fields[own, i]
                        length += step * (2 * scores[own, i] + step)
                        for j in range(k if swap else 0):  # no force acts within one column
                            form += steps[k] * steps[j] * force[i, changed[j]]
                    rise += form / max(length, 1.0) - forms[own, 0] / max(forms[own, 1], 1.0)
                    tried[own, 0], tried[own, 1] = form, length
            if rise > 0 and (rise > _HOPELESS or rng.random() > math.exp(-rise)):
                continue
            for own in range(side, side + 1 + swap):
                for k in range(moved):
                    table, shift = shifts[k, 0], shifts[k, 1] * (1 if own == side else -1)
                    energy[cells[own, table], 2] -= 1
                    cells[own, table] += shift
                    energy[cells[own, table], 2] += 1
                for k in range(count):
                    i, step = changed[k], steps[k] * (1 if own == side else -1)
                    scores[own, i] += step
                    forms[own, 0], forms[own, 1] = tried[own, 0], tried[own, 1]
                    for j in range(size):
                        fields[own, j] += step * force[i, j]
            for k in range(moves[move, 5], moves[move, 6]):
                view = move_views[k]
                rows[side, view], rows[donor, view] = rows[donor, view], rows[side, view]
        for side in range(2):
            for view in range(places.shape[1]):
                places[order[turn + side], view] = rows[side, view]
            shrink = 1 / max(forms[side, 1], 1.0)
            for i in range(size):
                now, was = scores[side, i] * shrink, before[side, i]
                for j in range(size):
                    force[i, j] += stiffness[i, j] * (now * scores[side, j] - was * before[side, j])


@compiled
def _score(
    row: Ints,
    firsts: NDArray[np.intp],
    values: Floats,
    force: Floats,
    scores: Floats,
    field: Floats,
    form: Floats,
) -> None:
    """Fill in a row's `scores`, the `field` that `force` times them gives, and its `form`."""
    field[:], form[:] = 0, 0
    for view in range(len(row)):
        for i in range(firsts[view], firsts[view + 1]):
            scores[i] = score = values[i, row[view]]
            for j in range(len(field)):
                field[j] += score * force[i, j]
    for i in range(len(field)):
        form[0] += scores[i] * field[i] / 2
        form[1] += scores[i] ** 2
