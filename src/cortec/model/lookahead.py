"""Which values keep the rules, when a row is drawn one column at a time.

A value may break no rule by itself, and still leave a later column with no value that does. So each
column is drawn only from the values with which the rest of the row can be completed.
"""

from collections.abc import Sequence
from copy import copy
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from cortec.errors import CortecError
from cortec.model.junction import Codes, Model
from cortec.model.tree import Tree
from cortec.schema.axis import Axes, Axis
from cortec.schema.cells import breaks_a_rule
from cortec.schema.resolve import Layout

_REMEMBERED = 4_096  # sets of rules in force. Real schemas give a few dozen.


class Lookahead:
    """For drawing the first of the columns `undrawn`, when a row has all but those."""

    def __init__(self, layout: Layout, undrawn: Sequence[int]) -> None:
        self._layout, self._column = layout, undrawn[0]
        # Each rule is split into the part that a row has already, and the part that is to come.
        split = [
            (
                tuple(axis for axis in rule if axis.column not in undrawn),
                tuple(axis for axis in rule if axis.column in undrawn),
            )
            for rule in layout.rules
        ]
        self._now = [rule for rule in split if _columns(rule[1]) == {self._column}]
        later = [rule for rule in split if _columns(rule[1]) - {self._column}]
        # Only the rules that a chain of undrawn columns joins to this one can bear on it.
        reached = {self._column}
        while joining := [rule for rule in later if _straddles(rule[1], reached)]:
            reached.update(*(_columns(coming) for _, coming in joining))
        self._later = [rule for rule in later if _columns(rule[1]) <= reached]
        self._completable = lru_cache(_REMEMBERED)(self._solve)

    def allowed(self, places: Axis, codes: Codes) -> NDArray[np.bool_]:
        """By (place, row). `places` is an axis of the column that is as fine as its rules."""
        bins = [group[0] for group in places.groups]
        found = np.ones((places.size, codes.shape[1]), np.bool_)
        for known, (own,) in self._now:
            found[np.ix_(np.take(own.group_of, bins) == 1, breaks_a_rule(codes, [known]))] = False
        if self._later and codes.shape[1]:
            in_force = np.column_stack([breaks_a_rule(codes, [known]) for known, _ in self._later])
            sets = in_force.view(f"V{len(self._later)}").ravel()
            distinct, which = np.unique(sets, return_inverse=True)
            by_set = np.array([self._completable(own.tobytes())[bins] for own in distinct])
            found &= by_set.T[:, which]
        return found

    def _solve(self, in_force: bytes) -> NDArray[np.bool_]:
        """For each bin of the column, whether the later columns can keep the rules in force."""
        rest, axis = copy(self._layout), self._layout.axes[self._column]
        rest.rules = tuple(rule for (_, rule), on in zip(self._later, in_force, strict=True) if on)
        columns = {self._column}.union(*map(_columns, rest.rules))
        rest.axes = tuple(own for own in rest.axes if own.column in columns)
        try:
            return Model(Tree(rest, [])).table((axis,)) > 0
        except CortecError:  # these rules leave no row possible
            return np.zeros(axis.size, np.bool_)


def _columns(axes: Axes) -> set[int]:
    return {axis.column for axis in axes}


def _straddles(axes: Axes, columns: set[int]) -> bool:
    return 0 < len(_columns(axes) & columns) < len(axes)
