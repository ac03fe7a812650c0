"""Whether rows make sense to a reader: husbands on Adult, and the mean of every numeric column.

python -m benchmarks.plausible --data FOLDER
"""

import argparse
from pathlib import Path

import numpy as np

import cortec
from benchmarks.trial import SEEDS, Split, draw, load, print_header
from cortec.schema.model import Schema

UNMARRIED = ["Never-married", "Divorced", "Separated", "Widowed"]
RULES = [
    {"relationship": ["Husband"], "sex": ["Female"]},
    {"relationship": ["Husband"], "marital_status": UNMARRIED},
]


def husbands(folder: Path) -> None:
    schema, rows = load(folder, "adult")
    ruled = Schema.from_dict(schema.model_dump() | {"forbid": RULES})
    print_header("Adult | Husbands who are female or unmarried, by split")
    for name, own in (("no rule", schema), ("rules declared", ruled)):
        shares = []
        for seed in SEEDS:
            drawn = cortec.decode(Split.of(own, rows, seed).release(2), seed=seed)
            drawn = drawn[drawn.relationship == "Husband"]
            shares.append(((drawn.sex == "Female") | drawn.marital_status.isin(UNMARRIED)).mean())
        print(f"| {name} | {', '.join(f'{share:.2%}' for share in shares)} |")


def means(folder: Path) -> None:
    print_header("Table | Column | Real mean | Ours | Off by | In deviations | Within 15% or 0.1")
    for name in ("adult", "bank", "nhanes", "diabetes130"):
        schema, rows = load(folder, name)
        splits = [Split.of(schema, rows, seed) for seed in SEEDS]
        drawn = np.hstack([draw(split.release(2), 1_000, 0).numbers for split in splits])
        for index, (label, column) in enumerate(schema.columns.items()):
            if column.spans:
                real, ours = np.nanmean(rows.numbers[index]), np.nanmean(drawn[index])
                off, deviations = ours / real - 1, (ours - real) / np.nanstd(rows.numbers[index])
                fine = abs(off) <= 0.15 or abs(deviations) <= 0.1
                print(
                    f"| {name} | {label} | {real:.4g} | {ours:.4g} | {off:+.1%} | "
                    f"{deviations:+.3f} | {'yes' if fine else 'NO'} |"
                )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    data = parser.parse_args().data
    husbands(data)
    means(data)
