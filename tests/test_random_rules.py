"""Nothing refuses after the charge: what passes `check` and the plan gives rows within the rules.

The schemas and tables are seeded, and the noise is not. No outcome of the noise may fail the test,
so it has no false alarms.
"""

import random

import numpy as np
import pandas as pd
import pytest

import cortec

LETTERS = list("abcd")
EDGES = [0, 10, 20, 30, 39]


def columns_of(names, draw):
    """Categories and whole numbers, a few of them nullable."""
    found = {}
    for name in names:
        if draw.random() < 0.7:
            found[name] = {"type": "category", "values": LETTERS[: draw.randint(2, 4)]}
        else:
            found[name] = {"type": "integer", "edges": EDGES}
        found[name]["nullable"] = draw.random() < 0.2
    return found


def condition_on(column, draw):
    if column["type"] == "integer":
        low, high = sorted(draw.sample(EDGES[:-1], 2))
        return draw.choice([{"min": low, "below": high}, {"min": high}, {"below": high}])
    values = column["values"] + [""] * column["nullable"]
    return draw.sample(values, draw.randint(1, len(values) - 1))


def rules_over(own, context, draw):
    """Each names one of `own`. Some come in pairs that leave a column no value in some rows."""
    rules, every = [], context | own
    for _ in range(draw.randint(1, 4)):
        last = draw.choice(list(own))
        others = draw.sample([name for name in every if name != last], draw.randint(0, 2))
        rule = {name: condition_on(every[name], draw) for name in (*others, last)}
        rules.append(rule)
        if "values" in own[last] and draw.random() < 0.5:
            values = own[last]["values"] + [""] * own[last]["nullable"]
            other = draw.choice([name for name in every if name != last])
            rest = [value for value in values if value not in rule[last]]
            rules.append({other: condition_on(every[other], draw), last: rest})
    return rules


def rows_of(columns, size, rng):
    rows = pd.DataFrame(index=range(size))
    for name, column in columns.items():
        values = column.get("values", list(range(40))) + [None] * column["nullable"]
        chances = rng.dirichlet([0.5] * len(values))
        rows[name] = pd.Series(rng.choice(np.array(values, object), size, p=chances), dtype=object)
    return rows


def breaking(rows, rules):
    """Worked out from the cells, and so with none of the product's own code for rules."""

    def holds(cells, condition):
        if isinstance(condition, list):
            return cells.astype(object).fillna("").isin(condition)
        return cells.astype(float).between(condition.get("min", 0), condition.get("below", 40) - 1)

    each = [np.all([holds(rows[name], own) for name, own in r.items()], axis=0) for r in rules]
    return np.any(each, axis=0)


def flat_job(draw, rng):
    columns = columns_of("pqrs", draw)
    keys = {"privacy": {"max_rows_per_person": 1}, "columns": columns}
    keys["forbid"] = rules_over(columns, {}, draw)
    rows, method = rows_of(columns, 600, rng), draw.choice(["linked", "linked", "paper"])
    if draw.random() < 0.7:
        rows = rows[~breaking(rows, keys["forbid"])]
    if draw.random() < 0.6:
        keys["target"] = "s"
    if draw.random() < 0.3:
        keys["workload"] = {"cohorts": ["p"]}
    if method == "linked" and draw.random() < 0.3:
        keys["weight"], rows = {"column": "w", "max": 9}, rows.assign(w=rng.random(len(rows)) * 9)
    return rows, keys, method


def related_job(draw, rng):
    above, own = columns_of("pq", draw), columns_of("xyz", draw)
    clock = {"day": {"type": "integer", "edges": EDGES, "nullable": False}}
    clock = clock if draw.random() < 0.5 else {}
    table = {"person": "id", "max_rows_per_person": draw.randint(1, 3), "columns": clock | own}
    table |= {"forbid": rules_over(own, above | clock, draw)} | ({"order": "day"} if clock else {})
    people = rows_of(above, 300, rng).assign(id=range(300))
    visits = rows_of(table["columns"], 600, rng).assign(id=rng.integers(300, size=600))
    if draw.random() < 0.8:
        visits = visits[~breaking(visits.merge(people, "left", "id"), table["forbid"])]
    keys = {"privacy": {"person": "id", "max_rows_per_person": 1}, "columns": above}
    return {"t": people, "visits": visits}, keys | {"tables": {"visits": table}}, "linked"


def is_released(job, seed):
    draw = random.Random(seed)
    data, keys, method = job(draw, np.random.default_rng(seed))
    settings = {"epsilon": draw.choice([0.05, 1, 4, 1_000]), "method": method}
    settings["delta"] = draw.choice([0, 1e-9])
    try:
        schema = cortec.Schema.from_dict(keys | {"name": "t"})
        cortec.check(data, schema)
        cortec.plan(schema, **settings)
    except cortec.CortecError:
        return False
    release = cortec.release(data, schema, **settings)
    assert cortec.verify(release).problems == ()
    rows = cortec.decode(release, 300, seed=0)
    if "tables" in keys:
        rows, keys = rows["visits"].merge(rows["t"], on="id"), keys["tables"]["visits"]
    assert not breaking(rows, keys["forbid"]).any(), seed
    return True


@pytest.mark.parametrize("job", [flat_job, related_job])
@pytest.mark.parametrize(
    "seeds", [range(3), pytest.param(range(3, 60), marks=pytest.mark.slow)], ids=["few", "many"]
)
def test_what_passes_the_check_and_the_plan_gives_rows_that_keep_the_rules(job, seeds):
    assert sum(is_released(job, seed) for seed in seeds) > len(seeds) / 2


@pytest.mark.slow
def test_noise_in_forbidden_cells_does_not_swamp_the_fit_of_method_paper():
    """This job's rules forbid most of a column, and its epsilon is tiny. Few draws show a fault."""
    assert all(is_released(flat_job, 263) for _ in range(30))
