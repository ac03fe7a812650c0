"""Methods `paper` and `linked` beside MST and AIM, on one split with one scorer.

python -m benchmarks.compare --data FOLDER [TABLE ...] [--releases N] [--limit MINUTES]

Each method gets the same four fifths of a table, at epsilon 2 and delta 1e-6, and makes as many
rows. The scorer sees only bins: each number, real or not, stands at the middle of its bin.

  TV            mean total variation from the training rows, over single columns and over pairs
  Correlations  root mean square error, between the bin numbers of numeric and two-valued columns
  AUC           of gradient boosting, trained on the rows and tested on the last fifth
  CPU seconds   from coded rows in memory to synthetic rows, without imports

Our figures are the mean of several releases, and the time is their median. A peer's figures are of
one run, whose rows are in `peer_rows/` with the schemas that `init --public` once drafted. The
drafts' `forbid` rules were taken out, because the peers cannot use them.
"""

import time
from pathlib import Path

import numpy as np

from benchmarks.correlations import correlations
from benchmarks.frames import command_line
from benchmarks.peers import PEERS, STORED, peer_run
from benchmarks.process import SCHEMAS, files
from benchmarks.trial import SEEDS, Split, draw, print_header
from cortec.assess.fidelity import total_variation
from cortec.assess.students import student_aucs
from cortec.schema.model import Schema, layout
from cortec.tables.code.rows import Rows, read_rows

TABLES = ("adult", "nhanes", "credit_data", "UniversalBank", "mlc_churn")
EPSILON, DELTA = 2, 1e-6


def load_split(folder: Path, name: str) -> Split:
    """Under the repository's schema, whatever the folder holds, so that the bins never move."""
    declared = SCHEMAS / f"{name}.toml"
    schema = Schema.load(declared if declared.exists() else STORED / declared.name)
    return Split.of(schema, read_rows(files(folder, name)[0], schema), SEEDS[0])


def at_bin_middles(schema: Schema, codes: np.ndarray) -> Rows:
    numbers = np.full(codes.shape, np.nan)
    for index, column in enumerate(layout(schema).columns):
        if column.spans:
            middles = np.mean(column.spans, axis=1) / 10**column.places
            present = codes[index] < len(middles)
            numbers[index, present] = middles[codes[index, present]]
    return Rows(codes, numbers, None, 0)


def score(split: Split, codes: np.ndarray) -> list[float]:
    schema, real = split.schema, split.train.codes
    columns = layout(schema).columns
    sizes = [column.size for column in columns]
    ordered = [index for index, column in enumerate(columns) if column.spans or column.size == 2]
    gaps = correlations(codes[ordered]) - correlations(real[ordered])
    train, test = at_bin_middles(schema, codes), at_bin_middles(schema, split.test.codes)
    return [
        *(total_variation(real, codes, sizes, order) for order in (1, 2)),
        np.sqrt(np.mean(gaps**2)),
        student_aucs(schema, train, test).boosting,
    ]


def cells(scores: list[float], seconds: str) -> str:
    return "{:.4f} | {:.4f} | {:.3f} | {:.3f} | {}".format(*scores, seconds)


def our_cells(split: Split, method: str, releases: int) -> str:
    scores, seconds = [], []
    for seed in range(releases):
        started = time.process_time()
        rows = draw(split.release(EPSILON, DELTA, method), split.size, seed)
        seconds.append(time.process_time() - started)
        scores.append(score(split, rows.codes))
    return cells(np.mean(scores, axis=0), f"{np.median(seconds):.1f}")


def peer_cells(split: Split, peer: str, limit: int) -> str:
    run = peer_run(split, peer, EPSILON, DELTA, limit)
    if run.codes is None:
        return f"| | | | did not finish in {run.seconds:,.0f}"
    return cells(score(split, run.codes), f"{run.seconds:,.0f}")


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("names", nargs="*", default=TABLES, metavar="TABLE")
    parser.add_argument(
        "--limit", type=int, default=20, metavar="MINUTES", help="of CPU, for a peer's new fit"
    )
    given = parser.parse_args()
    if unknown := set(given.names) - set(TABLES):
        parser.error(f"{min(unknown)} is not one of {', '.join(TABLES)}.")
    print_header("Table | Method | 1-way TV | 2-way TV | Correlations | AUC | CPU seconds")
    for name in given.names:
        split = load_split(given.data, name)
        for method in ("paper", "linked"):
            print(f"| {name} | `{method}` | {our_cells(split, method, given.releases)} |")
        for peer in PEERS:
            print(f"| {name} | {peer} | {peer_cells(split, peer, 60 * given.limit)} |")
        print(f"| {name} | real rows | {cells(score(split, split.train.codes), '')} |", flush=True)


if __name__ == "__main__":
    main()
