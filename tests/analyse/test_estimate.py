"""Estimates from a stored release, so that each figure is repeatable, and from fresh ones."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import cortec
from cortec.analyse.correction import Correction
from tests.command import cortec as command
from tests.small import release_of

STORED = Path(__file__).parents[1] / "fixtures" / "format-1"
REAL = pd.read_parquet(STORED / "clinic.parquet")
TWO = {"type": "category", "values": ["no", "yes"]}


def inside(found, truth):
    """Within twice the interval, which a stored release either is or is not."""
    return abs(found.estimate - truth) <= (found.high - found.low)


@pytest.mark.parametrize("name", ["linked", "linked-cohorts", "paper"])
def test_each_kind_of_estimate_is_near_that_of_decoded_rows_in_format_1(name):
    release = cortec.Release.load(STORED / f"{name}.json")
    rows = cortec.decode(release, seed=0)
    shares = cortec.estimate(release, share="ward").set_index("term")
    assert inside(shares, rows.ward.value_counts(normalize=True)[shares.index]).all()
    assert (shares.high - shares.low).max() < 0.05
    assert shares.measured.all()
    for one in cortec.estimate(release, mean="age", by="readmitted").itertuples():
        assert inside(one, rows.age[rows.readmitted == one.by["readmitted"]].mean())
    assert inside(cortec.estimate(release, quantile=("age", 0.5)), rows.age.median()).all()
    assert inside(cortec.estimate(release, total="nights"), rows.nights.sum()).all()


def test_an_unmeasured_pair_is_named_and_its_zero_is_not_tight():
    release = cortec.Release.load(STORED / "paper.json")
    pairs = cortec.kept(release).set_index(["first", "second"]).status
    assert pairs["bmi", "systolic"] != "measured" == pairs["bmi", "readmitted"]
    slope = cortec.estimate(release, regress="systolic ~ bmi").iloc[1]
    real = smf.ols("systolic ~ bmi", REAL).fit()
    assert not slope.measured
    assert "bmi by systolic not measured" in slope.note
    assert slope.high - slope.low > 10 * 3.92 * real.bse["bmi"]
    # The real slope is as steep as the interval allows for, and the simulation moves it by 0.03.
    assert slope.low < real.params["bmi"] < slope.high + 0.05


def covered(releases):
    schema = cortec.Schema.from_dict(
        {"name": "t", "privacy": {"max_rows_per_person": 1}, "columns": {"a": TWO}}
    )
    hits = 0
    for _ in range(releases):
        codes = (np.random.default_rng().random((1, 20_000)) < 0.3).astype(np.uint8)
        share = cortec.estimate(release_of(codes, schema, 0.001, 1e-3), share="a").iloc[1]
        hits += share.low <= 0.3 <= share.high
    return hits


def test_coverage_holds_and_fails_without_the_noise(monkeypatch):
    """At 92% and 25%, 40 releases fall on the wrong side of 25 under once in a million runs."""
    assert covered(40) > 25
    honest = Correction.of
    monkeypatch.setattr(
        Correction, "of", lambda *given: [replace(one, noise=0, model=0) for one in honest(*given)]
    )
    assert covered(40) <= 25


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({}, "Ask for one of"),
        ({"mean": "age", "at": 3}, "--at goes with"),
        ({"mean": "age", "level": 95}, "such as 0.9"),
        ({"regress": "age ~ sex", "ratios": True}, "has no --ratios"),
        ({"regress": "age ~ sex", "family": "gamma"}, "no family"),
        ({"regress": "age ~ sex", "family": "logistic"}, "must have two values"),
        ({"regress": "age ~ log(sex)"}, "is not a number"),
        ({"regress": "age ~ log(nights - 1)"}, "has no value in about"),
        ({"regress": "age ~ log(exec(nights))"}, "does not read as arithmetic"),
        ({"regress": "age ~ I(nights.__class__)"}, "no column or band"),
        ({"regress": "age ~ log(nights"}, "left open"),
        ({"regress": "age ~ C(ward, Treatment('x'))"}, "is not a value of"),
        ({"regress": "age ~ sex:offset(bmi)"}, "one outcome"),
        ({"regress": "age ~ Surv(nights, readmitted)"}, "one outcome"),
        ({"regress": "Surv(nights) ~ age"}, "one outcome"),
        ({"regress": "Surv(nights, ward) ~ age"}, "have two values"),
        ({"regress": "Surv(nights, readmitted) ~ 1"}, "use --survival"),
        ({"survival": "nights"}, "a column of times and one of events"),
        ({"survival": "nights,readmitted", "at": 1e6}, "past the last edge"),
        ({"mean": "colour"}, 'no column or band "colour"'),
        ({"mean": "sex"}, "is not a number"),
        ({"quantile": "age=50"}, "between 0 and 1"),
        ({"mean": "age", "where": {"sex": "male", "ward": "maternity"}}, "That group is empty"),
        ({"regress": "age ~ colour"}, 'no column or band "colour"'),
        ({"regress": "age ~ exec('import os')"}, "holds only columns"),
        ({"regress": "age ~ {1/0}"}, "holds only columns"),
        ({"regress": "age ~ `__import__('os')`"}, "no column or band"),
        ({"regress": "age + bmi"}, "not a formula"),
        ({"regress": "age ~ age"}, "one outcome"),
        ({"regress": "ward ~ age"}, "have two values"),
        ({"regress": "age ~ sex", "where": {"sex": "male"}}, "is singular"),
    ],
)
def test_a_question_without_an_answer_gets_a_clear_error(asked, message):
    with pytest.raises(cortec.CortecError, match=re.escape(message)):
        cortec.estimate(STORED / "paper.json", **asked)


def test_the_command_prints_a_table_or_json():
    asked = (
        "estimate",
        STORED / "paper.json",
        "--mean",
        "bmi",
        "--by",
        "smoker",
        "--where",
        "age>=50",
    )
    assert re.search(
        r"never +(bmi +)?[\d.]+ +[\d.]+ +[\d.]+ to [\d.]+ +not measured", command(*asked).stdout
    )
    first = json.loads(command(*asked, "--json").stdout)["estimates"][0]
    assert (first["term"], first["by"], first["measured"]) == ("bmi", {"smoker": "never"}, False)


def test_draws_are_numbered_tables_that_differ(tmp_path):
    outcome = command(
        "decode", STORED / "paper.json", "--draws", 2, "-n", 50, "-o", tmp_path / "r.csv.gz"
    )
    first, second = (pd.read_csv(tmp_path / f"r-{k}.csv.gz") for k in (1, 2))
    assert len(first) == len(second) == 50
    assert not first.equals(second)
    assert "were measured" in outcome.stderr


def test_combine_follows_rubins_rules():
    (one,) = cortec.combine([1, 2, 3], [0.5, 0.5, 0.5]).itertuples()
    # The variance is 0.5 + 4 / 3, on 2 (1 + 3 / 8)^2 = 3.78 degrees of freedom, where t is 2.841.
    assert (one.estimate, one.high) == pytest.approx((2, 2 + 2.841 * (11 / 6) ** 0.5), abs=0.01)
    with pytest.raises(cortec.CortecError, match="two or more tables"):
        cortec.combine([1], [1])
