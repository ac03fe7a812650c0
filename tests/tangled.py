"""An invented table that needs every round of method `linked`."""

import numpy as np
import pandas as pd

import cortec

TWO = {"type": "category", "values": ["0", "1"]}
COLUMNS = {
    "a": TWO,
    "b": TWO,
    "parity": TWO,
    "town": {"type": "category", "values": [f"town {n}" for n in range(60)]},
    "region": {"type": "category", "values": [f"region {n}" for n in range(5)]},
    "hours": {"type": "integer", "edges": [0, 30, 60, 99]},
    "pay": {"type": "real", "edges": [0, 1_000, 3_000], "decimals": 2},
}


def tangled_schema(**keys):
    document = {"name": "tangled", "privacy": {"max_rows_per_person": 1}, "columns": COLUMNS}
    return cortec.Schema.from_dict(document | keys)


def tangled(rows=40_000):
    """No pair shows `parity`, a town has one region, and hours heap on 40 and decide pay."""
    rng = np.random.default_rng(0)
    a, b, town = rng.integers(2, size=rows), rng.integers(2, size=rows), rng.integers(60, size=rows)
    hours = np.where(rng.random(rows) < 0.3, 40, rng.integers(100, size=rows))
    return pd.DataFrame(
        {
            "a": a,
            "b": b,
            "parity": a ^ b,
            "town": [f"town {n}" for n in town],
            "region": [f"region {n * 7 % 5}" for n in town],
            "hours": hours,
            "pay": np.round(hours * 25 + rng.uniform(0, 200, rows), 2),
        }
    )
