"""Whole processes: start-up, `run` beside MST, large draws, and wide or long tables.

python -m benchmarks.speed --data FOLDER [--no-mst]

Each figure is the best of three runs, after one that lets Numba compile.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.process import SCHEMAS, Cost, cortec, python

_MST = """import sys, time
from pathlib import Path
from benchmarks.peers import fit_peer
from benchmarks.trial import Split, load
schema, rows = load(Path(sys.argv[1]), "adult")
print(fit_peer(Split(schema, rows, rows), "mst", 2, again=True).seconds)"""

_INVENT = """import sys, pyarrow.parquet
from benchmarks.invented import as_toml, invented
schema, table = invented(int(sys.argv[1]), int(sys.argv[2]))
pyarrow.parquet.write_table(table, sys.argv[3] + ".parquet")
open(sys.argv[3] + ".toml", "w").write(as_toml(schema))"""


def show(name: str, *arguments: object, times: int = 3) -> Cost:
    cost = min(cortec(*arguments) for _ in range(times))
    print(f"| {name} | {cost.seconds:.2f} | {cost.megabytes:,.0f} |", flush=True)
    return cost


def main(data: Path, folder: Path, mst: bool) -> None:
    adult = (data / "adult.csv.gz", "--schema", SCHEMAS / "adult.toml", "--epsilon", 2)
    cortec("run", *adult, "-n", 1_000, "-o", folder)
    print("| Process | Seconds | Peak MB |\n|---|---|---|")
    typer = min(python("-c", "import typer") for _ in range(7)).seconds
    ratios = {"`--help` over `import typer`": show("`--help`", "--help", times=7).seconds / typer}
    whole = show("`run` on Adult, 1,000 rows", "run", *adult, "-n", 1_000, "-o", "out")
    decode = ("decode", folder / "release.json", "-o", "rows.parquet", "-n")
    thousand, million, _ = (
        show(f"`decode` {n:,} rows to Parquet", *decode, n, times=1 if n > 10**6 else 3)
        for n in (10**3, 10**6, 10**7)
    )
    ratios["A million rows over 1,000"] = million.seconds / thousand.seconds
    shaped = {}
    for rows, columns in ((100_000, 10), (1_000_000, 10), (100_000, 100), (1_000_000, 100)):
        stem = folder / f"{rows}-{columns}"
        python("-c", _INVENT, rows, columns, stem)
        job = (f"{stem}.parquet", "--schema", f"{stem}.toml", "--epsilon", 2, "-n", 1_000)
        name = f"`run` on {rows:,} invented rows of {columns} columns"
        shaped[rows, columns] = show(name, "run", *job, "-o", "out", times=2).seconds
    ratios["Ten times the rows"] = shaped[1_000_000, 10] / shaped[100_000, 10]
    ratios["Ten times the columns"] = shaped[100_000, 100] / shaped[100_000, 10]
    if mst:
        seconds = float(python("-c", _MST, data).output)
        print(f"| MST's fit and draw on Adult | {seconds:.0f} | |")
        ratios["MST over `run`"] = seconds / whole.seconds
    print(*(f"\n{name}: {ratio:.1f} times" for name, ratio in ratios.items()), sep="")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--no-mst", action="store_true", help="skip the minutes that MST takes")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(given.data.resolve(), Path(scratch), not given.no_mst)
