"""What a release would spend and how large it would be, worked out without the table."""

from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations

from cortec import limits
from cortec.curator.methods.paper import paper_shares
from cortec.curator.methods.shares import TOTAL, linked_shares
from cortec.curator.settings import Settings
from cortec.errors import CortecError, quoted
from cortec.model.possible import check_possible
from cortec.privacy.allowance import Allowance
from cortec.release.derived import cell_names
from cortec.release.guarantee import guarantee_for
from cortec.schema.axis import cell_count
from cortec.schema.model import Schema, layout

ASSUMED_ROWS = 10_000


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
class Plan:
    method: str
    epsilon: float
    delta: float
    rows: int
    """The public guess at the number of rows that this plan is for."""
    steps: tuple[PlanStep, ...]


def make_plan(schema: Schema, settings: Settings, rows: int) -> Plan:
    check_feasible(schema, settings)
    resolved = layout(schema)
    allowance = Allowance.of(settings.budget, schema.privacy.max_rows_per_person)
    width = max(len(resolved.features), 1)
    lines: list[tuple[str, Fraction, int]]
    choosing = "choosing links"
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
            ("cohort sizes", shares.gate, 1),
            ("histograms within cohorts", shares.cohorts, width),
            ("named links", shares.named_links, len(resolved.links)),
            (choosing, shares.choosing, shares.links),
            ("chosen links", shares.chosen_links, shares.links),
            ("outcome rates", shares.levels, len(resolved.levels) or 1),
        ]
    steps = tuple(
        PlanStep(
            purpose,
            float(share),
            count,
            allowance.for_max(share / count).scale
            if purpose == choosing
            else allowance.deviation(share / count),
        )
        for purpose, share, count in lines
        if share
    )
    total = guarantee_for(schema, settings.budget, None)
    return Plan(settings.method, total.epsilon, total.delta, rows, steps)


def check_feasible(schema: Schema, settings: Settings) -> int:
    """Refuse, before any spend, a release that could not be stored or decoded.

    Returns a generous estimate of its bytes.
    """
    if settings.budget.delta and settings.budget.epsilon > limits.MAX_ZCDP_EPSILON:
        raise CortecError(
            f"With a delta, epsilon can be at most {limits.MAX_ZCDP_EPSILON:g}. Leave delta out."
        )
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
    named = [*resolved.levels, *resolved.levels, *resolved.links]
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
    if settings.method == "paper" and resolved.links:
        raise CortecError("Method paper measures no links. Use linked, or remove workload.links.")
    if resolved.levels and not resolved.target:
        raise CortecError("workload.levels are outcome rates, so they need a `target`.")
    check_possible(schema)
    # A method adds up to three tables a column of its own choice. Allow for the largest pairs.
    pairs = sorted(
        8 * classes * a.size * b.size + 1_000 + 4 * (text[a] + text[b])
        for a, b in combinations(resolved.features, 2)
    )
    chosen = sum(pairs[-3 * len(resolved.features) :])
    return min(10_000 + 2 * size + chosen, limits.MAX_RELEASE_BYTES)
