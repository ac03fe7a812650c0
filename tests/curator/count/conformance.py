"""One awkward table that every engine must count alike, with each cell's bin written beside it."""

import math
from datetime import date
from functools import partial
from itertools import combinations

import numpy as np
import pyarrow as pa
import pytest

from cortec.curator.count.engine import open_reading, open_related
from cortec.curator.count.memory import CodedCounter
from cortec.curator.gate.vectors import ClippedSum
from cortec.curator.methods.stages import amount_of
from cortec.release.mechanism import clipping_for
from cortec.release.vectors.edges import Edges
from cortec.schema.amount import ONE, Amount
from cortec.schema.axis import Axis
from cortec.schema.model import Schema, gridded, layout
from cortec.schema.views import views
from cortec.schema.weight import UNITS, weight_amount
from tests import straying
from tests.invented import family, family_schema, survey, survey_schema
from tests.records import records, records_schema
from tests.small import moments_of

ROWS = 6_000
LIMIT = 3
_COLUMNS = {
    "select": {"type": "category", "values": ["Zoë", "東京", "NA", "rest"], "other": "rest"},
    'a"b': {"type": "integer", "edges": [0, 1, 10, 100], "nullable": True},
    "x.y `z`": {"type": "real", "edges": [-1, 0, 0.7, 2.5], "nullable": True},
    "Día": {
        "type": "date",
        "edges": ["1960-01-01", "1970-01-01", "2020-02-29", "2030-01-01"],
        "nullable": True,
    },
    "flag; --": {"type": "category", "values": ["false", "true"], "nullable": True},
    "code": {"type": "category", "values": ["007", "7"], "nullable": True, "missing": ["?"]},
}
_CELLS = {
    "select": [("Zoë", 0), (" ZOË ", 0), ("東京", 1), ("NA", 2), ("🙂", 3), ('o\'x,"y"', 3)],
    'a"b': [(-5, 0), (0, 0), (1, 1), (9, 1), (10, 2), (100, 2), (2**40, 2), (None, 3)],
    "x.y `z`": [
        (-1.0, 0),
        (-0.0, 1),
        (0.6999999999999999, 1),
        (0.7, 2),
        (2.5, 2),
        (1e300, 2),
        (math.nan, 3),
        (None, 3),
    ],
    "Día": [
        (date(1969, 12, 31), 0),
        (date(1970, 1, 1), 1),
        (date(2020, 2, 28), 1),
        (date(2020, 2, 29), 2),
        (date(2030, 1, 1), 2),
        (None, 3),
    ],
    "flag; --": [(False, 0), (True, 1), (None, 2)],
    "code": [("007", 0), ("7", 1), ("7.0", 1), ("?", 2), ("", 2), (None, 2)],
}


def schema(person):
    privacy = {"max_rows_per_person": LIMIT} | ({"person": "who"} if person else {})
    return Schema.from_dict(
        {"name": "awkward", "target": "code", "privacy": privacy, "columns": _COLUMNS}
    )


def table_and_codes():
    rng = np.random.default_rng(7)
    cells, codes = {}, []
    for name, choices in _CELLS.items():
        picked = [choices[i] for i in rng.integers(len(choices), size=ROWS)]
        cells[name] = [cell for cell, _ in picked]
        codes.append([bin_ for _, bin_ in picked])
    cells["who"] = [f"pätient-number-{n}" for n in rng.integers(ROWS // 4, size=ROWS)]
    return pa.table(cells), np.array(codes, np.uint8)


def tables():
    axes = layout(schema(False)).axes
    halves = Axis(1, (0, 0, 1, 1), ("low", "high"), "half")
    return [(), axes, (halves, axes[1]), *combinations(axes, 1), *combinations(axes, 2)]


def outcome(counter):
    signed = Amount(layout(schema(False)).axes[:1], (-7, 0, 1, 1_000_000))
    counted = counter.count(tables() * 2, [ONE] * len(tables()) + [signed] * len(tables()))
    return counter.rows, counter.fingerprint, [table.tolist() for table in counted]


def assert_conforms(data, person, **engine):
    """`data` holds the table of `table_and_codes`, with its rows in any order."""
    table, codes = table_and_codes()
    with (
        open_reading(table, schema(person)) as reference,
        open_reading(data, schema(person), **engine) as reading,
    ):
        counted = outcome(reading.counter)
        assert counted == outcome(reference.counter if person else CodedCounter(codes))
    assert (reading.rows, reading.findings.clamped) == (ROWS, reference.findings.clamped)
    assert reading.census == reference.census
    if person:
        assert reading.findings.outcomes == dict(enumerate(np.bincount(codes[-1])))
        sizes = np.unique(table["who"].to_pylist(), return_counts=True)[1]
        assert reading.counter.rows == np.minimum(sizes, LIMIT).sum() < ROWS


def assert_related_conform(tables, *, nested=False, **engine):
    """`tables` hold those of `family`, or if `nested` those of `records`."""
    parts, found = views(records_schema() if nested else family_schema()).on_grid(), []
    for data, options in ((records() if nested else family(), {}), (tables, engine)):
        with open_related(data, parts, **options) as joined:
            counters = [reading.counter for reading in joined.values()]
            sizes = [(own.rows, own.fingerprint, own.count([()])[0]) for own in counters]
            found.append((sizes, [reading.census for reading in joined.values()]))
    assert found[0] == found[1]


def assert_weights_conform(table, **engine):
    """`table` holds the rows of `survey`."""
    coding, found = gridded(survey_schema()), []
    *axes, weight = layout(coding).axes
    amount = weight_amount(layout(coding).columns[-1], weight)
    for data, options in ((survey(), {}), (table, engine)):
        with open_reading(data, coding, **options) as reading:
            found.append(reading.counter.count([tuple(axes)], [amount])[0].tolist())
    assert found[0] == found[1]
    assert np.sum(found[0]) * 400 / UNITS == pytest.approx(survey().w.sum(), rel=0.002)


def straying_tables():
    """Tables with many values past their edges, and rows that differ in nothing else."""
    tables = straying.nested() | {"flat": straying.flat()}
    return {
        f"straying_{name}": rows.sample(frac=1, random_state=0) for name, rows in tables.items()
    }


def assert_vectors_conform(tables, **engine):
    """`tables` hold those of `straying_tables`."""
    given = {name.removeprefix("straying_"): rows for name, rows in tables.items()}
    parts, found = views(records_schema()).on_grid(), [[], []]
    grids = [layout(parts.people), *(view.grid for view in parts.beneath.values())]
    sides = ((straying.nested() | {"flat": straying.flat()}, {}), (given, engine))
    for seen, (data, options) in zip(found, sides, strict=True):
        flat = data.pop("flat")
        for coding in (gridded(straying.flat_schema(person)) for person in (False, True)):
            with open_reading(flat, coding, **options) as reading:
                seen.append(vector_sums(reading.counter, layout(coding)))
        with open_related(data, parts, **options) as joined:
            counters = [reading.counter for reading in joined.values()]
            seen += map(vector_sums, counters[:-1], grids)  # the drugs have only one category
    assert found[0] == found[1]
    assert all(any(past) and any(moments) for _, past, moments in found[0])


def vector_sums(counter, grid):
    found = [counter.fingerprint]
    for function in (Edges.of(grid), moments_of(grid)):
        clipping = clipping_for(function, 100, concentrated=True)
        vectors, entries = partial(function.vectors, grid), function.entries(grid)
        clipped = ClippedSum(vectors, entries, clipping, amount_of(grid))
        found.append(clipped.total(counter.add_up).tolist())
    return found
