"""One release's budget, and the noise that a share of it buys."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from cortec.privacy import mechanisms
from cortec.privacy.budget import Budget
from cortec.privacy.costs import Distribution, Noise, nominal


@dataclass(frozen=True)
class Allowance:
    total: Fraction
    """An epsilon, or a rho if `concentrated`."""
    concentrated: bool
    rows_per_person: int

    @classmethod
    def of(cls, budget: Budget, rows_per_person: int) -> "Allowance":
        if budget.delta:
            return cls(mechanisms.rho_within(budget), True, rows_per_person)
        return cls(budget.epsilon, False, rows_per_person)

    def reaching(self, reach: int) -> "Allowance":
        """The same budget, for an input that one person can move as far as `reach` rows would."""
        return replace(self, rows_per_person=reach)

    def split(self, weights: Sequence[int]) -> list["Allowance"]:
        """Parts in these proportions, which sum to this one exactly."""
        return [replace(self, total=self.total * weight / sum(weights)) for weight in weights]

    def for_counts(self, share: Fraction) -> Noise:
        return mechanisms.calibrate(self._on_counts, share * self.total, self.rows_per_person)

    def for_max(self, share: Fraction) -> Noise:
        kind: Distribution = "gumbel" if self.concentrated else "exponential"
        return mechanisms.calibrate(kind, share * self.total, self.rows_per_person)

    def deviation(self, share: float | Fraction) -> float:
        """For planning: the standard deviation of the noise on a count, at this share."""
        cost = Fraction(share) * self.total
        variance = nominal(self._on_counts, cost, self.rows_per_person).variance
        return max(float(variance**0.5), 1e-3)  # it underflows at a huge epsilon, and is a divisor

    @property
    def _on_counts(self) -> Distribution:
        return "discrete_gaussian" if self.concentrated else "discrete_laplace"
