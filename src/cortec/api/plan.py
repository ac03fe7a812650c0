from cortec.api.inputs import SchemaLike, as_schema
from cortec.curator.methods.plan import (
    ASSUMED_ROWS,
    Plan,
    make_plan,
)
from cortec.curator.settings import Settings
from cortec.errors import CortecError
from cortec.limits import FLOOR, OUTCOME_RATE
from cortec.release.model import Method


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
    outcome_rate: float = OUTCOME_RATE,
) -> Plan:
    """How `release` would share the budget for about `rows` rows. It reads and spends nothing.

    `outcome_rate` is a guess at the share of rows that have a named analysis's outcome or event.
    """
    if not 0.001 <= outcome_rate <= 0.999:
        raise CortecError(f"The outcome's rate is a share from 0.001 to 0.999, not {outcome_rate}.")
    if rows is not None and not 1 <= rows <= 10**15:
        raise CortecError(f"rows is a guess at the size of the table, 1 or more, not {rows}.")
    settings = Settings.of(epsilon, delta, method, floor, alpha, gamma)
    return make_plan(as_schema(schema), settings, rows or ASSUMED_ROWS, outcome_rate)
