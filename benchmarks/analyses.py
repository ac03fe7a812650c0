"""Named analyses: how often 95% intervals hold the whole table's value, and how wide they are.

python -m benchmarks.analyses --data FOLDER [--releases N] [--draws N] [--only TABLE ...]

Each release is of a fresh resample, at epsilon 2 and delta 1e-6. Widths and errors are over the
real table's own standard errors, as Statsmodels gives them. The first `--draws` releases are also
decoded: once for the rows' own coefficients, and ten times for `combine`.
"""

import logging
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf

import cortec
from benchmarks.frames import Table, command_line, scratch_ledger

NAMED = {
    "nhanes": "diabetes ~ age + bmi + waist + systolic + sex + race_ethnicity + income_bracket",
    "flchain": "Surv(futime, death) ~ age + sex + flc_grp",
}


def regression(rows, formula):
    """Coefficients and their variances."""
    left, right = formula.split(" ~ ")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if left.startswith("Surv"):
            fit = smf.phreg(f"futime ~ {right}", rows, status=rows.death.cat.codes).fit()
        else:
            fit = smf.logit(formula, rows.assign(**{left: rows[left].cat.codes})).fit(disp=0)
    return tuple(pd.Series(np.array(own), fit.model.exog_names) for own in (fit.params, fit.bse**2))


def trial(table, schema, formula, given, number):
    logging.disable(logging.WARNING)
    sample = table.text.sample(frac=1, replace=True, random_state=number)
    with scratch_ledger():
        release = cortec.release(sample, schema, epsilon=given.epsilon, delta=given.delta)
    found = [cortec.estimate(release, regress=formula).assign(source="estimate")]
    if number < given.draws:
        rows = regression(table._typed(cortec.decode(release)), formula)[0]
        found.append(pd.DataFrame({"term": rows.index, "estimate": rows.array, "source": "rows"}))
        fits = [regression(table._typed(own), formula) for own in cortec.decode(release, draws=10)]
        found.append(cortec.combine(*zip(*fits, strict=True)).assign(source="combine"))
    return pd.concat(found)


def main():
    parser = command_line(__doc__, list(NAMED))
    parser.add_argument("--draws", type=int, default=20)
    parser.add_argument("--epsilon", type=float, default=2)
    parser.add_argument("--delta", type=float, default=1e-6)
    parser.add_argument("--formula", help="in place of the table's own")
    parser.add_argument("--jobs", type=int)
    parser.set_defaults(releases=100)
    given = parser.parse_args()
    for name in given.only:
        table, formula = Table.load(given.data, name), given.formula or NAMED[name]
        schema = table.schema.model_dump() | {"workload": {"analyses": [formula]}}
        with ProcessPoolExecutor(given.jobs) as pool:
            each = partial(trial, table, schema, formula, given)
            found = pd.concat(pool.map(each, range(given.releases)), ignore_index=True)
        true, variance = (found.term.map(own) for own in regression(table.real(), formula))
        found["covers"] = true.between(found.low, found.high).where(found.low.notna()).astype(float)
        found["width"] = (found.high - found.low) / 3.92 / variance**0.5
        found["bias"] = (found.estimate - true) / variance**0.5
        figures = {
            "measured": ("measured", lambda own: own.astype(float).mean()),
            "covers": ("covers", "mean"),
            "width": ("width", "median"),
            "bias": ("bias", "mean"),
            "error": ("bias", lambda own: (own**2).mean() ** 0.5),
        }
        plan = cortec.plan(schema, epsilon=given.epsilon, delta=given.delta, rows=len(table))
        print(f"\n{formula}, forecast at {plan.analyses[0].width:.2f}")
        print(found.query("source == 'estimate'").groupby("term").agg(**figures).round(2))
        print(found.groupby("source").agg(**figures).round(2), flush=True)


if __name__ == "__main__":
    main()
