"""The kinds of noise, and what each costs at a given scale. Plain arithmetic: nothing is drawn.

One person changes the input of a mechanism by at most `sensitivity`, in the norm below.

| distribution        | adds to          | norm       | cost                           |
|---------------------|------------------|------------|--------------------------------|
| `discrete_laplace`  | every count      | L1         | epsilon = k / scale            |
| `exponential`       | scores, for max  | L-infinity | epsilon = 2 k / scale          |
| `discrete_gaussian` | every count      | L2         | rho = k^2 / (2 scale^2)        |
| `gumbel`            | scores, for max  | L-infinity | rho = (2 k / scale)^2 / 8      |

The factor 2 of a noisy max is there because one person can raise some scores and lower others.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

Distribution = Literal["discrete_laplace", "discrete_gaussian", "exponential", "gumbel"]


@dataclass(frozen=True)
class Noise:
    """Noise and its cost are one object, so that neither can change alone."""

    distribution: Distribution
    scale: float
    sensitivity: int

    @property
    def concentrated(self) -> bool:
        """Whether the cost is a rho of zCDP rather than a pure epsilon."""
        return self.distribution in ("discrete_gaussian", "gumbel")

    @property
    def cost(self) -> Fraction:
        ratio = self.sensitivity / Fraction(self.scale)
        if self.concentrated:
            return ratio**2 / 2
        return 2 * ratio if self.distribution == "exponential" else ratio

    @property
    def variance(self) -> float:
        """Of the noise on one count. For a Gaussian, scale^2 is a tight upper bound."""
        if self.concentrated:
            return self.scale**2
        return 2 * math.exp(-1 / self.scale) / math.expm1(-1 / self.scale) ** 2


def nominal(distribution: Distribution, cost: Fraction, sensitivity: int) -> Noise:
    """The noise that costs about `cost`. Good for planning; only `calibrate` is safe to draw."""
    at_one = Noise(distribution, 1.0, sensitivity)
    ratio = float(at_one.cost / cost)
    return Noise(distribution, math.sqrt(ratio) if at_one.concentrated else ratio, sensitivity)
