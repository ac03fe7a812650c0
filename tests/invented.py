"""Invented related tables, and an invented survey."""

import numpy as np
import pandas as pd

import cortec

TWO = {"type": "category", "values": ["no", "yes"]}
BUSIEST = 0
"""The person with too many rows in every table."""


def family_keys():
    visits = {
        "year": {"type": "integer", "edges": [2000, 2010, 2020, 2040]},
        "ill": TWO,
        "came": {"type": "integer", "edges": [0, 10, 20]},
        "left": {"type": "integer", "after": "came", "edges": [0, 2, 5]},
    }
    return {
        "name": "people",
        "privacy": {"person": "id", "max_rows_per_person": 1},
        "columns": {"old": TWO, "height": {"type": "integer", "edges": [150, 170, 200]}},
        "tables": {
            "visits": {
                "person": "who",
                "max_rows_per_person": 5,
                "order": "year",
                "columns": visits,
            },
            "pets": {"person": "id", "max_rows_per_person": 3, "columns": {"cat": TWO}},
        },
    }


def family_schema():
    return cortec.Schema.from_dict(family_keys())


def family(people=3_000):
    """The old visit more, every second year, and illness lasts. A person's pets are all alike."""
    rng, words = np.random.default_rng(0), np.array(["no", "yes"])
    old = rng.integers(2, size=people)
    visits, pets = rng.binomial(5, 0.2 + 0.5 * old), rng.integers(4, size=people)
    visits[BUSIEST], pets[BUSIEST] = 9, 9
    who, owner = np.repeat(np.arange(people), visits), np.repeat(np.arange(people), pets)
    turn, came = np.arange(len(who)) - np.searchsorted(who, who), rng.integers(21, size=len(who))
    rows = {
        "who": who,
        "year": rng.integers(2000, 2020, people)[who] + 2 * turn,
        "ill": words[1 * (turn >= rng.integers(6, size=people)[who])],
        "came": came,
        "left": came + rng.integers(6, size=len(who)),
    }
    return {
        "people": pd.DataFrame(
            {"id": range(people), "old": words[old], "height": rng.integers(150, 201, people)}
        ),
        "visits": pd.DataFrame(rows).sample(frac=1, random_state=0),
        "pets": pd.DataFrame({"id": owner, "cat": words[owner % 2]}),
    }


def regulars_schema():
    """The limit is high enough that some numbers of visits share a bin."""
    visits = {"day": {"type": "integer", "edges": [0, 100, 200]}, "ill": TWO}
    table = {"person": "id", "max_rows_per_person": 45, "order": "day", "columns": visits}
    return cortec.Schema.from_dict(
        {
            "name": "people",
            "privacy": {"person": "id", "max_rows_per_person": 1},
            "columns": {"old": TWO},
            "tables": {"visits": table},
        }
    )


def regulars(busiest, people=1_000):
    """People with up to 50 visits, and one with `busiest`, which are daily and all alike."""
    rng, words = np.random.default_rng(0), np.array(["no", "yes"])
    old, visits = rng.integers(2, size=people), rng.integers(51, size=people)
    visits[BUSIEST] = busiest
    who = np.repeat(np.arange(people), visits)
    turn = np.arange(len(who)) - np.searchsorted(who, who)
    ill = (who == BUSIEST) | (rng.random(len(who)) < 0.2 + 0.4 * old[who])
    return {
        "people": pd.DataFrame({"id": range(people), "old": words[old]}),
        "visits": pd.DataFrame({"id": who, "day": turn * (1 + who % 3), "ill": words[1 * ill]}),
    }


def without(tables, person):
    return {name: rows[rows.iloc[:, 0] != person] for name, rows in tables.items()}


def survey_schema():
    rents = TWO | {"labels": {"no": "Owns", "yes": "Rents"}, "description": "Housing tenure"}
    return cortec.Schema.from_dict(
        {
            "name": "survey",
            "target": "poor",
            "privacy": {"max_rows_per_person": 1},
            "weight": {"column": "w", "max": 400},
            "columns": {
                "rents": rents,
                "age": {"type": "integer", "edges": [0, 30, 60, 90]},
                "poor": TWO,
            },
        }
    )


def survey(rows=20_000):
    """Renters are a quarter of the sample, and half of the population."""
    rng, words = np.random.default_rng(0), np.array(["no", "yes"])
    rents = 1 * (rng.random(rows) < 0.25)
    poor = 1 * (rng.random(rows) < 0.1 + 0.3 * rents)
    weight = (rng.uniform(20, 100, rows) * (1 + 2 * rents)).round(2)
    return pd.DataFrame(
        {
            "rents": words[rents],
            "age": rng.integers(91, size=rows),
            "poor": words[poor],
            "w": weight,
        }
    )
