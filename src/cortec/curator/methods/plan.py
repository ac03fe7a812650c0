"""What a release would spend and how large it would be, worked out without the table."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from statistics import median

import numpy as np

from cortec import limits
from cortec.curator.methods.earlier import Earlier, part_added, whole_schema
from cortec.curator.methods.forecast import width_ratio
from cortec.curator.methods.paper import paper_shares
from cortec.curator.methods.room import check_room
from cortec.curator.methods.stages import Stage, Step, scored, stages
from cortec.curator.settings import Settings
from cortec.errors import CortecError
from cortec.model.tree.cliques import Tree
from cortec.model.tree.possible import check_possible, named_scopes
from cortec.privacy.allowance import Allowance
from cortec.privacy.budget import Budget
from cortec.release.guarantee import guarantee_for
from cortec.schema.model import Schema, gridded, layout
from cortec.schema.views import released, views

ASSUMED_ROWS = 10_000

_SUGGESTED_DELTA = Fraction(1, 10**9)  # far under one over the people of any table
_WORTH_A_DELTA = 0.75  # of the noise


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


def make_plan(
    schema: Schema, settings: Settings, rows: int, rate: float = limits.OUTCOME_RATE
) -> Plan:
    check_feasible(schema, settings)
    whole = Allowance.of(settings.budget, schema.privacy.max_rows_per_person)
    steps: tuple[PlanStep, ...] = ()
    if settings.method == "paper":
        resolved = layout(schema)
        paper = paper_shares(resolved, settings)
        lines = {
            "ranking the columns": Stage(paper.ranking, max(len(resolved.features), 1)),
            "cohort sizes": Stage(paper.gate, 1),
            "class balance and histograms": Stage(paper.histograms, len(resolved.axes)),
            "outcome rates": Stage(paper.levels, 2 * (len(resolved.levels) or 2)),
        }
        steps = _steps(lines, whole, whole)
    linked = list(_views(schema, whole, rows, part_added(old := settings.extends, whole.total)))
    for name, own, planned in linked if settings.method == "linked" else ():
        lines = {step.value + (f" of {name}" if name else ""): one for step, one in planned.items()}
        steps += _steps(lines, own, whole)
    total = guarantee_for(schema, settings.budget, whole.total if whole.concentrated else None, old)
    tables = (step for step in steps if not step.purpose.startswith("choosing"))
    each = [step.share / step.mechanisms for step in tables for _ in range(step.mechanisms)]
    advice = None if old else delta_advice(settings.budget, each)
    analyses = (
        tuple(_analyses(schema, *linked[0][1:], rows, rate)) if schema.workload.analyses else ()
    )
    return Plan(settings.method, total.epsilon, total.delta, rows, steps, advice, analyses)


def _views(
    schema: Schema, whole: Allowance, rows: int, part: float
) -> Iterator[tuple[str | None, Allowance, dict[Step, Stage]]]:
    """Each view's stages. Beneath the people, a unit is the most that one person adds."""
    top, beneath = layout(gridded(released(schema))), views(schema).beneath if schema.tables else {}
    first, *others = whole.split(views(schema).weights if schema.tables else [1])
    yield None, first, stages(top, first, rows, part)
    for (name, view), own in zip(beneath.items(), others, strict=True):
        yield name, own, stages(view.grid, own, rows / 2, part)


def _steps(lines: Mapping[str, Stage], own: Allowance, whole: Allowance) -> tuple[PlanStep, ...]:
    return tuple(
        PlanStep(
            purpose,
            float(stage.share * own.total / whole.total),
            math.ceil(stage.count),
            own.for_max(stage.each).scale
            if purpose.startswith("choosing")
            else own.deviation(stage.each),
        )
        for purpose, stage in lines.items()
        if stage.share
    )


def _analyses(
    schema: Schema, allowance: Allowance, planned: Mapping[Step, Stage], rows: int, rate: float
) -> Iterator[PlannedAnalysis]:
    """Those of the top table. A survival curve alone has no coefficients, and is left out."""
    top = layout(released(schema))
    for place, analysis in enumerate(top.analyses):
        if place in (places := scored(top)):
            share = planned[Step.SCORES].share / len(places)
            yield PlannedAnalysis(
                analysis.text, width_ratio(top, place, allowance, share, rows, rate)
            )


def delta_advice(budget: Budget, shares: Sequence[float]) -> str | None:
    """What a delta would do to the noise of tables that have these shares of a pure budget."""
    if budget.delta or budget.epsilon > limits.MAX_ZCDP_EPSILON:
        return None
    share = median(shares)
    # OpenDP's conversion to zCDP is too slow for mere advice. This is the same bound, from Canonne,
    # Kamath and Steinke (2020), at the best of many Renyi orders.
    orders = 1 + np.geomspace(0.1, 1e9, 500)
    fixed = np.log(float(_SUGGESTED_DELTA) * orders) / (1 - orders) + np.log1p(-1 / orders)
    rho = Fraction(((float(budget.epsilon) - fixed) / orders).max())
    pure = Allowance.of(budget, 1).deviation(share)
    concentrated = Allowance(rho, True, 1).deviation(share)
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
    top, beneath = layout(released(schema)), views(schema).beneath if schema.tables else {}
    if settings.method == "paper" and (top.links or top.tables or top.analyses):
        raise CortecError(
            "Method paper measures no links. Use linked, or remove links, tables and analyses."
        )
    if top.levels and not top.target:
        raise CortecError("workload.levels are outcome rates, so they need a `target`.")
    grids = [layout(gridded(released(schema))), *(view.grid for view in beneath.values())]
    size = check_room(whole_schema(old := settings.extends, schema), grids, old)
    check_possible(schema)
    for name, grid in zip((None, *beneath), grids, strict=True) if old else ():
        scopes = Earlier.of(old, name, grid).scopes(grid)
        Tree(own := grid.for_links(), [*named_scopes(own), *scopes]).require_small()
    return size
