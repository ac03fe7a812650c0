import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from cortec.api.decode import Decoding
from cortec.api.discovery import check_drafted, discover, part_of
from cortec.api.inputs import SchemaLike, as_checked_release, as_schema, as_tables
from cortec.api.known import Known, data_of
from cortec.api.review import review
from cortec.curator.count.unchanged import file_stats
from cortec.curator.draft.request import Request
from cortec.curator.ledger import Ledger, NotPrepaidError
from cortec.curator.settings import Settings
from cortec.curator.spend import Job, reuse, spend
from cortec.decode.delivery import table_files
from cortec.decode.rows import check_draw
from cortec.errors import CortecError, many, quoted
from cortec.files import NameTakenError, PathLike, check_distinct, check_writable
from cortec.limits import FLOOR, MAX_ZCDP_EPSILON
from cortec.privacy.budget import Budget
from cortec.progress import log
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
    schema: SchemaLike | None = None,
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
    target: str | None = None,
    person: str | None = None,
    max_rows_per_person: int | None = None,
    weight: str | None = None,
) -> Run:
    """Write release.json, review.html and synthetic.csv to the folder `output`.

    A release that is already there is reused if schema, settings and data all match. Related
    tables go into a folder named synthetic. `prior` and `totals` shape the rows, as in `decode`.

    With no `schema`, one is discovered privately and written as schema.toml. `epsilon` and `delta`
    then cover both steps. `target`, `person`, `max_rows_per_person` and `weight` are as in `init`.
    """
    settings = Settings.of(epsilon, delta, method, floor, alpha, gamma)
    check_draw(n, seed)
    told = (target, person, max_rows_per_person, weight)
    if schema is not None:
        if any(own is not None for own in told):
            raise CortecError(
                "--target, --person, --max-rows-per-person and --weight are for a run with no "
                "schema. Set them in the schema."
            )
        declared = as_schema(schema)
        job = Job(
            as_tables(data, related, declared), declared, settings, Ledger.default(), engine, master
        )
        return _run(job, Path(output), n, seed, prior, totals)
    if method != "linked" or engine != "local" or master:
        raise CortecError("With no schema, a run takes method linked and the local engine.")
    if prior is not None or totals is not None:
        raise CortecError(
            "A prior and totals need a schema. Give them to `cortec decode` afterwards, for free."
        )
    name = None
    if isinstance(data, Mapping):  # the people come first
        name, related = next(iter(data), ""), {**data, **(related or {})}
        data = related.pop(name, "")
    if person is None and max_rows_per_person is None:
        told = (target, None, 1, weight)  # which the warning below then speaks of
    request = Request(data, related or {}, *told, name=name)
    declared = _discovered(request, settings.budget, folder := Path(output))
    try:
        kept = {own: each for own, each in request.related.items() if own in declared.tables}
        tables = as_tables(data, kept, declared)
        job = Job(tables, declared, replace(settings, joint=True), Ledger.default())
        return _run(job, folder, n, seed, None, None)
    except CortecError as error:
        raise _unfinished(error, folder) from None


def _unfinished(error: CortecError, folder: Path) -> CortecError:
    """Discovery has been paid for by now, so no message may say that nothing was spent."""
    if isinstance(error, NotPrepaidError) or os.path.lexists(folder / "release.json"):
        return error
    return CortecError(
        f"{str(error).replace(' No budget was spent.', '')}\nDiscovery is done. If its release is "
        f"still to be made, mend the table, the flags or, from public knowledge, "
        f"{folder / 'schema.toml'}. The same command then goes on with no new spend."
    )


def _discovered(request: Request, budget: Budget, folder: Path) -> Schema:
    """The whole budget is charged before any noise is drawn, and the release claims its part."""
    if not budget.delta:
        raise CortecError(
            "Give a --schema, or else a --delta above zero with which to discover one, such as "
            "1e-9. Choose delta far below one over the number of people."
        )
    if budget.epsilon > MAX_ZCDP_EPSILON:
        raise CortecError(f"With a delta, epsilon can be at most {MAX_ZCDP_EPSILON:g}.")
    if not os.path.lexists(path := folder / "schema.toml"):
        check_writable(folder / "release.json", overwrite=False)
        beneath = ("", *request.related) if request.related else ()
        for own in ("review.html", "synthetic.csv", *(f"synthetic/{n}.csv" for n in beneath)):
            check_distinct(folder / own, *data_of({"": request.data, **request.related}))
            check_writable(folder / own)
        _, lost = discover(request, part := part_of(budget), path, budget - part)
        if lost:
            log.warning(
                f"Left out, each with its reason in {path}: {', '.join(map(quoted, lost))}."
            )
        try:
            Schema.load(path)
        except CortecError as error:
            cause = CortecError(
                f"Too little stood out from the noise to complete a schema. {error}"
            )
            raise _unfinished(cause, folder) from None
    check_drafted(request, path, schema := Schema.load(path), budget)
    if schema.privacy.person is None:
        limit = many(schema.privacy.max_rows_per_person, "row")
        log.warning(
            f"The limit of {limit} a person is only declared, and someone with more is protected "
            "less. To enforce it, name the column that identifies people with --person."
        )
    return schema


def _run(
    job: Job,
    folder: Path,
    n: int | None,
    seed: int | None,
    prior: "Tables | None",
    totals: "Data | None",
) -> Run:
    declared, tables = job.schema, job.data
    stored, page, rows = files_in(folder, declared)
    files = table_files(rows, declared, "csv")
    for path in (page, *files.values()):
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
    written = Decoding(as_checked_release(release), known, n, [files], seed).one()
    return Run(stored, page, rows, written, reused)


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
