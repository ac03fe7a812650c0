from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cortec.api.decode import decode
from cortec.api.inputs import SchemaLike, as_schema, as_tables
from cortec.api.review import review
from cortec.curator.ledger import Ledger
from cortec.curator.settings import Settings
from cortec.curator.spend import Job, reuse, spend
from cortec.decode.delivery import table_files
from cortec.decode.rows import check_draw
from cortec.files import NameTakenError, PathLike, check_distinct, check_writable
from cortec.limits import FLOOR
from cortec.release.model import Method
from cortec.schema.model import Schema
from cortec.tables.read.related import Related, Tables
from cortec.tables.read.source import as_source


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
) -> Run:
    """Write release.json, review.html and synthetic.csv to the folder `output`.

    A release that is already there is reused if schema, settings and data all match. Related
    tables go into a folder named synthetic.
    """
    settings = Settings.of(epsilon, delta, method, floor, alpha, gamma)
    declared = as_schema(schema)
    tables = as_tables(data, related, declared)
    job = Job(tables, declared, settings, Ledger.default(), engine, master)
    check_draw(n, seed)
    stored, page, rows = files_in(Path(output), declared)
    inputs = [
        as_source(one).data for one in (tables.values() if isinstance(tables, dict) else [tables])
    ]
    for path in (page, *table_files(rows, declared, "csv").values()):
        check_distinct(path, *inputs)
        check_writable(path)
    try:
        release, reused = spend(job, stored), False
    except NameTakenError:
        release, reused = reuse(job, stored), True
    review(release, output=page)
    return Run(stored, page, rows, decode(release, n, output=rows, seed=seed), reused)


def files_in(folder: Path, schema: Schema) -> tuple[Path, Path, Path]:
    rows = "synthetic" if schema.tables else "synthetic.csv"
    return folder / "release.json", folder / "review.html", folder / rows
