"""Whether `init` and then `run` work on a folder of tables with no edit.

    python -m benchmarks.public_tables --data FOLDER [--discover EPSILON]

FOLDER holds NAME.csv for each table, and targets.json, which maps each NAME to its target column.
Schemas are drafted with `--public`, or by private discovery at the epsilon given. The exit status
is 1 if any table fails.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from cortec import Schema
from cortec.tables.read.opening import open_table


def cortec(folder: Path, *arguments: object) -> float:
    """The seconds that a command takes, with a ledger of its own."""
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "cortec", *map(str, arguments)],
        env=os.environ | {"CORTEC_HOME": str(folder)},
        capture_output=True,
        text=True,
        check=True,
    )
    return time.perf_counter() - start


def trial(data: Path, target: str, mode: list[object], epsilon: float) -> tuple[list[str], bool]:
    with open_table(data) as table:
        rows = sum(batch.num_rows for batch in table.batches([target]))
        cells = [data.stem, f"{rows:,}", str(len(table.header))]
    with tempfile.TemporaryDirectory() as scratch:
        folder, schema = Path(scratch), Path(scratch, "schema.toml")
        try:
            drafting = cortec(folder, "init", data, "--target", target, *mode, "-o", schema)
            running = cortec(
                folder, "run", data, "--schema", schema, "--epsilon", epsilon, "-o", folder
            )
        except subprocess.CalledProcessError as error:
            reason = " ".join(error.stderr.rpartition("Error: ")[2].split())[:200]
            return [*cells, "", "", "", f"`{error.cmd[3]}` failed: {reason}"], False
        drafted = Schema.load(schema)
    result = "ran" if drafted.target else "ran without its target"
    return [*cells, str(len(drafted.columns)), f"{drafting:.1f}", f"{running:.1f}", result], True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True, metavar="FOLDER")
    parser.add_argument("--epsilon", type=float, default=2.0, help="of each release")
    parser.add_argument("--discover", type=float, metavar="EPSILON", help="of private discovery")
    options = parser.parse_args()
    mode = ["--epsilon", options.discover, "--delta", 1e-7] if options.discover else ["--public"]
    targets = json.loads((options.data / "targets.json").read_text(encoding="utf-8"))
    print("| table | rows | columns | kept | init (s) | run (s) | result |")
    print("|---|--:|--:|--:|--:|--:|---|")
    passed = 0
    for name, target in sorted(targets.items()):
        cells, ran = trial(options.data / f"{name}.csv", target, mode, options.epsilon)
        print(f"| {' | '.join(cells)} |", flush=True)
        passed += ran
    print(f"\n{passed} of {len(targets)} tables ran with no edit.")
    sys.exit(passed < len(targets))


if __name__ == "__main__":
    main()
