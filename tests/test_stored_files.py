"""Files that earlier versions wrote. Every version must open them whole. Never regenerate them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cortec
from cortec.api.clinic import clinic_schema
from cortec.curator.ledger import Ledger
from cortec.release.model import as_json, contents
from cortec.release.past import past_edges

STORED = Path(__file__).parent / "fixtures" / "format-1"
SECOND = STORED.with_name("format-2")
THIRD = STORED.with_name("format-3")


@pytest.mark.parametrize(
    ("name", "epsilon", "delta"), [("linked", 2, 0), ("paper", 2, 0), ("linked-cohorts", 3, 1e-9)]
)
def test_a_stored_release_opens_whole_verifies_and_decodes(name, epsilon, delta):
    path = STORED / f"{name}.json"
    release = cortec.Release.load(path)
    assert json.loads(as_json(release)) == json.loads(path.read_text()) | {"format_version": 2}
    result = cortec.verify(release)
    assert (result.valid, result.delta) == (True, delta)
    assert result.epsilon == pytest.approx(epsilon)
    assert "readmitted" in cortec.review(release)
    rows = cortec.decode(release, 2_000, seed=0, select=False)
    assert (rows.readmitted == "yes").mean() == pytest.approx(0.2, abs=0.03)


def test_the_stored_schema_is_the_one_in_its_release():
    stored = cortec.Release.load(STORED / "linked-cohorts.json").table_schema
    assert cortec.Schema.load(STORED / "schema.toml").model_dump() == stored.model_dump()


def test_the_stored_ledger_keeps_its_spends_and_its_cap():
    shutil.copy(STORED / "ledger.sqlite", Ledger.default().path)
    found = [(a.name, a.epsilon, a.delta, a.budget, len(a.spends)) for a in cortec.ledger()]
    assert found == [("clinic", 4, 0, None, 2), ("clinic patients", 3, 1e-9, 10, 1)]
    with pytest.raises(cortec.CortecError, match="would pass its budget of 10"):
        cortec.release("absent.csv", STORED / "schema.toml", epsilon=8)


def test_the_stored_ledger_still_recognises_the_job_that_made_a_release(tmp_path):
    shutil.copy(STORED / "ledger.sqlite", Ledger.default().path)
    shutil.copy(STORED / "paper.json", tmp_path / "release.json")
    job = {"epsilon": 2, "method": "paper", "output": tmp_path, "n": 10}
    assert cortec.run(STORED / "clinic.parquet", clinic_schema(), **job).reused


@pytest.mark.parametrize(
    ("name", "epsilon", "delta"),
    [
        ("format-2/flat", 4, 0),
        ("format-2/weighted", 4, 1e-09),
        ("format-2/related", 4, 1e-09),
        ("format-3/flat", 1, 1e-9),
        ("format-3/extended", 1.4371424, 1e-9),
        ("format-3/nested", 4, 0),
        ("format-3/discovered", 2, 1e-7),
    ],
)
def test_a_later_release_opens_whole_with_its_schema(name, epsilon, delta):
    path = STORED.parent / f"{name}.json"
    release = cortec.Release.load(path)
    assert json.loads(as_json(release)) == json.loads(path.read_text())
    assert cortec.Schema.load(path.with_suffix(".toml")) == release.table_schema
    result = cortec.verify(release)
    assert (result.valid, result.delta) == (True, delta)
    assert result.epsilon == pytest.approx(epsilon)
    assert result.sha256 in cortec.review(release)


def test_the_stored_flat_release_keeps_its_outcome_and_its_derived_column():
    rows = cortec.decode(SECOND / "flat.json", 2_000, seed=0, select=False)
    assert (rows.readmitted == "yes").mean() == pytest.approx(0.2, abs=0.03)
    assert (rows.hours == 24 * rows.nights).all()


def test_the_stored_survey_still_describes_its_population():
    rows = cortec.decode(SECOND / "weighted.json", 2_000, seed=0, select=False)
    assert rows.w.sum() == pytest.approx(1_800_000, rel=0.02)
    assert rows.w[rows.rents == "yes"].sum() == pytest.approx(900_000, rel=0.1)


def test_the_stored_related_release_still_gives_histories():
    tables = cortec.decode(SECOND / "related.json", 2_000, seed=0)
    visits = tables["visits"]
    assert len(visits) / len(tables["people"]) == pytest.approx(2.25, abs=0.1)
    assert visits.groupby("who").year.diff().median() == 2


@pytest.mark.parametrize("name", ["flat", "extended"])
def test_stored_vector_sums_still_give_rows(name):
    release = cortec.Release.load(THIRD / f"{name}.json")
    purposes = {one.function.purpose for one in release.mechanisms if one.kind == "vector"}
    assert purposes == {"edges", "moments", "score"}
    rows = cortec.decode(release, 2_000, seed=0, select=False)
    rates = (rows.readmitted == "yes").groupby(rows.diabetes).mean()
    assert (rates["no"], rates["yes"]) == pytest.approx((0.16, 0.36), abs=0.07)


def test_a_stored_score_still_answers_its_regression():
    answer = cortec.estimate(THIRD / "flat.json", regress="nights ~ sex", family="poisson")
    real = pd.read_parquet(STORED / "clinic.parquet")
    women, men = real.nights.clip(upper=20).groupby(real.sex).mean()[["female", "male"]]
    assert answer.estimate.tolist() == pytest.approx(np.log([women, men / women]), abs=0.1)


def test_the_stored_counts_past_the_edges_keep_their_meaning():
    found = past_edges(contents(cortec.Release.load(THIRD / "flat.json")).measured(None))
    (over_80,) = (one for one in found if one.column == 0 and one.high)
    assert over_80.count == pytest.approx(209, abs=3 * over_80.variance**0.5)
    assert over_80.variance**0.5 < 209 / 3


def test_the_stored_extension_holds_the_release_that_it_extends():
    first, second = (cortec.Release.load(THIRD / f"{name}.json") for name in ("flat", "extended"))
    assert second.extends == (cortec.verify(first).sha256,)
    assert second.mechanisms[: len(first.mechanisms)] == first.mechanisms


def test_the_stored_three_levels_keep_their_keys_weights_and_summaries():
    tables = cortec.decode(THIRD / "nested.json", 300, seed=0)
    patients, stays, drugs = (tables[name] for name in ("patients", "stays", "drugs"))
    assert patients.w.sum() == pytest.approx(587_000, rel=0.05)
    assert patients.w[patients.old == "yes"].sum() == pytest.approx(156_000, rel=0.2)
    sizes = stays.id.value_counts().reindex(patients.id, fill_value=0)
    assert np.average(sizes, weights=patients.w) == pytest.approx(1.5, rel=0.15)
    assert len(drugs) / len(stays) == pytest.approx(1.2, rel=0.15)
    assert drugs.stay.isin(stays.stay).all()
    nights = stays.groupby("id").nights.sum().reindex(patients.id, fill_value=0)
    assert nights.tolist() == patients.nights_in_all.tolist()


def test_the_stored_release_of_a_discovered_schema_gives_rows():
    rows = cortec.decode(THIRD / "discovered.json", 2_000, seed=0, select=False)
    assert (rows.readmitted == "yes").mean() == pytest.approx(0.2, abs=0.03)


def test_the_ledger_of_format_3_keeps_its_spends_and_lets_a_release_be_extended():
    shutil.copy(THIRD / "ledger.sqlite", Ledger.default().path)
    found = {a.name: (a.epsilon, a.delta, a.budget, len(a.spends)) for a in cortec.ledger()}
    assert found == {
        "clinic": (2, 2e-9, 10, 2),
        "patients": (4, 0, None, 1),
        "drafted": (2, 1e-7, None, 2),
    }
    step = {"epsilon": 0.1, "delta": 1e-9, "extend": THIRD / "flat.json"}
    assert cortec.release(STORED / "clinic.parquet", THIRD / "flat.toml", **step).extends
