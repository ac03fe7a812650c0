"""The inner loop of editing rows, compiled."""

import numpy as np
from numpy.typing import NDArray

from cortec.compiled import compiled
from cortec.model.junction import Codes, Floats

Ints = NDArray[np.int32]


@compiled
def revise_column(
    column: int,
    codes: Codes,
    classes: Ints,
    proposed: Codes,
    luck: Floats,
    cliques: Ints,
    steps: Ints,
    cells: Ints,
    log_model: Floats,
    place_of_bin: Ints,
    places: Ints,
    pairs: Floats,
    singles: Floats,
    temperature: float,
) -> None:
    """One Metropolis step on one column of every row.

    A row takes its `proposed` bin if the gain in log-probability, less the rise in distance over
    `temperature`, beats its `luck`. `cells[row]` is the row's cell in each clique, and a bin moves
    it by `steps` in each of `cliques`. `places[row]` is its place on each column's view.
    `pairs[class, i, j]` and `singles[class, bin]` hold (excess, weight), with everyone as a last
    class.
    """
    everyone = len(singles) - 1
    for row in range(len(codes)):
        old, new = codes[row], proposed[row]
        if old == new:
            continue
        gain = -luck[row]
        for k in range(len(cliques)):
            cell = cells[row, cliques[k]]
            gain += log_model[cell + steps[k, new] - steps[k, old]] - log_model[cell]
        if gain == -np.inf:
            continue
        here, there = place_of_bin[old], place_of_bin[new]
        change = 0.0
        for group in (classes[row], np.int32(everyone)):
            change += singles[group, old, 1] * (1 - 2 * singles[group, old, 0])
            change += singles[group, new, 1] * (1 + 2 * singles[group, new, 0])
            if here != there:
                for other in places[row]:
                    change += pairs[group, here, other, 1] * (1 - 2 * pairs[group, here, other, 0])
                    change += pairs[group, there, other, 1] * (
                        1 + 2 * pairs[group, there, other, 0]
                    )
        if gain * temperature <= change:
            continue
        for k in range(len(cliques)):
            cells[row, cliques[k]] += steps[k, new] - steps[k, old]
        for group in (classes[row], np.int32(everyone)):
            singles[group, old, 0] -= 1
            singles[group, new, 0] += 1
            for other in places[row]:
                pairs[group, here, other, 0] -= 1
                pairs[group, other, here, 0] -= 1
                pairs[group, there, other, 0] += 1
                pairs[group, other, there, 0] += 1
        codes[row], places[row, column] = new, there
