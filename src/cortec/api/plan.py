from cortec.api.inputs import ReleaseLike, SchemaLike, as_release, as_schema
from cortec.curator.extension import extending
from cortec.curator.methods.plan import ASSUMED_ROWS, Plan, make_plan
from cortec.curator.settings import Settings
from cortec.errors import CortecError
from cortec.limits import FLOOR, OUTCOME_RATE
from cortec.release.model import Method, contents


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
    extend: ReleaseLike | None = None,
) -> Plan:
    """How `release` would share the budget for about `rows` rows. It reads and spends nothing.

    `outcome_rate` is a guess at the share of rows that have a named analysis's outcome or event.
    With `extend`, the steps are those that would be added, and `epsilon` is that of the whole.
    """
    if not 0.001 <= outcome_rate <= 0.999:
        raise CortecError(f"The outcome's rate is a share from 0.001 to 0.999, not {outcome_rate}.")
    if rows is not None and not 1 <= rows <= 10**15:
        raise CortecError(f"rows is a guess at the size of the table, 1 or more, not {rows}.")
    settings = Settings.of(epsilon, delta, method, floor, alpha, gamma)
    declared = as_schema(schema)
    if extend is not None:
        settings = extending(old := as_release(extend), declared, settings)
        rows = rows or round(contents(old).rows)
    return make_plan(declared, settings, rows or ASSUMED_ROWS, outcome_rate)
