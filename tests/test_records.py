"""A patient record from its tables to its synthetic rows. All noise here is seeded."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest

import cortec
from cortec.curator.count.engine import open_related
from cortec.schema.views import views
from tests.invented import BUSIEST, TWO
from tests.records import WORDS, number, records, records_keys, records_schema, without_patient
from tests.seeded import seeded_noise


def released(tables, keys, epsilon=4, seed=0):
    with seeded_noise(seed):
        return cortec.release(tables, keys, epsilon=epsilon, delta=1e-6)


@cache
def made():
    release = released(records(), records_keys())
    return release, cortec.decode(release, seed=0)


def summaries(tables):
    people, labs = tables["patients"].set_index("id"), tables["labs"]
    # Were two first tests on one day, the reversal would show it.
    salt = labs[labs.test == "salt"][::-1].sort_values("day", kind="stable")
    nights = tables["stays"].groupby("id").nights.sum().reindex(people.index, fill_value=0)
    return people.assign(nights=nights, salt=salt.groupby("id").value.first())


def test_a_record_keeps_its_rules_and_agrees_with_its_summaries():
    tables = made()[1]
    people, stays, drugs = summaries(tables), tables["stays"], tables["drugs"]
    assert (people.nights == people.nights_in_all).all()
    assert people.salt.equals(people.first_salt.astype(float))
    for rows in (stays, tables["labs"]):
        assert (rows.day <= rows.id.map(people.followed)).all()
    assert not (stays.groupby("id").died.shift() == "yes").any()
    assert not stays[stays.duplicated(["id", "day"], keep=False)].died.eq("yes").any()
    assert stays.stay.is_unique
    assert drugs.stay.isin(stays.stay).all()
    assert not drugs.duplicated().any()


def test_a_record_keeps_what_a_researcher_would_ask_of_it():
    def figures(tables):
        people, labs = summaries(tables), tables["labs"]
        stays = tables["stays"].groupby("id").head(4)
        long = stays.stay[stays.nights >= 5]
        given = tables["drugs"].stay[tables["drugs"].drug == "a"]
        salt, means = people.groupby("old").salt.mean(), labs.groupby("test").value.mean()
        shares = long.isin(given).mean(), (stays.died == "yes").mean(), len(stays) / len(people)
        return [salt["no"], salt["yes"], means["acid"], means["salt"]], [
            people.nights.mean(),
            *shares,
        ]

    real, ours = figures(records()), figures(made()[1])
    assert ours[0] == pytest.approx(real[0], rel=0.012)
    assert ours[1] == pytest.approx(real[1], rel=0.15)


@pytest.mark.slow
def test_estimates_reach_summaries_kinds_and_the_third_level():
    release, real = made()[0], records()
    (drug, *_) = cortec.estimate(release, share="drug", where={"died": "no"}).itertuples()
    assert drug.low < (real["drugs"].drug == "a").mean() < drug.high
    acid, salt = cortec.estimate(release, mean="value", by="test").estimate
    assert (acid, salt) == pytest.approx(tuple(real["labs"].groupby("test").value.mean()), rel=0.01)
    young, old = cortec.estimate(release, mean="first_salt", by="old").estimate
    assert old - young == pytest.approx(10, abs=3.5)
    with pytest.raises(cortec.CortecError, match='"test" is a column of the table "labs"'):
        cortec.estimate(release, mean="nights", by="test")
    with pytest.raises(cortec.CortecError, match='"died" is a column of the table "stays"'):
        cortec.decode(release, where={"died": "yes"})


@pytest.mark.slow
def test_the_file_its_page_and_its_package_describe_the_record(tmp_path):
    release = made()[0]
    assert cortec.verify(release).problems == ()
    cortec.review(release, output=tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    for words in (
        "3 rows for each row of stays",
        "the sum of <i>nights</i> in <i>stays</i>",
        "Never above",
    ):
        assert words in page
    cortec.decode(release, 300, output=tmp_path / "out", package=True, where={"nights_in_all": 0})
    assert pd.read_csv(tmp_path / "out" / "stays.csv").nights.max() == 0
    package = json.loads((tmp_path / "out" / "datapackage.json").read_text())
    stays, drugs = (package["resources"][place]["schema"] for place in (1, 3))
    assert stays["primaryKey"] == drugs["foreignKeys"][0]["fields"] == ["stay"]
    assert drugs["foreignKeys"][0]["reference"] == {"resource": "stays", "fields": ["stay"]}


def test_a_split_keeps_three_levels_together_and_can_be_judged():
    real = records(1_000)
    train, test = cortec.split(real, records_schema(), related={})
    assert "first_salt" not in train["patients"]
    for part in (train, test):
        assert set(part["drugs"].stay) <= set(part["stays"].stay)
    assert len(train["drugs"]) + len(test["drugs"]) == len(real["drugs"])
    both = pd.concat([train["labs"], test["labs"]])
    assert sorted(both.value) == sorted(real["labs"].value)
    scores = cortec.evaluate(made()[1], train=train, test=test, schema=records_schema())
    assert [own.table for own in scores.related] == ["stays", "labs", "drugs"]
    assert scores.related[2].synthetic.person_by_row < 0.08
    acid = next(own for own in scores.numbers if own.column == "labs, first row: value: acid")
    assert acid.real.mean == pytest.approx(7.4, abs=0.01)


def test_check_counts_the_real_rows_that_break_each_rule():
    tables = without_patient(records(200), BUSIEST)
    stays, drugs = tables["stays"], tables["drugs"]
    stays.loc[stays.id == 5, ["day", "died"]] = [[1, "yes"], [2, "no"], [3, "no"], [400, "no"]]
    tables["patients"].loc[tables["patients"].id == 5, "followed"] = 399
    single = drugs[drugs.groupby("stay").drug.transform("size") == 1]
    found = cortec.check(
        tables | {"drugs": pd.concat([drugs, single[:7]])}, records_schema()
    ).related
    assert [rule.rows for rule in found["stays"].rules] == [1]
    broken = {
        (own.column, own.key): own.rows for n in ("stays", "drugs") for own in found[n].broken
    }
    assert broken == {("day", "at_most"): 1, ("drug", "unique"): 7}


def fingerprints(tables):
    with open_related(tables, views(records_schema()).on_grid()) as joined:
        return [own.counter.fingerprint for own in joined.values()]


def test_the_order_of_the_files_rows_changes_no_count():
    tables = records(300)
    tables["labs"]["day"] //= 100  # so that many tie
    assert fingerprints(tables) == fingerprints({n: t[::-1] for n, t in tables.items()})


def test_a_key_of_two_people_is_taken_within_each_or_else_stops_the_job():
    tables = records(300)
    stays = tables["stays"].assign(number=lambda rows: rows.groupby("id").cumcount())
    drugs = tables["drugs"].merge(stays[["stay", "id", "number"]])
    numbered = {
        name: rows.drop(columns="stay").rename(columns={"number": "stay"})
        for name, rows in (("stays", stays), ("drugs", drugs))
    }
    counted = [
        cortec.check(own, records_schema()).related["drugs"] for own in (tables, tables | numbered)
    ]
    assert counted[0].rows_counted == pytest.approx(counted[1].rows_counted, abs=3)
    assert counted[1].orphans == 0
    lacking = tables | numbered | {"drugs": numbered["drugs"].drop(columns="id")}
    for job in (cortec.check, cortec.split, lambda *given: cortec.release(*given, epsilon=1)):
        with pytest.raises(cortec.CortecError, match='"stay" belongs to several people'):
            job(lacking, records_schema())
    assert not cortec.ledger()


def test_drugs_of_no_known_stay_reach_nobody():
    tables = records(300)
    strays = pd.DataFrame({"stay": range(300), "drug": "a"})  # which are the people's keys
    more = tables | {"drugs": pd.concat([tables["drugs"], strays])}
    assert fingerprints(more) == fingerprints(tables)
    assert cortec.check(more, records_schema()).related["drugs"].orphans == 300


def test_a_key_of_several_columns_tells_people_apart_and_comes_back_joined():
    people = pd.DataFrame({"site": np.repeat(["1", "11"], 300), "n": [*range(300)] * 2})
    visits = people.loc[people.index.repeat(2)].assign(
        ill=lambda rows: WORDS[1 * (rows.site == "1")]
    )
    key = {"person": ["site", "n"]}
    keys = {
        "name": "people",
        "privacy": key | {"max_rows_per_person": 1},
        "columns": {"site": {"type": "category", "values": ["1", "11"]}},
        "tables": {"visits": key | {"max_rows_per_person": 2, "columns": {"ill": TWO}}},
    }
    tables = {"people": people, "visits": visits}
    assert cortec.check(tables, keys).people == 600  # although 1 with 11 reads as 11 with 1
    ours = cortec.decode(released(tables, keys, 100), seed=0)
    assert len(ours["visits"].merge(ours["people"])) == len(ours["visits"])
    assert ((ours["visits"].ill == "yes") == (ours["visits"].site == "1")).mean() > 0.98


def test_one_table_takes_limits_and_bins_by_kind():
    rng, size = np.random.default_rng(0), 3_000
    start, salt = rng.integers(100, size=size), rng.random(size) < 0.5
    rows = pd.DataFrame(
        {
            "a": pd.Series(start).where(rng.random(size) < 0.8),
            "b": start + 1,
            "c": start + 2,
            "filed": pd.Timestamp("2020-01-01 18:00") + pd.to_timedelta(start, "D"),
            "due": (pd.Timestamp("2020-01-01") + pd.to_timedelta(start, "D")).date,
            "test": np.where(salt, "salt", "acid"),
            "value": np.where(salt, 140, 7.35),
        }
    )
    labs, days = (
        records_keys()["tables"]["labs"]["columns"],
        ["2020-01-01", "2020-02-15", "2020-05-01"],
    )
    columns = {
        "a": number(0, 30, 60, 100, nullable=True, at_most="b"),
        "b": number(0, 102),  # whose one bin says nothing of how the other two compare
        "c": number(0, 20, 50, 102, at_least="b"),
        "filed": {"type": "datetime", "edges": days, "at_most": "due"},
        "due": {"type": "date", "edges": days},
    }
    columns |= {name: labs[name] for name in ("test", "value")}
    keys = {"name": "t", "privacy": {"max_rows_per_person": 1}, "columns": columns}
    assert {own.rows for own in cortec.check(rows, keys).broken} == {0}
    release = released(rows, keys, 1)
    ours = cortec.decode(release, seed=0)
    assert release.format_version == 3
    assert not ((ours.a > ours.b) | (ours.b > ours.c)).any()
    assert ours.a.isna().mean() == pytest.approx(0.2, abs=0.05)
    assert (ours.filed.dt.date <= pd.to_datetime(ours.due).dt.date).all()
    assert ours.value[ours.test == "acid"].between(7, 7.8).all()
    assert ours.value[ours.test == "salt"].isin(range(100, 181)).all()


def payments(amounts, name="paid", **summary):
    """The check of one person's payments, none of them late, under a summary of them."""
    scales = {"no": {"edges": [0, 0.7, 10], "decimals": 1}, "yes": {"edges": [0, 10]}}
    columns = {"late": TWO, "amount": {"type": "real", "by": "late", "each": scales}}
    worked = {"type": "real", "edges": [0, 0.7, 15, 99], "nullable": True}
    keys = {
        "name": "people",
        "privacy": {"person": "id", "max_rows_per_person": 1},
        "columns": {name: worked | {"summary": {"table": "payments", "sum": "amount", **summary}}},
        "tables": {"payments": {"person": "id", "max_rows_per_person": 4, "columns": columns}},
    }
    rows = pd.DataFrame({"id": 1, "late": "no", "amount": amounts})
    found = cortec.check({"people": pd.DataFrame({"id": [1]}), "payments": rows}, keys)
    every = found.columns | found.related["payments"].columns
    return {name: max(own.counts, key=own.counts.get) for name, own in every.items()}


def test_a_summary_named_after_its_table_leaves_the_number_of_rows_alone():
    """That number bounds what a person can add to a table."""
    assert payments([1, 1, 1], "payments", where={"late": "yes"})["payments (rows)"] == "3"


def test_a_summary_takes_values_as_their_rows_are_counted():
    assert payments([-999, 7])["paid"] == payments([999, 1])["paid"] == "0.7 to under 15"
    found = payments(np.array([0.7], np.float32))
    assert (found["paid"], found["amount"]) == ("0.7 to under 15", "no: 0.7 to 10")
