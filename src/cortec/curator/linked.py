"""Method `linked`: histograms, then the links that the model so far gets most wrong."""

import math
from fractions import Fraction

import numpy as np

from cortec import limits
from cortec.curator.links import LinkChooser
from cortec.curator.measure import Meter, Query
from cortec.curator.settings import Settings
from cortec.curator.shares import TOTAL, Shares, T, by_size, linked_shares
from cortec.curator.workload import Workload, automatic_level
from cortec.decode.linked import DRAFT, fit_linked
from cortec.decode.model import Model
from cortec.decode.tree import Tree
from cortec.release.contents import ALL_ROWS, NoisyTable, Part
from cortec.release.derived import cell_names, estimates, noisy_total
from cortec.release.mechanism import Purpose
from cortec.schema.axis import Axes, cell_count

REMAINDER = "remainder: the cohorts under the floor"
_ROUNDS = int(T("ROUNDS", 4))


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

    rows = max(noisy_total(meter.released)[0], 1.0)
    unspent = shares.levels if layout.target and not levels else Fraction(0)
    if shares.links or unspent:
        model = _fit(meter)
    if shares.links:
        deviation = meter.allowance.deviation(shares.chosen_links / shares.links)
        chooser = LinkChooser(meter, model, rows, deviation)
        rounds = max(
            min(_ROUNDS, shares.links), math.ceil(shares.links / (len(layout.features) - 1))
        )
        for turn, batch in enumerate(np.array_split(range(shares.links), rounds)):
            chosen = chooser.choose(
                model, _scopes(meter), len(batch), shares.choosing / shares.links
            )
            if (
                not chosen
                or _released_cells(meter) + sum(map(cell_count, chosen))
                > limits.MAX_RELEASE_CELLS // 2
            ):
                break
            share = shares.chosen_links * len(batch) / shares.links
            _measure(meter, "link", chosen, share)
            links += chosen
            if turn + 1 < rounds or (unspent and not turn):
                model = _fit(meter)
    if unspent:
        least = max(settings.floor, T("LEAST", 5) * meter.allowance.deviation(unspent))
        room = min(2 * Tree(layout, _scopes(meter)).cells + 10_000, limits.MAX_MODEL_CELLS)
        levels = (automatic_level(model, rows, least, _scopes(meter), room),)
        _measure(meter, "level", [(*levels[0], *layout.outcome)], unspent)
    # A release always spends exactly what it states, so that `verify` notices a missing entry.
    if meter.left:
        _measure(meter, "histogram", histograms, meter.left)
    return Workload(cohorts, levels, tuple(dict.fromkeys(links)))


def _measure(meter: Meter, purpose: Purpose, tables: list[Axes], share: Fraction) -> None:
    if tables:
        parts = by_size(share, tables, meter.allowance)
        meter.tables([Query(purpose, *query) for query in zip(tables, parts, strict=True)])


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


def _released_cells(meter: Meter) -> int:
    return sum(table.counts.size for table in meter.released)


def _fit(meter: Meter) -> Model:
    laplace = not meter.allowance.concentrated
    return fit_linked(meter.layout, estimates(meter.released), laplace=laplace, care=DRAFT)
