"""A table beneath gets all that a flat one has, and weights work with it. All noise is seeded."""

import numpy as np
import pandas as pd
import pytest

import cortec
from tests.curator.test_replay import EPSILON, replay
from tests.invented import BUSIEST, TWO, family, family_keys, without
from tests.populations import category
from tests.seeded import seeded_noise
from tests.tangled import COLUMNS, tangled


def released(visits, columns, limit, epsilon, **keys):
    ids = np.arange(visits.id.max() + 1)
    people = pd.DataFrame({"id": ids, "old": np.where(ids % 2, "yes", "no")})
    table = {"person": "id", "max_rows_per_person": limit, "columns": columns, **keys}
    privacy = {"person": "id", "max_rows_per_person": 1}
    schema = {"name": "t", "privacy": privacy, "columns": {"old": TWO}, "tables": {"visits": table}}
    with seeded_noise():
        return cortec.release({"t": people, "visits": visits}, schema, epsilon=epsilon)


def test_wider_tables_heaps_coupled_values_and_many_values_are_kept_beneath():
    real = tangled()
    release = released(real.assign(id=range(len(real))), COLUMNS, 1, 200)
    rows = cortec.decode(release, seed=0)["visits"].astype({"town": str, "region": str})
    assert ((rows.a != rows.b) == (rows.parity == "1")).mean() > 0.97
    assert (rows.hours == 40).mean() == pytest.approx(0.31, abs=0.02)
    assert rows.hours.corr(rows.pay) > 0.97
    regions = dict(zip(real.town, real.region, strict=True))
    assert (rows.town.map(regions) == rows.region).mean() > 0.97


def test_the_column_that_orders_the_rows_keeps_its_heap_its_links_and_its_end():
    rng = np.random.default_rng(0)
    who = np.repeat(np.arange(3_000), rng.integers(1, 9, 3_000))
    entry = rng.random(len(who)) < 0.1
    visits = pd.DataFrame({"id": who, "day": np.where(entry, 0, rng.integers(-99, 266, len(who)))})
    columns = {"day": {"type": "integer", "edges": [-99, 0, 1, 100, 265]}, "entry": category(2)}
    release = released(visits.assign(entry=1 * entry), columns, 8, 20, order="day")
    rows = cortec.decode(release, seed=0)["visits"]
    assert (rows.day == 0).mean() == pytest.approx(0.1, abs=0.02)
    assert (rows.entry[rows.day == 0] == "1").mean() > 0.9
    assert (rows.day == 265).mean() < 0.006
    assert rows.groupby("id").day.diff().min() >= 0


def test_a_workload_beneath_may_name_the_columns_above():
    who, a = np.arange(4_000), np.random.default_rng(0).integers(2, size=4_000)
    visits = pd.DataFrame({"id": who, "a": a, "b": a ^ (who % 2)})
    named = {"tables": [["old", "a", "b"]]}
    release = released(visits, dict.fromkeys("ab", category(2)), 1, 0.3, workload=named)
    assert cortec.verify(release).problems == ()
    made = cortec.decode(release, seed=0)
    rows = made["visits"].merge(made["t"])
    assert ((rows.a != rows.b) == (rows.old == "yes")).mean() > 0.9


def test_a_workload_beneath_that_cannot_be_stored_or_is_not_of_its_table_is_refused():
    keys = family_keys()
    keys["tables"]["pets"]["workload"] = {"links": [["old", "height"]]}
    with pytest.raises(cortec.CortecError, match="name a column of this table"):
        cortec.plan(keys, epsilon=1)
    keys["columns"]["town"] = category(400)
    keys["tables"]["pets"]["columns"] = {name: category(500) for name in "abcdef"}
    keys["tables"]["pets"]["workload"] = {"links": [["town", name] for name in "abcdef"]}
    with pytest.raises(cortec.CortecError, match="counts, over the limit"):
        cortec.plan(keys, epsilon=1)


def test_an_estimate_of_a_table_with_no_rows_says_so():
    release = released(
        pd.DataFrame({"id": [99], "a": 0}),
        {"a": category(2)},
        1,
        1e6,
        forbid=[
            {"old": ["no"], "a": ["0"]},
            {"old": ["yes"], "a": ["0"]},
            {"old": ["yes"], "a": ["1"]},
        ],
    )
    with pytest.raises(cortec.CortecError, match="no rows in visits"):
        cortec.estimate(release, share="a")


def weighted_family():
    tables, keys = family(), family_keys()
    del tables["visits"], keys["tables"]["visits"]
    tables["people"]["w"] = np.where(tables["people"].id % 2, 15, 5)
    return tables, cortec.Schema.from_dict(keys | {"weight": {"column": "w", "max": 20}})


def test_every_row_takes_its_persons_weight():
    tables, schema = weighted_family()
    with seeded_noise():
        release = cortec.release(tables, schema, epsilon=20)
    assert "Weighted tables" in (page := cortec.review(release))
    assert f"on {len(schema.columns) + len(schema.tables['pets'].columns)} columns" in page
    made = cortec.decode(release, seed=0)
    assert made["people"].w.sum() == pytest.approx(30_000, rel=0.02)
    assert (made["pets"].cat == "yes").mean() == pytest.approx(0.75, abs=0.03)
    cats = cortec.estimate(release, total="cat").iloc[1]
    kept = tables["pets"].groupby("id").head(3)
    assert cats.low < 15 * (kept.cat == "yes").sum() < cats.high < 1.25 * cats.low
    assert not cats.measured
    good, unweighted = (
        cortec.evaluate(rows, train=tables, test=tables, schema=schema).related[0].synthetic
        for rows in (made, tables | {"people": tables["people"].assign(w=1)})
    )
    assert good.person_by_row < 0.06 < 0.2 < unweighted.person_by_row


def test_a_draft_takes_weights_and_a_table_beneath_together():
    tables, _ = weighted_family()
    beneath = {"pets": tables["pets"]}
    draft = cortec.init(tables["people"], public=True, person="id", weight="w", related=beneath)
    assert (draft.schema.weight.column, list(draft.schema.tables)) == ("w", ["pets"])


def test_a_heavy_person_with_the_most_rows_stays_within_the_budget():
    tables, schema = weighted_family()
    tables["people"].loc[BUSIEST, "w"] = 10**6

    def make(given):
        return cortec.release(given, schema, epsilon=EPSILON)

    assert replay(make, tables, without(tables, BUSIEST)) > 0.3
