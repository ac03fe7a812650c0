"""Named analyses beside the real table's, and the real rows that all errors stand beside."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from cortec.api.evidence import read_sources
from cortec.assess.evaluation import real_sample, reference
from cortec.assess.fidelity import total_variation
from cortec.assess.students import told_apart
from cortec.schema.model import Schema
from tests.assess.people import COLUMNS, STRANGERS, TEST, TRAIN, only, people, rows, schema, tables
from tests.command import cortec

TWO = {"type": "category", "values": ["no", "yes"]}


def fitted(made, real, table):
    return list(read_sources((made, real, real), table, person=False)[2])


def agrees(score, real, made):
    found = pd.DataFrame(score.terms).set_index("term").loc[real.params.index]
    assert list(found.real) == pytest.approx(list(real.params), rel=1e-5)
    assert list(found.standard_error) == pytest.approx(list(real.bse), rel=1e-5)
    distances = abs(made.params - real.params) / real.bse
    assert list(found.distance) == pytest.approx(list(distances), rel=1e-4)


def test_weights_and_columns_that_follow_from_others_count():
    def dressed(frame):
        left = frame.age + frame.index % 7 + 3 * (frame.ill == "yes")
        return frame.assign(w=1 + frame.index % 9, left=left, twice=2 * frame.weight)

    table = schema(
        columns=COLUMNS | {"left": {"type": "integer", "after": "age", "edges": [0, 5, 10]}},
        derived={"twice": {"formula": "weight * 2"}},
        weight={"column": "w", "max": 10},
        workload={"analyses": [formula := "left ~ twice + ill"]},
    )
    real, made = dressed(TRAIN), dressed(STRANGERS)
    fits = (smf.wls(formula, own, weights=own.w).fit(cov_type="HC0") for own in (real, made))
    agrees(*fitted(made, real, table), *fits)


def test_a_table_beneath_sees_the_row_above_and_its_errors_go_by_person():
    def source(seed):
        rng, top = np.random.default_rng(seed), people(200, seed).assign(id=range(200))
        tests = top[["id", "age"]].loc[top.index.repeat(3)].assign(test=["no", "yes", "no"] * 200)
        tests["value"] = tests.age // 3 + tests.id % 9 + rng.integers(9, size=600)
        return {"people": top, "tests": tests}

    each = {"no": {"edges": [0, 20, 50]}, "yes": {"edges": [0, 30, 90]}}
    columns = {"test": TWO, "value": {"type": "integer", "by": "test", "each": each}}
    beneath = {"person": "id", "max_rows_per_person": 3, "columns": columns}
    table = schema(
        privacy={"person": "id", "max_rows_per_person": 1},
        columns=only("age", "ill"),
        workload={"analyses": ["ill ~ age"]},
        tables={"tests": beneath | {"workload": {"analyses": [formula := "value ~ age + test"]}}},
    )
    made, real = source(1), source(2)
    top, tests = fitted(made, real, table)
    assert (top.model, tests.table) == ("Logistic regression of ill = yes", "tests")
    tops = (own["people"].assign(ill=lambda d: 1 * (d.ill == "yes")) for own in (real, made))
    agrees(top, *(smf.logit("ill ~ age", own).fit(disp=0, cov_type="HC0") for own in tops))
    by_person = {"groups": real["tests"].id.to_numpy(), "use_correction": False}
    fits = (
        smf.ols(formula, own["tests"]).fit("pinv", "cluster", by_person) for own in (real, made)
    )
    agrees(tests, *fits)


def test_a_singular_fit_is_reported_beside_the_others(tmp_path):
    analyses = {"analyses": ["weight ~ region", "weight ~ age"]}
    keys = {"name": "people", "privacy": {"max_rows_per_person": 1}, "workload": analyses}
    Schema.from_dict(keys | {"columns": only("age", "weight", "region")}).save(tmp_path / "s.toml")
    for name, frame in {"a": STRANGERS.assign(region="north"), "b": TRAIN, "c": TEST}.items():
        frame.head(25).to_csv(tmp_path / f"{name}.csv", index=False)
    command = ("evaluate", tmp_path / "a.csv", "--schema", tmp_path / "s.toml")
    command += ("--train", tmp_path / "b.csv", "--test", tmp_path / "c.csv")
    lost, kept = json.loads(cortec(*command, "--json").stdout)["analyses"]
    assert lost["note"].startswith("No fit to the synthetic rows. The regression is singular")
    assert [term["synthetic"] for term in lost["terms"]] == [None] * 3
    assert kept["terms"][1]["distance"] > 0
    printed = cortec(*command, "-o", tmp_path / "report.html").stdout
    for text in (printed, (tmp_path / "report.html").read_text(encoding="utf-8")):
        assert all(words in text for words in ("singular", "weight ~ age", "Distance"))


@pytest.mark.parametrize("count", [200, 1_200, 5_000])
def test_the_reference_lies_as_far_from_the_training_rows_as_new_people_do(count):
    ours, theirs = [], []
    for seed in range(10, 50, 10):
        read = tables(people(count, seed), people(1_200, seed + 1), people(300, seed + 2))
        for found, own in ((ours, reference(read, seed)), (theirs, read.synthetic)):
            found.append(total_variation(read.train.codes, own.codes, read.sizes, 2))
    assert np.mean(ours) == pytest.approx(np.mean(theirs), rel=0.12)


def test_real_students_learn_from_no_test_row():
    read = tables(TRAIN, TRAIN.assign(region="north"), TEST.assign(region="south"))
    assert not real_sample(read, 0).codes[2].any()


def test_a_sorted_table_is_not_told_apart_by_its_order():
    read = tables(STRANGERS)
    in_order = rows(TEST.sort_values("age"))
    assert told_apart(read.layout, read.synthetic, in_order, 0) == pytest.approx(0.5, abs=0.08)
