"""Method `linked`: histograms, then the tables that the model so far gets most wrong."""

import math
from fractions import Fraction

import numpy as np

from cortec import limits
from cortec.curator.gate.meter import Meter, Query
from cortec.curator.methods.board import has_room
from cortec.curator.methods.crossings import CrossingChooser
from cortec.curator.methods.details import detail_axis
from cortec.curator.methods.links import LinkChooser
from cortec.curator.methods.shares import SMALL_LINK, TOTAL, Shares, by_size, linked_shares
from cortec.curator.methods.workload import Workload, automatic_level
from cortec.curator.settings import Settings
from cortec.model.distribution import Distribution
from cortec.model.linked import DRAFT, fit_linked
from cortec.model.merge import merge
from cortec.model.population import SEED, fit_population, population_size
from cortec.model.tree import Tree
from cortec.release.contents import ALL_ROWS, REMAINDER, Detail, NoisyTable, Part
from cortec.release.derived import cell_names, estimates, noisy_total
from cortec.release.mechanism import Purpose
from cortec.schema.axis import Axes
from cortec.schema.weight import UNITS, weight_amount

Details = dict[int, Detail]

_ROUNDS = 4  # of links, and again of crossings: more cost a fit each, and gain nothing
_SMALLEST = 0.4  # of the candidates, for the last round
_NAMED_CELLS = 50_000  # that named tables may add to the tree
# Deviations of noise that each cell of an automatic level holds. The smallest sets the free bound.
_CLEAR_OF_NOISE = 16


def run_linked(meter: Meter, settings: Settings) -> Workload:
    layout = meter.layout
    (total,) = meter.tables([Query("total", (), TOTAL)])
    shares = linked_shares(meter.grid, meter.allowance, max(float(total.counts), 1.0))
    histograms = [(axis, *layout.outcome) for axis in layout.features] or [layout.outcome]
    _measure(meter, "histogram", histograms, shares.histograms)
    details = _measure_details(meter, shares)
    cohorts = _measure_cohorts(meter, shares, histograms, settings.floor)
    links = [(*link, *layout.outcome) for link in layout.links]
    crossing = _measure_named(meter, links, shares.named_links)
    links += [axes for axes in layout.tables if axes not in crossing]
    levels = layout.levels if layout.target else ()
    _measure(meter, "level", [(*level, *layout.outcome) for level in levels], shares.levels)

    automatic = bool(layout.target) and not levels
    if shares.links or automatic:
        rows = max(noisy_total(meter.released)[0], 1.0)
        chosen, model = _measure_chosen_links(meter, details, shares, rows)
        links += chosen
        if automatic:
            levels = (_measure_automatic_level(meter, model, rows, shares.levels, settings.floor),)
    if shares.crossing_count:
        _measure_crossings(meter, details, shares, max(noisy_total(meter.released)[0], 1.0))
    if layout.weight is not None:
        _measure_weighted(meter, layout.weight, levels, shares.weighted)
    # A release always spends exactly what it states, so that `verify` notices a missing entry.
    if meter.left:
        _measure(meter, "histogram", histograms, meter.left)
    return Workload(cohorts, levels, tuple(dict.fromkeys(links)))


def _measure(meter: Meter, purpose: Purpose, tables: list[Axes], share: Fraction) -> None:
    if tables:
        parts = by_size(share, tables, meter.allowance)
        meter.tables([Query(purpose, *query) for query in zip(tables, parts, strict=True)])


def _measure_details(meter: Meter, shares: Shares) -> Details:
    """Finer counts of each number and date, on as many cells as its histogram says it can bear."""
    if not shares.detailed:
        return {}
    grid, layout = meter.grid, meter.layout
    deviation = meter.allowance.deviation(shares.details / len(shares.detailed))
    histograms, tables = estimates(meter.released), []
    for index in shares.detailed:
        counts, _ = merge((layout.named[layout.names[index]],), histograms)
        tables.append((detail_axis(grid, index, counts.tolist(), deviation),))
    parts = by_size(shares.details, tables, meter.allowance)
    found = {}
    for table in meter.tables(
        [Query("detail", *query) for query in zip(tables, parts, strict=True)]
    ):
        (axis,) = table.axes
        spans = grid.columns[axis.column].spans
        ticks = tuple(spans[bins[0]][0] for bins in axis.groups if bins[0] < len(spans))
        found[axis.column] = Detail(ticks, table)
    return found


def _measure_weighted(meter: Meter, weight: int, levels: tuple[Axes, ...], share: Fraction) -> None:
    """Each column, level and named table again, with every row adding its weight."""
    layout, column, axis = meter.layout, meter.grid.columns[weight], meter.grid.axes[weight]
    tables = [*((own,) for own in layout.over(layout.declared.axes)), *layout.tables]
    rates = [(*level, *layout.outcome) for level in levels]
    # Half the largest weight comes off each row, which halves the noise. Plain counts put it back.
    # Rates keep whole weights, since their exact intervals rest on one table alone.
    amounts = [weight_amount(column, axis, UNITS // 2)] * len(tables)
    amounts += [weight_amount(column, axis)] * len(rates)
    parts = by_size(share, [*tables, *rates], meter.allowance)
    queries = zip([*tables, *rates], parts, amounts, strict=True)
    meter.tables([Query("sum", axes, part, amount=amount) for axes, part, amount in queries])


def _measure_named(meter: Meter, links: list[Axes], share: Fraction) -> list[Axes]:
    """Links join the tree, and tables do while it stays small. Returns the tables that did not."""
    layout = meter.layout
    held = [*_scopes(meter), *links, *((*level, *layout.outcome) for level in layout.levels)]
    room = min(Tree(layout, held).cells + _NAMED_CELLS, limits.MAX_MODEL_CELLS)
    crossing: list[Axes] = []
    for axes in layout.tables:
        (held if Tree(layout, [*held, axes]).cells <= room else crossing).append(axes)
    if named := [*links, *layout.tables]:
        parts = by_size(share, named, meter.allowance)
        purposes: list[Purpose] = ["crossing" if axes in crossing else "link" for axes in named]
        meter.tables([Query(*query) for query in zip(purposes, named, parts, strict=True)])
    return crossing


def _measure_crossings(meter: Meter, details: Details, shares: Shares, rows: float) -> None:
    """Each round measures what the rows fit worst, and then moves the rows to fit it."""
    model, total = draft_model(meter, details), shares.crossing_count
    codes = model.sample(population_size(rows), np.random.default_rng(SEED + 1))
    chooser = CrossingChooser(meter, model, codes, rows, shares)
    for turn, batch in enumerate(np.array_split(range(total), min(_ROUNDS, total))):
        if turn:
            whole = [table for table in estimates(meter.released) if table.part == ALL_ROWS]
            codes = fit_population(model.tree, whole, rows, DRAFT.edits, codes).codes
        chosen = chooser.choose(codes, len(batch), shares.choosing_crossings / total)
        if not chosen or not has_room(meter, chosen):
            break
        share = shares.crossings + shares.choosing_crossings * (
            1 - Fraction(len(chosen), len(batch))
        )
        _measure(meter, "crossing", chosen, share * len(batch) / total)


def _measure_chosen_links(
    meter: Meter, details: Details, shares: Shares, rows: float
) -> tuple[list[Axes], Distribution]:
    """Choose and measure links in rounds. Also gives the last model that was fitted on the way."""
    model = draft_model(meter, details)
    links: list[Axes] = []
    if not shares.links:
        return links, model
    chooser = LinkChooser(meter, model, _scopes(meter), rows, shares)
    # A round's links form a forest, so it cannot hold more than a spanning tree's.
    fewest = math.ceil(shares.links / (len(meter.layout.features) - 1))
    batches = np.array_split(range(shares.links), max(min(_ROUNDS, shares.links), fewest))
    rounds = [(len(batch), 1.0, Fraction(1)) for batch in batches]
    rounds += [(shares.small_links, _SMALLEST, SMALL_LINK)] if shares.small_links else []
    each = shares.chosen_links / (shares.links + SMALL_LINK * shares.small_links)
    choice = shares.choosing / (shares.links + shares.small_links)
    for count, size, worth in rounds:
        if links:
            model = draft_model(meter, details)
        chosen = chooser.choose(model, _scopes(meter), count, choice, size)
        if not chosen or not has_room(meter, chosen):
            break
        _measure(meter, "link", chosen, each * worth * count)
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
    """The tables that the tree holds."""
    held = (table for table in meter.released if table.purpose != "crossing")
    return list(dict.fromkeys((*table.part.axes, *table.axes) for table in held))


def draft_model(meter: Meter, details: Details) -> Distribution:
    laplace = not meter.allowance.concentrated
    return fit_linked(meter.layout, estimates(meter.released), details, laplace=laplace, care=DRAFT)
