"""Score every table, flat, weighted and related, and compare the scores with a saved run.

python -m benchmarks.suite --data FOLDER [NAME ...] [--save FILE] [--against FILE]

Each table is released at epsilon 1 and 4, pure and with delta 1e-6, and decoded at its own size,
up to 20,000 rows. Lower is better in every measure:

  tv1, tv2, tv3  mean total variation over single columns, pairs and triples, under any weights
  strays         mean share of rows in a cell of a pair that no real row is in
  rare           mean relative error in the total share of a column's values of under 1%
  corr           mean error of the five strongest correlations between numbers
  fine           mean total variation of those five pairs, on up to 30 quantiles of each number
  values         mean Kolmogorov distance of the numbers, which sees inside the bins
  1-auc          one minus three students' mean AUC on the fifth held out, after 1,000 rows
  sizes, with person, by previous
                 total variation of rows a person, of a row's columns by its person's, and of a
                 column by its value in the row before. There, tv1 and tv2 are of the rows beneath.

A difference is the mean change in per cent over matching trials, with its standard error. The
third of the tables that are kept out of all tuning are reported apart.
"""

import argparse
import json
import logging
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from itertools import combinations, product
from pathlib import Path

import numpy as np
import pandas as pd

import cortec
from benchmarks.tables import HELD_OUT, NAMES, Case
from benchmarks.trial import Split, draw
from cortec.assess.fidelity import total_variation
from cortec.assess.linked import Linked
from cortec.assess.related import mean_distance, measures
from cortec.assess.students import student_aucs
from cortec.curator.settings import Settings
from cortec.curator.unpaid import measure_views, open_views
from cortec.model.fit import fit_release
from cortec.privacy.budget import Budget
from cortec.schema.cells import cell_counts
from cortec.schema.model import layout
from cortec.schema.views import views
from cortec.tables.code.rows import read_rows

KEYS = ["table", "epsilon", "delta", "repeat"]
MOST_ROWS, STUDENT_ROWS = 20_000, 1_000


def kolmogorov(real, made):
    """The mean over the columns that are numbers."""
    found = []
    for columns in zip(real, made, strict=True):
        a, b = (np.sort(own[~np.isnan(own)]) for own in columns)
        if len(a) and len(b):
            at = np.union1d(a, b)
            below = [np.searchsorted(own, at, "right") / len(own) for own in (a, b)]
            found.append(np.abs(below[0] - below[1]).max())
    return np.mean(found) if found else np.nan


def strays(axes, real, made):
    """The mean over pairs of the share of rows in cells that no real row is in."""
    pairs = list(combinations(axes, 2))[:2_000]
    empty = [cell_counts(made, own)[cell_counts(real, own) == 0].sum() for own in pairs]
    return np.mean(empty) / made.shape[1]


def rare_error(axes, real, made):
    """The mean error in the share of a column's rare values, where those have a thousandth."""
    found = []
    for axis in axes:
        first, second = (cell_counts(codes, (axis,)) / codes.shape[1] for codes in (real, made))
        if first[rare := first < 0.01].sum() > 0.001:
            found.append(abs(second[rare].sum() / first[rare].sum() - 1))
    return np.mean(found) if found else np.nan


def fine_distance(real, made):
    """Of two numbers, on the real rows' quantiles."""
    edges = [np.unique(np.nanquantile(own, np.linspace(0, 1, 31)[1:-1])) for own in real]
    cells = (
        31 * np.searchsorted(edges[0], a) + np.searchsorted(edges[1], b) for a, b in (real, made)
    )
    first, second = (np.bincount(own, minlength=31**2) / len(own) for own in cells)
    return np.abs(first - second).sum() / 2


def strongest_pairs(real, made):
    """The errors in the five pairs of numbers that are most correlated."""
    first, second = (pd.DataFrame(own.T).corr().to_numpy() for own in (real, made))
    upper = np.triu(np.isfinite(first + second), 1)
    strongest = np.argsort(-np.abs(first[upper]))[:5]
    found = [
        (abs(first[a, b] - second[a, b]), fine_distance(real[[a, b]], made[[a, b]]))
        for a, b in np.argwhere(upper)[strongest]
    ]
    return dict(zip(("corr", "fine"), np.mean(found or [(np.nan, np.nan)], axis=0), strict=True))


@cache
def loaded(folder, name):
    case = Case.load(folder, name)
    if case.schema.tables:
        return case, Linked(case.files, views(case.schema))
    return case, read_rows(case.files[case.schema.name], case.schema)


def flat_scores(split, release, students):
    schema, model = split.schema, fit_release(release)
    real, made = split.train, draw(release, min(split.size, MOST_ROWS), 0, model)
    axes = layout(schema).axes
    if schema.weight:
        sides = [(own.codes, own.numbers[-1]) for own in (real, made)]
        return {f"tv{k}": mean_distance(list(combinations(axes[:-1], k)), *sides) for k in (1, 2)}
    sizes = [axis.size for axis in axes]
    found = {f"tv{k}": total_variation(real.codes, made.codes, sizes, k) for k in (1, 2, 3)}
    aucs = (
        student_aucs(schema, draw(release, STUDENT_ROWS, 1, model), split.test)
        if students and schema.target
        else None
    )
    return found | {
        "strays": strays(axes, real.codes, made.codes),
        "rare": rare_error(axes, real.codes, made.codes),
        **strongest_pairs(real.numbers, made.numbers),
        "values": kolmogorov(real.numbers, made.numbers),
        "1-auc": 1 - aucs.mean if aucs else np.nan,
    }


def related_scores(schema, real, release):
    parts = views(schema)
    people = min(len(real.flat[schema.name].person), MOST_ROWS)
    made, found = Linked(cortec.decode(release, people, seed=0), parts), []
    for name, view in parts.beneath.items():
        own = measures(parts, name, real, made)
        sides = [one.weighted(name) for one in (real, made)]
        found.append(
            {
                "tv1": mean_distance([(view.layout.axes[c],) for c in view.own], *sides),
                "tv2": own.pairs_in_a_row,
                "sizes": own.rows_per_person,
                "with person": own.person_by_row,
                "by previous": own.by_previous,
            }
        )
    return pd.DataFrame(found, dtype=float).mean().to_dict()


def trial(folder, kept, key, students=True):
    """`kept` is a folder of releases to use again, or None."""
    logging.disable(logging.WARNING)
    name, epsilon, delta, repeat = key
    case, real = loaded(folder, name)
    path, start = kept and kept / f"{'_'.join(map(str, key))}.json", time.process_time()
    split = None if case.schema.tables else Split.of(case.schema, real, 42 + repeat)
    if path and path.exists():
        release = cortec.Release.load(path)
    else:
        if split:
            release = split.release(epsilon, delta)
        else:
            with open_views(case.files, case.schema) as counters:
                release = measure_views(counters, case.schema, Settings(Budget.of(epsilon, delta)))
        if path:
            release.save(path)
    scores = (
        flat_scores(split, release, students)
        if split
        else related_scores(case.schema, real, release)
    )
    return dict(zip(KEYS, key, strict=True)) | scores | {"seconds": time.process_time() - start}


def run(given, prepare=None):
    """`prepare` is called once in each worker."""
    keys = list(product(given.names, given.epsilons, given.deltas, range(given.repeats)))
    if given.releases:
        given.releases.mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor(given.jobs, initializer=prepare) as pool:
        trials = list(
            pool.map(partial(trial, given.data, given.releases, students=given.students), keys)
        )
    return pd.DataFrame(trials).set_index(KEYS)


def changes(scores, saved):
    """For each trial that both runs have, in per cent. The offset steadies scores near zero."""
    both = scores.index.intersection(saved.index)
    return 100 * np.log((scores.loc[both] + 1e-3) / (saved.loc[both] + 1e-3))[scores.columns]


def with_error(change):
    means, errors = change.mean(), change.sem()
    return {m: "" if np.isnan(means[m]) else f"{means[m]:+.1f} ± {errors[m]:.1f}" for m in change}


def report(scores, saved):
    held_out = scores.index.get_level_values("table").isin(HELD_OUT)
    for title, part in (("For tuning", scores[~held_out]), ("Held out", scores[held_out])):
        if part.empty:
            continue
        print(
            f"\n{title}\n{part.groupby('table', sort=False).mean().round(4).to_string(na_rep='')}"
        )
        if saved is not None:
            change = changes(part, saved)
            lines = {name: with_error(own) for name, own in change.groupby("table", sort=False)}
            for (epsilon, delta), own in change.groupby(["epsilon", "delta"]):
                lines[f"epsilon {epsilon:g}, delta {delta:g}"] = with_error(own)
            lines["all"] = with_error(change)
            print(f"\nChange in per cent\n{pd.DataFrame(lines).T.to_string()}")


def command_line(description):
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", default=NAMES, metavar="NAME")
    parser.add_argument("--data", type=Path, required=True, metavar="FOLDER")
    parser.add_argument("--epsilons", type=float, nargs="+", default=[1.0, 4.0])
    parser.add_argument("--deltas", type=float, nargs="+", default=[0.0, 1e-6])
    parser.add_argument("--repeats", type=int, default=1, help="releases at each budget")
    parser.add_argument("--jobs", type=int, help="processes; by default one for each core")
    parser.add_argument(
        "--releases", type=Path, metavar="FOLDER", help="keep releases here, and use them again"
    )
    parser.add_argument("--no-students", dest="students", action="store_false", help="to be quick")
    return parser


def read_scores(path):
    return pd.DataFrame(json.loads(path.read_text(encoding="utf-8"))).set_index(KEYS)


def main():
    parser = command_line(__doc__)
    parser.add_argument("--save", type=Path, metavar="FILE")
    parser.add_argument("--against", type=Path, metavar="FILE")
    given = parser.parse_args()
    scores = run(given)
    if given.save:
        given.save.write_text(json.dumps(scores.reset_index().to_dict("records")), encoding="utf-8")
    report(scores, given.against and read_scores(given.against))


if __name__ == "__main__":
    main()
