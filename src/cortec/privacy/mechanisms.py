"""The only door to randomness that protects anyone: OpenDP's integer mechanisms.

OpenDP adds the noise to the integers themselves with exact samplers, fed by the operating system.
Nothing here takes a seed. `calibrate` accepts a scale only once OpenDP's own privacy map, at the
distance of a whole person, and our exact arithmetic both put its cost within the budget.
"""

import math
from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Not `opendp.prelude`, which imports scikit-learn and Polars where they are installed.
from opendp import combinators, domains, measurements, measures, metrics
from opendp.mod import enable_features

from cortec.privacy.budget import Budget
from cortec.privacy.noise import Distribution, Noise, nominal

enable_features("contrib")


@lru_cache(maxsize=1024)
def calibrate(distribution: Distribution, cost: Fraction, sensitivity: int) -> Noise:
    """The least noise that costs at most `cost` when one person moves the input that far."""
    noise = nominal(distribution, cost, sensitivity)
    while noise.cost > cost or Fraction(_measurement(noise).map(sensitivity)) > cost:
        noise = Noise(distribution, math.nextafter(noise.scale, math.inf), sensitivity)
    return noise


def noisy_counts(noise: Noise, counts: NDArray[np.int64]) -> NDArray[np.int64]:
    """Every count plus its own draw of discrete noise."""
    return np.array(_invoke(noise, counts), dtype=np.int64).reshape(counts.shape)


def noisy_max(noise: Noise, scores: NDArray[np.int64]) -> int:
    """The place of the highest score after noise. The noisy scores are never seen."""
    return int(_invoke(noise, scores))


@lru_cache(maxsize=64)
def rho_within(budget: Budget) -> Fraction:
    """The largest rho of zCDP, to 13 digits, that OpenDP converts to within `budget`."""
    low, high = 0.0, 2 * float(budget.epsilon) + 1
    while high - low > 1e-13 * high:
        middle = (low + high) / 2
        if epsilon_of(Fraction(middle), budget.delta) <= budget.epsilon:
            low = middle
        else:
            high = middle
    return Fraction(low)


def epsilon_of(rho: Fraction, delta: Fraction) -> Fraction:
    """OpenDP's epsilon at `delta` for rho-zCDP. Each rounding errs towards a larger epsilon."""
    # OpenDP converts measurements, not numbers, so build one that costs no less than rho.
    noise = nominal("discrete_gaussian", rho, 1)
    while noise.cost < rho:
        noise = Noise(noise.distribution, math.nextafter(noise.scale, 0), 1)
    profile = combinators.make_zCDP_to_approxDP(_measurement(noise)).map(1)
    return Fraction(profile.epsilon(math.nextafter(float(delta), 0)))


def _invoke(noise: Noise, values: NDArray[np.int64]) -> Any:
    return _measurement(noise)(values.astype(np.int64, casting="safe").ravel().tolist())


@lru_cache(maxsize=1024)
def _measurement(noise: Noise) -> Any:
    integers = domains.vector_domain(domains.atom_domain(T="i64"))
    if noise.distribution == "discrete_laplace":
        return measurements.make_laplace(integers, metrics.l1_distance(T="i64"), noise.scale)
    if noise.distribution == "discrete_gaussian":
        return measurements.make_gaussian(integers, metrics.l2_distance(T="i64"), noise.scale)
    measure = (
        measures.zero_concentrated_divergence() if noise.concentrated else measures.max_divergence()
    )
    distance = metrics.linf_distance(T="i64", monotonic=False)
    return measurements.make_noisy_max(integers, distance, measure, noise.scale)
