"""A small invented table with known dependence, for the tests of the methods and the decoder."""

import numpy as np

from cortec.curator.count.memory import CodedCounter
from cortec.curator.settings import Settings
from cortec.curator.unpaid import measure
from cortec.privacy.budget import Budget
from cortec.release.vectors.moments import Moments
from cortec.schema.model import Schema, layout

COLUMNS = {
    "age": {"type": "integer", "edges": [18, 30, 40, 50, 60, 70, 90]},
    "sex": {"type": "category", "values": ["f", "m"]},
    "role": {"type": "category", "values": ["wife", "husband", "child", "alone"]},
    "spend": {"type": "real", "edges": [0, 10, 20, 40, 1000], "decimals": 2, "nullable": True},
    "ill": {"type": "category", "values": ["no", "yes", "badly"]},
}
BANDS = {"stage": {"column": "age", "edges": [18, 40, 70, 90], "labels": ["young", "mid", "old"]}}
NAMED = {"cohorts": ["stage", "sex"], "levels": [[], ["stage", "role"]]}
RULES = [{"sex": ["f"], "role": ["husband"]}, {"sex": ["m"], "role": ["wife"]}]


def small_schema(rows_per_person=1, **keys):
    document = {
        "name": "small",
        "target": "ill",
        "positive": "yes",
        "privacy": {"max_rows_per_person": rows_per_person},
        "columns": COLUMNS,
        "bands": BANDS,
    } | keys
    return Schema.from_dict({key: value for key, value in document.items() if value is not None})


def small_codes(rows, seed=0):
    rng = np.random.default_rng(seed)
    age = rng.choice(6, rows, p=[0.25, 0.22, 0.2, 0.17, 0.14, 0.02])
    sex = rng.integers(2, size=rows)
    single = np.where(rng.random(rows) < 0.6 / (1 + age), 2, 3)
    role = np.where(rng.random(rows) < 0.2 + 0.1 * age, sex, single)
    spend = np.where(rng.random(rows) < 0.1, 4, rng.binomial(3, 0.1 + 0.08 * age))
    ill = rng.binomial(2, 0.1 + 0.06 * age + 0.15 * (role == 3))
    return np.array([age, sex, role, spend, ill], dtype=np.uint8)


def release_of(codes, schema, epsilon=2.0, delta=0.0, method="linked"):
    return measure(CodedCounter(codes), schema, Settings(Budget.of(epsilon, delta), method))


def shares(codes, axes):
    """The share of the rows in each cell, counted the slow way."""
    table = np.zeros([axis.size for axis in axes])
    np.add.at(table, tuple(np.array(axis.group_of)[codes[axis.column]] for axis in axes), 1)
    return table / codes.shape[1]


def axes_of(schema, *names):
    return tuple(layout(schema).named[name] for name in names)


def distance(first, second):
    return np.abs(first - second).sum() / 2


def moments_of(grid):
    """A score for each drawn column. Together they are longer than a norm of 100."""
    scores = [
        {"column": axis.name, "values": [90 - 37 * (bin_ % 6) for bin_ in range(axis.size)]}
        for axis in grid.drawn(grid.declared.axes)
    ]
    return Moments(purpose="moments", scores=scores)
