import os
import tempfile
from pathlib import Path

from cortec.api.clinic import SCHEMA, clinic_schema, clinic_table
from cortec.api.decode import decode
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
from cortec.tables.write.rows import write_rows

_ROWS, _DRAW, _EPSILON, _SEED = 20_000, 1_000, 2, 2026


def demo(output: PathLike = "demo") -> Run:
    """Do the whole job on an invented clinic table, under a ledger that is thrown away."""
    folder = Path(output)
    table, schema = folder / "clinic.csv", folder / "schema.toml"
    stored, page, rows = files_in(folder)
    if not (os.path.isfile(schema) and schema.read_bytes() == SCHEMA.encode()):
        for path in (table, schema, stored, page, rows):
            if os.path.exists(path):
                raise CortecError(f"{path} is in the way. Name a new folder for the demo.")
    log.info("The clinic and its %s patients are invented: no real person is in it.", f"{_ROWS:,}")
    write_text(schema, SCHEMA)
    write_rows(table, clinic_table(_ROWS, _SEED).to_batches())
    if reused := stored.exists():
        release = Release.load(stored)
    else:
        with tempfile.TemporaryDirectory(prefix="cortec-demo-") as home:
            ledger = Ledger(Path(home) / "ledger.sqlite")
            job = Job(table, clinic_schema(), Settings(Budget.of(_EPSILON)), ledger)
            release = spend(job, None)
        release.save(stored)
    review(release, output=page)
    return Run(stored, page, rows, decode(release, _DRAW, output=rows), reused)
