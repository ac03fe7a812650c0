from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cortec.api.decode import decode
from cortec.api.inputs import SchemaLike, as_schema
from cortec.api.review import review
from cortec.curator.ledger import Ledger
from cortec.curator.settings import Settings
from cortec.curator.spend import Job, reuse, spend
from cortec.decode.rows import check_draw
from cortec.files import NameTakenError, PathLike, check_distinct, check_writable
from cortec.limits import FLOOR
from cortec.release.model import Method
from cortec.tables.read.source import Data, Source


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
    data: Data,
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
) -> Run:
    """Write release.json, review.html and synthetic.csv to the folder `output`.

    A release that is already there is reused if schema, settings and data all match.
    """
    settings = Settings.of(epsilon, delta, method, floor, alpha, gamma)
    job = Job(data, as_schema(schema), settings, Ledger.default(), engine, master)
    check_draw(n, seed)
    stored, page, rows = files_in(Path(output))
    for path in (page, rows):
        check_distinct(path, data.data if isinstance(data, Source) else data)
        check_writable(path)
    try:
        release, reused = spend(job, stored), False
    except NameTakenError:
        release, reused = reuse(job, stored), True
    review(release, output=page)
    return Run(stored, page, rows, decode(release, n, output=rows, seed=seed), reused)


def files_in(folder: Path) -> tuple[Path, Path, Path]:
    return folder / "release.json", folder / "review.html", folder / "synthetic.csv"
