"""How much measuring each of some tables would improve the model: the input of a noisy max.

A candidate's score is the sum over its cells of max(|true count - model's count| - slack, 0).
The slack stands for the noise that measuring would add. All are integers.
A row lies in one cell of each candidate and moves that term by at most its amount, up or down.
So a person moves a score no further than they move its table, and scores are not monotone.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cortec.curator.count.regridded import Regridded
from cortec.schema.amount import ONE, Amount
from cortec.schema.axis import Axes

Integers = NDArray[np.int64]

_LARGEST = 2**43  # of a public term. A score that wrapped round would move without bound.


@dataclass(frozen=True, eq=False)
class Scoreboard:
    """The candidates and all that their scores depend on but the table. Nothing here is private."""

    candidates: Sequence[Axes]
    expected: Integers
    """The model's counts in all candidates' cells, end to end."""
    slack: Integers
    """For each of those cells."""
    amount: Amount = ONE
    """What a row adds to its cell of each candidate."""


def count_candidates(counter: Regridded, board: Scoreboard, known: dict[Axes, Integers]) -> None:
    """Add to `known` the tables that it lacks. One that another splits further is not counted."""
    new = [axes for axes in board.candidates if axes not in known]
    wider = {axes[:-1]: axes for axes in new}
    counted = [axes for axes in new if axes not in wider]
    found = counter.count(counted, [board.amount] * len(counted)) if counted else []
    known.update(zip(counted, found, strict=True))
    for axes in sorted(wider.keys() & set(new), key=len, reverse=True):
        known[axes] = known[wider[axes]].sum(axis=-1)


def scores(board: Scoreboard, exact: dict[Axes, Integers]) -> Integers:
    tables = [exact[axes].ravel() for axes in board.candidates]
    public = (board.expected, board.slack)
    expected, slack = (x.astype(np.int64).clip(-_LARGEST, _LARGEST) for x in public)
    gain = np.maximum(np.abs(np.concatenate(tables) - expected) - slack, 0)
    return np.asarray(np.add.reduceat(gain, np.cumsum([0, *map(len, tables[:-1])])))
