"""The noisy counts of values past the edges, from the cells of a table to its release."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

import cortec
from cortec.curator.gate.door import PrivateTable, metered
from cortec.curator.methods.stages import amount_of
from cortec.curator.settings import Settings
from cortec.curator.unpaid import measure_views, open_views
from cortec.privacy.budget import Budget
from cortec.privacy.clipping import MAX_ENTRIES
from cortec.release.measurement import Measured
from cortec.release.model import Release, as_json, contents
from cortec.release.past import past_edges
from cortec.release.vectors.edges import Edges
from cortec.schema.amount import ONE
from cortec.schema.model import gridded, layout
from tests import straying
from tests.records import number, records_schema
from tests.seeded import seeded_noise
from tests.small import release_of, small_codes, small_schema

pytestmark = pytest.mark.filterwarnings("ignore")


def exactly(tables, schema):
    """The rows past each edge that has any, with no clipping and next to no noise."""
    found = Counter()
    with open_views(tables, schema) as counters:
        top = metered(counters, schema if schema.tables else gridded(schema), Budget.of(1e6, 0))
        for name, meter in {"": top, **top.beneath}.items():
            if edges := Edges.of(meter.grid):
                sums = meter.vector(edges, 1_000, meter.left, ONE).sums
                for edge, total in zip(edges.edges, sums, strict=True):
                    words = filter(None, [name, edge.column, edge.kind, edge.side])
                    found[" ".join(words)] = round(total / edges.unit)
    return +found


def test_each_edge_of_a_flat_table_counts_the_rows_past_it_and_not_those_at_it():
    rows = straying.flat()
    salt, gap = rows.test == "salt", rows.end - rows.start
    expected = {
        "age below": rows.age == 17,
        "age above": rows.age == 91,
        "born below": rows.born < "1950",
        "start below": rows.start == 4,
        "start above": rows.start == 6,
        "end below": gap < 0,
        "end above": gap > 10,
        "value acid above": ~salt & (rows.value > 7.8),
        "value salt below": salt & (rows.value < 100),
        "value salt above": salt & (rows.value > 180),
        "w above": rows.w > 10,
    }
    found = exactly({"straying": rows}, straying.flat_schema())
    assert found == {name: own.sum() for name, own in expected.items()}


def test_summaries_and_numbers_of_rows_are_counted_among_the_rows_kept():
    days = [0, 1, 2, 3, 4]
    tables = {
        "patients": pd.DataFrame({"id": [1, 2, 3], "old": "no", "followed": [400, 401, 400]}),
        "stays": pd.DataFrame(
            {"id": [1] * 5 + [2] * 4, "stay": range(9), "day": days + days[:4], "died": "no"}
        ).assign(nights=[15, 16, 15, 15, 99, 1, 1, -1, 1]),
        "labs": pd.DataFrame(
            {"id": [1, 1, 2, 2, 3], "day": [-1, 1, 0, 1, 0], "value": [181, 99, 180, 181, 99]}
        ).assign(test="salt"),
        "drugs": pd.DataFrame({"stay": [0] * 4 + [1] * 3 + [4] * 4, "drug": [*"abcdabcabcd"]}),
    }
    keys = records_schema().model_dump(exclude_defaults=True)
    keys["columns"]["nights_in_all"]["edges"] = [0, 5, 59]
    assert exactly(tables, cortec.Schema.from_dict(keys)) == {
        "followed above": 1,
        "nights_in_all above": 1,
        "first_salt above": 1,
        "first_salt below": 1,
        "stays (rows) above": 1,
        "labs (first day) below": 1,
        "stays nights above": 1,
        "stays nights below": 1,
        "stays drugs (rows) above": 1,
        "labs day below": 1,
        "labs value salt above": 2,
        "labs value salt below": 2,
    }


@pytest.mark.parametrize("nested", [False, True])
def test_which_copies_of_a_row_are_kept_depends_on_no_order_and_on_nobody_else(nested):
    schema = records_schema() if nested else straying.flat_schema(person=True)
    tables = straying.nested() if nested else {"straying": straying.flat()}
    whole = exactly(tables, schema)
    shuffled = {name: rows.sample(frac=1, random_state=0) for name, rows in tables.items()}
    assert exactly(shuffled, schema) == whole
    key, halves = "id" if nested else "who", Counter()
    for half in (0, 1):
        some = {
            n: rows[rows[key] % 2 == half] if key in rows else rows for n, rows in tables.items()
        }
        halves += exactly(some, schema)
    assert halves == whole


def test_digests_are_those_that_ledgers_hold_from_before_these_counts():
    digests = [
        PrivateTable(data, schema, fine=True).digest()[:16]
        for data, schema in (
            (straying.flat(), straying.flat_schema()),
            (straying.flat(), straying.flat_schema(person=True)),
            (straying.nested(), records_schema()),
        )
    ]
    assert digests == ["ae8249d82fd29059", "cd726702e1f46f7d", "ceb5ac3653b98c62"]


@pytest.mark.parametrize("delta", [0, pytest.param(1e-9, marks=pytest.mark.slow)])
def test_a_release_gives_each_count_with_its_bins_and_its_variance(delta):
    schema = straying.flat_schema()
    rows = straying.flat().assign(born="1960-01-01", start=5, end=6, w=1)
    with seeded_noise(), open_views({"straying": rows}, schema) as counters:
        made = measure_views(counters, schema, Settings(Budget.of(1_000, delta), "linked"))
    loaded = Release._from_json(as_json(made), "The release")
    found = {(p.column, p.bins, p.high): p for p in past_edges(contents(loaded).measured(None))}
    for key, truth in {
        (0, range(2), True): (rows.age == 91).sum(),
        (1, range(1), False): 0,
        (5, range(2), True): (rows.value == 7.9).sum(),
        (5, range(2, 3), False): (rows.value == 99).sum(),
    }.items():
        assert abs(found[key].count - truth) < 4 * found[key].variance ** 0.5 < 8
    assert cortec.verify(loaded).valid


def test_rows_beneath_add_their_part_of_a_person():
    schema, tables = records_schema(), straying.nested()
    tables["labs"] = tables["labs"].assign(value=181, test="salt")
    with open_views(tables, schema) as counters:
        meter = metered(counters, schema, Budget.of(1e6, 0)).beneath["labs"]
        amount, edges = amount_of(meter.layout), Edges.of(meter.grid)
        meter.vector(edges, edges.norm(concentrated=False), meter.left, amount)
        (total,) = counters[2].count([()], [amount])
    found = past_edges(Measured.of(meter.grid, [], meter.mechanisms))
    assert max(own.count for own in found) == pytest.approx(total, abs=10)


def test_codes_that_hold_only_bins_have_nothing_past_and_method_paper_counts_nothing():
    with seeded_noise():
        linked, paper = (
            contents(release_of(small_codes(500), small_schema(), 1e4, method=method))
            for method in ("linked", "paper")
        )
    assert [round(own.count) for own in past_edges(linked.measured(None))] == [0] * 4
    assert past_edges(paper.measured(None)) == []


@pytest.mark.slow
def test_more_edges_than_a_vector_holds_leave_out_kinds_and_refuse_nothing():
    kinds = [f"k{n}" for n in range(200)]
    each = {"type": "integer", "by": "kind", "each": {kind: {"edges": [0, 1]} for kind in kinds}}
    columns = {"kind": {"type": "category", "values": kinds}}
    columns |= {f"x{n}": each for n in range(11)} | {"last": number(0, 9)}
    plan = layout(small_schema(columns=columns, target=None, positive=None, bands=None))
    edges = Edges.of(plan)
    assert (edges.entries(plan), edges.edges[0].column) == (MAX_ENTRIES, "last")
    assert not edges.vectors(plan, np.zeros((13, 2), np.uint16)).any()
