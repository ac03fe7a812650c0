"""A schema or a release is taken as it stands now, whatever was worked out before it changed."""

import json

import pandas as pd
import pytest

import cortec
from cortec.schema.column import Column
from tests.invented import TWO

ROWS = pd.DataFrame({"id": [*range(1, 2_001), *[0] * 500], "ill": "no", "old": "yes"})


@pytest.fixture
def used():
    keys = {"name": "t", "privacy": {"max_rows_per_person": 1}, "columns": {"ill": TWO}}
    schema = cortec.Schema.from_dict(keys)
    cortec.release(ROWS, schema, epsilon=1)
    return schema


@pytest.mark.parametrize("deep", [False, True])
def test_a_person_named_in_a_copy_has_the_limit_enforced(used, deep):
    privacy = used.privacy.model_copy(update={"person": "id"})
    release = cortec.release(
        ROWS, used.model_copy(update={"privacy": privacy}, deep=deep), epsilon=9
    )
    assert release.guarantee.row_limit == "enforced"
    # The noise on the total has a scale under 10, so a false alarm has a chance under 1e-10.
    assert abs(len(cortec.decode(release)) - 2_001) < 250


def test_a_column_added_in_place_is_released(used):
    used.columns["old"] = Column.model_validate(TWO)
    assert list(cortec.decode(cortec.release(ROWS, used, epsilon=1), 5)) == ["ill", "old"]


def test_a_copied_column_has_its_own_bins(used):
    assert used.columns["ill"].size == 2
    assert used.columns["ill"].model_copy(update={"nullable": True}).size == 3


def test_a_copy_that_is_no_valid_schema_is_refused_before_the_spend(used):
    privacy = used.privacy.model_copy(update={"max_rows_per_person": 0})
    with pytest.raises(cortec.CortecError, match="max_rows_per_person"):
        cortec.release(ROWS, used.model_copy(update={"privacy": privacy}), epsilon=1)
    assert len(cortec.ledger()[0].spends) == 1


def test_a_copied_release_is_judged_and_named_by_its_own_contents(used, tmp_path):
    release = cortec.release(ROWS, used, epsilon=1)
    before = cortec.verify(release)
    copy = release.model_copy(update={"mechanisms": release.mechanisms[:-1]})
    assert cortec.verify(copy).sha256 != before.sha256
    copy.save(tmp_path / "r.json")
    assert len(json.loads((tmp_path / "r.json").read_text())["mechanisms"]) == len(copy.mechanisms)
    assert cortec.verify(copy) == cortec.verify(tmp_path / "r.json")
