"""A data package claims only what is true of the rows beside it."""

import json

import pytest

import cortec
from benchmarks.llm_server import serving
from tests.decode.llm.wards import release_file
from tests.release.samples import edited

NOBODYS = "No row is a real person's."


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    return cortec.Release.load(release_file(tmp_path_factory.mktemp("release"), "linked"))


def claims(release, folder, package=True, **options):
    cortec.decode(release, 40, output=folder / "rows.csv", package=package, **options)
    found = json.loads((folder / "datapackage.json").read_text())
    return NOBODYS in found["description"], "guarantee" in found["cortec"], found["description"]


def test_the_models_rows_carry_the_guarantee(release, tmp_path):
    assert claims(release, tmp_path)[:2] == (True, True)


@pytest.mark.parametrize("package", [True, False], ids=["asked for", "left from before"])
def test_rows_from_a_pool_are_as_private_as_the_pool(release, tmp_path, package):
    claims(release, tmp_path)
    *vouched, said = claims(release, tmp_path, package, pool=cortec.decode(release, 2_000))
    assert vouched == [False, False]
    assert "only as private as" in said


def test_a_language_model_may_remember_real_people(release, tmp_path):
    with serving() as server:
        decoder = cortec.LanguageModel(base_url=server.url, model="scripted")
        *vouched, said = claims(release, tmp_path, decoder=decoder)
    assert vouched == [False, True]
    assert "its training" in said


def test_a_guarantee_that_verify_rejects_is_not_repeated(release, tmp_path):
    forged = edited(release, lambda document: document["guarantee"].update(epsilon=0.1))
    *vouched, said = claims(forged, tmp_path)
    assert vouched == [False, False]
    assert "rejects" in said
