import os
import tempfile
import tomllib
from pathlib import Path

from cortec.api import clinic, family
from cortec.api.decode import decode
from cortec.api.inputs import as_tables
from cortec.api.review import review
from cortec.api.run import Run, files_in
from cortec.curator.ledger import Ledger
from cortec.curator.settings import Settings
from cortec.curator.spend import Job, spend
from cortec.errors import CortecError
from cortec.files import PathLike, write_text
from cortec.privacy.budget import Budget
from cortec.progress import log
from cortec.release.model import Release
from cortec.schema.model import Schema
from cortec.tables.write.rows import write_rows

_ROWS, _DRAW, _EPSILON, _SEED = 20_000, 1_000, 2, 2026


def demo(output: PathLike = "demo", *, related: bool = False) -> Run:
    """Do the whole job on an invented clinic table, under a ledger that is thrown away.

    With `related`, the tables are patients, their visits and their drugs.
    """
    folder, text = Path(output), family.SCHEMA if related else clinic.SCHEMA
    schema, written = Schema.from_dict(tomllib.loads(text)), folder / "schema.toml"
    tables = {name: folder / f"{name}.csv" for name in (schema.name, *schema.tables)}
    stored, page, rows = files_in(folder, schema)
    if not (os.path.isfile(written) and written.read_bytes() == text.encode()):
        for path in (*tables.values(), written, stored, page, rows):
            if os.path.exists(path):
                raise CortecError(f"{path} is in the way. Name a new folder for the demo.")
    log.info("The clinic and its %s patients are invented: no real person is in it.", f"{_ROWS:,}")
    write_text(written, text)
    invented = (
        family.family_tables(_ROWS, _SEED)
        if related
        else {"clinic": clinic.clinic_table(_ROWS, _SEED)}
    )
    for name, table in invented.items():
        write_rows(tables[name], table.to_batches())
    if reused := stored.exists():
        release = Release.load(stored)
    else:
        with tempfile.TemporaryDirectory(prefix="cortec-demo-") as home:
            data = as_tables(tables if related else tables["clinic"], None, schema)
            ledger = Ledger(Path(home) / "ledger.sqlite")
            release = spend(Job(data, schema, Settings(Budget.of(_EPSILON)), ledger), None)
        release.save(stored)
    review(release, output=page)
    return Run(stored, page, rows, decode(release, _DRAW, output=rows), reused)
