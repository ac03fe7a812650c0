"""Shares, means, totals, quantiles and survival within a group, with their influence functions."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from cortec.model.numeric import Floats, ratio, sums

Rows = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Linearised:
    """An estimate to first order, as in the delta method.

    It is `plug_in` on the simulated rows, and moves by a row's `influence` for each real row more
    of that kind.
    """

    term: str
    plug_in: float
    rows: Rows
    influence: Floats
    """One entry for each of `rows`. It is zero on all other rows."""
    scale: Callable[[float], float] = float
    """An increasing map to the answer's scale. For a quantile it turns a share into a value."""
    limits: tuple[float, float] = (-np.inf, np.inf)
    step: float = 0.0
    """For a share or a count, how far one more row would move it."""
    overlap: float = 0.0
    """For a coefficient, its collinearity: the R squared of its term on other columns' terms."""

    def finish(self, found: float) -> float:
        return self.bounded(self.scale(found))

    def bounded(self, answer: float) -> float:
        return min(max(answer, self.limits[0]), self.limits[1])


def share(term: str, values: Floats, rows: Rows, mass: Floats, weight: Floats) -> Linearised:
    found = mean(term, values, rows, mass, weight)
    return replace(found, limits=(0.0, 1.0), step=1 / float(mass.sum()))


def count(term: str, values: Floats, rows: Rows, mass: Floats, weight: Floats) -> Linearised:
    found = total(term, values, rows, mass, weight)
    return replace(found, step=float(mass @ weight / mass.sum()))


def mean(term: str, values: Floats, rows: Rows, mass: Floats, weight: Floats) -> Linearised:
    """Each array holds one entry for each of `rows`."""
    size = float(mass @ weight)
    plug_in = float(mass @ (weight * values)) / size
    return Linearised(
        term, plug_in, rows, weight * (values - plug_in) / size, limits=_signed(values)
    )


def total(term: str, values: Floats, rows: Rows, mass: Floats, weight: Floats) -> Linearised:
    plug_in = float(mass @ (weight * values))
    return Linearised(term, plug_in, rows, weight * values, limits=_signed(values))


def _signed(values: Floats) -> tuple[float, float]:
    return 0.0 if values.min() >= 0 else -np.inf, np.inf


def quantile(
    term: str, level: float, values: Floats, rows: Rows, mass: Floats, weight: Floats
) -> Linearised:
    """Woodruff's method: estimate the share under the quantile, then invert the distribution."""
    order = np.argsort(values, kind="stable")
    reached = np.cumsum((mass * weight)[order]) / (mass @ weight)

    def value_at(share: float) -> float:
        return float(values[order.take(np.searchsorted(reached, share), mode="clip")])

    # Where many rows tie at the quantile, the answer moves only once the level passes one end of
    # the tie. The nearer end is the one that matters.
    sides = [
        mean(term, below.astype(float), rows, mass, weight)
        for below in (values < value_at(level), values <= value_at(level))
    ]
    under = min(sides, key=lambda side: abs(side.plug_in - level) + 2 * (not 0 < side.plug_in < 1))
    return Linearised(term, level, rows, -under.influence, value_at)


def survival(
    times: Sequence[float], time: Floats, event: Floats, rows: Rows, mass: Floats, weight: Floats
) -> Iterator[Linearised]:
    """The Kaplan-Meier share without the event after each of `times`.

    A row's influence follows its martingale residual: whether it had the event, less the number of
    events to be expected in the time for which it was followed.
    """
    distinct, at = np.unique(time, return_inverse=True)
    at_risk = sums(at, mass * weight, 0)[::-1].cumsum()[::-1]
    events = sums(at, mass * weight * event, 0)
    left = at_risk - events
    left[left < 1e-9 * at_risk] = 0
    curve, expected = np.cumprod(left / at_risk), np.cumsum(ratio(events / at_risk, left))
    seen = ratio(event, left[at])
    for moment in times:
        last = int(np.searchsorted(distinct, moment, "right")) - 1
        plug_in = float(curve[last]) if last >= 0 else 1.0
        excess = (seen * (at <= last) - expected[np.minimum(at, last)]) * (last >= 0)
        influence, step = -plug_in * weight * excess, 1 / mass.sum()
        yield Linearised(f"{moment:.15g}", plug_in, rows, influence, limits=(0.0, 1.0), step=step)
