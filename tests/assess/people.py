"""An invented population with known links between its columns."""

import numpy as np
import pandas as pd

from cortec.assess.tables import read_tables
from cortec.schema.model import Schema
from cortec.tables.code.rows import read_rows

COLUMNS = {
    "age": {"type": "integer", "edges": [18, 30, 45, 60, 90]},
    "weight": {"type": "real", "edges": [30, 60, 75, 90, 160], "decimals": 2, "nullable": True},
    "region": {"type": "category", "values": ["north", "south", "island"]},
    "job": {"type": "category", "values": [f"job{n}" for n in range(20)]},
    "ill": {"type": "category", "values": ["no", "yes"]},
}


def schema(**keys):
    document = {
        "name": "people",
        "target": "ill",
        "positive": "yes",
        "privacy": {"max_rows_per_person": 1},
        "columns": COLUMNS,
    } | keys
    return Schema.from_dict({key: value for key, value in document.items() if value is not None})


def only(*names):
    return {name: COLUMNS[name] for name in names}


def people(count, seed):
    rng = np.random.default_rng(seed)
    age = rng.integers(18, 91, count)
    region = rng.choice(["north", "south", "island"], count, p=[0.5, 0.42, 0.08])
    weight = (60 + age / 4 + rng.normal(0, 10, count)).clip(30, 160).round(2)
    odds = np.exp((age - 65) / 10 + 2.5 * (region == "island"))
    return pd.DataFrame(
        {
            "age": age,
            "weight": np.where(rng.random(count) < 0.05, np.nan, weight),
            "region": region,
            "job": rng.choice(COLUMNS["job"]["values"], count),
            "ill": np.where(rng.random(count) < odds / (1 + odds), "yes", "no"),
        }
    )


TRAIN, TEST, STRANGERS = people(1_200, 1), people(400, 2), people(400, 3)


def rows(frame, **keys):
    return read_rows(frame, schema(**keys))


def tables(synthetic, train=TRAIN, test=TEST, **keys):
    return read_tables(synthetic, train, test, schema(**keys), person=True)
