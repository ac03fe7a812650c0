"""How method `linked` shares its budget out, from the schema and a public number of rows."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from cortec.model.distribution import MANY_COHORTS
from cortec.privacy.allowance import Allowance
from cortec.schema.axis import Axes, cell_count
from cortec.schema.grid import room_in_bins
from cortec.schema.resolve import Layout

TOTAL = Fraction(1, 100)
"""The share of the first table, whose noisy total sets all the others."""

SMALL_LINK = Fraction(2, 5)
"""What a small link gets, against any other."""

_GRAIN = 10**6
# The share of links when there are very many, with a target and without. The rest goes to
# histograms, which students need.
_MOST_LINKING = {True: 0.8, False: 0.92}
_CHOOSING = 0.16  # of the share of links, or of crossings
_CHOOSING_CROSSINGS = 0.08  # under zCDP, where a choice is cheap
_LINK_STRENGTH = 0.14  # in L1, how far the best of a column's links moves its pair table
_MOST_LINKS, _MOST_CROSSINGS = 250, 120
_NAMED_TABLE = 3  # links' worth of budget, since the curator says that it matters

# The rest are rows over the noise on a count. Pairs are for zCDP, and for pure epsilon.
_EACH_CROSSING = {True: 45, False: 112}  # that each further crossing needs
_FULL_TREE = {True: 600, False: 4_000}  # at which crossings get half of their largest share
_FAINTEST_DETAIL, _CLEAR_DETAIL = 120, 1_000  # between these, details get their largest share

_MOST_DETAIL = 0.16

_WEIGHTED = 0.2  # for a survey's weighted tables: more takes as much from links as it gives
_LEAST_CROSSING, _MOST_CROSSING = 0.3, 0.85  # a smaller share gains less than it takes from links


@dataclass(frozen=True)
class Shares:
    """Parts of the whole budget. With `TOTAL` they sum to one."""

    links: int
    """How many links to choose."""
    small_links: int
    """How many more to choose among small tables, whose dependence the large ones outshout."""
    crossing_count: int
    detailed: tuple[int, ...]
    """The columns to count inside their bins."""
    histograms: Fraction
    gate: Fraction
    cohorts: Fraction
    levels: Fraction
    named_links: Fraction
    choosing: Fraction
    chosen_links: Fraction
    choosing_crossings: Fraction
    crossings: Fraction
    details: Fraction
    weighted: Fraction


def linked_shares(layout: Layout, allowance: Allowance, rows: float) -> Shares:
    count, crossing = _affordable_crossings(layout, allowance, rows)
    links = _affordable_links(layout, allowance, rows, 1 - crossing)
    small = min(links // 3, len(layout.features) // 2)
    links -= small // 2
    named = len(layout.links) + _NAMED_TABLE * len(layout.tables)
    width = max(len(layout.features), 1)
    # Links measure their columns again, so the more there are, the less histograms need.
    linking = _MOST_LINKING[bool(layout.target)] * (links + named) / (links + named + width / 4)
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
    choosing = _CHOOSING_CROSSINGS if allowance.concentrated else _CHOOSING
    weights = [weight / sum(weights) * (1 - crossing) for weight in weights]
    weights += [crossing * choosing, crossing * (1 - choosing)]
    detailed, detail = _affordable_details(layout, allowance, rows)
    weights = [*(weight * (1 - detail) for weight in weights), detail]
    weighted = 0.0 if layout.weight is None else _WEIGHTED
    weights = [*(weight * (1 - weighted) for weight in weights), weighted]
    return Shares(links, small, count, detailed, *apportion(1 - TOTAL, weights))


def _affordable_details(
    grid: Layout, allowance: Allowance, rows: float
) -> tuple[tuple[int, ...], float]:
    """The columns whose grid cuts their bins, and their share. Faint counts would only harm."""
    sizes = zip(grid.columns, grid.declared.columns, strict=True)
    columns = tuple(
        index
        for index, (fine, declared) in enumerate(sizes)
        if fine.size > declared.size and room_in_bins(declared) > 1 and index != grid.weight
    )
    if not columns:
        return (), 0.0
    share = _MOST_DETAIL * (len(columns) / len(grid.columns)) ** 0.5
    clarity = rows / allowance.deviation(share / len(columns))
    if clarity < _FAINTEST_DETAIL:
        return (), 0.0
    return columns, share * min((_CLEAR_DETAIL / clarity) ** 0.7, 1)


def _affordable_crossings(layout: Layout, allowance: Allowance, rows: float) -> tuple[int, float]:
    """How many tables to measure outside the tree, and their share. Little budget buys none."""
    width = sum(axis.size > 1 for axis in layout.axes)
    most = min(math.comb(width, 3) * 2, _MOST_CROSSINGS)
    count, each = 0, _EACH_CROSSING[allowance.concentrated]
    while count < most and rows / allowance.deviation(0.6 / (count + 1)) > each * (count + 1):
        count += 1
    # The tree is full once each column has had a few links' worth of clear counts.
    clarity = rows / allowance.deviation(1 / (3 * max(width, 1)))
    share = _MOST_CROSSING * clarity / (clarity + _FULL_TREE[allowance.concentrated])
    # Rows are slow to edit round many cohorts, whose tables are already of three or more columns.
    if share < _LEAST_CROSSING or count < 3 or cell_count(layout.cohorts or ()) > MANY_COHORTS:
        return 0, 0.0
    return count, share


def _affordable_links(layout: Layout, allowance: Allowance, rows: float, share: float) -> int:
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
        noise = cells * allowance.deviation(0.5 * share / (links + 1)) / rows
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
