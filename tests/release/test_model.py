import json
from pathlib import Path

import jsonschema
import pytest
from hypothesis import given, settings

import cortec
from cortec import CortecError, Release
from cortec.release.model import as_json
from tests.fuzz import mutations

ROOT = Path(__file__).parents[2]
STORED = ROOT / "tests" / "fixtures" / "format-1"
TEXT = (STORED / "linked.json").read_text()


def test_the_published_json_schema_is_the_models_and_accepts_releases():
    published = json.loads((ROOT / "docs" / "release.schema.json").read_text())
    assert published == Release.model_json_schema() | {"$schema": published["$schema"]}
    for path in STORED.glob("*.json"):
        jsonschema.validate(json.loads(path.read_text()), published)


def test_a_release_is_never_overwritten(tmp_path):
    path = tmp_path / "release.json"
    path.write_text("paid for")
    with pytest.raises(CortecError, match="never overwritten"):
        Release.load(STORED / "linked.json").save(path)
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("release.json", "paid for")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TEXT[:-200], "may be cut off"),
        ("", "may be cut off"),
        ("[" * 200_000, "nests too deeply"),
        ("[1]", "has no format_version"),
        (TEXT.replace('"format_version": 1', '"format_version": 4'), "up to 3. Upgrade"),
        (TEXT.replace('"method"', '"method": "paper", "method"'), "stands twice"),
        (TEXT.replace('"counts": [', '"counts": [1, ', 1), "2 counts for 1 cells"),
        (TEXT.replace('"counts": [', '"rows": 5, "counts": [', 1), "rows: this key is unknown"),
        (TEXT.replace('"labels": ["female", "male"]', '"labels": ["male", "female"]'), "labels"),
        (TEXT + " " * 2**25, "over the limit of 32 MB"),
    ],
    ids=range(10),
)
def test_a_damaged_release_is_refused_clearly(tmp_path, text, message):
    (tmp_path / "release.json").write_text(text)
    with pytest.raises(CortecError, match=message):
        Release.load(tmp_path / "release.json")


@pytest.mark.parametrize("name", ["linked-cohorts", "paper"])
def test_a_mutated_release_is_refused_clearly_or_decodes(name):
    @settings(derandomize=True, max_examples=80, deadline=None)
    @given(mutations(json.loads((STORED / f"{name}.json").read_text())))
    def check(document):
        try:
            release = Release._from_json(json.dumps(document), "mutant")
            cortec.verify(release)
            rows = cortec.decode(release, 20, select=False)
        except CortecError:
            return
        assert len(rows) == 20
        assert json.loads(as_json(release))["workload"] == document["workload"]

    check()
