"""The time and peak memory of a whole process.

Keep heavy imports out of the caller: a child's peak memory starts from its parent's.
"""

import os
import subprocess
import sys
import tempfile
import time
from argparse import ArgumentTypeError
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

SCHEMAS = Path(__file__).parent / "schemas"
CHECKOUT = SCHEMAS.parents[1]
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "cortec-benchmarks"
_CORTEC = """import runpy, sys
sys.path.insert(0, sys.argv.pop(1))
runpy.run_module("cortec", run_name="__main__")"""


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
            "PYTHONPATH": str(CHECKOUT),
            "PYTHONDONTWRITEBYTECODE": "",  # an installed package has its bytecode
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
    return in_turns(arguments)[0]


def in_turns(
    arguments: Sequence[object], times: int = 1, against: Path | None = None
) -> list[Cost]:
    """The best run of a command from this checkout, and then from another if one is given."""
    checkouts = [CHECKOUT, against] if against else [CHECKOUT]
    turns = [
        [python("-c", _CORTEC, checkout / "src", *arguments) for checkout in checkouts]
        for _ in range(times)
    ]
    return list(map(min, zip(*turns, strict=True)))


def other_checkout(text: str) -> Path:
    if not (Path(text) / "src" / "cortec").is_dir():
        raise ArgumentTypeError(f"{text} has no src/cortec")
    return Path(text).resolve()
