"""Stage C's result: the bound in every cell, and the verdict on it."""

import math
from dataclasses import dataclass
from typing import Literal

from cortec.assess.verdict import Counts, judge
from cortec.release.intervals import MISS
from cortec.release.model import Release, contents
from cortec.release.noisy import cell_names
from cortec.release.rate_bound import Intervals, judged_cells, tolerance
from cortec.release.rates import LevelCounts, reported_classes
from cortec.schema.axis import cell_count


@dataclass(frozen=True)
class CellBound:
    """One outcome's rate in one cell."""

    cell: str
    outcome: str
    judged: bool
    """False for a cell under the floor, which the overall bound and the verdict leave out."""
    rows: int
    """Synthetic rows in the cell."""
    synthetic_rate: float | None
    estimated_rate: float
    low: float
    high: float
    """With `low`, the interval for the private rate."""
    bound: float


@dataclass(frozen=True)
class Bound:
    """How far the rows' outcome rates can lie from the private table's, in all cells at once."""

    bound: float
    confidence: float
    tolerance: float
    verdict: Literal["pass", "fail"] | None
    reasons: tuple[str, ...]
    """Why there is no verdict, and what would mend it."""
    holdout_bound: float | None
    shuffled_bound: float | None
    epsilon: float
    """What the fresh estimate spent; 0 from the release alone."""
    level: tuple[str, ...]
    cells: tuple[CellBound, ...]


def stage_c(
    release: Release,
    released: LevelCounts,
    estimate: LevelCounts,
    epsilon: float,
    synthetic: Counts,
    holdout: Counts | None,
) -> Bound:
    """`estimate` is the released level itself, or a fresh count of it that cost `epsilon`."""
    held = contents(release)
    classes = reported_classes(release.table_schema)
    # The level was picked, by default or by eye, on the released noise. Fresh noise had no say.
    among = sum(map(cell_count, held.levels if estimate is released else [released.axes]))
    intervals = Intervals.of(estimate, classes, judged_cells(released, held.floor), among)
    allowed = tolerance(released, estimate, intervals)
    judgement = judge(released, intervals, allowed, synthetic, holdout)
    rates = intervals.rates_of(synthetic)
    bounds, private = intervals.cell_bounds(rates), intervals.rates
    return Bound(
        bound=float(intervals.bound(rates)),
        confidence=1 - MISS,
        tolerance=allowed,
        verdict=judgement.verdict,
        reasons=judgement.reasons,
        holdout_bound=judgement.holdout_bound,
        shuffled_bound=judgement.shuffled_bound,
        epsilon=epsilon,
        level=tuple(axis.name for axis in released.axes),
        cells=tuple(
            CellBound(
                cell=name,
                outcome=held.layout.outcome[0].labels[outcome],
                judged=bool(intervals.judged[cell]),
                rows=int(synthetic[cell].sum()),
                synthetic_rate=None if math.isnan(rates[cell, n]) else float(rates[cell, n]),
                estimated_rate=float(private.rate[cell, n]),
                low=float(private.low[cell, n]),
                high=float(private.high[cell, n]),
                bound=float(bounds[cell, n]),
            )
            for cell, name in enumerate(cell_names(released.axes))
            for n, outcome in enumerate(classes)
        ),
    )
