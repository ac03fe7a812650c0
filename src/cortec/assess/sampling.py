"""Taking some of a table's rows."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from cortec.errors import CortecError
from cortec.tables.code.rows import Rows


def check_seed(seed: int) -> None:
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise CortecError(f"--seed is a whole number from 0 up, not {seed!r}.")


def size(rows: Rows) -> int:
    return int(rows.codes.shape[1])


def take(rows: Rows, places: NDArray[np.intp] | slice) -> Rows:
    weights = None if rows.weights is None else rows.weights[places]
    return Rows(rows.codes[:, places], rows.numbers[:, places], None, rows.outside, weights)


def by_weight(rows: Rows, times: float, seed: int) -> Rows:
    """Rows of equal weight, `times` as many, that stand for the same population."""
    if rows.weights is None or not np.ptp(rows.weights):
        return rows
    rng, n = np.random.default_rng(seed), max(round(times * size(rows)), 1)
    order = rng.permutation(size(rows))
    reached = np.cumsum(rows.weights[order]) / rows.weights.sum()
    picked = order[np.searchsorted(reached[:-1], (np.arange(n) + rng.random()) / n, "right")]
    return replace(take(rows, rng.permutation(picked)), weights=None)


def thinned(rows: Rows, seed: int) -> Rows:
    """As `by_weight`, with so few rows that next to none is there twice."""
    if rows.weights is None:
        return rows
    return by_weight(
        rows, float(rows.weights.mean() / (np.quantile(rows.weights, 0.99) or 1)), seed
    )


def at_most(rows: Rows, most: int, rng: np.random.Generator) -> Rows:
    """A random sample of `most` rows, or all of them where there are no more."""
    return rows if size(rows) <= most else take(rows, rng.choice(size(rows), most, replace=False))


def joined(first: Rows, second: Rows) -> Rows:
    codes = np.hstack([first.codes, second.codes])
    numbers = np.hstack([first.numbers, second.numbers])
    weights = None
    if first.weights is not None and second.weights is not None:
        weights = np.concatenate([first.weights, second.weights])
    return Rows(codes, numbers, None, first.outside, weights)
