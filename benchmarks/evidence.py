"""What the attacks find on Adult, what `evaluate` and `attack` cost, and what `audit` finds.

    python -m benchmarks.evidence --data FOLDER [--only attacks|costs|audit]

Everything runs through the command. This process imports nothing heavy, because a child's peak
memory starts from its parent's.
"""

import argparse
import json
import tempfile
from pathlib import Path
from statistics import mean

from benchmarks.process import SCHEMAS, Cost, cortec

SCHEMA = SCHEMAS / "adult.toml"
PAPER_ROWS = 900


def prepare(table: Path, folder: Path, seed: int) -> list[object]:
    """Split and release a table. Gives the arguments that follow ROWS."""
    train, release = folder / "train.csv", folder / "release.json"
    cortec("split", table, "--schema", SCHEMA, "--seed", seed, "-o", folder)
    cortec("release", train, "--schema", SCHEMA, "--epsilon", 2, "-o", release)
    return ["--train", train, "--test", folder / "test.csv", "--schema", release]


def advantages(table: Path, scratch: Path, splits: int) -> None:
    results = []
    for seed in range(splits):
        folder = scratch / f"split{seed}"
        real, rows = prepare(table, folder, seed), folder / "rows.csv"
        cortec("decode", folder / "release.json", "-n", PAPER_ROWS, "-o", rows)
        results.append(json.loads(cortec("attack", rows, *real, "--json").output))
    first = results[0]
    print(
        f"Epsilon 2, which permits {first['permitted_advantage']:.3f}; {PAPER_ROWS} rows; "
        f"{first['candidates']:,} candidates; {splits} splits, each with its own release.\n\n"
        "| Attack | Mean advantage | Highest | 95% margin of one run | Lowest control |\n"
        "|---|---|---|---|---|"
    )
    for runs in zip(*(result["membership"] for result in results), strict=True):
        found = [run["advantage"]["value"] for run in runs]
        margin = mean(run["advantage"]["high"] - run["advantage"]["value"] for run in runs)
        control = min(run["control"]["value"] for run in runs)
        name = runs[0]["name"]
        print(f"| {name} | {mean(found):z.3f} | {max(found):z.3f} | {margin:.3f} | {control:.3f} |")
    closer = mean(result["closest_record"]["closer_to_training"]["value"] for result in results)
    copies = sum(result["exact_copies"]["rows"] for result in results)
    verdicts = ", ".join(result["verdict"] for result in results)
    print(f"\nCloser to training: {closer:.3f}. Exact copies: {copies}. Verdicts: {verdicts}.")


def costs(table: Path, scratch: Path, times: int) -> None:
    """The larger table is decoded from Adult's release: repeated rows would be cheaper to learn."""
    small, large = scratch / "small", scratch / "large"
    real = {small: prepare(table, small, 0)}
    people = sum(
        len((small / f"{part}.csv").read_bytes().splitlines()) - 1 for part in ("train", "test")
    )
    cortec("decode", small / "release.json", "-n", times * people, "-o", large / "table.csv")
    real[large] = prepare(large / "table.csv", large, 0)
    for folder in real:
        cortec("decode", folder / "release.json", "-o", folder / "rows.csv")
    print(
        "\nAs many synthetic rows as training rows.\n\n"
        "| Command | Table | Seconds | CPU seconds | Peak MB | Memory against Adult |\n"
        "|---|---|---|---|---|---|"
    )
    for command in ("evaluate", "attack"):
        base, grown = (cortec(command, f / "rows.csv", *real[f], "--json") for f in (small, large))
        print_cost(command, "Adult", base, base)
        print_cost(command, f"{times} times the rows", grown, base)
    report = cortec("evaluate", small / "rows.csv", *real[small], "-o", small / "report.html")
    print_cost("evaluate -o", "Adult", report, report)


def print_cost(command: str, table: str, run: Cost, base: Cost) -> None:
    print(
        f"| `{command}` | {table} | {run.seconds:.1f} | {run.cpu:.1f} | "
        f"{run.megabytes:.0f} | {run.megabytes / base.megabytes:.1f} |"
    )


def audits() -> None:
    print("\n| Method | Lower bound on epsilon 1 | Seconds | CPU seconds |\n|---|---|---|---|")
    for method in ("linked", "paper"):
        run = cortec("audit", "--epsilon", 1, "--method", method, "--json")
        found = json.loads(run.output)["epsilon_lower_bound"]
        print(f"| `{method}` | {found:.2f} | {run.seconds:.0f} | {run.cpu:.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True, help="The folder with adult.csv.gz.")
    parser.add_argument("--splits", type=int, default=5)
    parser.add_argument("--times", type=int, default=10, help="How much larger the large table is.")
    parser.add_argument("--only", choices=("attacks", "costs", "audit"))
    arguments = parser.parse_args()
    table = arguments.data.resolve() / "adult.csv.gz"
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.only in (None, "attacks"):
            advantages(table, Path(scratch), arguments.splits)
        if arguments.only in (None, "costs"):
            costs(table, Path(scratch), arguments.times)
    if arguments.only in (None, "audit"):
        audits()


if __name__ == "__main__":
    main()
