"""Stage C's verdict. It reads a real hold-out sample without noise, so it stays in-house.

A tolerance is worth judging by only if real rows meet it and rows without any link between cell
and outcome do not. Where that is not shown, there is no verdict.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from cortec.errors import quoted
from cortec.release.intervals import Floats
from cortec.release.noisy import cell_names
from cortec.release.rate_bound import Intervals
from cortec.release.rates import LevelCounts

LEAST_ROWS = 20  # with fewer, one synthetic row moves a rate by over five points

_AIM = 35  # a cell that expects this many rows gets under 20 once in 400 draws
_TWINS = 101  # odd, so that the median is one of them
_SHUFFLES = 20_000  # so shuffled rows get a pass at most once in this many tries
_CELLS_AT_ONCE = 2_000_000  # 16 MB of shuffled counts

_SHARPEN = (
    "The private rates are too noisy: narrow them with a fresh estimate (--data and --epsilon), "
    "or a larger epsilon for it."
)
_ENLARGE = "Use a larger hold-out from the same population, or a --level with fewer cells."
_CONTRAST = (
    "The rates in this level's cells differ too little: try another --level, or name one in the "
    "schema whose cells differ in outcome."
)

Counts = NDArray[np.int64]


@dataclass(frozen=True)
class Judgement:
    verdict: Literal["pass", "fail"] | None
    reasons: tuple[str, ...]
    holdout_bound: float | None = None
    shuffled_bound: float | None = None


def judge(
    released: LevelCounts,
    intervals: Intervals,
    tolerance: float,
    synthetic: Counts,
    holdout: Counts | None,
) -> Judgement:
    """`synthetic` and `holdout` are exact counts, shaped (cells, classes)."""
    thin = _too_thin(released, intervals, synthetic)
    if holdout is None:
        asked = "No hold-out was given. For a verdict, add --holdout with real rows kept aside."
        return Judgement(None, (asked, *thin))
    real = float(intervals.bound(intervals.rates_of(holdout)))
    # The median twin, so that no verdict hangs on one lucky shuffle.
    twin = float(np.median(_shuffled_bounds(intervals, holdout, _TWINS)))
    reasons = [*thin]
    # Where noise makes up most of the tolerance, that is what to mend first.
    ends = intervals.rates
    blurred = (ends.high - ends.low)[intervals.judged].max() > tolerance
    if real > tolerance:
        mend = _SHARPEN if blurred else _ENLARGE
        reasons.append(f"{_holdout_fails(released, intervals, holdout)} {mend}")
    if twin <= tolerance:
        reasons.append(
            "The hold-out still passes with its outcomes shuffled, so passing would prove nothing. "
            + (_SHARPEN if blurred else _CONTRAST)
        )
    if reasons:
        return Judgement(None, tuple(reasons), real, twin)
    own = intervals.bound(intervals.rates_of(synthetic))
    if own > tolerance:
        return Judgement("fail", (), real, twin)
    # A permutation test: rows that were shuffled already are as likely as any shuffle to be best.
    if lucky := (_shuffled_bounds(intervals, synthetic, _SHUFFLES) <= own).sum():
        chance = (
            f"The rows are within the tolerance, but may be so by luck: {lucky:,} of {_SHUFFLES:,} "
            f"shuffles of their outcomes do as well. Draw {3 * synthetic.sum():,} rows or more."
        )
        return Judgement(None, (chance,), real, twin)
    return Judgement("pass", (), real, twin)


def _too_thin(released: LevelCounts, intervals: Intervals, synthetic: Counts) -> list[str]:
    held = synthetic.sum(axis=1)
    thin = np.flatnonzero(intervals.judged & (held < LEAST_ROWS))
    if not len(thin):
        return []
    sizes = np.maximum(released.sizes, 1)
    needed = 100 * math.ceil(_AIM * sizes.sum() / sizes[intervals.judged].min() / 100)
    worst = thin[held[thin].argmin()]
    mend = f"Draw {needed:,} rows or more, with `cortec decode -n {needed}`."
    if needed <= held.sum():
        mend = (
            "The release has far more of it, so draw rows from the whole release, with no filter."
        )
    return [
        f"{len(thin):,} of {intervals.judged.sum():,} cells {'has' if len(thin) == 1 else 'have'} "
        f"under {LEAST_ROWS} synthetic rows: {_name(released, worst)} has {held[worst]}. {mend}"
    ]


def _holdout_fails(released: LevelCounts, intervals: Intervals, holdout: Counts) -> str:
    bounds = intervals.cell_bounds(intervals.rates_of(holdout)).max(axis=1)
    worst = np.where(intervals.judged, bounds, -1).argmax()
    return (
        "The real hold-out itself fails the tolerance, so failing would prove nothing. It does "
        f"worst in {_name(released, worst)}, where it has {holdout[worst].sum():,} rows."
    )


def _shuffled_bounds(intervals: Intervals, counts: Counts, times: int) -> Floats:
    """The bound of the same rows under many shuffles of their outcomes."""
    from scipy.stats import random_table

    # Cells that are not judged only lend their outcomes, so one last cell stands for them all.
    judged = intervals.only_judged()
    counts = np.vstack([counts[intervals.judged], counts[~intervals.judged].sum(axis=0)])
    cells, classes = (np.flatnonzero(counts.sum(axis=axis)) for axis in (1, 0))
    if min(len(cells), len(classes)) < 2:
        return np.full(times, judged.bound(judged.rates_of(counts[:-1])))
    # A shuffle keeps both margins of the table, and these are the tables that it makes.
    tables = random_table(counts.sum(axis=1)[cells], counts.sum(axis=0)[classes], seed=0)
    batch = max(1, _CELLS_AT_ONCE // counts.size)
    bounds = []
    for done in range(0, times, batch):
        shuffled = np.zeros((min(batch, times - done), *counts.shape), dtype=np.int64)
        shuffled[:, cells[:, None], classes] = tables.rvs(len(shuffled))
        bounds.append(judged.bound(judged.rates_of(shuffled[:, :-1])))
    return np.concatenate(bounds)


def _name(released: LevelCounts, cell: np.intp) -> str:
    return quoted(cell_names(released.axes)[cell], 200)
