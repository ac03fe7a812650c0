"""Method `paper`: Algorithm 1 of the CoRTeC paper.

Where the schema names no cohorts or levels, the paper's auto-configurator chooses them.
"""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from cortec import limits
from cortec.curator.gate.meter import Meter, Query
from cortec.curator.methods.workload import BANDS, Workload, information
from cortec.curator.settings import Settings
from cortec.model.numeric import Floats, sums
from cortec.model.rows.coarsen import merge_bins
from cortec.model.tree.cliques import Tree
from cortec.model.tree.possible import named_scopes
from cortec.progress import log
from cortec.release.noisy import ALL_ROWS, NoisyTable, Part, cell_names, noisy_total
from cortec.schema.axis import Axes, Axis, cell_count
from cortec.schema.model import Schema
from cortec.schema.resolve import Layout

_RANKING = Fraction(1, 20)  # the share of the budget for ranking the columns, if any must be chosen
_AUTOMATIC_LEVELS = 2


@dataclass(frozen=True)
class PaperShares:
    """Each step's share of the budget. The gate is the count of each cohort's size."""

    ranking: Fraction
    gate: Fraction
    levels: Fraction
    histograms: Fraction


def paper_shares(layout: Layout, settings: Settings) -> PaperShares:
    automatic = layout.cohorts is None or not layout.levels
    ranking = _RANKING if automatic and layout.target and layout.features else Fraction(0)
    rest = 1 - ranking - settings.gamma
    levels = settings.alpha * rest if layout.target else Fraction(0)
    return PaperShares(ranking, settings.gamma, levels, rest - levels)


def run_paper(meter: Meter, schema: Schema, settings: Settings) -> Workload:
    layout, shares = meter.layout, paper_shares(meter.layout, settings)
    cohort_axes, levels = layout.cohorts or (), layout.levels or ((),)
    if shares.ranking:
        each = shares.ranking / len(layout.features)
        ranking = meter.tables(
            [Query("ranking", (axis, *layout.outcome), each) for axis in layout.features]
        )
        cohort_axes, levels = _configure(layout, ranking, settings.floor)

    (gate,) = meter.tables([Query("gate", cohort_axes, shares.gate)])
    cohorts = _cohorts(gate, settings.floor)

    each = shares.histograms / (len(layout.features) + len(layout.outcome))
    # A cohort's histograms are split by the target only if every class reaches the floor.
    split_by: dict[Part, Axes] = dict.fromkeys(cohorts, ())
    if layout.target:
        for balance in meter.tables([Query("balance", layout.outcome, each, p) for p in cohorts]):
            if balance.counts.min() >= settings.floor:
                split_by[balance.part] = layout.outcome
    meter.tables(
        [
            Query("histogram", (axis, *split_by[part]), each, part)
            for part in cohorts
            for axis in layout.features
        ]
    )
    if layout.target is None:
        return Workload(cohorts)

    # Algorithm 1 counts each cell's size and its positives, here every class but one.
    labels = layout.target.labels
    omitted = next((i for i, label in enumerate(labels) if label != schema.positive), None)
    half = shares.levels / len(levels) / 2
    queries = []
    for level in levels:
        if omitted is None or len(labels) == 1:
            queries.append(Query("level", (*level, layout.target), 2 * half))
        else:
            queries.append(Query("level_sizes", level, half))
            queries.append(
                Query("level_positives", (*level, layout.target), half, ALL_ROWS, omitted)
            )
    meter.tables(queries)
    return Workload(cohorts, levels)


def _cohorts(gate: NoisyTable, floor: int) -> tuple[Part, ...]:
    """The cohorts whose noisy size reaches the floor."""
    if not gate.axes:
        return (ALL_ROWS,)
    names, sizes = cell_names(gate.axes), gate.counts.ravel()
    kept = tuple(Part(names[c], gate.axes, (int(c),)) for c in np.flatnonzero(sizes >= floor))
    if not kept:
        log.warning("No cohort clears the floor of %d rows, so everyone is one cohort.", floor)
        return (ALL_ROWS,)
    for cell in np.flatnonzero(sizes < floor):
        log.warning(
            "The cohort %r is under the floor of %d rows, and gets no histograms.",
            *(names[cell], floor),
        )
    return kept


def _configure(
    layout: Layout, ranking: list[NoisyTable], floor: int
) -> tuple[Axes, tuple[Axes, ...]]:
    """Cohorts by the column that best predicts the target, and levels by the next best."""
    rows = max(noisy_total(ranking)[0], 1.0)
    banded: list[tuple[float, Axis, Floats]] = []
    for table in ranking:
        # Counts within the noise say nothing, and would make a wide column look informative.
        noise = table.noise.variance**0.5
        counts = np.where(table.counts > noise, table.counts, 0).astype(np.float64)
        band = merge_bins(layout, table.axes[0], counts, BANDS, 2 * floor / rows)
        if band.size > 1 and counts.any():
            group = np.asarray(band.group_of)
            merged = np.stack([sums(group, column, band.size) for column in counts.T], axis=1)
            banded.append((information(merged), band, merged.sum(axis=1) / merged.sum()))
    banded.sort(key=lambda entry: -entry[0])

    cohort_axes = layout.cohorts
    if cohort_axes is None:
        most = limits.MAX_RELEASE_CELLS // 2 // sum(table.counts.size for table in ranking)
        fitting = (b for _, b, _ in banded if b.size <= most and _fits(layout, (b,), ()))
        first = next(fitting, None)
        cohort_axes = () if first is None else (first,)
    if layout.levels:
        return cohort_axes, layout.levels
    levels: list[Axes] = [()]
    smallest = rows
    for _, band, shares in banded:
        if all(band.column != axis.column for axis in cohort_axes):
            level, smallest = (*levels[-1], band), smallest * shares.min()
            if smallest < floor or not _fits(layout, cohort_axes, level):
                break
            levels.append(level)
            if len(levels) > _AUTOMATIC_LEVELS:
                break
    return cohort_axes, tuple(levels[1:] or levels)


def _fits(layout: Layout, cohort_axes: Axes, level: Axes) -> bool:
    """Whether the model and the level would stay within their limits on cells."""
    scopes = [*named_scopes(layout), level, *((*cohort_axes, axis) for axis in layout.features)]
    return Tree(layout, scopes).cells <= limits.MAX_MODEL_CELLS and (
        cell_count((*level, *layout.outcome)) <= limits.MAX_TABLE_CELLS
    )
