"""What the curator decides about a release."""

from dataclasses import dataclass
from fractions import Fraction
from numbers import Integral

from cortec.errors import CortecError, quoted
from cortec.limits import FLOOR
from cortec.privacy.budget import Budget, exact
from cortec.release.model import Method, Release


@dataclass(frozen=True)
class Settings:
    budget: Budget
    method: Method = "linked"
    floor: int = FLOOR
    alpha: Fraction = Fraction(1, 5)
    """Method `paper`: the share of the budget for the levels."""
    gamma: Fraction = Fraction(1, 50)
    """Method `paper`: the share of the budget for the cohorts' sizes."""
    extends: Release | None = None
    """The release that `budget` is added to."""
    joint: bool = False
    """Whether `budget` covers the schema's discovery too."""

    @classmethod
    def of(
        cls,
        epsilon: float,
        delta: float,
        method: str,
        floor: int,
        alpha: float | None,
        gamma: float | None,
    ) -> "Settings":
        """Check and convert the settings that a user gave."""
        if method not in ("linked", "paper"):
            raise CortecError(f"There is no method {quoted(method)}. Choose linked or paper.")
        if not isinstance(floor, Integral) or not 1 <= floor <= 10**9:
            raise CortecError(f"The floor is a whole number of rows, 1 or more, not {floor}.")
        if method == "linked" and (alpha, gamma) != (None, None):
            raise CortecError("alpha and gamma belong to method paper; linked sets its own shares.")
        for name, share in (("alpha", alpha), ("gamma", gamma)):
            if share is not None and not 0.001 <= share <= 0.9:
                raise CortecError(f"{name} is a share from 0.001 to 0.9, not {share}.")
        return cls(
            Budget.of(epsilon, delta),
            "linked" if method == "linked" else "paper",
            int(floor),
            cls.alpha if alpha is None else exact(alpha),
            cls.gamma if gamma is None else exact(gamma),
        )
