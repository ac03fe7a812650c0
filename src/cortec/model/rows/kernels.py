"""The inner loops of counting and editing rows, compiled. `tables.py` lays out their arguments."""

import math

import numpy as np
from numpy.typing import NDArray

from cortec.compiled import compiled
from cortec.model.numeric import Codes, Floats

Ints = NDArray[np.int32]
Places = NDArray[np.uint32]
"""Unsigned, so that the compiled code need not allow for an index from the end."""

_BLOCK = 2048  # rows at a time, which fit in the processor's fastest cache
# A move that the tree alone makes e^12 times less likely is rejected without a look at the tables.
_HOPELESS = 12.0
# A move is tried again while the tables charge the row more than this energy for the cells that it
# is in. Less converges sooner and takes longer. A row that the tables accept is not affected.
_PRESSED = 1.5


@compiled
def count_rows(places: Codes, weights: Floats, terms: Ints, tables: Ints, counts: Floats) -> None:
    """Add the rows' weights to some tables. `places` is (views, rows).

    A line of `tables` is (its first term, the end of its terms, its first cell, its size, split).
    Unless `split` is zero, the table before it is filled too, with sums of `split` cells each.
    """
    rows, cells = places.shape[1], np.empty(_BLOCK, np.uint32)
    for table in range(len(tables)):
        first, end, start, size, split = tables[table]
        # An addition must wait for the one before it to the same cell. So four neighbouring rows
        # add to four copies of the table, if it is small.
        lanes = 4 if 16 * size < rows else 1
        into = np.zeros(size * lanes)
        for low in range(0, rows, _BLOCK):
            amounts = weights[low : low + _BLOCK]
            for row in range(len(amounts)):
                cells[row] = row & (lanes - 1)
            for term in range(first, end):
                bins, stride = places[terms[term, 1], low:], np.uint32(terms[term, 2] * lanes)
                for row in range(len(amounts)):
                    cells[row] += stride * bins[row]
            for row in range(len(amounts)):
                into[cells[row]] += amounts[row]
        for cell in range(size):
            for lane in range(lanes):
                counts[start + cell] += into[cell * lanes + lane]
        if split:
            for cell in range(size // split):
                for part in range(split):
                    counts[start - size // split + cell] += counts[start + cell * split + part]


@compiled
def edit_rows(
    codes: Codes,
    order: NDArray[np.intp],
    starts: Places,
    columns: Places,
    tables: Places,
    offsets: Places,
    moves: Places,
    moved: Places,
    menus: Codes,
    log_menus: Floats,
    firsts: NDArray[np.intp],
    values: Floats,
    energy: NDArray[np.float32],
    counts: Floats,
    force: Floats,
    stiffness: Floats,
    most_tries: int,
    rng: np.random.Generator,
) -> None:
    """One Metropolis sweep over the rows in `order`, two at a time. `codes` is (rows, columns).

    `moves.py` explains the arrays from `starts` to `log_menus`. `energy[cell]` holds the slope and
    the curvature of the energy in that cell's count. The rows, as they end up, are added to
    `counts`, which has the cells that follow those of the tree's cliques.

    A column has the scores from `firsts[column]` up to the next, and `values` gives them by bin. A
    row with scores x adds x' force x / 2 to the energy, over its squared length if that is more
    than one. `force` then moves by `stiffness` times the change in the row's products.
    """
    cells, summed = np.empty((2, len(starts)), np.uint32), np.zeros(len(starts), np.uint32)
    shifts, half = np.empty(len(tables), np.uint32), np.float32(0.5)
    rows = np.empty((3, codes.shape[1]), np.uint16)  # two rows, and a proposal
    size, cliques = len(values), 0
    while cliques < len(starts) and starts[cliques] < len(energy) - len(counts):
        cliques += 1
    scores, fields, before = np.zeros((2, size)), np.zeros((2, size)), np.zeros((2, size))
    forms, tried = np.zeros((2, 2)), np.zeros((2, 2))  # x' force x / 2, and the squared length
    changed, steps = np.empty(size, np.intp), np.empty(size)
    for turn in range(0, len(order), 2):
        sides = min(2, len(order) - turn)
        for side in range(sides):
            for table in range(len(starts)):
                cells[side, table] = starts[table]
            for column in range(len(columns)):
                rows[side, column] = codes[order[turn + side], column]
                first, width = columns[column, 0], columns[column, 1]
                line = columns[column, 2] + width * rows[side, column]
                for k in range(width):
                    cells[side, tables[first + k]] += offsets[line + k]
            if size:
                _score(rows[side], firsts, values, force, scores[side], fields[side], forms[side])
                before[side] = scores[side] / math.sqrt(max(forms[side, 1], 1.0))
        move, tries, pressure = -1, 0, 0.0
        while True:
            # One proposal seldom finds the right bin for a row whose cells are far too full.
            tries = tries + 1 if pressure > _PRESSED and tries < most_tries else 1
            move, pressure = move + (tries == 1), 0.0
            if move == len(moves):
                break
            side, last = int(np.intp(moves[move, 0])), int(np.intp(moves[move, 1]))
            if last >= sides:
                continue
            swap, rise, donor = last > side, 0.0, 1
            first, middle, end = moves[move, 4], moves[move, 5], moves[move, 6]
            if swap:
                differs = False
                for place in range(moves[move, 2], moves[move, 3]):
                    column = moved[place]
                    if rows[0, column] != rows[1, column]:
                        at, width, differs = columns[column, 0], columns[column, 1], True
                        line = columns[column, 2] + width * rows[1, column]
                        of = columns[column, 2] + width * rows[0, column]
                        for k in range(width):
                            summed[tables[at + k]] += offsets[line + k] - offsets[of + k]
                if not differs:
                    continue
                for k in range(first, end):
                    shifts[k], summed[tables[k]] = summed[tables[k]], 0
            else:
                column, donor = moved[moves[move, 2]], 2
                for k in range(middle, end):
                    pressure += energy[cells[side, tables[k]], 0]
                old, new = rows[side, column], menus[column, int(rng.random() * menus.shape[1])]
                if new == old:
                    continue
                rows[2, column], rise = new, log_menus[column, new] - log_menus[column, old]
                line = columns[column, 2] + columns[column, 1] * new - first
                of = columns[column, 2] + columns[column, 1] * old - first
                for k in range(first, end):
                    shifts[k] = offsets[line + k] - offsets[of + k]
            for k in range(first, end):
                if k == middle and rise > _HOPELESS:
                    break
                shift, here = shifts[k], cells[side, tables[k]]
                to = np.uint32(here + shift)
                step = energy[to, 0] - energy[here, 0] + (energy[to, 1] + energy[here, 1]) * half
                if swap:
                    there = cells[1, tables[k]]
                    back = np.uint32(there - shift)
                    step += energy[back, 0] - energy[there, 0]
                    step += (energy[back, 1] + energy[there, 1]) * half
                    step *= np.float32(to != there)
                rise += step * np.float32(shift != 0)
            count = 0
            if size and rise <= 2 * _HOPELESS:
                for place in range(moves[move, 2], moves[move, 3]):
                    for i in range(firsts[moved[place]], firsts[moved[place] + 1]):
                        changed[count] = i
                        steps[count] = values[i, rows[donor, moved[place]]] - scores[side, i]
                        count += 1
                for own in range(side, last + 1):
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
            for own in range(side, last + 1):
                for k in range(first, end):
                    shift, here = shifts[k], cells[own, tables[k]]
                    to = np.uint32(here + shift if own == side else here - shift)
                    cells[own, tables[k]] = to
                    energy[here, 0] -= energy[here, 1]
                    energy[to, 0] += energy[to, 1]
                for k in range(count):
                    i, step = changed[k], steps[k] * (1 if own == side else -1)
                    scores[own, i] += step
                    forms[own, 0], forms[own, 1] = tried[own, 0], tried[own, 1]
                    for j in range(size):
                        fields[own, j] += step * force[i, j]
            for place in range(moves[move, 2], moves[move, 3]):
                column = moved[place]
                rows[side, column], rows[donor, column] = rows[donor, column], rows[side, column]
        for side in range(sides):
            for column in range(len(columns)):
                codes[order[turn + side], column] = rows[side, column]
            for table in range(cliques, len(starts)):
                counts[cells[side, table] - starts[cliques]] += 1
            shrink = 1 / max(forms[side, 1], 1.0)
            for i in range(size):
                now, was = scores[side, i] * shrink, before[side, i]
                for j in range(size):
                    force[i, j] += stiffness[i, j] * (now * scores[side, j] - was * before[side, j])


@compiled
def _score(
    row: Codes,
    firsts: NDArray[np.intp],
    values: Floats,
    force: Floats,
    scores: Floats,
    field: Floats,
    form: Floats,
) -> None:
    """Fill in a row's `scores`, the `field` that `force` times them gives, and its `form`."""
    field[:], form[:] = 0, 0
    for column in range(len(row)):
        for i in range(firsts[column], firsts[column + 1]):
            scores[i] = score = values[i, row[column]]
            for j in range(len(field)):
                field[j] += score * force[i, j]
    for i in range(len(field)):
        form[0] += scores[i] * field[i] / 2
        form[1] += scores[i] ** 2
