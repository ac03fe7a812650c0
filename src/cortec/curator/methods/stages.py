"""The stages of method `linked`, and how one view's budget is shared among them.

The rounds and the plan both read this list. It follows from the schema and a public number of rows,
and every share is a smooth function of that number, so that no table is far worse off than one
with a row less.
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
"""The share of the first table, whose noisy total sets all the others."""

MOST_LINKS = 300  # that one view chooses, which bounds the time and the size of a release

# What the best of a column's links is expected to bring. More buys more links, each noisier.
_LINK_STRENGTH = 0.06
# What a column's histogram gets beside a link, where there are as many links as columns. A target
# doubles it, since students learn most from the histograms by outcome.
_HISTOGRAM = 0.45
_CHOOSING = 0.19  # of a link's share: a sharper choice, or less noise on what is chosen
# Links' worth of a named table, of that table again under weights, and of a named analysis.
_NAMED_TABLE, _NAMED_SUM, _ANALYSIS = 3, 3, 12
# Unless the schema sets their share, those get at least this much for each link's worth, up to a
# half in all. More makes what is named sharper, and all the rest noisier.
_NAMED_PART, _MOST_NAMED = 0.05, 0.5
# Details get their largest share where the rows are this many times the noise on a count. Fainter
# ones would be lost in noise, and clearer ones need less.
_DETAIL, _CLEAR_DETAIL = 0.14, 400
# Parts of the whole, taken from the links: for a level, for the standing links, and for all
# columns once more, within cohorts or under weights.
_LEVEL, _STANDING, _AGAIN = 0.04, 0.38, 0.22
_EDGES = 0.015  # of the whole: enough to notice when many values lie past an edge
# The most of the links' share that goes to the moments of all pairs. More sharpens every
# correlation, and leaves fewer pairs whose whole table is measured.
_MOMENTS = 0.4
# In columns over clarity, which is about the least noise that a correlation could have. Under the
# first the moments need less than their largest share, and from the second to the third they fade.
_BLURS = (0.005, 0.05, 0.1)
_LONGER = 0.15  # the power of their rows by which a person's weight grows


class Step(Enum):
    """In the order in which they run, each with its name in a plan."""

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
    """How many mechanisms read any one row. The last may get only a part of a share."""

    @property
    def each(self) -> Fraction:
        return self.share / Fraction(self.count)


def stages(grid: Layout, allowance: Allowance, rows: float, part: float = 1.0) -> dict[Step, Stage]:
    """`allowance` and `rows` are in the same units: rows, or beneath the people their amounts.

    A step that extends a release has only a `part` of the whole budget. It is planned as the whole
    would be, and then buys that part of the links, so that each is as sharp as the whole affords.
    """
    power = 1 / 2 if allowance.concentrated else 1
    # The rows over the noise on a count, were the whole budget spent on one table.
    # A hundred more change nothing of note, and keep the shares steady for the smallest tables.
    clarity = (rows + 100) / (allowance.deviation(1e-9) * 1e-9**power) / part**power
    weighted = grid.weight is not None and not grid.context
    wanted = {
        Step.NAMED: len(grid.links) + _NAMED_TABLE * len(grid.tables),
        Step.NAMED_SUMS: _NAMED_SUM * len(grid.tables) * weighted,
        Step.SCORES: _ANALYSIS * len(scored(grid)),
    }
    named = sum(wanted.values())
    aside = named and (grid.share or min(_NAMED_PART * (named - len(grid.links)), _MOST_NAMED))
    clarity *= (1 - aside) ** power
    width, links = max(len(grid.features), 1), _links(grid, clarity, power)
    moments = _moments(grid, clarity, links) if allowance.concentrated else 0.0
    # A column with bins by kind is several histograms, and each has only a part of the rows.
    counted = max(sum(grid.worth([axis]) ** 2 for axis in grid.features), 1)
    worth = {
        Step.HISTOGRAMS: _HISTOGRAM
        * (1 + bool(grid.target))
        * counted
        * ((links + wanted[Step.NAMED] + 1) / width) ** (1 / 3),
        **wanted,
        Step.MOMENTS: moments,
        Step.CHOICES: (links - moments) * _CHOOSING,
        Step.LINKS: (links - moments) * (1 - _CHOOSING),
    }
    parts: dict[Step, float] = {
        Step.DETAILS: _details(grid, clarity, power),
        Step.EDGES: _EDGES * bool(Edges.of(grid)),
        Step.GATE: 2 * float(TOTAL) * bool(grid.cohorts),
        Step.COHORTS: _AGAIN * bool(grid.cohorts),
        Step.STANDING: _STANDING * bool(grid.standing),
        Step.LEVELS: _LEVEL * min(1 + len(grid.levels), 4) * bool(grid.target),
        Step.SUMS: _AGAIN * weighted,
    }
    rest = math.prod(1 - part for part in parts.values()) / sum(worth.values())
    weights = {step: rest * own for step, own in worth.items()} | parts
    others = sum(own for step, own in weights.items() if step not in wanted)
    least = others * aside / (1 - float(TOTAL) - aside) / max(named, 1)
    weights |= {
        step: own * (least if grid.share else max(least, rest)) for step, own in wanted.items()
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
    total = TOTAL * (part == 1)  # a later step knows the number of rows already
    shares = zip(steps, apportion(1 - total, [weights[s] for s in steps]), strict=True)
    found = {step: Stage(share, counts.get(step) or 1) for step, share in shares}
    return {Step.TOTAL: Stage(total, 1)} | found


def amount_of(layout: Layout) -> Amount:
    """Beneath the people, a person's rows share one total, so long histories add little noise.

    That total grows a little with their rows, or the few long histories would be known too badly.
    """
    if not layout.rows_by_bin:
        return ONE
    rows = np.maximum(reduce(np.multiply.outer, map(np.array, layout.rows_by_bin.values())), 1)
    whole = math.factorial(7) * 11 ** (rows.ndim - 1)  # most divide it, and none is over it
    values = (whole * (rows / rows.max()) ** _LONGER).astype(np.int64) // rows
    return Amount.of(tuple(layout.axes[column] for column in layout.rows_by_bin), values)


def scored(grid: Layout) -> list[int]:
    """The places of the named analyses that are measured by their own scores."""
    return [place for place, own in enumerate(grid.analyses) if is_scored(grid, own)]


def detailed(grid: Layout) -> list[int]:
    """The drawn columns whose grid cuts their bins."""
    sizes = zip(grid.columns, grid.declared.columns, strict=True)
    return [
        index
        for index, (fine, declared) in enumerate(sizes)
        if fine.size > declared.size and room_in_bins(declared) > 1 and index != grid.weight
    ]


def _details(grid: Layout, clarity: float, power: float) -> float:
    if not (count := len(detailed(grid))):
        return 0.0
    most = _DETAIL * math.sqrt(count / len(grid.drawn(grid.axes)))
    clear = clarity * (most / count) ** power / _CLEAR_DETAIL
    share = most * min(clear**2, 1, math.sqrt(2 / clear) + 0.2)
    worth = statistics.mean(grid.worth([grid.axes[index]]) for index in detailed(grid))
    return float(min(share * worth, 0.5)) if share > most / 10 else 0.0


def _moments(layout: Layout, clarity: float, links: float) -> float:
    """How many of these `links` give way to the moments of all pairs, which only zCDP affords.

    None do where noise would hide the moments, or where there are two links for each pair anyway.
    """
    width = sum(axis.size > 1 for axis in layout.axes)
    if layout.context or width < 2 or not links:
        return 0.0
    (clear, faint, lost), blur = _BLURS, width / clarity
    pairs = math.comb(width, 2)
    # However little noise there is, only the moments tell of the pairs that get no link.
    needed = max(math.sqrt(blur / clear) + 0.1, (1 - links / pairs) / 3)
    part = min(needed, 1, (lost - blur) / (lost - faint)) * min(max(2 * pairs / links - 1, 0), 1)
    count = _MOMENTS * part * (links - 1)
    return count if count > _MOMENTS * links / 6 else 0.0  # a smaller share would buy only noise


def _links(layout: Layout, clarity: float, power: float) -> float:
    """As many as bring more than the noise that they add.

    The strength of the k-th best link falls about as width / k, and its noise grows with k. Weaker
    links pay under Gaussian noise, where tables that overlap lose nothing by being measured apart.
    """
    sizes = [min(axis.size, 12) for axis in layout.features if axis.size > 1]
    others = len(layout.context)
    if not sizes or len(sizes) + others < 2:
        return 0.0
    # A context gives each column more to be linked with, but in one tree, where few overlap.
    strength = len(sizes) * (4 * _LINK_STRENGTH if others else _LINK_STRENGTH**power)
    cells = statistics.geometric_mean(sizes) ** 2
    affordable = (strength * clarity / cells) ** (1 / (1 + power))
    columns = len(sizes) + others + len(layout.outcome)
    there_are = sum(math.comb(columns, k) - math.comb(others, k) for k in (2, 3))
    return float(
        max(min(affordable, there_are, 15 * math.sqrt(len(sizes)) + 3 * len(sizes), MOST_LINKS), 1)
    )


def by_size(
    total: Fraction, layout: Layout, tables: Sequence[Axes], allowance: Allowance, last: float = 1.0
) -> list[Fraction]:
    """Shares that minimise these tables' summed absolute noise. The `last` may get only a part."""
    power = 2 / 3 if allowance.concentrated else 1 / 2
    weights = [layout.worth(axes) * cell_count(axes) ** power for axes in tables]
    return apportion(total, [*weights[:-1], weights[-1] * last])


def apportion(total: Fraction, weights: Sequence[float]) -> list[Fraction]:
    """Exact parts of `total`, in proportion to `weights`."""
    whole = [math.ceil(weight / max(weights) * 10**6) for weight in weights]
    return [total * part / sum(whole) for part in whole]
