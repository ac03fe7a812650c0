"""How method `linked` shares its budget out, from the schema and a public number of rows."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from cortec.privacy.allowance import Allowance
from cortec.schema.axis import Axes, cell_count
from cortec.schema.resolve import Layout

TOTAL = Fraction(1, 100)
"""The share of the first table, whose noisy total sets all the others."""

_GRAIN = 10**6
# The share of links when there are very many. The rest goes to histograms, which students need.
_MOST_LINKING = 0.66
_CHOOSING = 0.16  # of the links' share
# The best of a column's links moves about this much of its pair table, in L1.
_LINK_STRENGTH = 0.14
_MOST_LINKS = 250


@dataclass(frozen=True)
class Shares:
    """Parts of the whole budget. With `TOTAL` they sum to one."""

    links: int
    """How many links to choose."""
    histograms: Fraction
    gate: Fraction
    cohorts: Fraction
    levels: Fraction
    named_links: Fraction
    choosing: Fraction
    chosen_links: Fraction


def linked_shares(layout: Layout, allowance: Allowance, rows: float) -> Shares:
    links = _affordable_links(layout, allowance, rows)
    named = len(layout.links)
    width = max(len(layout.features), 1)
    # Links measure their columns again, so the more there are, the less histograms need.
    linking = _MOST_LINKING * (links + named) / (links + named + width / 4)
    cohorts = 0.3 if layout.cohorts else 0.0
    levels = 0.0 if not layout.target else min(0.08 * len(layout.levels), 0.2) or 0.04
    chosen = linking * links / (links + named) if links else 0.0
    weights = [
        1 - linking,
        0.02 if layout.cohorts else 0.0,
        cohorts,
        levels,
        linking * named / (links + named) if named else 0.0,
        chosen * _CHOOSING,
        chosen * (1 - _CHOOSING),
    ]
    return Shares(links, *apportion(1 - TOTAL, weights))


def _affordable_links(layout: Layout, allowance: Allowance, rows: float) -> int:
    """Links are added until the next would bring less than the noise that it adds to the rest.

    The strength of the k-th best link falls about as width / k, and its noise grows with k.
    """
    sizes = [min(axis.size, 12) for axis in layout.features if axis.size > 1]
    if len(sizes) < 2:
        return 0
    cells = statistics.geometric_mean(sizes) ** 2
    most = min(math.comb(len(sizes), 2), 3 * len(sizes), _MOST_LINKS)
    links = 0
    while links < most:
        noise = cells * allowance.deviation(0.5 / (links + 1)) / rows
        if noise > _LINK_STRENGTH * len(sizes) / (links + 1):
            break
        links += 1
    return links


def by_size(total: Fraction, tables: Sequence[Axes], allowance: Allowance) -> list[Fraction]:
    """Shares that minimise the summed absolute noise of these tables."""
    power = 2 / 3 if allowance.concentrated else 1 / 2
    return apportion(total, [cell_count(axes) ** power for axes in tables])


def apportion(total: Fraction, weights: Sequence[float]) -> list[Fraction]:
    """Exact parts of `total`, in proportion to `weights`."""
    whole = [math.ceil(weight / max(weights) * _GRAIN) for weight in weights]
    return [total * part / sum(whole) for part in whole]
