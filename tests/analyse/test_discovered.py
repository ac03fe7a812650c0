"""Estimates on a discovered schema, whose columns have spare bins. The noise is seeded."""

import numpy as np
import pandas as pd
import pytest

import cortec
from tests.seeded import seeded_noise

ROWS, NOISE = 4_000, 30


def found(*counts, **keys):
    return {"nullable": True, "discovered": {"counts": counts, "noise": NOISE}, **keys}


def category(values, *counts):
    return found(*counts, type="category", values=[*values, "other"], other="other")


def schema(**keys):
    columns = {
        "sex": category("fm", 2_010, 1_980, 25, -20),
        "ill": category(["no", "yes"], 2_790, 1_220, -12, 30),
        # Discovery missed the fifth of the men whom the release finds in `other`.
        "town": category("ab", 1_800, 1_800, 60, 4),
        "age": found(1_990, 2_020, 0, 9, type="integer", edges=[20, 50, 80, 250]),
        "days": found(2_000, 2_000, 0, type="integer", edges=[0, 150, 3_000]),
        "died": found(-15, 1_500, 2_500, 50, 0, 7, type="integer", edges=[-1, 0, 1, 2, 3, 20]),
        "claim": found(3_930, 20, -5, type="integer", edges=[0, 1, 5]),
    }
    origin = {"source": "private", "epsilon": 1, "delta": 1e-9, "max_rows_per_person": 1}
    return cortec.Schema.model_validate(
        {"name": "t", "privacy": {"max_rows_per_person": 1}, "origin": origin, "columns": columns}
        | keys
    )


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    age, male = rng.integers(20, 80, ROWS), rng.random(ROWS) < 0.5
    days = rng.exponential(300 * np.exp(-0.06 * (age - 50)))
    seen = rng.uniform(0, 900, ROWS)
    return pd.DataFrame(
        {
            "sex": np.where(male, "m", "f"),
            "ill": np.where(rng.random(ROWS) < np.where(male, 0.4, 0.2), "yes", "no"),
            "town": np.where(male & (rng.random(ROWS) < 0.2), "c", rng.choice(["a", "b"], ROWS)),
            "age": age,
            "days": np.minimum(days, seen).astype(int),
            "died": (days < seen).astype(int),
            "claim": rng.integers(1, 500, ROWS) * (rng.random(ROWS) < 0.005),
        }
    )


def released(people, folder, **keys):
    with pytest.MonkeyPatch.context() as patch, seeded_noise(1):
        patch.setenv("CORTEC_HOME", str(folder))
        return cortec.release(people, schema(**keys), epsilon=2, delta=1e-9)


@pytest.fixture(scope="module")
def release(people, tmp_path_factory):
    workload = {"analyses": ["ill ~ sex + died"]}
    return released(people, tmp_path_factory.mktemp("home"), target="ill", workload=workload)


@pytest.fixture(scope="module")
def regressions(release):
    formulas = ["ill ~ sex + died", "died ~ age", "Surv(days, died) ~ age"]
    answers = cortec.estimate(release, regress=formulas)
    return {title: own.set_index("term") for title, own in answers.groupby("question")}


@pytest.fixture(scope="module")
def summaries(release):
    return cortec.estimate(release, share=["ill", "town"], mean=["age", "claim"], by="sex")


def test_spare_bins_are_no_levels_of_a_named_regression(regressions):
    answers = regressions["Logistic regression of ill = yes on sex + died"]
    assert list(answers.index) == ["Intercept", "sex[T.m]", "died"]
    assert answers.measured.all()
    assert answers.low["sex[T.m]"] < np.log(0.4 / 0.6 * 0.8 / 0.2) < answers.high["sex[T.m]"]
    assert answers.standard_error["died"] < 0.15


def test_zero_and_one_between_spare_bins_are_two_values(regressions):
    assert regressions["Logistic regression of died = 1 on age"].low["age"] > 0


def test_a_far_edge_does_not_decide_a_cox_regression(regressions):
    age = regressions["Cox regression of died = 1 on age"].loc["age"]
    assert 0 < age.low < 0.06 < age.high < 0.12
    assert not age.measured


def test_only_the_spare_bins_that_hold_rows_are_listed(summaries):
    assert {by["sex"] for by in summaries.by} == {"f", "m"}
    terms = summaries.groupby("question").term.agg(set)
    assert terms["Share of ill"] == {"no", "yes"}
    assert terms["Share of town"] == {"a", "b", "other"}


def test_a_number_that_discovery_saw_only_at_zero_has_no_measured_mean(summaries):
    claim, age = (summaries[summaries.term == name] for name in ("claim", "age"))
    assert not claim.measured.any()
    assert claim.note.str.contains("too few values of claim").all()
    assert not age.note.str.contains("discovery").any()


@pytest.mark.slow
def test_a_regression_says_that_it_leaves_out_the_rows_of_a_spare_bin(release, caplog):
    assert list(cortec.estimate(release, regress="ill ~ town").term) == ["Intercept", "town[T.b]"]
    assert 'are left out, whose "town"' in caplog.text


def test_the_share_of_a_spare_bin_is_measured_only_where_it_stands_clear(summaries):
    women, men = summaries[summaries.term == "other"].itertuples()
    assert men.measured
    assert men.low < 0.2 < men.high
    assert "small beside the noise" in women.note
