"""The time and peak memory of a whole process.

Keep heavy imports out of the caller: a child's peak memory starts from its parent's.
"""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

SCHEMAS = Path(__file__).parent / "schemas"
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "cortec-benchmarks"


def files(folder: Path, name: str) -> tuple[Path, Path]:
    """NAME.csv or NAME.csv.gz, and the schema beside it or else ours. adult-full takes adult's."""
    table, schema = name.removesuffix("-fixed"), f"{name.removesuffix('-full')}.toml"
    data = folder / f"{table}.csv"
    return (
        data if data.exists() else data.with_suffix(".csv.gz"),
        folder / schema if (folder / schema).exists() else SCHEMAS / schema,
    )


@dataclass(frozen=True, order=True)
class Cost:
    seconds: float
    cpu: float
    megabytes: float
    output: str


def python(*arguments: object) -> Cost:
    """Run Python in a scratch folder, under a ledger of its own. Give it absolute paths."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as notes:
        own = {
            "CORTEC_HOME": folder,
            "PYTHONPATH": str(SCHEMAS.parents[1]),
            "SPARK_LOCAL_IP": "127.0.0.1",
        }
        start = time.perf_counter()
        child = subprocess.Popen(
            [sys.executable, *map(str, arguments)],
            cwd=folder,
            env=os.environ | own,
            stdout=subprocess.PIPE,
            stderr=notes,
            text=True,
        )
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        # A failed verdict exits with 1 too, but prints its result.
        if status and not output:
            notes.seek(0)
            sys.exit(notes.read())
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / unit, output)


def cortec(*arguments: object) -> Cost:
    return python("-m", "cortec", *arguments)
