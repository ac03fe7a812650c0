"""Which pairs of columns have lost the most of their real dependence."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from cortec.limits import MAX_TABLE_CELLS
from cortec.schema.axis import Axes, cell_count
from cortec.schema.cells import cell_counts
from cortec.tables.code.coding import Codes

_LISTED = 6  # enough to show a pattern, and few enough for one screen
_CLEAR = 5.0  # deviations of chi-square, since thousands of pairs may be tried
_SMALL_CELL = 5.0  # rows added to each expected count, so that a few rare rows decide nothing


@dataclass(frozen=True)
class LostPair:
    columns: tuple[str, str]
    strength: float
    """The real dependence, as Cramér's V, less what chance would give."""
    lost: float
    """The share of it that the synthetic rows lack. Over 1, they have its opposite."""


def worst_pairs(axes: Axes, real: Codes, made: Codes) -> tuple[LostPair, ...]:
    """A faint dependence that has vanished comes before a strong one that has faded a little."""
    pairs = (pair for pair in combinations(axes, 2) if cell_count(pair) <= MAX_TABLE_CELLS)
    found = [one for pair in pairs if (one := _lost(pair, real, made)) and one.lost > 0]
    return tuple(sorted(found, key=lambda one: -one.strength * one.lost**2)[:_LISTED])


def _lost(pair: Axes, real: Codes, made: Codes) -> LostPair | None:
    rows = real.shape[1]
    first, second = (cell_counts(codes, pair) / codes.shape[1] for codes in (real, made))
    apart, made_apart = (np.outer(own.sum(axis=1), own.sum(axis=0)) for own in (first, second))
    weight = 1 / (apart + _SMALL_CELL / rows)
    by_chance = (weight * apart * np.outer(1 - first.sum(axis=1), 1 - first.sum(axis=0))).sum()
    excess = (weight * (first - apart) ** 2).sum() - by_chance / rows
    # For a column of one value, rounding can leave `by_chance` just under zero.
    if excess * rows <= _CLEAR * (np.sqrt(2 * max(by_chance, 0)) + 1):
        return None
    # Chance is in the real rows alone, unless the others copy them, and so is not in the product.
    kept = (weight * (first - apart) * (second - made_apart)).sum() / excess
    held = min(np.count_nonzero(first.sum(axis=side)) for side in (0, 1))
    strength = np.sqrt(excess / max(held - 1, 1))
    return LostPair((pair[0].name, pair[1].name), float(strength), float(1 - kept))
