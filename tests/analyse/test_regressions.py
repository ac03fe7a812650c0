"""Regressions and survival curves beside Statsmodels', and named analyses at a real epsilon."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import cortec
from cortec.analyse.answers import Answer, _falling
from cortec.analyse.fitted import FittedTables
from cortec.model.scores import on_grid, scores_in
from cortec.release.model import as_json, contents
from tests.seeded import seeded_noise

COX, LOGISTIC = "Surv(time, died) ~ x + kind", "ill ~ x + kind"
POISSON = "calls ~ log(x + 1) + I(twice**2) + offset(log(years))"
LINEAR = "y ~ x * C(kind, Treatment('a'))"


def table(n):
    rng = np.random.default_rng(0)
    x, kind, years = rng.integers(8, size=n), rng.choice(["c", "a", "b"], n), rng.integers(1, 4, n)
    death, lost = (
        rng.exponential(30 * np.exp(-0.2 * x + 0.4 * (kind == "a"))),
        rng.uniform(0, 19, n),
    )
    return pd.DataFrame(
        {
            "x": x,
            "kind": pd.Categorical(kind, ["c", "a", "b"]),
            "years": years,
            "y": rng.binomial(9, 0.2 + 0.05 * x + 0.1 * (kind == "a")),
            "ill": rng.binomial(1, 0.05 + 0.03 * x),
            "calls": rng.poisson(years * (0.2 + 0.1 * x)).clip(0, 15),
            "time": np.minimum(death, lost).astype(int),
            "died": 1 * (death < lost),
        }
    )


def schema(*analyses, **workload):
    sizes = {"x": 8, "years": 4, "y": 10, "ill": 2, "calls": 16, "time": 20, "died": 2}
    columns = {n: {"type": "integer", "edges": [*range(k), k - 1]} for n, k in sizes.items()}
    columns["years"]["edges"] = [1, 2, 3, 3]
    return {
        "name": "t",
        "privacy": {"max_rows_per_person": 1},
        "columns": columns | {"kind": {"type": "category", "values": ["c", "a", "b"]}},
        "derived": {"twice": {"formula": "2 * x"}},
        "workload": {"analyses": list(analyses), **workload},
    }


REAL = table(8_000)
ORACLES = {
    LINEAR: lambda rows: smf.ols(LINEAR, rows).fit(cov_type="HC0"),
    LOGISTIC: lambda rows: smf.logit(LOGISTIC, rows).fit(cov_type="HC0", disp=0),
    POISSON: lambda rows: smf.poisson(
        "calls ~ np.log(x + 1) + I((2 * x)**2)", rows, exposure=rows.years
    ).fit(cov_type="HC0", disp=0),
    COX: lambda rows: smf.phreg("time ~ x + kind", rows, status=rows.died).fit(),
}


def oracle(formula, rows=REAL):
    """Coefficients and their errors, in the order of our terms' names."""
    fit = ORACLES[formula](rows)
    found = pd.DataFrame({"estimate": np.array(fit.params), "error": np.array(fit.bse)})
    names = pd.Series(fit.model.exog_names).str.replace(r"C\(kind.*?\)\)", "C(kind)", regex=True)
    names = names.replace({"np.log(x + 1)": "log(x + 1)", "I((2 * x) ** 2)": "I(twice**2)"})
    return found.set_index(names)


@cache
def released(epsilon, *formulas, delta=0.0):
    named = [{"regress": own, "family": "poisson"} if own == POISSON else own for own in formulas]
    with seeded_noise():
        return cortec.release(REAL, schema(*named), epsilon=epsilon, delta=delta)


def test_each_regression_and_curve_agrees_with_statsmodels_when_there_is_no_noise():
    release = released(300, *ORACLES)
    found = cortec.estimate(
        release, regress=[LINEAR, LOGISTIC, COX], survival="time,died", at=[5, 12]
    )
    found = pd.concat([found, cortec.estimate(release, regress=POISSON, family="poisson")])
    assert found.measured.all()
    *fits, curve, poisson = (
        own.set_index("term") for _, own in found.groupby("question", sort=False)
    )
    for formula, own in zip((LINEAR, LOGISTIC, COX, POISSON), (*fits, poisson), strict=True):
        wanted = oracle(formula).loc[own.index]
        assert (abs(own.estimate - wanted.estimate) < 0.3 * wanted.error).all(), formula
        assert np.allclose(own.standard_error, wanted.error, rtol=0.15), formula
    wanted = sm.SurvfuncRight(REAL.time, REAL.died).summary().loc[[5, 12]]
    assert np.allclose(curve.estimate, wanted["Surv prob"], atol=0.002)
    assert np.allclose(curve.standard_error, wanted["Surv prob SE"], rtol=0.1)


def test_ratios_and_another_level_follow_from_the_coefficients():
    release = released(2, LOGISTIC, delta=1e-6)
    plain = cortec.estimate(release, regress=LOGISTIC, level=0.9)
    assert np.allclose(plain.high - plain.low, 2 * 1.645 * plain.standard_error, rtol=0.03)
    odds = cortec.estimate(release, regress=LOGISTIC, level=0.9, ratios=True)
    assert np.allclose(
        odds[["estimate", "low", "high"]], np.exp(plain[["estimate", "low", "high"]])
    )
    assert odds.question[0] == "Logistic regression of ill = 1 on x + kind, as odds ratios"


@pytest.mark.parametrize(
    ("formula", "delta"),
    [(LOGISTIC, 1e-6), *(pytest.param(COX, own, marks=pytest.mark.slow) for own in (0, 1e-6))],
)
def test_a_named_analysis_is_nearly_as_sharp_as_the_real_table_and_as_the_plan_says(formula, delta):
    release, wanted = released(2, formula, delta=delta), oracle(formula)
    found = cortec.estimate(release, regress=formula).set_index("term").loc[wanted.index]
    assert found.measured.all()
    assert (abs(found.estimate - wanted.estimate) < 1.5 * wanted.error).all()
    plan = cortec.plan(release.table_schema, epsilon=2, delta=delta, rows=len(REAL))
    width = (found.standard_error / wanted.error).median()
    assert width == pytest.approx(plan.analyses[0].width, rel=0.2)
    assert width < 1.3
    assert cortec.verify(release)


def test_the_forecast_is_wider_for_fewer_rows_a_rarer_outcome_and_a_smaller_share():
    def width(rows=5_000, rate=0.3, share=0.5):
        keys = schema(LOGISTIC, share=share)
        plan = cortec.plan(keys, epsilon=1, rows=rows, outcome_rate=rate)
        assert plan.steps[-1].share == pytest.approx(share, abs=1e-4)
        return plan.analyses[0].width

    assert 1 < width() < min(width(rows=500), width(rate=0.02), width(share=0.1))


def test_a_rows_score_is_the_same_wherever_it_stands():
    """A last digit that changed with a row's place would let one person move another's vector."""
    release = released(300, *ORACLES)
    grid, codes = on_grid(FittedTables(release).of(None).rows.rows.taken(slice(300)))
    for one in scores_in(contents(release).vectors):
        whole = one.function.vectors(grid, codes)
        for some in (slice(1, None), slice(7, 8), slice(0, 0), slice(None, None, -3)):
            assert np.array_equal(one.function.vectors(grid, codes[:, some]), whole[:, some])


@pytest.mark.parametrize(
    "edit",
    [{"formula": "ill ~ y"}, {"analysis": 3}, {"terms": ["x"]}, {"centre": []}, {"model": "cox"}],
)
def test_a_score_that_does_not_fit_its_schema_is_refused(edit, tmp_path):
    document = json.loads(as_json(released(2, LOGISTIC, delta=1e-6)))
    next(m for m in document["mechanisms"] if "formula" in m.get("function", {}))[
        "function"
    ].update(edit)
    (tmp_path / "r.json").write_text(json.dumps(document))
    with pytest.raises(cortec.CortecError, match=r"does not (name|fit)"):
        cortec.Release.load(tmp_path / "r.json")


def test_curves_never_rise_and_a_singular_group_is_withheld_alone():
    release = released(2, LOGISTIC, delta=1e-6)
    curves = cortec.estimate(release, survival=("time", "died"), by=["kind", "ill"])
    for _, own in curves.groupby(curves.by.astype(str)):
        assert own.term.tolist() == [str(time) for time in range(1, 20)]
        assert (own[["estimate", "low", "high"]].dropna().diff()[1:] <= 0).all(axis=None)
        assert own.estimate.isna().is_monotonic_increasing
        assert (own.standard_error.dropna() < 0.25).all()
    keys = schema() | {"forbid": [{"kind": ["a"], "ill": ["1"]}]}
    keys["columns"] = {name: keys["columns"][name] for name in ("x", "kind", "ill")}
    with seeded_noise():
        release = cortec.release(REAL.query("kind != 'a' or ill == 0"), keys, epsilon=2)
    found = cortec.estimate(release, regress="x ~ ill", by="kind")
    assert found.estimate.isna().tolist() == [False, False, True, True, False, False]
    assert "singular in this group" in found.note[2]


@pytest.mark.parametrize(
    "analysis", ["x ~ log(0 - y)", "Surv(time, I(y / 2)) ~ x", "ill ~ x + twice"]
)
def test_a_named_analysis_that_cannot_be_fitted_wastes_no_release(analysis):
    keys = schema(analysis)
    keys["columns"] = {name: keys["columns"][name] for name in ("x", "y", "ill", "time")}
    assert cortec.verify(cortec.release(REAL[:300], keys, epsilon=1))


def test_a_vague_end_of_a_curve_leaves_its_sharp_start_alone():
    points = [(0.6, 0.01), (0.7, 0.2), (0.0, 2.0), (0.0, 0.1)]
    start, vague, *lost = _falling(
        [
            Answer(str(time), {}, share, share - 2 * error, share + 2 * error, True, "", error, "")
            for time, (share, error) in enumerate(points)
        ]
    )
    assert (start.estimate, start.low, start.high) == pytest.approx((0.6, 0.58, 0.62), abs=0.002)
    assert vague.high == start.high
    assert [(one.estimate, one.measured) for one in lost] == [(None, False)] * 2


def test_a_file_cannot_repeat_a_score_without_end(tmp_path):
    document = json.loads(as_json(released(2, LOGISTIC, delta=1e-6)))
    document["mechanisms"] += [m for m in document["mechanisms"] if "sums" in m]
    (tmp_path / "r.json").write_text(json.dumps(document))
    with pytest.raises(cortec.CortecError, match="one vector sum over"):
        cortec.Release.load(tmp_path / "r.json")
