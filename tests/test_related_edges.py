"""Tables beneath at their edges: rules that corner a row, keys that miss, no rows, and ties."""

import numpy as np
import pandas as pd
import pytest

import cortec
from tests.invented import TWO

PEOPLE = pd.DataFrame({"id": range(2_000), "old": ["no", "no", "no", "yes"] * 500})
YEAR = {"type": "integer", "edges": [2023, 2024, 2025, 2026]}
DAY = {"type": "date", "edges": ["2024-01-01", "2024-07-01", "2025-01-01"]}


def schema(columns, limit=2, **keys):
    visits = {"person": "id", "max_rows_per_person": limit, "columns": columns, **keys}
    privacy = {"person": "id", "max_rows_per_person": 1}
    return {"name": "t", "privacy": privacy, "columns": {"old": TWO}, "tables": {"visits": visits}}


def tables(visits):
    return {"t": PEOPLE, "visits": visits}


def share_ill(data, keys):
    counts = cortec.check(data, keys).related["visits"].columns["ill"].counts
    return counts["yes"] / sum(counts.values())


def test_a_value_that_would_leave_a_later_column_none_is_not_drawn():
    paid = [f"w{n}" for n in range(40)]
    ward = {"type": "category", "values": [*paid, "e"]}
    rules = [{"ward": paid, "free": ["yes"]}, {"old": ["yes"], "free": ["no"]}]
    visits = PEOPLE.assign(
        ward=np.where(PEOPLE.old == "yes", "e", paid * 50), free=PEOPLE.old
    ).drop(columns="old")
    keys = schema({"ward": ward, "free": TWO}, forbid=rules)
    made = cortec.decode(cortec.release(tables(visits), keys, epsilon=2), 2_000)
    old = made["visits"].merge(made["t"]).query("old == 'yes'")
    assert set(zip(old.ward, old.free, strict=True)) == {("e", "yes")}


def test_keys_that_match_nobody_stop_before_the_spend():
    data = tables(pd.DataFrame({"id": [f"{n:05}" for n in range(900)], "ill": "no"}))
    with pytest.raises(cortec.CortecError, match="00001 is not 1"):
        cortec.release(data, schema({"ill": TWO}), epsilon=1)
    assert not cortec.ledger()


@pytest.mark.parametrize("suffix", ["csv", "parquet", None])
def test_a_table_beneath_may_be_empty(tmp_path, suffix):
    visits = pd.DataFrame({"id": [0], "year": [2024], "ill": ["no"]})[:0]
    if suffix:
        getattr(visits, f"to_{suffix}")(visits := tmp_path / f"visits.{suffix}", index=False)
    keys = schema({"year": YEAR, "ill": TWO}, order="year")
    assert cortec.check(tables(visits), keys).related["visits"].rows_counted == 0
    assert [len(side["visits"]) for side in cortec.split(tables(visits), keys)] == [0, 0]
    # At this epsilon, noise of a hundred people has a chance far under 1e-6.
    made = cortec.decode(cortec.release(tables(visits), keys, epsilon=100))
    assert (len(made["t"]) > 1_900, len(made["visits"]) < 100) == (True, True)


@pytest.mark.parametrize("order", [{"order": "year"}, {}])
@pytest.mark.parametrize("share", [0.5, 0.125])
def test_the_limit_favours_no_value_among_rows_that_tie(order, share):
    ill = np.random.default_rng(0).random(16_000) < share
    visits = {"id": np.repeat(range(2_000), 8), "year": 2024, "ill": np.where(ill, "yes", "no")}
    keys = schema({"year": YEAR, "ill": TWO}, 2, **order)
    assert share_ill(tables(pd.DataFrame(visits)), keys) == pytest.approx(share, abs=0.025)


def test_renumbering_the_order_keeps_the_same_rows():
    visits = pd.DataFrame({"id": np.repeat(range(2_000), 3), "ill": ["no", "no", "yes"] * 2_000})
    keys = schema({"ill": TWO}, order="wave")
    assert len({share_ill(tables(visits.assign(wave=wave)), keys) for wave in range(3)}) == 1


@pytest.mark.parametrize("typed", [False, True])
@pytest.mark.parametrize(("morning", "evening"), [("yes", "no"), ("no", "yes")])
def test_times_within_a_day_keep_their_order(tmp_path, typed, morning, evening):
    times = ["2024-03-04 18:00", "2024-03-04 08:30"] * 200
    visits = pd.DataFrame({"id": np.repeat(range(200), 2), "ill": [evening, morning] * 200})
    data = tables(visits.assign(day=pd.to_datetime(times) if typed else times))
    keys = schema({"day": DAY, "ill": TWO}, 1, order="day")
    cortec.split(data, keys, output=tmp_path)
    for each in (data, tmp_path / "train", cortec.split(data, keys).test):
        assert share_ill(each, keys) == (morning == "yes")
