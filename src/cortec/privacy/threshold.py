"""Noisy counts of keys that nobody listed beforehand: only counts that reach a threshold come out.

A person with k rows changes at most k counts, by k in all and so by at most k each. For keys that
others hold too, discrete Laplace noise hides that at epsilon = k / scale. A key that the person
alone holds must not come out at all, and delta bounds the chance that one does: each of at most k
such keys has a count of at most k, so

    delta <= k P(k + noise >= threshold) = k q^(threshold - k) / (1 + q),  q = exp(-1 / scale).

OpenDP 0.16 releases a count that equals its threshold, while its privacy map prices only the
counts above it. So we draw at the threshold, and ask the map about the threshold less one. The
formula above must agree as well, which keeps the price right whatever a later OpenDP does.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import Any

from opendp import domains, measurements, metrics

from cortec.privacy.budget import Budget
from cortec.privacy.costs import Noise
from cortec.privacy.mechanisms import calibrate

MIN_DELTA_PER_ROW = 1e-15  # OpenDP's map works in doubles, and stops falling near 1e-16


@dataclass(frozen=True)
class Threshold:
    noise: Noise
    least: int
    """The lowest noisy count that comes out."""

    @property
    def delta(self) -> float:
        k, scale = self.noise.sensitivity, self.noise.scale
        return k * math.exp((k - self.least) / scale) / (1 + math.exp(-1 / scale))


@lru_cache(maxsize=64)
def calibrate_threshold(budget: Budget, rows: int) -> Threshold:
    """The noise and the lowest threshold within `budget` for a person with that many rows."""
    if budget.delta < rows * MIN_DELTA_PER_ROW:
        raise ValueError("OpenDP cannot price so small a delta.")
    noise = calibrate("discrete_laplace", budget.epsilon, rows)
    low = rows + 1
    high = low + math.ceil(noise.scale * math.log(2 * rows / budget.delta))
    while low < high:
        middle = (low + high) // 2
        if _within(Threshold(noise, middle), budget):
            high = middle
        else:
            low = middle + 1
    threshold = Threshold(noise, high)
    if not _within(threshold, budget):
        raise ValueError("OpenDP does not confirm the price of this threshold.")
    return threshold


def _within(threshold: Threshold, budget: Budget) -> bool:
    k = threshold.noise.sensitivity
    epsilon, delta = keys_measurement(threshold.noise.scale, threshold.least - 1).map((k, k, k))
    return Fraction(epsilon) <= budget.epsilon and max(delta, threshold.delta) <= budget.delta


def keys_measurement(scale: float, least: int) -> Any:
    integers = domains.atom_domain(T="i64")
    distance = metrics.l01inf_distance(metrics.absolute_distance(T="i64"))
    return measurements.make_laplace_threshold(
        domains.map_domain(integers, integers), distance, scale, least
    )
