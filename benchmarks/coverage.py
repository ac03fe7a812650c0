"""The second law: how often the 95% interval of a `measured` answer holds the population's value.

python -m benchmarks.coverage [--populations N] [--releases N] [--epsilons E ...] [--totals]

Each random population of `tests/questions.py` is resampled and released N times at each epsilon,
every second population with a delta. Each release is asked that population's random questions.
A *question* here is one term in one group, about one population at one epsilon.

With --totals, the flat populations alone are asked, with totals of `old` by `odds`, and of three
ranges of `age`. A survey's totals are those of its population, and any other table's are its own.
"""

import argparse
import logging
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from itertools import product

import numpy as np
import pandas as pd
from scipy.stats import binom

import cortec
from benchmarks.frames import scratch_ledger
from cortec.analyse.answers import Answers
from cortec.analyse.fitted import FittedTables
from cortec.analyse.question import Asked, Question
from cortec.api.totals import read_totals
from tests.questions import clinical, questions, resample, truth

KINDS = ("share", "mean", "quantile", "total", "regress", "survival")
QUESTION = ["population", "epsilon", "asked", "term"]


@cache
def prepared(seed):
    tables, schema = clinical(seed)
    asked = list(questions(tables, schema, seed))
    return tables, schema, [(kind, keys, truth(tables, keys)) for kind, keys in asked]


def sampled(seed, epsilon, repeat):
    return resample(prepared(seed)[0], np.random.default_rng([seed, int(epsilon), repeat]))


def released(seed, epsilon, repeat):
    data, schema = sampled(seed, epsilon, repeat), prepared(seed)[1]
    with scratch_ledger():
        return cortec.release(data, schema, epsilon=epsilon, delta=1e-7 * (seed % 2))


def totals_of(key):
    tables, schema, _ = prepared(key[0])
    rows = tables["top"] if schema.weight else sampled(*key).assign(w=1)
    ages = pd.cut(rows.age, [17, 44, 54, 95], labels=["18 to 44", "45 to 54", "55 to 95"])
    margins = (rows.w.groupby(by, observed=True).sum() for by in ([rows.old, rows.odds], ages))
    return read_totals(pd.concat([own.reset_index(name="total") for own in margins]), schema)


def answered(seed, fitted):
    """A line for each answer. One that is refused or withheld is not `measured`."""
    _, schema, asked = prepared(seed)
    shape = "related" if schema.tables else "weighted" if schema.weight else "flat"
    for kind, keys, true in asked:
        subjects = {key: keys.get(key) for key in KINDS}
        given = (keys.get("by", ()), keys.get("where"), keys.get("at", ()), keys.get("family"))
        try:
            question = Question.of(fitted.rows.layout.declared, *Asked.each(subjects, *given))
            answers = Answers(fitted, question).given()
        except cortec.CortecError:
            answers = []
        found = {(*one.by.values(), one.term): one for one in answers}
        for term, value in true.items():
            one, slack = found.get(term), 1e-9 * abs(value)
            given = one is not None and one.low is not None
            yield {
                "population": seed, "table": shape, "kind": kind, "asked": str(keys),
                "term": str(term), "given": given, "measured": given and one.measured,
                "covered": given and one.low - slack <= value <= one.high + slack,
                "truth": value, "estimate": one and one.estimate,
                "error": one and one.standard_error, "note": one and one.note,
            }  # fmt: skip


def trial(key, totals=False):
    seed, epsilon, _ = key
    release = released(*key)
    tables = FittedTables(release, totals_of(key) if totals else None)
    fitted = tables.of("rows" if release.table_schema.tables else None)
    return pd.DataFrame(answered(seed, fitted)).assign(epsilon=epsilon)


def report(found):
    measured = found[found.measured]
    for key in ("table", "epsilon"):
        for title, rows, value in (
            ("Per cent of measured answers that cover", measured, "covered"),
            ("Per cent of answers that are measured", found, "measured"),
        ):
            table = rows.pivot_table(value, key, "kind", margins=True)
            print(f"\n{title}\n{(100 * table.astype(float)).round(1).to_string(na_rep='')}")
    marked = found[found.given & ~found.measured]
    print(f"\n{len(measured):,} measured answers. Marked ones cover {marked.covered.mean():.1%}.")
    for keys in (QUESTION, [key for key in QUESTION if key != "epsilon"]):
        each = measured.groupby(keys).covered.agg(["mean", "size"]).query("size >= 15")
        chance = binom.cdf(np.ceil(0.85 * each["size"]) - 1, each["size"], 0.95).sum()
        low = each[each["mean"] < 0.85].sort_values("mean")
        print(
            f"\nBy {', '.join(keys)}: of {len(each):,} measured 15 times or more, {len(low)} cover "
            f"under 85%, where chance alone would give {chance:.1f}."
        )
        print(low.round(2).to_string() if len(low) else "")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--first", type=int, default=0, help="the seed of the first population")
    parser.add_argument("--populations", type=int, default=7, help="seven hold every shape")
    parser.add_argument("--releases", type=int, default=20)
    parser.add_argument("--epsilons", type=float, nargs="+", default=[1, 4, 1_000])
    parser.add_argument("-o", "--output", help="a CSV file for every answer")
    parser.add_argument("--totals", action="store_true", help="give published totals too")
    given = parser.parse_args()
    seeds = range(given.first, given.first + given.populations)
    seeds = [seed for seed in seeds if not (given.totals and prepared(seed)[1].tables)]
    keys = product(seeds, given.epsilons, range(given.releases))
    with ProcessPoolExecutor(initializer=logging.disable, initargs=[logging.WARNING]) as pool:
        found = pd.concat(pool.map(partial(trial, totals=given.totals), keys))
    if given.output:
        found.to_csv(given.output, index=False)
    report(found)


if __name__ == "__main__":
    main()
