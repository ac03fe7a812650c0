"""How often 95% intervals hold the whole table's value, over releases of fresh resamples.

python -m benchmarks.intervals --data FOLDER [--releases N] [--draws N] [--only TABLE ...]

Each table gets N releases at each of epsilon 1 and 4, with two regressions named in `analyses`.
Each release is asked those, and a seeded pick of other questions. Width is over that of the usual
interval from the resample itself. The first `--draws` releases also decode ten tables to combine.
"""

import warnings
from functools import cache

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf

import cortec
from benchmarks.frames import Table, command_line
from benchmarks.trial import Split, load, take
from cortec.analyse.answers import Answers
from cortec.analyse.question import Question
from cortec.api.estimate import stand_in
from cortec.release.model import contents

NAMED = {
    "adult": ["hours_per_week ~ age + sex + education_num", "income ~ age + sex + hours_per_week"],
    "bank": ["balance ~ age + housing + marital", "y ~ age + housing + loan"],
    "nhanes": ["systolic ~ age + sex + bmi", "diabetes ~ age + sex + bmi"],
}


def questions(real: pd.DataFrame, named: list[str], rng: np.random.Generator) -> list[tuple]:
    """Each is (kind, subject, by)."""
    numbers = list(real.select_dtypes("number"))
    words = [name for name in real if name not in numbers]
    few = [name for name in words if real[name].nunique() <= 6]
    group, x, y = str(rng.choice(few)), *map(str, rng.choice(numbers, 2, replace=False))
    other = str(rng.choice([name for name in few if name != group]))
    level = float(rng.choice([0.25, 0.5, 0.75, 0.9]))
    return [
        ("share", str(rng.choice([w for w in words if real[w].nunique() <= 16])), None),
        ("share", other, group),
        *((kind, x, by) for kind in ("mean", "total") for by in (None, group)),
        *(("quantile", (y, level), by) for by in (None, group)),
        *(("regress", formula, None) for formula in (*named, f"{y} ~ {x} + {other}")),
    ]


def regression(rows: pd.DataFrame, formula: str) -> tuple[pd.Series, pd.Series]:
    """Coefficients and their robust variances."""
    outcome = formula.split()[0]
    logistic = rows[outcome].nunique() == 2
    if logistic:
        rows = rows.assign(**{outcome: pd.factorize(rows[outcome], sort=True)[0]})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model = (smf.logit if logistic else smf.ols)(formula, rows)
        fit = model.fit(cov_type="HC0", **({"disp": 0} if logistic else {}))
    return fit.params, fit.bse**2


def direct(rows: pd.DataFrame, kind: str, subject, by: str | None) -> dict[tuple, tuple]:
    """By (group, term): the value in these rows, and the width of its usual interval."""
    found = {}
    for label, own in rows.groupby(by, observed=True) if by else [(None, rows)]:
        if kind == "regress":
            values, variances = regression(own, subject)
            found |= {(None, t): (values[t], 3.92 * variances[t] ** 0.5) for t in values.index}
        elif kind == "share":
            for term, p in (own[subject].value_counts() / len(own)).items():
                found[label, term] = p, 3.92 * (p * (1 - p) / len(own)) ** 0.5
        elif kind == "quantile":
            name, level = subject
            reach = 1.96 * (level * (1 - level) / own[name].count()) ** 0.5
            levels = np.clip([level - reach, level, level + reach], 0, 1)
            low, value, high = np.quantile(own[name].dropna(), levels, method="inverted_cdf")
            found[label, name] = value, high - low
        elif kind == "mean":
            found[label, subject] = own[subject].mean(), 3.92 * own[subject].sem()
        else:
            spread = own[subject].reindex(rows.index).fillna(0).std()
            found[label, subject] = own[subject].sum(), 3.92 * spread * len(rows) ** 0.5
    return found


def trials(folder, name: str, releases: int, draws: int) -> pd.DataFrame:
    schema, rows = load(folder, name)
    named, real = NAMED[name], Table.load(folder, name).real()
    schema = cortec.Schema.from_dict(schema.model_dump() | {"workload": {"analyses": named}})
    truths, lines = cache(lambda *asked: direct(real, *asked)), []
    for epsilon in (1, 4):
        for trial in range(releases):
            rng = np.random.default_rng([epsilon, trial])
            picked = rng.integers(len(real), size=len(real))
            release = Split(schema, take(rows, picked), rows).release(epsilon)
            resample, basis = real.iloc[picked].reset_index(drop=True), stand_in(release)
            for kind, subject, by in questions(real, named, rng):
                asked = Question.of(contents(release).layout, {kind: subject}, [by] * bool(by), {})
                truth, usual = truths(kind, subject, by), direct(resample, kind, subject, by)
                label = kind
                if kind == "regress":
                    label = ["linear, named", "logistic, named", "linear"][
                        [*named, subject].index(subject)
                    ]
                for one in Answers(*basis, asked).given():
                    key = one.by.get(by), one.term
                    if key in usual:
                        mark = "withheld" if one.low is None else str(one.measured)
                        hit = one.low is not None and one.low <= truth[key][0] <= one.high
                        width = (
                            (one.high - one.low) / usual[key][1]
                            if one.low is not None and usual[key][1]
                            else np.nan
                        )
                        lines.append((epsilon, label, mark, hit, width, f"{subject} {by} {key}"))
            tables = cortec.decode(release, draws=10, seed=trial) if trial < draws else []
            for formula in named if tables else ():
                fits = [regression(table, formula) for table in tables]
                truth, usual = (
                    truths("regress", formula, None),
                    direct(resample, "regress", formula, None),
                )
                for one in cortec.combine(*zip(*fits, strict=True)).itertuples():
                    hit = one.low <= truth[None, one.term][0] <= one.high
                    width = (one.high - one.low) / usual[None, one.term][1]
                    lines.append(
                        (epsilon, "draws", "combined", hit, width, f"{formula} {one.term}")
                    )
    columns = ["epsilon", "kind", "measured", "covered", "width", "question"]
    return pd.DataFrame(lines, columns=columns).assign(table=name)


def main() -> None:
    parser = command_line(__doc__, list(NAMED))
    parser.add_argument("--draws", type=int, default=25)
    parser.add_argument("-o", "--output", help="a CSV file for every interval")
    parser.set_defaults(releases=100)
    given = parser.parse_args()
    found = pd.concat(trials(given.data, name, given.releases, given.draws) for name in given.only)
    if given.output:
        found.to_csv(given.output, index=False)
    for keys in (["measured", "kind"], ["measured", "table", "epsilon"]):
        summary = found.groupby(keys).agg(
            intervals=("covered", "size"), covered=("covered", "mean"), width=("width", "median")
        )
        print(summary.round(3).to_string(), end="\n\n")


if __name__ == "__main__":
    main()
