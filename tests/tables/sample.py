"""A small table with a column of each type, and ways to code cells by hand."""

import pyarrow as pa
import pytest

from cortec.errors import CortecError
from cortec.schema.model import Schema
from cortec.tables.code.rows import read_rows


def schema_of(person=None, **columns):
    privacy = {"max_rows_per_person": 1} | ({"person": person} if person else {})
    return Schema.from_dict({"name": "sample", "privacy": privacy, "columns": columns})


def category(*values, **keys):
    return {"type": "category", "values": values, **keys}


def ranged(kind, *edges, **keys):
    return {"type": kind, "edges": edges, **keys}


SCHEMA = schema_of(
    age=ranged("integer", 0, 40, 60, 100),
    town=category("Zoë's Bay", "Hill, Upper", "Vale"),
    dose=ranged("real", -5, 0, 0.7, 2, 5000, nullable=True),
    seen=ranged("date", "1950-01-01", "2020-04-01", "2021-01-01", "2030-01-01"),
)
HEADER = ["age", "town", "dose", "seen"]
CELLS = [
    ["34", "Zoë's Bay", "0.7", "2020-03-04"],
    ["60", "Hill, Upper", "1.125", "2021-12-25"],
    ["40", "Vale", "", "2020-04-01"],
    ["100", "Vale", "-2.5", "1955-07-01"],
]
CODES = [[0, 2, 1, 2], [0, 1, 2, 2], [2, 2, 4, 0], [0, 2, 1, 0]]


def codes(data, schema=SCHEMA):
    return read_rows(data, schema).codes.tolist()


def refusal(data, schema=SCHEMA):
    with pytest.raises(CortecError) as caught:
        read_rows(data, schema, person=True)
    return str(caught.value)


def bins(cells, column):
    return codes(pa.table({"x": cells}), schema_of(x=column))[0]


def refused(cells, column):
    return refusal(pa.table({"x": cells}), schema_of(x=column))
