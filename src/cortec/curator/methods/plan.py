"""What a release would spend and how large it would be, worked out without the table."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from statistics import median

from cortec import limits
from cortec.curator.methods.paper import paper_shares
from cortec.curator.methods.related import tie_shares
from cortec.curator.methods.shares import TOTAL, by_size, linked_shares
from cortec.curator.settings import Settings
from cortec.errors import CortecError, quoted
from cortec.model.possible import check_possible
from cortec.privacy.allowance import Allowance
from cortec.privacy.budget import Budget
from cortec.privacy.costs import Noise
from cortec.release.derived import cell_names
from cortec.release.guarantee import guarantee_for
from cortec.schema.axis import Axes, cell_count
from cortec.schema.model import Schema, gridded, layout
from cortec.schema.related import View
from cortec.schema.views import released, views

ASSUMED_ROWS = 10_000

_SUGGESTED_DELTA = Fraction(1, 10**9)  # far under one over the people of any table
_WORTH_A_DELTA = 0.75  # of the noise
_MOST_CHOSEN = 500  # links and crossings


@dataclass(frozen=True)
class PlanStep:
    purpose: str
    share: float
    """Of the whole budget."""
    mechanisms: int
    """How many of them read any one row."""
    noise: float
    """The standard deviation of the noise on a typical count, or the scale of a noisy choice."""


@dataclass(frozen=True)
class PlannedAnalysis:
    formula: str
    width: float
    """That of a typical coefficient's interval, over the width that the real table would give."""


@dataclass(frozen=True)
class Plan:
    method: str
    epsilon: float
    delta: float
    rows: int
    """The public guess at the number of rows that this plan is for."""
    steps: tuple[PlanStep, ...]
    advice: str | None = None
    """What a delta would gain, where that is much."""
    analyses: tuple[PlannedAnalysis, ...] = ()


def make_plan(schema: Schema, settings: Settings, rows: int) -> Plan:
    check_feasible(schema, settings)
    resolved = layout(gridded(released(schema)) if settings.method == "linked" else schema)
    whole = Allowance.of(settings.budget, schema.privacy.max_rows_per_person)
    allowance, *others = whole.split(views(schema).weights if schema.tables else [1])
    width = max(len(resolved.features), 1)
    lines: list[tuple[str, Fraction, int]]
    if settings.method == "paper":
        paper = paper_shares(resolved, settings)
        lines = [
            ("ranking the columns", paper.ranking, width),
            ("cohort sizes", paper.gate, 1),
            ("class balance and histograms", paper.histograms, len(resolved.axes)),
            ("outcome rates", paper.levels, 2 * (len(resolved.levels) or 2)),
        ]
    else:
        shares = linked_shares(resolved, allowance, rows)
        lines = [
            ("the number of rows", TOTAL, 1),
            ("histograms", shares.histograms, width),
            ("counts inside bins", shares.details, len(shares.detailed)),
            ("cohort sizes", shares.gate, 1),
            ("histograms within cohorts", shares.cohorts, width),
            ("named links", shares.named_links, len(resolved.links) + len(resolved.tables)),
            ("choosing links", shares.choosing, shares.links + shares.small_links),
            ("chosen links", shares.chosen_links, shares.links + shares.small_links),
            ("outcome rates", shares.levels, len(resolved.levels) or 1),
            ("choosing wider tables", shares.choosing_crossings, shares.crossing_count),
            ("wider tables", shares.crossings, shares.crossing_count),
            ("weighted tables", shares.weighted, len(resolved.axes)),
        ]
    steps = _steps(lines, allowance, whole)
    for name, own in zip(schema.tables, others, strict=True):
        view = views(schema).beneath[name]
        ties, width = tie_shares(view, own, rows / 2), len(view.drawn)
        lines = [
            (f"{name}: histograms", ties.histograms, width),
            (f"{name}: by number of rows", ties.by_rows, width),
            (f"{name}: by the row before", ties.by_neighbours, width),
            (f"choosing ties of {name}", ties.choosing, ties.ties),
            (f"{name}: chosen ties", ties.chosen, ties.ties),
        ]
        steps += _steps(lines, own, whole)
    total = guarantee_for(schema, settings.budget, None)
    tables = (step for step in steps if not step.purpose.startswith("choosing"))
    each = [step.share / step.mechanisms for step in tables for _ in range(step.mechanisms)]
    advice = delta_advice(settings.budget, each)
    return Plan(settings.method, total.epsilon, total.delta, rows, steps, advice)


def _steps(
    lines: Sequence[tuple[str, Fraction, int]], own: Allowance, whole: Allowance
) -> tuple[PlanStep, ...]:
    return tuple(
        PlanStep(
            purpose,
            float(share * own.total / whole.total),
            count,
            own.for_max(share / count).scale
            if purpose.startswith("choosing")
            else own.deviation(share / count),
        )
        for purpose, share, count in lines
        if share
    )


def planned_tables(schema: Schema, settings: Settings, rows: int) -> list[tuple[Axes, Noise]]:
    """The tables that method `linked` is sure to release, with their noise."""
    resolved = layout(schema)
    allowance = Allowance.of(settings.budget, schema.privacy.max_rows_per_person)
    allowance = allowance.split(views(schema).weights if schema.tables else [1])[0]
    shares = linked_shares(layout(gridded(released(schema))), allowance, rows)
    found: list[tuple[Axes, Noise]] = []
    for tables, total in (
        ([(axis, *resolved.outcome) for axis in resolved.features], shares.histograms),
        (
            [*((*link, *resolved.outcome) for link in resolved.links), *resolved.tables],
            shares.named_links,
        ),
    ):
        parts = by_size(total, tables, allowance) if tables else []
        found += zip(tables, map(allowance.for_counts, parts), strict=True)
    return found


def delta_advice(budget: Budget, shares: Sequence[float]) -> str | None:
    """What a delta would do to the noise of tables that have these shares of a pure budget."""
    if budget.delta or budget.epsilon > limits.MAX_ZCDP_EPSILON:
        return None
    share = median(shares)
    pure, concentrated = (
        Allowance.of(own, 1).deviation(share)
        for own in (budget, Budget(budget.epsilon, _SUGGESTED_DELTA))
    )
    if concentrated > _WORTH_A_DELTA * pure:
        return None
    return (
        f"With --delta {float(_SUGGESTED_DELTA):g}, the noise on a typical count would be "
        f"{1 - concentrated / pure:.0%} less. That guarantee is slightly weaker than pure epsilon."
    )


def check_feasible(schema: Schema, settings: Settings) -> int:
    """Refuse, before any spend, a release that could not be stored or decoded.

    Returns a generous estimate of its bytes.
    """
    if settings.budget.delta and settings.budget.epsilon > limits.MAX_ZCDP_EPSILON:
        raise CortecError(
            f"With a delta, epsilon can be at most {limits.MAX_ZCDP_EPSILON:g}. Leave delta out."
        )
    if settings.method == "paper" and (schema.tables or schema.weight):
        raise CortecError("Method paper takes no related tables and no weight. Use linked.")
    room = _room_of_flat(released(schema), settings)
    check_possible(schema)
    beneath = views(schema).beneath.values() if schema.tables else ()
    return min(room + sum(map(_room, beneath)), limits.MAX_RELEASE_BYTES)


def _room_of_flat(schema: Schema, settings: Settings) -> int:
    resolved = layout(schema)
    classes = cell_count(resolved.outcome)
    for axis in resolved.features:
        if axis.size * classes > limits.MAX_TABLE_CELLS:
            raise CortecError(
                f"Column {quoted(axis.name)} by outcome has {axis.size * classes:,} cells, over "
                f"the limit of {limits.MAX_TABLE_CELLS:,} for a table. Group its values."
            )
    # Each column is released once a cohort and at most twice more. Chosen links stop by themselves.
    copies = cell_count(resolved.cohorts or ()) + 2
    named = [*resolved.levels, *resolved.levels, *resolved.links, *resolved.tables]
    tables = [(axis,) for axis in resolved.features] * copies + named
    text = {
        axis: sum(len(label.encode()) + 4 for label in axis.labels) + 2 * len(axis.name.encode())
        for axis in resolved.named.values()
    }
    cells = classes * sum(map(cell_count, tables))
    size = 8 * cells + sum(400 + sum(text[a] for a in (*t, *resolved.outcome)) for t in tables)
    # The schema is stored too, and each table of a cohort names that cohort.
    size += len(schema.model_dump_json(exclude_defaults=True).encode())
    size += len(resolved.axes) * len("".join(cell_names(resolved.cohorts or ())).encode())
    for amount, limit, unit in (
        (cells, limits.MAX_RELEASE_CELLS * 9 // 10, "counts"),
        (len(tables), limits.MAX_MECHANISMS * 9 // 10, "tables"),
        (size, limits.MAX_RELEASE_BYTES // 2, "bytes"),
    ):
        if amount > limit:
            raise CortecError(
                f"This schema's release would need up to {amount:,} {unit}, over the limit of "
                f"{limit:,}. Use fewer cohorts, classes or bins, or shorter labels."
            )
    if settings.method == "paper" and (resolved.links or resolved.tables):
        raise CortecError(
            "Method paper measures no links. Use linked, or remove links, tables and analyses."
        )
    if resolved.levels and not resolved.target:
        raise CortecError("workload.levels are outcome rates, so they need a `target`.")
    # The method's own choices stop at half the limit on counts. Allow for the largest tables.
    fine = layout(gridded(schema)).for_links().axes
    largest = math.prod(sorted(axis.size for axis in fine)[-4:])
    count = min(math.comb(len(fine), 2) * len(fine), _MOST_CHOSEN)
    chosen = 8 * min(count * largest, limits.MAX_RELEASE_CELLS // 2)
    chosen += count * (2_000 + 12 * max(text.values())) + 12_000 * len(fine)
    chosen += 40_000 * len(fine) * bool(schema.weight)
    return 10_000 + 2 * size + chosen


def _room(view: View) -> int:
    """For a table beneath: each column has up to nine tables and six choices, all small."""
    labels = max(sum(len(label.encode()) + 9 for label in axis.labels) for axis in view.layout.axes)
    return len(view.drawn) * (100_000 + 30 * labels)
