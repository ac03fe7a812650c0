"""The stages of method `linked`, and how one table's budget is shared among them.

A release and its dry run both follow this plan. It depends only on the schema and on a public
number of rows. Each share is a smooth function of that number, so that one row more or less changes
little.

A *link* is a marginal of several columns, and most stages are priced in links. *Clarity* is a
signal-to-noise ratio: the number of rows, over the standard deviation of the noise on a count if
the whole budget went to one marginal. A share s of the budget has 1 / s ** `power` times that
noise, where `power` is 1 for Laplace noise and 1/2 for Gaussian.
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from fractions import Fraction
from functools import reduce

import numpy as np

from cortec.privacy.allowance import Allowance
from cortec.release.vectors.edges import Edges
from cortec.schema.amount import ONE, Amount
from cortec.schema.axis import Axes, cell_count
from cortec.schema.grid import room_in_bins
from cortec.schema.resolve import Layout
from cortec.schema.variables import is_scored

TOTAL = Fraction(1, 100)
"""The share for measuring the number of rows, from which all other shares are computed."""

MOST_LINKS = 300  # chosen for one table, which bounds the time and the size of a release

# The assumed error that measuring a column's best link removes, as a share of the rows. A larger
# value buys more links, each noisier.
_LINK_STRENGTH = 0.06
# The price of a histogram in links, when there are as many links as columns. A target doubles it,
# since models trained on the rows learn most from the histograms by target.
_HISTOGRAM = 0.45
# The part of a link's budget that goes to choosing it. More chooses better, but measures with more
# noise.
_CHOOSING = 0.19
# The price in links of a workload's table, of its weighted version, and of a named regression.
_NAMED_TABLE, _NAMED_SUM, _ANALYSIS = 3, 3, 12
# Unless the schema sets their share, those get at least this share for each link of their price,
# and at most a half by that rule. More makes them more precise, and everything else noisier.
_NAMED_PART, _MOST_NAMED = 0.05, 0.5
# The largest share for the finer histograms, and the rows per standard deviation of their noise at
# which they get it. Noisier ones would show little, and clearer ones need less.
_DETAIL, _CLEAR_DETAIL = 0.14, 400
# Shares of the budget for: one level; a child table's *standing* links, which pair each column with
# its previous value; and measuring all histograms again, by cohort or with survey weights.
_LEVEL, _STANDING, _AGAIN = 0.04, 0.38, 0.22
_EDGES = 0.015  # a share that is enough to notice when many values lie outside the edges
# The most of the links' share that goes to the moments of all pairs. More makes every correlation
# more precise, and leaves fewer pairs whose whole marginal is measured.
_MOMENTS = 0.4
# Thresholds on columns / clarity, which is about the least noise that a correlation could have.
# Under the first, the moments need less than their full share. From the second to the third it
# falls to zero.
_BLURS = (0.005, 0.05, 0.1)
_LONGER = 0.15  # a person with n child rows has a total weight in proportion to n ** _LONGER


class Step(Enum):
    """The stages in the order in which they run, each with the name that a dry run prints."""

    TOTAL = "the number of rows"
    HISTOGRAMS = "histograms"
    DETAILS = "counts inside bins"
    EDGES = "counts past the edges"
    GATE = "cohort sizes"
    COHORTS = "histograms within cohorts"
    NAMED = "named links"
    STANDING = "standing links"
    MOMENTS = "trends of all pairs"
    CHOICES = "choosing links"
    LINKS = "chosen links"
    LEVELS = "outcome rates"
    SUMS = "weighted tables"
    NAMED_SUMS = "named tables, weighted"
    SCORES = "named analyses"


@dataclass(frozen=True)
class Stage:
    share: Fraction
    count: float
    """How many mechanisms read any one row. A fraction gives the last one a partial share."""

    @property
    def each(self) -> Fraction:
        return self.share / Fraction(self.count)


def stages(grid: Layout, allowance: Allowance, rows: float, part: float = 1.0) -> dict[Step, Stage]:
    """Each stage's share of the budget. For a child table, `rows` is the rows' total weight.

    A step that extends a release is only a `part` of the whole budget. It is planned as the whole
    would be, and then buys that part of the links, so that each is as precise as the whole affords.
    """
    power = 1 / 2 if allowance.concentrated else 1
    # The extra hundred rows keep the shares steady for tiny tables, and matter little elsewhere.
    clarity = (rows + 100) / (allowance.deviation(1e-9) * 1e-9**power) / part**power
    weighted = grid.weight is not None and not grid.context
    # First reserve a share for what the schema names. The links are sized on what is left.
    named_prices = {
        Step.NAMED: len(grid.links) + _NAMED_TABLE * len(grid.tables),
        Step.NAMED_SUMS: _NAMED_SUM * len(grid.tables) * weighted,
        Step.SCORES: _ANALYSIS * len(scored(grid)),
    }
    named = sum(named_prices.values())
    reserved = named and (grid.share or min(_NAMED_PART * (named - len(grid.links)), _MOST_NAMED))
    clarity *= (1 - reserved) ** power
    # Some stages are priced in links, and others take a fixed share of the whole.
    width, links = max(len(grid.features), 1), _links(grid, clarity, power)
    moments = _moments(grid, clarity, links) if allowance.concentrated else 0.0
    # A column with bins for each kind of row counts as several histograms.
    counted = max(sum(grid.worth([axis]) ** 2 for axis in grid.features), 1)
    prices = {
        Step.HISTOGRAMS: _HISTOGRAM
        * (1 + bool(grid.target))
        * counted
        * ((links + named_prices[Step.NAMED] + 1) / width) ** (1 / 3),
        **named_prices,
        Step.MOMENTS: moments,
        Step.CHOICES: (links - moments) * _CHOOSING,
        Step.LINKS: (links - moments) * (1 - _CHOOSING),
    }
    fixed_shares: dict[Step, float] = {
        Step.DETAILS: _details(grid, clarity, power),
        Step.EDGES: _EDGES * bool(Edges.of(grid)),
        Step.GATE: 2 * float(TOTAL) * bool(grid.cohorts),
        Step.COHORTS: _AGAIN * bool(grid.cohorts),
        Step.STANDING: _STANDING * bool(grid.standing),
        Step.LEVELS: _LEVEL * min(1 + len(grid.levels), 4) * bool(grid.target),
        Step.SUMS: _AGAIN * weighted,
    }
    # Put both kinds on one scale, and raise what is named to at least its reserved share.
    per_link = math.prod(1 - part for part in fixed_shares.values()) / sum(prices.values())
    weights = {step: per_link * price for step, price in prices.items()} | fixed_shares
    others = sum(weight for step, weight in weights.items() if step not in named_prices)
    least = others * reserved / (1 - float(TOTAL) - reserved) / max(named, 1)
    weights |= {
        step: price * (least if grid.share else max(least, per_link))
        for step, price in named_prices.items()
    }
    chosen = max((links - moments) * part, min(links - moments, 1))
    counts = {
        Step.HISTOGRAMS: width,
        Step.DETAILS: len(detailed(grid)),
        Step.COHORTS: width,
        Step.NAMED: len(grid.links) + len(grid.tables),
        Step.STANDING: (1 + len(grid.rows_by_bin)) * len(grid.standing),
        Step.CHOICES: chosen,
        Step.LINKS: chosen,
        Step.LEVELS: len(grid.levels),
        Step.SUMS: len(grid.axes),
        Step.SCORES: 2 * len(scored(grid)),
        Step.NAMED_SUMS: len(grid.tables),
    }
    steps = [step for step in Step if weights.get(step)]
    total = TOTAL * (part == 1)  # an extension already knows the number of rows
    shares = zip(steps, apportion(1 - total, [weights[s] for s in steps]), strict=True)
    found = {step: Stage(share, counts.get(step) or 1) for step, share in shares}
    return {Step.TOTAL: Stage(total, 1)} | found


def amount_of(layout: Layout) -> Amount:
    """The integer weight with which each child row is counted.

    Each of a person's n rows counts about 1 / n, so that a person with many rows needs little more
    noise than a person with one. Their total does grow slightly with n, or the few people with many
    rows would be measured too poorly.
    """
    if not layout.rows_by_bin:
        return ONE
    rows = np.maximum(reduce(np.multiply.outer, map(np.array, layout.rows_by_bin.values())), 1)
    whole = math.factorial(7) * 11 ** (rows.ndim - 1)  # divisible by most small row counts
    values = (whole * (rows / rows.max()) ** _LONGER).astype(np.int64) // rows
    return Amount.of(tuple(layout.axes[column] for column in layout.rows_by_bin), values)


def scored(grid: Layout) -> list[int]:
    """The positions of the named analyses whose scores are measured."""
    return [place for place, analysis in enumerate(grid.analyses) if is_scored(grid, analysis)]


def detailed(grid: Layout) -> list[int]:
    """The columns that get a finer histogram: those whose grid is finer than their bins."""
    sizes = zip(grid.columns, grid.declared.columns, strict=True)
    return [
        index
        for index, (fine, declared) in enumerate(sizes)
        if fine.size > declared.size and room_in_bins(declared) > 1 and index != grid.weight
    ]


def _details(grid: Layout, clarity: float, power: float) -> float:
    """The share for the finer histograms, or zero if it would be too small to be of use."""
    if not (count := len(detailed(grid))):
        return 0.0
    most = _DETAIL * math.sqrt(count / len(grid.drawn(grid.axes)))
    clear = clarity * (most / count) ** power / _CLEAR_DETAIL
    share = most * min(clear**2, 1, math.sqrt(2 / clear) + 0.2)
    worth = statistics.mean(grid.worth([grid.axes[index]]) for index in detailed(grid))
    return float(min(share * worth, 0.5)) if share > most / 10 else 0.0


def _moments(layout: Layout, clarity: float, links: float) -> float:
    """How many of the `links` are traded for the moments of all pairs, which need zCDP.

    None are if noise would hide the moments, or if there are two links for each pair anyway.
    """
    width = sum(axis.size > 1 for axis in layout.axes)
    if layout.context or width < 2 or not links:
        return 0.0
    (clear, faint, lost), blur = _BLURS, width / clarity
    pairs = math.comb(width, 2)
    # Even with little noise, only the moments cover the pairs that get no link.
    needed = max(math.sqrt(blur / clear) + 0.1, (1 - links / pairs) / 3)
    part = min(needed, 1, (lost - blur) / (lost - faint)) * min(max(2 * pairs / links - 1, 0), 1)
    count = _MOMENTS * part * (links - 1)
    return count if count > _MOMENTS * links / 6 else 0.0  # a smaller share would buy only noise


def _links(layout: Layout, clarity: float, power: float) -> float:
    """How many links to choose: as many as remove more error than their noise adds.

    The k-th best link is assumed to remove error in proportion to columns / k, while the noise on
    each grows with their number. Weaker links pay under Gaussian noise, where overlapping marginals
    lose nothing by being measured separately.
    """
    sizes = [min(axis.size, 12) for axis in layout.features if axis.size > 1]
    others = len(layout.context)
    if not sizes or len(sizes) + others < 2:
        return 0.0
    # A child table's context offers more strong links, and few of them overlap.
    strength = len(sizes) * (4 * _LINK_STRENGTH if others else _LINK_STRENGTH**power)
    cells = statistics.geometric_mean(sizes) ** 2
    affordable = (strength * clarity / cells) ** (1 / (1 + power))
    columns = len(sizes) + others + len(layout.outcome)
    candidates = sum(math.comb(columns, k) - math.comb(others, k) for k in (2, 3))
    most = min(15 * math.sqrt(len(sizes)) + 3 * len(sizes), MOST_LINKS)
    return float(max(min(affordable, candidates, most), 1))


def by_size(
    total: Fraction, layout: Layout, tables: Sequence[Axes], allowance: Allowance, last: float = 1.0
) -> list[Fraction]:
    """Split `total` among marginals, so as to minimise their summed absolute noise.

    The last one's share is multiplied by `last`.
    """
    power = 2 / 3 if allowance.concentrated else 1 / 2
    weights = [layout.worth(axes) * cell_count(axes) ** power for axes in tables]
    return apportion(total, [*weights[:-1], weights[-1] * last])


def apportion(total: Fraction, weights: Sequence[float]) -> list[Fraction]:
    """Exact parts of `total`, in proportion to `weights`."""
    whole = [math.ceil(weight / max(weights) * 10**6) for weight in weights]
    return [total * part / sum(whole) for part in whole]
