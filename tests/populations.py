"""Seeded, random populations with what real tables have.

There are rare groups, heaps, long tails, values past the edges, a column that settles another, a
three-way effect, uneven weights, ties in time, and long histories. The seed also picks the shape:
flat, with cohorts and a target, weighted, related, related and weighted, or nested three deep with
summaries and rules across rows.
"""

import numpy as np
import pandas as pd

import cortec

SHAPES = ("flat", "related", "weighted", "cohorts", "weighted and related", "unordered", "nested")


def category(size):
    return {"type": "category", "values": [str(value) for value in range(size)]}


def _columns(rng, above):
    """Some of the kinds of column, for rows that each follow a number of 0 or 1 `above` them."""
    n, towns = len(above), int(rng.integers(8, 30))
    a, b, town = rng.integers(2, size=n), rng.integers(2, size=n), rng.integers(towns, size=n)
    heap = np.where(rng.random(n) < rng.uniform(0.1, 0.4), 40, rng.integers(100, size=n))
    rare = np.where(rng.random(n) < 0.02, rng.integers(1, 4, n), 0)
    tail = np.minimum(rng.lognormal(5 + above, 1.2).round(), 10**6)
    groups = [
        {
            "a": (a, category(2)),
            "b": (b, category(2)),
            "odd": (a ^ b ^ (rng.random(n) < 0.05), category(2)),
        },
        {"town": (town, category(towns)), "region": (town % 3, category(3))},
        {"hours": (heap, {"type": "integer", "edges": [0, 30, 60, 99]})},
        {"cost": (tail, {"type": "integer", "edges": [10, 100, 500, 5_000]})},
        {"rare": (rare, category(4))},
    ]
    kept = {k: v for place in rng.permutation(5)[:3] for k, v in groups[place].items()}
    return pd.DataFrame({k: v[0] for k, v in kept.items()}), {k: v[1] for k, v in kept.items()}


def population(seed):
    """The tables by name, and their schema."""
    rng, shape = np.random.default_rng(seed), SHAPES[seed % len(SHAPES)]
    beneath = "related" in shape or shape in ("unordered", "nested")
    n = int(rng.integers(3_000, 6_000) * (1 if beneath else 3))
    old = rng.random(n) < rng.uniform(0.2, 0.5)
    top, columns = (pd.DataFrame(index=range(n)), {}) if beneath else _columns(rng, old)
    top["old"], columns["old"] = 1 * old, category(2)
    keys = {"name": "top", "privacy": {"max_rows_per_person": 1}, "columns": columns}
    tables = {"top": top}
    if shape == "cohorts":
        top["site"], columns["site"] = np.minimum(rng.geometric(0.6, n) - 1, 6), category(7)
        keys |= {"target": "old", "workload": {"cohorts": ["site"]}}
    if "weighted" in shape:
        top["w"] = rng.lognormal(4 + 0.8 * old, 0.5).round(1)
        keys["weight"] = {"column": "w", "max": 400}
    if beneath:
        top["id"], limit = range(n), int(rng.choice([4, 12, 40]))
        sizes = rng.geometric(np.where(old, 2, 5) / (limit + 4)) - 1
        who = np.repeat(range(n), sizes)
        rows, own = _columns(rng, old[who])
        # A tenth of the rows tie on day 0, and an illness lasts once it has begun.
        day = np.where(rng.random(len(who)) < 0.1, 0, rng.integers(-200, 500, len(who)))
        ill = day > rng.integers(-200, 900, n)[who]
        tables["rows"] = rows.assign(id=who, day=day, ill=1 * ill)
        own |= {"day": {"type": "integer", "edges": [-200, 0, 1, 250, 500]}, "ill": category(2)}
        table = {"person": "id", "max_rows_per_person": limit, "columns": own}
        keys["tables"] = {"rows": table | ({} if shape == "unordered" else {"order": "day"})}
        keys["privacy"]["person"] = "id"
    if shape == "nested":
        _nest(rng, tables, keys)
    return tables, cortec.Schema.from_dict(keys)


def _nest(rng, tables, keys):
    rows, table = tables["rows"], keys["tables"]["rows"]
    rows["row"], table["key"] = range(len(rows)), "row"
    row, kind = np.nonzero(rng.random((len(rows), 4)) < 0.1 + 0.4 * rows[["ill"]].to_numpy())
    tables["items"] = pd.DataFrame({"row": row, "kind": kind, "new": 1 * (kind + row % 2 > 2)})
    items = {"parent": "rows", "parent_key": "row", "max_rows_per_parent": 3, "unique": ["kind"]}
    keys["tables"]["items"] = items | {"columns": {"kind": category(4), "new": category(2)}}
    first = {"table": "rows", "first": "day", "where": {"ill": "1"}}
    count = {"table": "items", "count": True, "where": {"new": "1"}}
    table["columns"]["new here"] = {"type": "integer", "edges": [0, 1, 2, 3], "summary": count}
    total = {"table": "rows", "sum": "new here"}
    keys["columns"] |= {
        "fell ill": table["columns"]["day"] | {"nullable": True, "summary": first},
        "new items": {"type": "integer", "edges": [0, 1, 2, 4, 7, 12, 20, 120], "summary": total},
    }
