"""Files that earlier versions wrote. Every version must open them whole. Never regenerate them."""

import json
import shutil
from pathlib import Path

import pytest

import cortec
from cortec.api.clinic import clinic_schema
from cortec.curator.ledger import Ledger
from cortec.release.model import as_json

STORED = Path(__file__).parent / "fixtures" / "format-1"
SECOND = STORED.with_name("format-2")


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


@pytest.mark.parametrize("name", ["flat", "weighted", "related"])
def test_a_release_of_format_2_opens_whole_with_its_schema(name):
    path = SECOND / f"{name}.json"
    release = cortec.Release.load(path)
    assert json.loads(as_json(release)) == json.loads(path.read_text())
    assert cortec.Schema.load(path.with_suffix(".toml")) == release.table_schema
    result = cortec.verify(release)
    assert result.valid
    assert result.epsilon == pytest.approx(4)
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
