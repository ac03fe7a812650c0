"""Whole processes: start-up, `run`, large draws, and wide or long tables.

python -m benchmarks.speed --data FOLDER [--against CHECKOUT]

A short job is the best of three runs, after one that lets Numba compile. With --against, only `run`
is timed, on Adult and on 100 columns, in turns with the source of that other checkout.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.process import SCHEMAS, Cost, cortec, in_turns, other_checkout, python

_INVENT = """import sys, pyarrow.parquet
from benchmarks.invented import invented
schema, table = invented(int(sys.argv[1]), int(sys.argv[2]))
pyarrow.parquet.write_table(table, sys.argv[3] + ".parquet")
schema.save(sys.argv[3] + ".toml")"""

_COHORTS = """import sys, numpy, pyarrow.parquet, cortec
from benchmarks.invented import invented
schema, table = invented(200_000, 28)
keys = schema.model_dump() | {"workload": {"cohorts": ["a", "b"]}}
for seed, name in enumerate("ab"):
    keys["columns"][name] = {"type": "integer", "edges": [*range(22), 21]}
    table = table.append_column(name, [numpy.random.default_rng(seed).integers(22, size=200_000)])
pyarrow.parquet.write_table(table, sys.argv[1] + ".parquet")
cortec.Schema.from_dict(keys).save(sys.argv[1] + ".toml")"""


def show(name: str, *arguments: object, times: int = 3) -> Cost:
    cost = min(cortec(*arguments) for _ in range(times))
    print(f"| {name} | {cost.seconds:.2f} | {cost.megabytes:,.0f} |", flush=True)
    return cost


def wide(folder: Path) -> dict[str, float]:
    seconds = []
    for columns, n in ((15, 20_000), (150, 20_000), (300, 50_000)):
        stem = folder / f"wide-{columns}"
        python("-c", _INVENT, 20_000, columns, stem)
        job = (f"{stem}.parquet", "--schema", f"{stem}.toml", "--epsilon", 2)
        cortec("release", *job, "-o", f"{stem}.json")
        decode = ("decode", f"{stem}.json", "-n", n, "-o", "rows.parquet")
        seconds.append(show(f"`decode` {n:,} rows of {columns} columns", *decode, times=1).seconds)
    return {
        "150 columns over 15": seconds[1] / seconds[0],
        "50,000 rows of 300 columns over that": seconds[2] / seconds[0],
    }


def cohorts(folder: Path, run: Cost) -> dict[str, float]:
    python("-c", _COHORTS, stem := folder / "cohorts")
    job = (f"{stem}.parquet", "--schema", f"{stem}.toml", "--epsilon", 2, "-o", "out")
    cost = show("`run` with 484 cohorts, 200,000 rows of 30 columns", "run", *job, times=1)
    return {"484 cohorts over `run`": cost.seconds / run.seconds}


def others(data: Path, folder: Path, run: Cost) -> dict[str, float]:
    """`folder` holds a release of Adult."""
    release, parts = folder / "release.json", folder / "parts"
    cortec("split", data / "adult.csv.gz", "--schema", release, "-o", parts)
    cortec("decode", release, "-o", parts / "rows.csv")
    real = ("--train", parts / "train.csv", "--test", parts / "test.csv", "--schema", release)
    judged = show("`evaluate` on Adult", "evaluate", parts / "rows.csv", *real, times=1)
    decode = min(cortec("decode", release, "-n", 1_000, "-o", "rows.csv") for _ in range(2)).seconds
    ratios = {"`evaluate` over `run`": judged.seconds / run.seconds}
    for asked in (("--mean", "age", "--by", "sex"), ("--regress", "income ~ age + sex")):
        cost = show(f"`estimate {asked[0]}`", "estimate", release, *asked, times=2)
        ratios[f"`estimate {asked[0]}` over `decode`"] = cost.seconds / decode
    acs = (data / "acs.csv.gz", "--schema", data / "acs.toml", "--epsilon", 10, "--delta", 1e-5)
    cost = show("`run` on acs at epsilon 10", "run", *acs, "-o", "out", times=1)
    return ratios | {"acs over Adult": cost.seconds / run.seconds}


def beside(other: Path, data: Path, folder: Path) -> None:
    python("-c", _INVENT, 100_000, 100, stem := folder / "wide")
    print("| `run` on | Seconds | CPU seconds | The other's seconds | Times as fast |")
    for name, table, schema, times in (
        ("Adult", data / "adult.csv.gz", SCHEMAS / "adult.toml", 7),
        ("100,000 rows of 100 columns", f"{stem}.parquet", f"{stem}.toml", 3),
    ):
        job = ("run", table, "--schema", schema, "--epsilon", 2, "-n", 1_000, "-o", "out")
        ours, theirs = in_turns(job, times, other)
        figures = (ours.seconds, ours.cpu, theirs.seconds, theirs.seconds / ours.seconds)
        print("|", name, *(f"| {figure:.2f}" for figure in figures), "|", flush=True)


def main(data: Path, folder: Path) -> None:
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
    for rows, columns in ((100_000, 10), (1_000_000, 10), (100_000, 100)):
        stem = folder / f"{rows}-{columns}"
        python("-c", _INVENT, rows, columns, stem)
        job = (f"{stem}.parquet", "--schema", f"{stem}.toml", "--epsilon", 2, "-n", 1_000)
        name = f"`run` on {rows:,} invented rows of {columns} columns"
        shaped[rows, columns] = show(name, "run", *job, "-o", "out", times=1).seconds
    ratios["Ten times the rows"] = shaped[1_000_000, 10] / shaped[100_000, 10]
    ratios["Ten times the columns"] = shaped[100_000, 100] / shaped[100_000, 10]
    ratios |= wide(folder) | cohorts(folder, whole) | others(data, folder, whole)
    print(*(f"\n{name}: {ratio:.1f} times" for name, ratio in ratios.items()), sep="")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--against", type=other_checkout, metavar="CHECKOUT")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if given.against:
            beside(given.against, given.data.resolve(), Path(scratch))
        else:
            main(given.data.resolve(), Path(scratch))
