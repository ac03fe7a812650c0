from typing import Literal

from cortec.api.inputs import ReleaseLike, SchemaLike, as_release, as_schema, as_tables
from cortec.curator.ledger import Ledger
from cortec.curator.settings import Settings
from cortec.curator.spend import Job, extended, spend
from cortec.files import PathLike
from cortec.limits import FLOOR
from cortec.release.model import Method, Release
from cortec.tables.read.related import Related, Tables


def release(
    data: Tables,
    schema: SchemaLike,
    *,
    epsilon: float,
    delta: float = 0.0,
    method: Method = "linked",
    floor: int = FLOOR,
    alpha: float | None = None,
    gamma: float | None = None,
    output: PathLike | None = None,
    engine: Literal["local", "spark"] = "local",
    master: str | None = None,
    related: Related = None,
    extend: ReleaseLike | None = None,
) -> Release:
    """Spend `epsilon` for each person on a release of `data`, and charge it to the ledger.

    Every call spends again. Keep the result, through `output` or `Release.save`.

    With `extend`, an earlier release of the same table, `epsilon` is what is added. The result
    holds both steps, and states their whole cost. Of the schema, only the workload may differ.
    """
    settings = Settings.of(epsilon, delta, method, floor, alpha, gamma)
    declared = as_schema(schema)
    tables = as_tables(data, related, declared)
    job = Job(tables, declared, settings, Ledger.default(), engine, master)
    return spend(job, output) if extend is None else extended(job, as_release(extend), output)
