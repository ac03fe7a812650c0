"""Stage C on NHANES: does the bound cover the true gaps, and can shuffled rows pass?

    python -m benchmarks.bound [--data FOLDER]

Each trial splits the table anew, makes a release at epsilon 2 with real noise, and bounds 900 rows
twice: from the release alone, and with a fresh estimate at epsilon 1. The bound sees only the rows'
counts in one level, so the long runs draw those straight from the released level, which is quick.
The short runs use the decoder, as `cortec decode` does.

First, and with no data, comes the hard case for coverage: an invented table whose eight levels all
lie just under the floor, so that noise picks the default level.
"""

import argparse
import logging
import math
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, median

import numpy as np
import pyarrow as pa

import cortec
from cortec.assess.bound import Bound, stage_c
from cortec.curator.count.memory import CodedCounter
from cortec.curator.fresh import fresh_level
from cortec.curator.gate.door import metered
from cortec.curator.settings import Settings
from cortec.curator.unpaid import measure
from cortec.decode.rows import draw_codes
from cortec.model.fit import fit_declared
from cortec.privacy.budget import Budget
from cortec.release.rate_bound import choose_level
from cortec.release.rates import reported_classes
from cortec.schema.model import Schema, layout
from cortec.tables.code.rows import read_rows

ROWS = 900
PAPER = "The paper: bound 0.087, tolerance 0.107, hold-out 0.088, shuffled 0.139, on 4 cells."


@dataclass(frozen=True)
class Trial:
    result: Bound
    true_gap: float
    covered: bool
    shuffled_passes: bool


def level_counts(codes, level, schema):
    target = layout(schema).target
    return CodedCounter(codes).count([(*level.axes, target)])[0].reshape(-1, target.size)


def from_level(release, level, rng):
    weights = np.maximum(level.counts, 0).ravel()
    return rng.multinomial(ROWS, weights / weights.sum()).reshape(level.counts.shape)


def decoded(release, level, rng):
    (codes,) = draw_codes(release, fit_declared(release), ROWS, rng, selecting=True)
    return level_counts(codes, level, release.table_schema)


def shuffle(counts, rng):
    """The same rows, with their two outcomes dealt out at random."""
    sizes = counts.sum(axis=1)
    second = rng.multivariate_hypergeometric(sizes, counts[:, 1].sum())
    return np.stack([sizes - second, second], axis=1)


def trials(schema, codes, method, draw, rng):
    """One release, bounded from itself and from a fresh estimate."""
    order = rng.permutation(codes.shape[1])
    held_out = len(order) // 5
    train, holdout = codes[:, order[held_out:]], codes[:, order[:held_out]]
    release = measure(CodedCounter(train), schema, Settings(Budget.of(2), method))
    released = choose_level(release, None)
    private, real = (level_counts(part, released, schema) for part in (train, holdout))
    synthetic = draw(release, released, rng)
    scrambled = shuffle(synthetic, rng)
    (positive,) = reported_classes(schema)
    fresh = fresh_level(metered([CodedCounter(train)], schema, Budget.of(1)), released.axes)
    for estimate, epsilon in ((released, 0.0), (fresh, 1.0)):
        result = stage_c(release, released, estimate, epsilon, synthetic, real)
        gaps = [
            (cell, abs(counts[positive] / counts.sum() - cell.synthetic_rate))
            for cell, counts in zip(result.cells, private, strict=True)
            if counts.sum() and cell.rows
        ]
        yield Trial(
            result,
            max(gap for cell, gap in gaps if cell.judged),
            all(gap <= cell.bound for cell, gap in gaps),
            stage_c(release, released, estimate, epsilon, scrambled, real).verdict == "pass",
        )


def report(name, done):
    results = [trial.result for trial in done]
    coverage = mean(trial.covered for trial in done)
    error = math.sqrt(coverage * (1 - coverage) / len(done))
    verdicts = [sum(r.verdict == verdict for r in results) for verdict in ("pass", "fail", None)]
    medians = [
        median(trial.true_gap for trial in done),
        *(
            median(getattr(result, key) for result in results)
            for key in ("bound", "tolerance", "holdout_bound", "shuffled_bound")
        ),
    ]
    cells = [
        name,
        f"{len(done)}",
        f"{coverage:.3f} ± {error:.3f}",
        f"{sum(trial.shuffled_passes for trial in done)}",
        f"{median(sum(cell.judged for cell in result.cells) for result in results):g}",
        *(f"{figure:.3f}" for figure in medians),
        " / ".join(map(str, verdicts)),
    ]
    print("|", " | ".join(cells), "|", flush=True)


def coverage_when_noise_picks(method, epsilon, releases=1_000):
    names = [f"c{n}" for n in range(8)]
    document = {
        "name": "coins",
        "target": "y",
        "privacy": {"max_rows_per_person": 1},
        "columns": {name: {"type": "category", "values": ["a", "b"]} for name in (*names, "y")},
        "workload": {"levels": [[name] for name in names]},
    }
    schema = Schema.from_dict(document)
    codes = np.random.default_rng(0).integers(2, size=(9, 200), dtype=np.uint16)
    rows = pa.table(dict.fromkeys(document["columns"], ("a", "b")))
    covered = 0
    for _ in range(releases):
        release = measure(CodedCounter(codes), schema, Settings(Budget.of(epsilon), method))
        result = cortec.bound(release, rows)
        column = codes[names.index(*result.level)]
        covered += all(
            cell.low <= codes[-1, column == place].mean() <= cell.high
            for place, cell in enumerate(result.cells)
        )
    print(f"{method}, epsilon {epsilon}, noise picks the level: {covered} of {releases} covered")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, help="holds nhanes.csv.gz")
    arguments = parser.parse_args()
    logging.getLogger("cortec").setLevel(logging.ERROR)
    coverage_when_noise_picks("linked", 4)
    coverage_when_noise_picks("paper", 4)
    if arguments.data is None:
        return
    schema = Schema.load(Path(__file__).parent / "schemas" / "nhanes.toml")
    codes = read_rows(arguments.data / "nhanes.csv.gz", schema).codes
    rng = np.random.default_rng(0)
    print(
        "| method, rows, estimate | releases | all gaps covered | shuffled rows passed | cells "
        "| true gap | bound | tolerance | hold-out | shuffled hold-out | pass / fail / none |"
    )
    print("|---" * 11 + "|")
    for method, draw, releases in (
        ("paper", from_level, 500),
        ("paper", decoded, 20),
        ("linked", decoded, 20),
        ("linked", from_level, 100),
    ):
        pairs = [tuple(trials(schema, codes, method, draw, rng)) for _ in range(releases)]
        for source, done in zip(("release", "fresh"), zip(*pairs, strict=True), strict=True):
            report(f"{method}, {draw.__name__.replace('_', ' ')}, {source}", done)
    print(f"\nFrom `cells` to `shuffled hold-out`, each figure is a median. {PAPER}")


if __name__ == "__main__":
    main()
