from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cortec
from cortec.errors import CortecError
from cortec.tables.code.rows import read_rows

ROWS = 4_000


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def drafted(cells, name="x", **settings):
    """The draft of one column beside a plain one. Every cell must fit it."""
    table = pa.table({name: [str(cell) for cell in cells], "plain": ["a"] * len(cells)})
    draft = cortec.init(table, public=True, **settings)
    return draft, read_rows(table, draft.schema).codes[0]


def column_of(cells, name="x", **settings):
    return drafted(cells, name, **settings)[0].schema.columns[name]


def test_bins_are_round_and_of_similar_mass(rng):
    draft, codes = drafted(rng.uniform(0, 80_000, ROWS).round(2))
    column = draft.schema.columns["x"]
    assert (column.type, column.decimals) == ("real", 2)
    assert column.edges == tuple(range(0, 80_001, 10_000))
    assert np.bincount(codes).max() < 1.3 * np.bincount(codes).min()


def test_zero_has_a_bin_of_its_own(rng):
    cells = np.where(rng.random(ROWS) < 0.1, 0, rng.integers(1, 9_000, ROWS))
    assert column_of(cells).labels[0] == "0"


def test_a_small_range_has_a_bin_for_each_value(rng):
    assert column_of(rng.integers(1, 6, ROWS)).labels == ("1", "2", "3", "4", "5")


@pytest.mark.parametrize("side", [1, -1])
def test_the_middles_of_the_bins_keep_the_mean_of_a_long_tail(rng, side):
    cells = side * np.append(rng.lognormal(6, 1, ROWS).astype(int), [60_000])
    draft, codes = drafted(cells)
    spans = np.array(draft.schema.columns["x"].spans)
    assert len(spans) <= 10
    assert spans.mean(axis=1)[codes].mean() == pytest.approx(cells.mean(), rel=0.15)


def test_a_far_code_for_refusal_does_not_widen_its_neighbour(rng):
    cells = np.where(rng.random(ROWS) < 0.05, -999, rng.integers(18, 90, ROWS))
    draft, codes = drafted(cells)
    spans = np.array(draft.schema.columns["x"].spans)
    assert draft.schema.columns["x"].special == (-999,)
    assert spans[codes[cells > 0], 0].min() >= 15


@pytest.mark.parametrize(
    ("name", "cells", "values"),
    [
        ("term", [36, 60] * 50, ("36", "60")),
        ("site", ["007", "010"] * 50, ("007", "010")),
        ("wardId", [1, 2, 3, "3.0"] * 50, ("1", "2", "3")),
        ("sex", ["Male", "Male", "MALE", "female"] * 9, ("female", "Male")),
        ("age", ["10-14", "5-9", "None"] * 9, ("5-9", "10-14", "None")),
    ],
)
def test_codes_and_words_are_categories_in_natural_order(name, cells, values):
    assert column_of(cells, name).values == values


def test_diagnoses_that_are_mostly_numbers_are_not_taken_for_amounts():
    cells = [*range(100, 400), *(f"V{n}" for n in range(10, 16)), *[250, 428] * 400]
    assert column_of(cells).type == "category"


def test_spellings_of_missing_are_declared_and_unusual_ones_pointed_out(rng, caplog):
    column = column_of([*rng.integers(0, 99, 500), "NA", "", "refused", "NaN"])
    assert (column.type, column.nullable, column.missing) == ("integer", True, ("NA", "refused"))
    assert '"refused" will count as missing' in caplog.text


def test_a_long_tail_goes_to_an_other_that_swallows_no_real_value():
    column = column_of(["Other", "common"] * 200 + [f"rare{n}" for n in range(100)])
    assert column.values == ("common", "Other", "(other)")
    assert column.other == "(other)"


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        (range(1_000, 1_500), "identifier"),
        ([f"P-{n:x}" for n in range(500)], "identifier"),
        ([f"seen on ward {n}" for n in range(500)], "free text"),
        (["", "NA"] * 20, "empty or missing"),
        (["01/02/2020", "03/04/2020"] * 20, "the day or the month"),
    ],
)
def test_a_column_that_is_left_out_has_a_comment_saying_why(cells, reason):
    draft, _ = drafted(list(cells))
    assert draft.left_out == ("x",)
    assert reason in " ".join(line[2:] for line in draft.text.splitlines() if line[:1] == "#")


def test_amounts_that_happen_not_to_repeat_are_kept(rng):
    assert column_of(rng.choice(900_000, 200, replace=False)).type == "integer"


@pytest.mark.parametrize(
    ("spelling", "format"),
    [
        ("%Y-%m-%d", None),
        ("%Y%m%d", None),
        ("%d %b %Y", None),
        ("%d/%m/%Y", "%d/%m/%Y"),
        ("%m/%d/%y 10:30", "%m/%d/%Y"),
    ],
)
def test_dates_get_their_format_and_edges_on_the_calendar(spelling, format):
    days = [date(2016, 1, 1) + timedelta(n) for n in range(1_461)]
    column = column_of([day.strftime(spelling) for day in days])
    assert (column.type, column.format) == ("date", format)
    assert (column.edges[0], column.edges[-1]) == (days[0], days[-1])
    assert all(edge.day == 1 for edge in column.edges[:-1])


def test_a_target_of_whole_numbers_has_classes_and_an_event():
    draft, _ = drafted([0, 1, 1] * 20, target="X")
    assert (draft.schema.target, draft.schema.positive) == ("x", "1")
    assert draft.schema.columns["x"].values == ("0", "1")


def test_a_target_that_would_be_left_out_is_refused():
    with pytest.raises(CortecError, match='Column "x": It looks like an identifier'):
        drafted([f"P{n}" for n in range(500)], target="x")


def test_a_doubtful_thousands_mark_is_refused_until_it_is_named():
    table = pa.table({"x": [f"{n:,}" for n in range(1_000, 90_000, 997)] + [""] * 200})
    with pytest.raises(CortecError, match="--decimal"):
        cortec.init(table, public=True)
    schema = cortec.init(cortec.Source(table, decimal="."), public=True).schema
    assert schema.columns["x"].edges[0] == 1_000


CELLS = st.one_of(
    st.lists(st.floats(), min_size=1, max_size=40),
    st.lists(st.floats(-100, 100).map(lambda x: round(x, 2)), min_size=1, max_size=40),
    st.lists(st.integers(-(10**16), 10**16) | st.integers(-20, 20), min_size=1, max_size=40),
    st.lists(st.dates(), min_size=1, max_size=40),
    st.lists(st.text(max_size=4) | st.sampled_from(["NA", "other", "1", "1.0"]), min_size=1),
)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(CELLS, st.sampled_from([1, 6]), st.sampled_from([0, 30]))
def test_any_column_gives_a_schema_that_loads_and_fits(cells, times, heap):
    drafted(cells * times + cells[:1] * heap)
