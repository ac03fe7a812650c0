import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from cortec.api.decode import decode
from cortec.api.inputs import SchemaLike, as_schema, as_tables
from cortec.api.known import Known, data_of
from cortec.api.review import review
from cortec.curator.count.unchanged import file_stats
from cortec.curator.ledger import Ledger
from cortec.curator.settings import Settings
from cortec.curator.spend import Job, reuse, spend
from cortec.decode.delivery import table_files
from cortec.decode.rows import check_draw
from cortec.errors import CortecError
from cortec.files import NameTakenError, PathLike, check_distinct, check_writable
from cortec.limits import FLOOR
from cortec.release.model import Method
from cortec.schema.model import Schema
from cortec.tables.read.related import Related, Tables, tables_given
from cortec.tables.read.source import Data


@dataclass(frozen=True)
class Run:
    """The files of a finished job."""

    release: Path
    review: Path
    synthetic: Path
    rows: int
    reused: bool
    """Whether the folder's release was used again, so that nothing was spent."""


def run(
    data: Tables,
    schema: SchemaLike,
    *,
    epsilon: float,
    output: PathLike,
    n: int | None = None,
    seed: int | None = None,
    delta: float = 0.0,
    method: Method = "linked",
    floor: int = FLOOR,
    alpha: float | None = None,
    gamma: float | None = None,
    engine: Literal["local", "spark"] = "local",
    master: str | None = None,
    related: Related = None,
    prior: "Tables | None" = None,
    totals: "Data | None" = None,
) -> Run:
    """Write release.json, review.html and synthetic.csv to the folder `output`.

    A release that is already there is reused if schema, settings and data all match. Related
    tables go into a folder named synthetic. `prior` and `totals` shape the rows, as in `decode`.
    """
    settings = Settings.of(epsilon, delta, method, floor, alpha, gamma)
    declared = as_schema(schema)
    tables = as_tables(data, related, declared)
    job = Job(tables, declared, settings, Ledger.default(), engine, master)
    check_draw(n, seed)
    stored, page, rows = files_in(Path(output), declared)
    for path in (page, *table_files(rows, declared, "csv").values()):
        check_distinct(path, *data_of(tables, prior, totals))
        check_writable(path)
    if prior is not None and _origins(prior, declared) & _origins(tables, declared):
        raise CortecError(
            "The prior is, or holds, the private table itself. A prior must be public, since the "
            "rows are only as private as it is. No budget was spent."
        )
    known = Known.read(declared, prior, totals)
    try:
        release, reused = spend(job, stored), False
    except NameTakenError:
        release, reused = reuse(job, stored), True
    review(release, output=page)
    read: dict[str, Any] = {"prior": known.priors or None, "totals": known.totals}
    return Run(stored, page, rows, decode(release, n, output=rows, seed=seed, **read), reused)


def _origins(data: Tables, schema: Schema) -> set[object]:
    """Each frame that these tables are read from, and each file by whatever name or folder."""
    given = tables_given(data, {}, [schema.name, *schema.tables]) if schema.tables else data
    found = set[object]()
    for own in data_of(given):
        if isinstance(own, str | os.PathLike):
            found.update((stat.st_dev, stat.st_ino) for stat in file_stats(own).values())
        else:
            found.add(id(own))
    return found


def files_in(folder: Path, schema: Schema) -> tuple[Path, Path, Path]:
    rows = "synthetic" if schema.tables else "synthetic.csv"
    return folder / "release.json", folder / "review.html", folder / rows
