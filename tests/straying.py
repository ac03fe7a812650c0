"""Invented tables in which many values lie past their edges, and many only just reach them."""

import numpy as np
import pandas as pd

import cortec
from tests.records import number, records

LIMIT = 3
SCALES = {"acid": {"edges": [7, 7.4, 7.8], "decimals": 1}, "salt": {"edges": [100, 180]}}


def flat_schema(person=False):
    return cortec.Schema.from_dict(
        {
            "name": "straying",
            "privacy": {"max_rows_per_person": LIMIT} | ({"person": "who"} if person else {}),
            "weight": {"column": "w", "max": 10},
            "columns": {
                "age": number(18, 50, 90, special=[999], nullable=True),
                "born": {"type": "date", "edges": ["1950-01-01", "2000-01-01"]},
                "start": number(5, 5),
                "end": number(0, 10, after="start"),
                "test": {"type": "category", "values": list(SCALES)},
                "value": {"type": "real", "by": "test", "each": SCALES},
            },
        }
    )


def flat(rows=2_000):
    """A person's rows often lie in the same bins, and differ only in being past an edge."""
    rng = np.random.default_rng(0)

    def of(*values):
        return rng.choice(values, rows)

    start, salt = of(4, 5, 5, 6), rng.random(rows) < 0.1
    return pd.DataFrame(
        {
            "who": rng.integers(rows // 10, size=rows),
            "age": of(90, 90, 90, 90, 91, 91, 17, 999, np.nan),
            "born": of("1950-01-01", "1949-12-31"),
            "start": start,
            "end": start + of(10, 10, 10, 11, 11, -1),
            "test": np.where(salt, "salt", "acid"),
            "value": np.where(salt, of(99, 100, 181), of(7.8, 7.9)),
            "w": of(10, 10, 10.5),
        }
    )


def nested(people=300):
    """The tables of `records`, with values moved to and past their edges, and some rows twice."""
    tables, rng = records(people), np.random.default_rng(1)
    labs = pd.concat([tables["labs"]] * 2, ignore_index=True)
    labs["value"] = rng.choice([99, 100, 180, 181, np.inf], len(labs))
    patients = pd.concat([tables["patients"], tables["patients"][:50]], ignore_index=True)
    patients["followed"] = rng.choice([400, 401], len(patients))
    stays = tables["stays"].assign(nights=rng.choice([-1, 15, 16], len(tables["stays"])))
    return tables | {"patients": patients, "stays": stays, "labs": labs}
