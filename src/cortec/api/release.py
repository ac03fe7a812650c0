from typing import Literal

from cortec.api.inputs import SchemaLike, as_schema, as_tables
from cortec.curator.ledger import Ledger
from cortec.curator.settings import Settings
from cortec.curator.spend import Job, spend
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
) -> Release:
    """Spend `epsilon` for each person on a release of `data`, and charge it to the ledger.

    Every call spends again. Keep the result, through `output` or `Release.save`.
    """
    settings = Settings.of(epsilon, delta, method, floor, alpha, gamma)
    declared = as_schema(schema)
    tables = as_tables(data, related, declared)
    job = Job(tables, declared, settings, Ledger.default(), engine, master)
    return spend(job, output)
