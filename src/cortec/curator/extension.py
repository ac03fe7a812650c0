"""The checks that `--extend` must pass before it spends. None of them reads the private table."""

import math
from dataclasses import replace
from typing import Any

from cortec import limits
from cortec.curator.methods.earlier import whole_schema
from cortec.curator.methods.stages import scored
from cortec.curator.settings import Settings
from cortec.errors import CortecError, quoted
from cortec.privacy.budget import Budget
from cortec.release.guarantee import own_cost
from cortec.release.model import Release, contents
from cortec.release.verify import check_release
from cortec.schema.model import Schema, keys_of, layout
from cortec.schema.views import released


def extending(old: Release, schema: Schema, settings: Settings) -> Settings:
    """The settings for extending `old`, whose delta and floor are kept. Raises if it cannot be."""
    delta, floor = float(f"{float(own_cost(old).delta):.12g}"), old.workload.floor
    cohorts, asked = contents(old).cohort_axes, layout(released(schema)).cohorts
    if "paper" in (old.method, settings.method):
        raise _refusal("Only method linked can extend a release, and only one of its own.")
    if problems := check_release(old).problems:
        raise _refusal(f"`cortec verify` rejects the release to extend. {problems[0]}")
    if len(old.extends) + 1 >= limits.MAX_STEPS:
        raise _refusal(f"A release can be made in {limits.MAX_STEPS} steps at most.")
    if key := _difference(_fixed(old.table_schema), _fixed(schema)):
        raise _refusal(
            f"This schema differs in {quoted(key)} from that of the release to extend. Only the "
            "workload and the caps may differ."
        )
    if settings.budget.delta and not math.isclose(settings.budget.delta, delta):
        had = f"delta {delta:g}" if delta else "no delta"
        raise _refusal(f"The release to extend has {had}, and so must this step. Leave it out.")
    if settings.floor not in (limits.FLOOR, floor):
        raise _refusal(f"The release to extend has a floor of {floor:,}. Leave --floor out.")
    if cohorts and asked and cohorts != asked:
        raise _refusal(
            "The release to extend has other cohorts, and a release can have only one set. Name "
            "the new columns under workload.tables."
        )
    _check_analyses(old, schema)
    budget = Budget.of(float(settings.budget.epsilon), delta)
    if delta and old.guarantee.epsilon + budget.epsilon > limits.MAX_ZCDP_EPSILON:
        raise _refusal(f"With a delta, epsilon can be at most {limits.MAX_ZCDP_EPSILON:g} in all.")
    return replace(settings, budget=budget, floor=floor, extends=old)


def _check_analyses(old: Release, schema: Schema) -> None:
    """The new file lists the analyses of all steps, and must have room for all their scores."""
    if len(set(named := schema.workload.analyses)) < len(named):
        raise _refusal("workload.analyses names one analysis twice. Remove one.")
    whole = whole_schema(old, schema)

    def with_scores(candidate: Schema) -> set[object]:
        return {candidate.workload.analyses[place] for place in scored(layout(released(candidate)))}

    if (with_scores(old.table_schema) | with_scores(schema)) - with_scores(whole):
        raise _refusal(
            "Together with those of the release to extend, these analyses have too many terms for "
            "one file. Name fewer new ones."
        )


def _refusal(reason: str) -> CortecError:
    return CortecError(f"{reason} No budget was spent.")


def _fixed(schema: Schema) -> dict[str, Any]:
    """The schema's keys that an extension may not change: all but the workloads and the caps."""
    keys = keys_of(schema)
    for table in (keys, *keys.get("tables", {}).values()):
        table.pop("workload", None)
    for cap in ("budget", "delta_budget"):
        keys["privacy"].pop(cap, None)
    return keys


def _difference(old: object, new: object, path: str = "") -> str:
    """The path of the first key that differs, or nothing. The order of columns counts too."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return path * (old != new)
    inner = (_difference(old.get(k), new.get(k), f"{path}.{k}".lstrip(".")) for k in old | new)
    return next(filter(None, inner), path * (list(old) != list(new)))
