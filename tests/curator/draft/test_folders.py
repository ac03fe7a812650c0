"""Drafting from related public tables: their keys, order, rules and summaries."""

import numpy as np
import pandas as pd
import pytest

import cortec
from tests.records import records


def drafted(folder, tables, **options):
    for name, rows in tables.items():
        rows.to_csv(folder / f"{name}.csv", index=False)
    return cortec.init(folder, public=True, **options).schema


def people_and(visits, **people):
    rng, size = np.random.default_rng(0), visits["pid"].max() + 1
    top = {"pid": range(size), "age": rng.integers(18, 90, size), **people}
    return {"people": pd.DataFrame(top), "visits": pd.DataFrame(visits)}


def test_a_folder_of_three_levels_drafts_with_its_rules(tmp_path, caplog):
    tables = records(1_000)
    patients, labs = tables["patients"], tables["labs"]
    patients["total"] = patients.id.map(tables["stays"].groupby("id").nights.sum()).fillna(0)
    patients["salt"] = patients.id.map(labs[labs.test == "salt"].groupby("id").value.last())
    schema = drafted(tmp_path, tables)
    assert (schema.name, schema.privacy.person) == ("patients", "id")
    assert 'A person is taken to be one "id"' in caplog.text
    stays, labs, drugs = (schema.tables[name] for name in ("stays", "labs", "drugs"))
    assert (stays.key, stays.order, stays.forbid) == ("stay", "day", ({"previous.died": ("yes",)},))
    assert (drugs.parent, drugs.parent_key, drugs.unique) == ("stays", "stay", ("drug",))
    assert stays.columns["day"].at_most == labs.columns["day"].at_most == "followed"
    assert (labs.columns["value"].by, [*labs.columns["value"].each]) == ("test", ["acid", "salt"])
    assert schema.columns["total"].summary.sum == "nights"
    salt = schema.columns["salt"].summary
    assert (salt.last, salt.where) == ("value", {"test": ("salt",)})
    found = cortec.check(tmp_path, schema)
    assert {one.rows for own in found.related.values() for one in own.broken} == {0}


@pytest.mark.parametrize("name", ["time_in_hospital", "days", "num_procedures", "hours_per_week"])
def test_a_measurement_is_not_taken_for_the_order(name, tmp_path):
    rng, who = np.random.default_rng(0), np.repeat(range(300), 3)
    tables = people_and({"pid": who, name: rng.integers(1, 15, len(who))})
    assert drafted(tmp_path, tables).tables["visits"].order is None


def test_line_numbers_order_the_rows_and_are_not_counted(tmp_path):
    rng, who = np.random.default_rng(0), np.repeat(range(300), 3)
    tables = people_and({"pid": who, "n": [1, 2, 3] * 300, "cost": rng.integers(99, size=900)})
    tables["visits"] = tables["visits"].sample(frac=1, random_state=0)
    visits = drafted(tmp_path, tables).tables["visits"]
    assert (visits.order, [*visits.columns]) == ("n", ["cost"])


@pytest.mark.parametrize("person", [None, "pid"])
def test_a_key_that_needs_a_second_column_gets_it(person, tmp_path):
    tables = people_and({"pid": np.repeat(range(300), 2), "ill": [0, 1, 1] * 200})
    for rows in tables.values():
        rows["site"], rows["pid"] = (
            np.array(["north", "south", "east"])[rows.pid % 3],
            rows.pid // 3,
        )
    schema = drafted(tmp_path, tables, person=person)
    assert set(schema.privacy.person) == {"pid", "site"}
    assert cortec.check(tmp_path, schema).people == 300


def test_a_long_table_with_a_few_conflicts_keeps_the_column_and_says_so(caplog):
    rng, who = np.random.default_rng(0), np.repeat(range(300), 3)
    rows = pd.DataFrame({"pid": who, "sex": np.array(["f", "m"])[who % 2]})
    rows["ill"], rows.loc[[0, 6, 12], "sex"] = rng.integers(2, size=900), "m"
    schema = cortec.init(rows, public=True, person="pid", related={"visits": rows}).schema
    assert ([*schema.columns], [*schema.tables["visits"].columns]) == (["sex"], ["ill"])
    assert '"sex" has several values for 3 keys' in caplog.text


def test_a_table_that_joins_no_other_is_named(tmp_path):
    tables = people_and({"pid": np.repeat(range(300), 2), "ill": [0, 1] * 300})
    with pytest.raises(cortec.CortecError, match='"wards"'):
        drafted(tmp_path, tables | {"wards": pd.DataFrame({"ward": ["a", "b"], "floor": "top"})})


def test_dates_in_order_get_a_limit_where_a_difference_cannot_serve(caplog):
    rng = np.random.default_rng(0)
    opened = pd.Series(
        pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=500), "D")
    )
    closed = opened + pd.to_timedelta(rng.integers(30, size=500), "D")
    gaps = {
        "opened": opened.where(rng.random(500) < 0.8),
        "closed": closed.where(rng.random(500) < 0.8),
    }
    hours = pd.to_timedelta(rng.integers(9 * 60, 17 * 60, 500), "min")
    timed = {"opened": (opened + hours).astype(str) + "+09:00", "closed": closed}
    for rows in (gaps, timed):
        closing = cortec.init(pd.DataFrame(rows), public=True).schema.columns["closed"]
        assert closing.at_least == "opened"
    assert "read as its own local time" in caplog.text
    assert "spread over all 24 hours" in caplog.text
