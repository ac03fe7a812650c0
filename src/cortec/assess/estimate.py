"""Figures with their sampling error, and when one counts as a sign of leakage."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from cortec.privacy.budget import Budget

FALSE_ALARM = 1e-4  # of one check, so that all six cry wolf under once in 1,000 runs

Finding = Literal["leak", "no leak found", "uninformative"]

_95_PERCENT = NormalDist().inv_cdf(0.975)
_BEYOND_CHANCE = NormalDist().inv_cdf(1 - FALSE_ALARM)


@dataclass(frozen=True)
class Interval:
    """An estimate, with the ends of its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Estimate:
    value: float
    error: float
    """The standard error."""

    def interval(self, least: float, most: float) -> Interval:
        reach = _95_PERCENT * self.error
        return Interval(self.value, max(least, self.value - reach), min(most, self.value + reach))

    def exceeds(self, chance: float) -> bool:
        return self.value - chance > _BEYOND_CHANCE * self.error


def finding(*, on_rows: bool, on_control: bool) -> Finding:
    """A check that misses its control would miss a real leak too, so its silence is no pass."""
    if on_rows:
        return "leak"
    return "no leak found" if on_control else "uninformative"


def advantage(members: NDArray[np.floating], others: NDArray[np.floating]) -> Estimate:
    """2 AUC - 1 for scores that are meant to be higher for members, with DeLong's error."""
    wins, losses = _placements(members, others), _placements(others, members)
    # One imagined best and worst score on each side keep the error above zero where scores all
    # tie, as they do when nothing matches exactly.
    variance = sum(np.append(side, [0, 1]).var(ddof=1) / len(side) for side in (wins, losses))
    return Estimate(float(2 * wins.mean() - 1), 2 * math.sqrt(variance))


def permitted_advantage(claim: Budget) -> float:
    """The most that 2 AUC - 1 can be, for any attack on an (epsilon, delta)-private output.

    The guarantee keeps an ROC curve under the lines from (0, delta) with slope e^epsilon, and to
    (1 - delta, 1) with slope e^-epsilon. This is the area under them.
    """
    return 1 - float(1 - claim.delta) ** 2 * (1 - math.tanh(claim.epsilon / 2))


def _placements(scores: NDArray[np.floating], rivals: NDArray[np.floating]) -> NDArray[np.float64]:
    """The share of rivals that each score beats, a tie counting half."""
    ordered = np.sort(rivals)
    beaten = np.searchsorted(ordered, scores, "left") + np.searchsorted(ordered, scores, "right")
    return beaten / (2 * len(rivals))
