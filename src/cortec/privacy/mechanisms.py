"""OpenDP's integer mechanisms, built and priced. Nothing is drawn here.

`calibrate` accepts a scale only once OpenDP's own privacy map, at the distance of a whole person,
and our exact arithmetic both put its cost within the budget.
"""

import math
from fractions import Fraction
from functools import lru_cache
from typing import Any

# Not `opendp.prelude`, which imports scikit-learn and Polars where they are installed.
from opendp import combinators, domains, measurements, measures, metrics
from opendp.mod import enable_features

from cortec.privacy.budget import Budget
from cortec.privacy.costs import Distribution, Noise, nominal

enable_features("contrib")


@lru_cache(maxsize=1024)
def calibrate(distribution: Distribution, cost: Fraction, sensitivity: int) -> Noise:
    """The least noise that costs at most `cost` when one person moves the input that far."""
    noise = nominal(distribution, cost, sensitivity)
    while noise.cost > cost or Fraction(measurement(noise).map(sensitivity)) > cost:
        noise = Noise(distribution, math.nextafter(noise.scale, math.inf), sensitivity)
    return noise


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
    profile = combinators.make_zCDP_to_approxDP(measurement(noise)).map(1)
    return Fraction(profile.epsilon(math.nextafter(float(delta), 0)))


@lru_cache(maxsize=1024)
def measurement(noise: Noise) -> Any:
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
