"""Rows at epsilon 2 beside a real sample of the same size: three splits, two draws of each.

python -m benchmarks.quality --data FOLDER [NAME ...] [--method paper] [--delta D] [--invented]

FOLDER holds NAME.csv or NAME.csv.gz, and NAME.toml unless benchmarks/schemas has it.
"""

import argparse
from pathlib import Path

from benchmarks.invented import invented
from benchmarks.trial import COLUMNS, SEEDS, Split, draw, load, mean, print_header
from cortec.model.fit import fit_release
from cortec.tables.code.rows import read_rows

SHAPES = ((500, 5), (3_000, 10), (10_000, 30), (100_000, 100), (1_000_000, 15))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["adult", "bank", "nhanes", "diabetes130"])
    parser.add_argument("--data", type=Path)
    parser.add_argument("--invented", action="store_true", help="use seeded, invented tables")
    parser.add_argument("--method", default="linked")
    parser.add_argument("--epsilon", type=float, default=2.0)
    parser.add_argument("--delta", type=float, default=0.0)
    parser.add_argument("-n", type=int, default=1_000)
    given = parser.parse_args()
    if given.invented:
        made = (invented(*shape) for shape in SHAPES)
        tables = (("invented", schema, read_rows(table, schema)) for schema, table in made)
    else:
        tables = ((name, *load(given.data, name)) for name in given.names)
    print_header(f"Table | Rows x columns | Source | {COLUMNS}")
    for name, schema, rows in tables:
        ours, real = [], []
        for seed in SEEDS:
            split = Split.of(schema, rows, seed)
            n = min(given.n, split.size // 2)
            release = split.release(given.epsilon, given.delta, given.method)
            model = fit_release(release)
            ours += [split.score(draw(release, n, k, model)) for k in range(2)]
            real += [split.score(split.real_sample(n, k)) for k in range(2)]
        width, height = rows.codes.shape
        print(f"| {name} | {height:,} x {width} | {given.method} | {mean(ours).cells()} |")
        print(f"| | | real | {mean(real).cells()} |", flush=True)


if __name__ == "__main__":
    main()
