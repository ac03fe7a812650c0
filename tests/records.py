"""Invented patient records: three levels, with summaries, limits and a scale for each test."""

import numpy as np
import pandas as pd

import cortec
from tests.invented import BUSIEST, TWO

WORDS = np.array(["no", "yes"])
DRUGS = np.array(["a", "b", "c", "d"])


def number(*edges, **keys):
    return {"type": "integer", "edges": list(edges), **keys}


def records_keys():
    def of(table, **keys):
        return {"summary": {"table": table, **keys}}

    scales = {
        "acid": {"edges": [7, 7.3, 7.4, 7.8], "decimals": 2},
        "salt": {"edges": [100, 135, 145, 180], "decimals": 0},
    }
    day = number(0, 100, 250, 400, at_most="followed")
    return {
        "name": "patients",
        "privacy": {"person": "id", "max_rows_per_person": 1},
        "columns": {
            "old": TWO,
            "followed": number(50, 200, 400),
            "nights_in_all": number(0, 1, 5, 12, 60, **of("stays", sum="nights")),
            "first_salt": number(
                100,
                135,
                145,
                180,
                nullable=True,
                **of("labs", first="value", where={"test": "salt"}),
            ),
        },
        "tables": {
            "stays": {
                "person": "id",
                "key": "stay",
                "max_rows_per_person": 4,
                "order": "day",
                "columns": {"day": day, "nights": number(0, 2, 5, 15), "died": TWO},
                "forbid": [{"previous.died": "yes"}],
            },
            "labs": {
                "person": "id",
                "max_rows_per_person": 5,
                "order": "day",
                "columns": {
                    "day": day,
                    "test": {"type": "category", "values": list(scales)},
                    "value": {"type": "real", "by": "test", "each": scales},
                },
            },
            "drugs": {
                "parent": "stays",
                "parent_key": "stay",
                "max_rows_per_parent": 3,
                "unique": ["drug"],
                "columns": {"drug": {"type": "category", "values": DRUGS.tolist()}},
            },
        },
    }


def records_schema():
    return cortec.Schema.from_dict(records_keys())


def records(people=3_000):
    """The old have more salt. Only a last stay ends in death, and long stays get drug `a`."""
    rng = np.random.default_rng(0)
    old, followed = rng.integers(2, size=people), rng.integers(50, 401, people)

    def beneath(most):
        sizes = rng.binomial(most, 0.3 + 0.3 * old)
        sizes[BUSIEST], sizes[5] = 3 * most, most
        who = np.repeat(np.arange(people), sizes)
        days = (rng.random(len(who)) * followed[who]).astype(int)
        return who, days[np.lexsort((days, who))]

    who, days = beneath(4)
    last = np.append(np.diff(who) > 0, True)
    nights = np.minimum(rng.poisson(rng.gamma(2, 1.5, people)[who]), 15)
    stays = {"id": who, "stay": 10_000 + rng.permutation(len(who)), "day": days, "nights": nights}
    stays["died"] = WORDS[
        1 * (last & (np.diff(days, prepend=-1) != 0) & (rng.random(len(who)) < 0.2))
    ]
    chances = np.where(np.arange(4) == 0, np.where(nights >= 5, 0.9, 0.1)[:, None], 0.3)
    given, drug = np.nonzero((rng.random(chances.shape) < chances) | (who == BUSIEST)[:, None])
    tested, days = beneath(5)
    salt = rng.random(len(tested)) < 0.6
    values = np.where(
        salt,
        rng.normal(135 + 10 * old[tested], 4).round(),
        rng.normal(7.4, 0.05, len(salt)).round(2),
    )
    labs = {"id": tested, "day": days, "test": np.where(salt, "salt", "acid"), "value": values}
    return {
        "patients": pd.DataFrame({"id": range(people), "old": WORDS[old], "followed": followed}),
        "stays": pd.DataFrame(stays),
        "labs": pd.DataFrame(labs),
        "drugs": pd.DataFrame({"stay": stays["stay"][given], "drug": DRUGS[drug]}),
    }


def without_patient(tables, person):
    left = {name: rows[rows.id != person] for name, rows in tables.items() if "id" in rows}
    return left | {"drugs": tables["drugs"][tables["drugs"].stay.isin(left["stays"].stay)]}
