import tempfile
from pathlib import Path

from cortec.api.clinic import SCHEMA, clinic_schema, clinic_table
from cortec.api.run import Run, run_job
from cortec.curator.ledger import Ledger
from cortec.curator.settings import Settings
from cortec.curator.spend import Job
from cortec.errors import CortecError
from cortec.files import PathLike, write_text
from cortec.privacy.budget import Budget
from cortec.progress import log
from cortec.tables.write import write_rows

_ROWS, _EPSILON, _SEED = 20_000, 2, 2026


def demo(output: PathLike = "demo") -> Run:
    """Do the whole job on an invented clinic table, under a ledger that is thrown away."""
    folder = Path(output)
    table, schema = folder / "clinic.csv", folder / "schema.toml"
    if schema.is_file() and schema.read_bytes() == SCHEMA.encode() and table.exists():
        if (folder / "release.json").exists():
            raise CortecError(f"{folder} already holds a demo. Delete it, or name another folder.")
    else:
        for name in ("clinic.csv", "schema.toml", "release.json", "review.html", "synthetic.csv"):
            if (folder / name).exists():
                raise CortecError(f"{folder / name} is in the way. Name a new folder for the demo.")
    log.info("The clinic and its %s patients are invented: no real person is in it.", f"{_ROWS:,}")
    write_text(schema, SCHEMA)
    write_rows(table, clinic_table(_ROWS, _SEED).to_batches())
    with tempfile.TemporaryDirectory(prefix="cortec-demo-") as home:
        ledger = Ledger(Path(home) / "ledger.sqlite")
        job = Job(table, clinic_schema(), Settings(Budget.of(_EPSILON)), ledger)
        return run_job(job, folder, 1_000, None)
