"""Releases of invented tables, in the shapes that pages and bounds must cope with."""

import json
from functools import cache

import numpy as np

from cortec.release.model import Release, as_json
from cortec.schema.model import Schema, layout
from tests.small import release_of

HOSTILE = "<script>alert(1)</script>\"'><img src=x onerror=alert(2)>"


def category(size, prefix="v"):
    return {"type": "category", "values": [f"{prefix}{n}" for n in range(size)]}


def schema_of(columns, **keys):
    document = {"name": "sample", "privacy": {"max_rows_per_person": 1}, "columns": columns}
    return Schema.from_dict(document | keys)


def codes_of(schema, rows, seed=0):
    """Skewed columns that all follow one hidden trait."""
    rng = np.random.default_rng(seed)
    trait = rng.random(rows)
    mixed = [0.7 * trait + 0.3 * rng.random(rows) for _ in schema.columns]
    sizes = [column.size for column in layout(schema).columns]
    return np.array([m**1.5 * size for m, size in zip(mixed, sizes, strict=True)], dtype=np.uint16)


def edited(release, change):
    document = json.loads(as_json(release))
    change(document)
    return Release.model_validate(document)


_PLAIN = {
    "age": {"type": "integer", "edges": [0, 20, 40, 60, 80, 99], "nullable": True},
    "ward": category(7),
    "sex": category(2),
    "stay": category(3),
    "y": category(2),
}
_COHORTS = {"target": "y", "workload": {"cohorts": ["age"], "levels": [["sex"], ["age", "sex"]]}}
_WORDS = "a long answer, as a questionnaire might word it, that differs only at its end:"

# For each shape: the columns, the schema's other keys, and the settings of the release.
SHAPES = {
    "plain": (_PLAIN, {"target": "y", "positive": "v1"}, {}),
    "zcdp": (_PLAIN, {"target": "y"}, {"delta": 1e-9}),
    "cohorts": (_PLAIN, _COHORTS, {}),
    "paper": (_PLAIN, _COHORTS, {"method": "paper"}),
    "paper_automatic": (_PLAIN, {"target": "stay"}, {"method": "paper", "delta": 1e-9}),
    "no_target": (_PLAIN, {}, {}),
    "paper_no_target": (_PLAIN, {}, {"method": "paper"}),
    "one_column": ({"y": category(3)}, {"target": "y"}, {}),
    "one_class": (_PLAIN | {"y": category(1)}, {"target": "y"}, {"method": "paper"}),
    "many_classes": ({"ward": category(7), "y": category(30)}, {"target": "y"}, {}),
    "five_axes": (
        _PLAIN,
        {"target": "y", "workload": {"levels": [["age", "ward", "sex", "stay"]]}},
        {},
    ),
    "long": (
        {"code": category(200), _WORDS: category(5, _WORDS * 3), "ward": category(26)}
        | {"y": category(2, _WORDS)},
        {"target": "y", "workload": {"links": [["code", "ward"]], "levels": [[_WORDS]]}},
        {},
    ),
    "exact": (_PLAIN, {"target": "y"}, {"epsilon": 1e6, "method": "paper"}),
    "all_noise": (_PLAIN, _COHORTS, {"epsilon": 1e-6}),
    "hostile": (
        {
            HOSTILE: category(6, HOSTILE) | {"description": HOSTILE, "other": f"{HOSTILE}0"},
            f"{HOSTILE}b": category(6, HOSTILE) | {"groups": {f"{HOSTILE}0": [HOSTILE]}},
            f"{HOSTILE}y": {"type": "category", "values": ["=1+1", HOSTILE]},
        },
        {
            "name": HOSTILE,
            "description": HOSTILE,
            "target": f"{HOSTILE}y",
            "privacy": {"max_rows_per_person": 2, "person": f"{HOSTILE}p", "account": HOSTILE},
            "workload": {"cohorts": [HOSTILE], "links": [[HOSTILE, f"{HOSTILE}b"]]},
            "forbid": [{HOSTILE: [f"{HOSTILE}0"], f"{HOSTILE}b": [f"{HOSTILE}5"]}],
        },
        {},
    ),
}


@cache
def sample(shape):
    columns, keys, settings = SHAPES[shape]
    schema = schema_of(columns, **keys)
    return release_of(codes_of(schema, 5_000), schema, **settings)
