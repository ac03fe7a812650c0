"""What the moments of all pairs buy, and what they cost.

python -m benchmarks.correlations --data FOLDER [--epsilon E] [--repeats N] [TABLE ...]

The error is the root mean square error of the correlations between the bin numbers of numeric and
two-valued columns, in as many decoded rows as the training split has. Each cell is without the
moments, and then with them.
"""

import argparse
from contextlib import nullcontext
from pathlib import Path

import numpy as np

from benchmarks.ablations import SWITCHES
from benchmarks.trial import SEEDS, Split, draw, load, print_header
from cortec.assess.fidelity import total_variation
from cortec.schema.model import layout

TABLES = "adult nhanes credit_data lending_club Spambase Caravan mlc_churn UniversalBank"
DELTA = 1e-6


def correlations(codes: np.ndarray) -> np.ndarray:
    """Of each two columns. A constant column has none."""
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(np.corrcoef(codes))[np.triu_indices(len(codes), 1)]


def trial(split: Split, epsilon: float, seed: int, *, students: bool) -> tuple[float, float, float]:
    columns, real = layout(split.schema).columns, split.train.codes
    rows = draw(split.release(epsilon, DELTA), split.size, seed)
    ordered = [index for index, own in enumerate(columns) if own.spans or own.size == 2]
    gaps = correlations(rows.codes[ordered]) - correlations(real[ordered])
    distance = total_variation(real, rows.codes, [own.size for own in columns], 2)
    auc = split.score(rows).auc if students and split.schema.target else np.nan
    return np.sqrt(np.mean(gaps**2)), distance, auc


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=TABLES.split())
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--epsilon", type=float, default=2)
    parser.add_argument("--repeats", type=int, default=len(SEEDS))
    parser.add_argument("--students", action="store_true", help="also measure the mean AUC")
    given = parser.parse_args()
    print_header("Table | Error of correlations | Change | 2-way TV | Change | Mean AUC")
    for name in given.names:
        schema, rows = load(given.data, name)
        found = []
        for switch in (SWITCHES["moments"].applied(), nullcontext()):
            with switch:
                runs = [
                    trial(
                        Split.of(schema, rows, seed), given.epsilon, seed, students=given.students
                    )
                    for seed in range(SEEDS[0], SEEDS[0] + given.repeats)
                ]
            found.append(np.mean(runs, axis=0))
        *errors, aucs = np.transpose(found)
        cells = [f"{off:.4f}, {on:.4f} | {on / off - 1:+.0%}" for off, on in errors]
        print(f"| {name} | {' | '.join(cells)} | {aucs[0]:.3f}, {aucs[1]:.3f} |", flush=True)


if __name__ == "__main__":
    main()
