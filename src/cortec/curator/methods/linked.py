"""Method `linked`: histograms, then the links that the model so far gets most wrong."""

import math
from fractions import Fraction

import numpy as np

from cortec import limits
from cortec.curator.gate.meter import Meter, Query
from cortec.curator.methods.links import LinkChooser
from cortec.curator.methods.shares import TOTAL, Shares, by_size, linked_shares
from cortec.curator.methods.workload import Workload, automatic_level
from cortec.curator.settings import Settings
from cortec.model.distribution import Distribution
from cortec.model.linked import DRAFT, fit_linked
from cortec.model.tree import Tree
from cortec.release.contents import ALL_ROWS, REMAINDER, NoisyTable, Part
from cortec.release.derived import cell_names, estimates, noisy_total
from cortec.release.mechanism import Purpose
from cortec.schema.axis import Axes, cell_count

_ROUNDS = 4
_CLEAR_OF_NOISE = 5  # deviations of noise that each cell of an automatic level should hold


def run_linked(meter: Meter, settings: Settings) -> Workload:
    layout = meter.layout
    (total,) = meter.tables([Query("total", (), TOTAL)])
    shares = linked_shares(layout, meter.allowance, max(float(total.counts), 1.0))
    histograms = [(axis, *layout.outcome) for axis in layout.features] or [layout.outcome]
    _measure(meter, "histogram", histograms, shares.histograms)
    cohorts = _measure_cohorts(meter, shares, histograms, settings.floor)
    links = [(*link, *layout.outcome) for link in layout.links]
    _measure(meter, "link", links, shares.named_links)
    levels = layout.levels if layout.target else ()
    _measure(meter, "level", [(*level, *layout.outcome) for level in levels], shares.levels)

    automatic = bool(layout.target) and not levels
    if shares.links or automatic:
        rows = max(noisy_total(meter.released)[0], 1.0)
        chosen, model = _measure_chosen_links(meter, shares, rows)
        links += chosen
        if automatic:
            levels = (_measure_automatic_level(meter, model, rows, shares.levels, settings.floor),)
    # A release always spends exactly what it states, so that `verify` notices a missing entry.
    if meter.left:
        _measure(meter, "histogram", histograms, meter.left)
    return Workload(cohorts, levels, tuple(dict.fromkeys(links)))


def _measure(meter: Meter, purpose: Purpose, tables: list[Axes], share: Fraction) -> None:
    if tables:
        parts = by_size(share, tables, meter.allowance)
        meter.tables([Query(purpose, *query) for query in zip(tables, parts, strict=True)])


def _measure_chosen_links(
    meter: Meter, shares: Shares, rows: float
) -> tuple[list[Axes], Distribution]:
    """Choose and measure links in rounds. Also gives the last model that was fitted on the way."""
    model = _fit(meter)
    links: list[Axes] = []
    if not shares.links:
        return links, model
    each = shares.chosen_links / shares.links
    chooser = LinkChooser(meter, model, _scopes(meter), rows, shares)
    # A round's links form a forest, so it cannot hold more than a spanning tree's.
    fewest = math.ceil(shares.links / (len(meter.layout.features) - 1))
    for batch in np.array_split(range(shares.links), max(min(_ROUNDS, shares.links), fewest)):
        if links:
            model = _fit(meter)
        chosen = chooser.choose(model, _scopes(meter), len(batch), shares.choosing / shares.links)
        cells = sum(table.counts.size for table in meter.released) + sum(map(cell_count, chosen))
        if not chosen or cells > limits.MAX_RELEASE_CELLS // 2:
            break
        _measure(meter, "link", chosen, each * len(batch))
        links += chosen
    return links, model


def _measure_automatic_level(
    meter: Meter, model: Distribution, rows: float, share: Fraction, floor: int
) -> Axes:
    scopes = _scopes(meter)
    least = max(floor, _CLEAR_OF_NOISE * meter.allowance.deviation(share))
    room = min(2 * Tree(meter.layout, scopes).cells + 10_000, limits.MAX_MODEL_CELLS)
    level = automatic_level(model, rows, least, scopes, room)
    _measure(meter, "level", [(*level, *meter.layout.outcome)], share)
    return level


def _measure_cohorts(
    meter: Meter, shares: Shares, histograms: list[Axes], floor: int
) -> tuple[Part, ...]:
    layout = meter.layout
    if not layout.cohorts:
        return (ALL_ROWS,)
    (gate,) = meter.tables([Query("gate", layout.cohorts, shares.gate)])
    cohorts = _with_remainder(gate, floor)
    parts = by_size(shares.cohorts, histograms, meter.allowance)
    meter.tables(
        [
            Query("histogram", axes, share, cohort)
            for cohort in cohorts
            for axes, share in zip(histograms, parts, strict=True)
        ]
    )
    return cohorts


def _with_remainder(gate: NoisyTable, floor: int) -> tuple[Part, ...]:
    names, clear = cell_names(gate.axes), gate.counts.ravel() >= floor
    cohorts = [Part(names[cell], gate.axes, (int(cell),)) for cell in np.flatnonzero(clear)]
    if not clear.all():
        cohorts.append(Part(REMAINDER, gate.axes, tuple(np.flatnonzero(~clear).tolist())))
    return tuple(cohorts)


def _scopes(meter: Meter) -> list[Axes]:
    return list(dict.fromkeys((*table.part.axes, *table.axes) for table in meter.released))


def _fit(meter: Meter) -> Distribution:
    laplace = not meter.allowance.concentrated
    return fit_linked(meter.layout, estimates(meter.released), laplace=laplace, care=DRAFT)
