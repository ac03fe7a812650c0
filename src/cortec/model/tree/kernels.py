"""The compiled inner loops that draw rows from a junction tree."""

import numpy as np
from numpy.typing import NDArray

from cortec.compiled import compiled
from cortec.model.numeric import TINY, Floats
from cortec.schema.partition import Index

_DECK = 31  # a prime, so that any stride deals every card


@compiled
def deal(
    chances: Floats, group_of_cell: Index, group_of_row: Index, offsets: Floats, luck: Floats
) -> Index:
    """For each row, a cell of its own group, by systematic sampling within the group.

    Each group has a deck with one card for each of its rows. A cell gets its expected number of
    cards, rounded up or down, and each row takes a card at random. `offsets` has a uniform random
    number for each group, and `luck` has one for each row.
    """
    rows, cards = np.zeros(len(offsets), np.intp), np.zeros(len(offsets), np.intp)
    mass, last, reached = np.zeros(len(offsets)), np.full(len(offsets), -1), offsets.copy()
    for group in group_of_row:
        rows[group] += 1
    for cell, group in enumerate(group_of_cell):
        if chances[cell] > TINY:
            mass[group], last[group] = mass[group] + chances[cell], cell
    firsts, decks = np.zeros(len(rows), np.intp), np.empty(len(luck), np.intp)
    for group in range(1, len(rows)):
        firsts[group] = firsts[group - 1] + rows[group - 1]
    for cell, group in enumerate(group_of_cell):
        if rows[group] and chances[cell] > TINY:
            # The last cell fills the deck, whatever the rounding error.
            reached[group] += (chances[cell] / mass[group] + (cell == last[group])) * rows[group]
            while cards[group] < min(int(reached[group]), rows[group]):
                decks[firsts[group] + cards[group]] = cell
                cards[group] += 1
    drawn = np.empty(len(luck), np.intp)
    for row, group in enumerate(group_of_row):
        if not cards[group]:
            raise ValueError("a row lies in a group that has no chance")
        taken = firsts[group] + int(luck[row] * cards[group])
        cards[group] -= 1
        drawn[row], decks[taken] = decks[taken], decks[firsts[group] + cards[group]]
    return drawn


@compiled
def draw_given(
    cliques: Index,
    bounds: Index,
    cells: Index,
    chances: Floats,
    inputs: Index,
    above: Index,
    values: Floats,
    starts: Index,
    into: Index,
    slots: int,
    rng: np.random.Generator,
    drawn: NDArray[np.int32],
    possible: NDArray[np.bool_],
) -> None:
    """Fill `drawn` with a cell of each clique, for each copy of each row, given its context.

    `conditional.py` lays out the arguments.
    A line of `cliques` is (parent, its message's first slot or -1, groups, inputs of a cell, and
    its starts in `bounds`, `inputs` and `above`). A group is the cells that share a separator cell,
    which lie between two `bounds`, and `above` gives the group for each cell of the parent.
    Factor f multiplies the run of slots `into[f]` by the `values` from `starts[f, row]` on.

    Each group deals its luck from a deck of evenly spaced numbers, which takes out most sampling
    error. Decks are shuffled apart, or else independent columns would move together.
    """
    rows, block = len(possible), 64  # rows at once, which the processor takes several at a time
    copies = drawn.shape[1] // max(rows, 1)
    held, product = np.empty((slots, block)), np.empty(block)
    reached = np.empty((len(cells), block))  # the running sum of a group's chances, for each row
    decks, offsets = np.zeros((len(bounds), 3), np.int64), rng.random(len(bounds))
    for first in range(0, rows, block):
        count = min(block, rows - first)
        held.fill(1)
        for factor in range(len(into)):
            for row in range(count):
                for k in range(into[factor, 1]):
                    held[into[factor, 0] + k, row] *= values[starts[factor, first + row] + k]
        for clique in range(len(cliques) - 1, -1, -1):
            _, out, groups, width, at, at_inputs, _ = cliques[clique]
            for group in range(groups if width or not first else 0):
                low, high = bounds[at + group], bounds[at + group + 1]
                for cell in range(low, high):
                    chance = chances[cell]
                    for row in range(count):
                        product[row] = chance
                    for k in range(width):
                        slot = inputs[at_inputs + (cell - bounds[at]) * width + k]
                        for row in range(count):
                            product[row] *= held[slot, row]
                    if cell > low:
                        for row in range(count):
                            product[row] += reached[cell - 1, row]
                    for row in range(count):
                        reached[cell, row] = product[row]
                for row in range(count if out >= 0 else 0):
                    held[out + group, row] = product[row] if high > low else 0
        for row in range(count):
            for clique in range(len(cliques)):
                parent, at, at_above = cliques[clique, 0], cliques[clique, 4], cliques[clique, 6]
                for copy in range((first + row) * copies, (first + row + 1) * copies):
                    group = above[at_above + drawn[parent, copy]] if clique else 0
                    low, high = bounds[at + group], bounds[at + group + 1] - 1
                    if high < low or not reached[high, row] > 0:
                        possible[first + row] = False
                        continue
                    deck = at + group  # (cards left, the top card, the stride to the next)
                    if not decks[deck, 0]:
                        decks[deck, 0], decks[deck, 1] = _DECK, int(rng.random() * _DECK)
                        decks[deck, 2] = 1 + int(rng.random() * (_DECK - 1))
                        offsets[deck] = (offsets[deck] + (5**0.5 - 1) / 2) % 1
                    decks[deck, 0] -= 1
                    decks[deck, 1] = (decks[deck, 1] + decks[deck, 2]) % _DECK
                    point = (decks[deck, 1] + offsets[deck]) / _DECK * reached[high, row]
                    while low < high:
                        middle = (low + high) // 2
                        low, high = (
                            (low, middle) if reached[middle, row] > point else (middle + 1, high)
                        )
                    drawn[clique, copy] = cells[low]
