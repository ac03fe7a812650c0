"""Whatever the summaries, the rules and the noise, decoded rows keep every one of them exactly.

They are checked here with pandas, apart from the code that enforces them.
"""

import numpy as np
import pandas as pd
import pytest

import cortec
from tests.records import number
from tests.seeded import seeded_noise

KIND = {"type": "category", "values": ["a", "b", "c"]}
WHERES = [
    {},
    {"kind": "a"},
    {"kind": ["b", "c"]},
    {"day": {"min": 10}},
    {"kind": "a", "cost": {"min": 5}},
]


def invented(rng):
    size = 400
    people = pd.DataFrame({"id": range(size), "start": rng.integers(8, size=size)})
    people["end"] = pd.Series(people.start + rng.integers(20, size=size)).where(
        rng.random(size) < 0.8
    )
    who = np.repeat(range(size), rng.integers(6, size=size))
    day = rng.integers(30, size=len(who))
    visits = pd.DataFrame({"id": who, "visit": range(len(who)), "day": day})
    visits["left"], visits["kind"] = (
        day + rng.integers(3, size=len(who)),
        rng.choice(KIND["values"], len(who)),
    )
    visits["cost"] = pd.Series(rng.integers(20, size=len(who))).where(rng.random(len(who)) < 0.9)
    visit = np.repeat(visits.visit, rng.integers(3, size=len(who)))
    items = {"visit": visit, "day": rng.integers(30, size=len(visit)), "cost": 1}
    return {"p": people, "visits": visits, "items": pd.DataFrame(items).assign(kind="a")}


def summary(rng, table):
    kind = str(rng.choice(["first", "last", "sum", "count"]))
    source = (
        True
        if kind == "count"
        else "cost"
        if kind == "sum"
        else str(rng.choice(["day", "cost", "kind"]))
    )
    keys = {"summary": {"table": table, kind: source, "where": WHERES[rng.integers(len(WHERES))]}}
    keys["nullable"] = kind in ("first", "last") or (kind == "sum" and bool(rng.random() < 0.5))
    return (KIND if source == "kind" else number(0, 1, 3, 12, 100)) | keys


def random_keys(rng):
    def some(**keys):
        return {key: value for key, value in keys.items() if rng.random() < 0.5}

    own = {"kind": KIND, "cost": number(0, 5, 19, nullable=True)}
    visits = own | {
        "day": number(0, 10, 20, 30, **some(at_least="start", at_most="end")),
        "left": number(0, 7, 15, 33, **some(at_least="day", at_most="end")),
        **some(of_items=summary(rng, "items")),
    }
    rules = some(
        a={"previous.kind": "c"},
        b={"first.kind": "b", "cost": {"min": 5}},
        c={"previous.kind": "a", "kind": "a"},
    )
    people = {"start": number(0, 4, 8), "end": number(0, 12, 30, nullable=True, at_least="start")}
    people |= {f"s{n}": summary(rng, "visits" if n else "items") for n in range(4)}
    unique = [["kind"], ["day"], ["day", "kind"], ["cost"], []][rng.integers(5)]
    return {
        "name": "p",
        "privacy": {"person": "id", "max_rows_per_person": 1},
        "columns": people,
        "tables": {
            "visits": {
                "person": "id",
                "key": "visit",
                "max_rows_per_person": 5,
                "order": "day",
                "columns": visits,
                "forbid": list(rules.values()),
                "unique": unique,
            },
            "items": {
                "parent": "visits",
                "parent_key": "visit",
                "max_rows_per_parent": 2,
                "order": "day",
                "columns": own | {"day": number(0, 10, 30, **some(at_least="visits.day"))},
            },
        },
    }


def matching(rows, entries):
    found = pd.Series(True, rows.index)
    for name, wanted in entries.items():
        row, _, column = name.rpartition(".")
        cells, each = rows[column], rows.groupby("id")[column]
        cells = {"": cells, "previous": each.shift(), "first": each.transform("first")}[row]
        found &= (
            cells >= wanted["min"] if isinstance(wanted, dict) else cells.isin(np.ravel(wanted))
        )
    return found


def worked_out(column, tables, key, index):
    summary = column["summary"]
    rows = tables[summary["table"]]
    groups = rows[matching(rows, summary["where"])].groupby(key)
    if "count" in summary:
        return groups.size().reindex(index, fill_value=0)
    kind = next(kind for kind in ("first", "last", "sum") if kind in summary)
    found = getattr(groups[summary[kind]], kind)(min_count=1).reindex(index)
    return found if column["nullable"] else found.fillna(0)


@pytest.mark.parametrize(
    "seed", [pytest.param(seed, marks=pytest.mark.slow if seed else ()) for seed in range(12)]
)
def test_random_summaries_and_rules_hold_in_every_row(seed):
    rng = np.random.default_rng(seed)
    keys = random_keys(rng)
    with seeded_noise(seed):
        release = cortec.release(invented(rng), keys, epsilon=[0.3, 4, 300][seed % 3])
    made = cortec.decode(release, 500, seed=seed)
    made = {
        name: rows.astype({c: object if rows[c].dtype == "category" else float for c in rows})
        for name, rows in made.items()
    }
    people, visits, declared = made["p"], made["visits"], keys["tables"]["visits"]
    made["items"]["id"] = made["items"].visit.map(visits.set_index("visit").id)
    assert people.id.tolist() == list(range(1, 501))
    for table, key, columns in (
        (people, "id", keys["columns"]),
        (visits, "visit", declared["columns"]),
    ):
        for name, column in ((n, c) for n, c in columns.items() if "summary" in c):
            wanted = worked_out(column, made, key, table[key])
            assert table[name].fillna(-1).tolist() == wanted.fillna(-1).tolist(), column
    wide = visits.merge(people, on="id")
    items = made["items"].assign(
        **{"visits.day": made["items"].visit.map(visits.set_index("visit").day)}
    )
    every = (people, keys), (wide, declared), (items, keys["tables"]["items"])
    for rows, name, column in ((r, n, c) for r, own in every for n, c in own["columns"].items()):
        assert not (rows[name] < rows[column["at_least"]]).any() if "at_least" in column else True
        assert not (rows[name] > rows[column["at_most"]]).any() if "at_most" in column else True
    assert (visits.groupby("id").day.diff().dropna() >= 0).all()
    assert not any(matching(visits, rule).any() for rule in declared["forbid"])
    assert not (declared["unique"] and visits.duplicated(["id", *declared["unique"]]).any())
