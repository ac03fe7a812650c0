"""Schemas of records that cannot be served are refused, with the true reason."""

import pytest

import cortec
from cortec.model.tree.possible import check_possible
from tests.invented import TWO
from tests.records import number, records, records_keys, records_schema

DEEPER = {"parent": "drugs", "parent_key": "k", "max_rows_per_parent": 2, "columns": {"x": TWO}}
STAYS, LABS, DRUGS = (f"tables.{name}" for name in ("stays", "labs", "drugs"))
FAULTS = {
    "at most three levels": {"tables.doses": DEEPER},
    "many-to-many": {f"{DRUGS}.parent": ["stays", "labs"]},
    "`parent_key` has 2 columns": {f"{DRUGS}.parent_key": ["stay", "doctor"]},
    '"labs" needs a `key`': {f"{DRUGS}.parent": "labs"},
    "no `max_rows_per_person`": {f"{DRUGS}.max_rows_per_person": 9},
    "over the limit of 10,000": {
        f"{DRUGS}.max_rows_per_parent": 999,
        f"{STAYS}.max_rows_per_person": 99,
    },
    "needs a column of its own": {f"{STAYS}.key": "day"},
    "Set `nullable = true`": {"columns.first_salt.nullable": False},
    'must hold every value of "value"': {"columns.first_salt.summary.where": {"test": "acid"}},
    '"died" is not an amount': {"columns.nights_in_all.summary.sum": "died"},
    'no counted column "weight"': {"columns.nights_in_all.summary.sum": "weight"},
    'no "bills" beneath': {"columns.nights_in_all.summary.table": "bills"},
    "has no `order`, and so no first": {f"{LABS}.order": None},
    "`previous.` needs an `order`": {f"{DRUGS}.forbid": [{"previous.drug": "a"}]},
    "rules contradict each other": {"columns.followed": number(-9, -1)},
    "go in a circle": {
        "columns.followed.at_most": "first_salt",
        "columns.first_salt.at_most": "followed",
    },
    "leave no possible row": {f"{STAYS}.forbid": [{"first.died": "no"}, {"died": "yes"}]},
    "cannot be compared": {f"{STAYS}.columns.nights.at_most": "old"},
    'unique: "old" is not among': {f"{DRUGS}.unique": ["old"]},
    'give "iron" its edges': {f"{LABS}.columns.test.values": ["acid", "salt", "iron"]},
    "each.acid: `edges` must rise": {f"{LABS}.columns.value.each.acid.edges": [8, 7, 9]},
    "has its own scale": {f"{LABS}.forbid": [{"value": {"min": 135}}]},
    'target: "died" is a column of the table "stays"': {"target": "died"},
    'rule 1: "drug" is a column of the table "drugs"': {f"{STAYS}.forbid": [{"drug": "a"}]},
    'links: "test" is a column of the table "labs"': {"workload": {"links": [["old", "test"]]}},
    'analyses: "nights" is a column of the table': {"workload": {"analyses": ["old ~ nights"]}},
    'bands.b: "day" is a column of the table "stays"': {"bands": {"b": {"column": "day"}}},
    'derived.d: "nights" is a column of the table': {"derived": {"d": {"formula": "2 * nights"}}},
    'there is no column "weeks"': {f"{LABS}.columns.day.at_most": "weeks"},
    'at_most: "nights" is a column of the table': {f"{LABS}.columns.day.at_most": "nights"},
}


@pytest.mark.parametrize(("reason", "changes"), FAULTS.items(), ids=FAULTS)
def test_a_fault_is_refused_with_its_reason(reason, changes):
    keys = cortec.Schema.from_dict(records_keys()).model_dump(exclude_defaults=True)
    for path, value in changes.items():
        *above, last = path.split(".")
        own = keys
        for key in above:
            own = own[key]
        own[last] = value
    with pytest.raises(cortec.CortecError) as refusal:
        check_possible(cortec.Schema.from_dict(keys))
    assert reason in str(refusal.value)


def test_a_summary_may_be_the_target_and_stand_in_rules_and_workloads():
    more = {"target": "first_salt", "workload": {"links": [["old", "nights_in_all"]]}}
    check_possible(
        cortec.Schema.from_dict(
            records_keys() | more | {"forbid": [{"old": "no", "first_salt": ""}]}
        )
    )


def test_a_flat_table_has_no_summary():
    keys = {key: value for key, value in records_keys().items() if key != "tables"}
    with pytest.raises(cortec.CortecError, match='no "stays" beneath'):
        cortec.Schema.from_dict(keys)


def test_a_saved_schema_of_records_reads_back_the_same(tmp_path):
    records_schema().save(tmp_path / "schema.toml")
    assert cortec.Schema.load(tmp_path / "schema.toml") == records_schema()


def test_a_table_of_one_row_each_takes_rules_on_the_previous_row():
    keys = records_keys()
    keys["tables"]["stays"]["max_rows_per_person"] = 1
    release = cortec.release(records(50), keys, epsilon=1)
    assert cortec.decode(release, 200)["stays"].id.is_unique
