from dataclasses import replace

from cortec.api.inputs import SchemaLike, as_schema
from cortec.curator.methods.plan import (
    ASSUMED_ROWS,
    Plan,
    PlannedAnalysis,
    make_plan,
    planned_tables,
)
from cortec.curator.settings import Settings
from cortec.errors import CortecError
from cortec.limits import FLOOR
from cortec.release.model import Method
from cortec.schema.model import layout


def plan(
    schema: SchemaLike,
    *,
    epsilon: float,
    rows: int | None = None,
    delta: float = 0.0,
    method: Method = "linked",
    floor: int = FLOOR,
    alpha: float | None = None,
    gamma: float | None = None,
) -> Plan:
    """How `release` would share the budget for about `rows` rows. It reads and spends nothing."""
    if rows is not None and not 1 <= rows <= 10**15:
        raise CortecError(f"rows is a guess at the size of the table, 1 or more, not {rows}.")
    settings = Settings.of(epsilon, delta, method, floor, alpha, gamma)
    declared = as_schema(schema)
    made = make_plan(declared, settings, rows or ASSUMED_ROWS)
    if not declared.workload.analyses:
        return made

    from cortec.analyse.forecast import width_ratio

    tables = planned_tables(declared, settings, made.rows)
    analyses = tuple(
        PlannedAnalysis(formula, width_ratio(layout(declared), tables, made.rows, formula))
        for formula in declared.workload.analyses
    )
    return replace(made, analyses=analyses)
