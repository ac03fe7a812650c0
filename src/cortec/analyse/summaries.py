"""Shares, means, totals and quantiles within groups, each as a sum over rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from cortec.model.numeric import Floats

Rows = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Linear:
    """An estimate, near the stand-in's value: `start`, plus a sum of `influence` over rows."""

    term: str
    start: float
    rows: Rows
    influence: Floats
    """For each of `rows`. It is zero on all others."""
    finish: Callable[[float], float] = float
    """From this scale to the answer's. It never falls."""


def share(term: str, values: Floats, rows: Rows, mass: Floats, weight: Floats) -> Linear:
    found = mean(term, values, rows, mass, weight)
    return replace(found, finish=lambda share: min(max(share, 0.0), 1.0))


def mean(term: str, values: Floats, rows: Rows, mass: Floats, weight: Floats) -> Linear:
    """Each array holds one entry for each of `rows`."""
    size = float(mass @ weight)
    start = float(mass @ (weight * values)) / size
    return Linear(term, start, rows, weight * (values - start) / size)


def total(term: str, values: Floats, rows: Rows, mass: Floats, weight: Floats) -> Linear:
    least = 0.0 if values.min() >= 0 else -np.inf
    start = float(mass @ (weight * values))
    return Linear(term, start, rows, weight * values, lambda found: max(found, least))


def quantile(
    term: str, level: float, values: Floats, rows: Rows, mass: Floats, weight: Floats
) -> Linear:
    """Woodruff's interval: that of the share under the quantile, read back through the rows."""
    order = np.argsort(values, kind="stable")
    reached = np.cumsum((mass * weight)[order]) / (mass @ weight)

    def value_at(share: float) -> float:
        return float(values[order.take(np.searchsorted(reached, share), mode="clip")])

    # Of a heap at the quantile, the nearer edge decides whether the answer moves.
    sides = [
        mean(term, own.astype(float), rows, mass, weight)
        for own in (values < value_at(level), values <= value_at(level))
    ]
    under = min(sides, key=lambda side: abs(side.start - level) + 2 * (not 0 < side.start < 1))
    return Linear(term, level, rows, -under.influence, value_at)
