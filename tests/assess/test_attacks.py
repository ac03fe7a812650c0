"""The rows and the attacks are seeded, so these tests give one answer every time."""

import numpy as np
import pandas as pd
import pytest

from cortec.assess.attacks import run_attacks
from cortec.errors import CortecError
from tests.assess.people import STRANGERS, TEST, TRAIN, only, people, tables

BY_PERSON = {"max_rows_per_person": 5, "person": "id"}


def attacked(*frames, **keys):
    return run_attacks(tables(*frames, **keys), None, 0)


def findings(result):
    checks = (*result.membership, result.closest_record, result.exact_copies)
    return [check.finding for check in checks]


def test_strangers_pass_and_every_check_detects_its_control():
    result = attacked(STRANGERS)
    assert findings(result) == ["no leak found"] * 6
    assert (result.verdict, result.candidates) == ("no leak found", 800)


def test_every_check_catches_the_training_table_itself():
    result = attacked(TRAIN)
    assert findings(result) == ["leak"] * 6
    assert (result.exact_copies.rate, result.closest_record.median) == (1, 0)


def test_a_few_copies_among_strangers_are_a_leak():
    result = attacked(pd.concat([STRANGERS, TRAIN.dropna().head(20)]))
    assert (result.exact_copies.finding, result.verdict) == ("leak", "leak")


def test_copies_with_a_jittered_number_are_caught_by_distance():
    result = attacked(TRAIN.assign(weight=TRAIN.weight + 0.01).dropna())
    assert result.exact_copies.rate < 0.01
    assert result.membership[0].finding == result.closest_record.finding == "leak"


def test_copies_cannot_hide_by_lying_outside_the_schema():
    result = attacked(pd.concat([STRANGERS.head(5), TRAIN.assign(ill="perhaps")]))
    assert result.tables.synthetic.outside_schema == len(TRAIN)
    assert result.verdict == "leak"


def test_rows_that_repeat_a_few_strangers_are_no_leak():
    assert attacked(pd.concat([STRANGERS.head(8)] * 100)).verdict == "no leak found"


def test_matches_that_favour_neither_side_are_no_leak():
    result = attacked(people(1_000, 4), columns=only("age", "job", "ill"))
    assert result.exact_copies.rate > 0.2
    assert result.exact_copies.finding == result.verdict == "no leak found"


def test_checks_that_miss_their_control_are_never_a_pass():
    result = attacked(TRAIN, columns=only("region", "ill"))
    assert findings(result) == ["uninformative"] * 6
    assert result.verdict == "uninformative"


def test_each_person_is_one_candidate_and_on_one_side(caplog):
    train = pd.concat([TRAIN.head(300).assign(id=np.arange(300))] * 3)
    test = pd.concat([TEST.head(100).assign(id=np.arange(290, 390))] * 3)
    result = attacked(STRANGERS, train, test, privacy=BY_PERSON)
    assert (result.candidates, result.verdict) == (2 * 90, "uninformative")
    assert "People in both --train and --test: 10." in caplog.text
    with pytest.raises(CortecError, match="someone in --test who is not"):
        attacked(STRANGERS, train, train, privacy=BY_PERSON)


def test_the_smallest_tables_are_uninformative():
    assert attacked(STRANGERS.head(1), TRAIN.head(2), TEST.head(1)).verdict == "uninformative"


def test_a_full_copy_gets_no_pass_when_nothing_is_held_out():
    result = attacked(TRAIN, TRAIN, TRAIN)
    assert result.verdict == "uninformative"
    assert "no leak found" not in findings(result)


@pytest.mark.parametrize("shared", [400, 200])
def test_strangers_are_not_called_a_leak_when_test_rows_are_training_rows(shared):
    result = attacked(STRANGERS, TRAIN, pd.concat([TRAIN.head(shared), TEST.iloc[shared:]]))
    assert findings(result) == ["uninformative"] * 6
    assert result.verdict == "uninformative"


def test_a_table_full_of_equal_rows_still_gets_a_verdict():
    twice = pd.concat([TRAIN.head(800)] * 2).sample(frac=1, random_state=0)
    train, test = twice.iloc[400:], twice.head(400)
    assert attacked(STRANGERS, train, test).verdict == "no leak found"
    assert attacked(train, train, test).verdict == "leak"
