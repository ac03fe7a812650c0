import pickle
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cortec
from cortec.errors import CortecError
from cortec.schema.column import Column
from cortec.tables.code.coding import Coder
from cortec.tables.code.findings import Findings
from cortec.tables.code.rows import read_rows
from cortec.tables.read.source import Source
from tests.tables.sample import bins, category, codes, ranged, refusal, refused, schema_of


def test_a_declared_value_comes_before_a_missing_spelling_and_that_before_case():
    column = category("NA", "None", "nan", nullable=True, missing=["NA", "none", "Unknown"])
    assert bins(["NA", "none", "NONE", "UNKNOWN", "nan", " ", None], column) == [
        0,
        3,
        1,
        3,
        2,
        3,
        3,
    ]


def test_case_is_ignored_only_where_it_leaves_one_value():
    assert bins(["a", "A"], category("a", "A")) == [0, 1]
    assert '"aB"' in refused(["aB"], category("ab", "AB"))


def test_accents_widths_and_invisible_padding_do_not_count():
    cells = ["Zoe\u0301", "\uff3aoé", "Zoé\0", "\u200bZOÉ"]
    assert bins(cells, category("x", "Zoé")) == [1] * 4


def test_a_code_matches_as_a_number_unless_it_has_leading_zeros():
    column = category("2", "007", "8", "rest", other="rest")
    assert bins(["2.0", "2,0", "7", "007", "08"], column) == [0, 0, 3, 1, 3]
    assert bins([2.0, 7.0], column) == [0, 3]


def test_long_codes_are_not_rounded_together():
    column = category("9007199254740992", "rest", other="rest")
    assert bins(["9007199254740993", "1e99999999999999999999"], column) == [1, 1]


def test_groups_roll_codes_up_and_other_never_takes_an_empty_cell():
    column = category("low", "rest", groups={"low": [1, "L"]}, other="rest")
    assert bins(["1.0", "l", "LOW", "zzz"], column) == [0, 0, 0, 1]
    assert "columns.x.nullable = true" in refused(["low", ""], column)
    assert "is empty" in refused([1.0, np.nan], column)


def test_an_undeclared_value_is_named_with_its_row_and_the_safe_remedy():
    message = refused(["a", "U", "a", "V", "U"], category("a"))
    assert message.startswith('the frame, row 2: column "x" holds "U"')
    assert '3 rows have this problem, also with "V" (row 4)' in message
    assert "columns.x.other" in message


NUMBER_TYPES = [
    pa.string(),
    pa.int8(),
    pa.uint64(),
    pa.float32(),
    pa.float64(),
    pa.decimal128(22, 2),
]


@pytest.mark.parametrize("kind", NUMBER_TYPES, ids=str)
def test_bins_are_closed_on_the_left_and_the_last_holds_its_upper_edge(kind):
    cells = pa.array([0, 1, 2, 3, 99, None]).cast(kind)
    assert bins(cells, ranged("integer", 0, 1, 2, 2, nullable=True, missing=[99])) == [
        0,
        1,
        2,
        2,
        3,
        3,
    ]
    assert bins(cells[:5], ranged("integer", -1000, 1, 3, 1000)) == [0, 1, 1, 2, 2]


@pytest.mark.parametrize("edges", [[0, 0.7, 1], [n / 100 for n in range(101)]])
def test_a_value_on_an_edge_lands_alike_in_every_type(edges):
    for cells in (["0.7"], [0.7], [Decimal("0.7")], pa.array([0.7], pa.float32())):
        assert bins(cells, ranged("real", *edges)) == [edges.index(0.7)]


@pytest.mark.filterwarnings("error")
def test_edges_too_large_for_32_bits_meet_such_cells_without_a_warning():
    declared = ranged("real", -1e100, 0, 1e50, 1e100, nullable=True, missing=[-1e300])
    assert bins(pa.array([-3e38, 3e38], pa.float32()), declared) == [0, 1]


@pytest.mark.parametrize("first", [-500, 0, 90, 10**9])
def test_a_column_of_many_bins_agrees_with_the_schema(first):
    declared = ranged("integer", *range(first, first + 3000, 7))
    values = [-(2**63), *range(first - 100, first + 3010), 2**63 - 1]
    assert bins(values, declared) == list(map(Column(**declared).bin_of, values))


def test_numbers_beyond_the_edges_are_clamped_and_counted(caplog):
    assert bins([-1.0, 5.0, 11.0, np.inf, np.nan], ranged("real", 0, 5, 10, nullable=True)) == [
        0,
        1,
        1,
        1,
        2,
    ]
    assert "3 values outside its edges" in caplog.text


@pytest.mark.parametrize("cells", [["2.5"], [2.5]])
def test_a_fraction_in_an_integer_column_is_refused(cells):
    assert '"2.5", which is not a whole number' in refused(cells, ranged("integer", 0, 9))


@pytest.mark.parametrize("cells", [["1,234"], ["1,234", "2,5", "2.5"], ["1.234", "2,5"]])
def test_a_doubtful_mark_is_refused_until_it_is_named(cells):
    table, schema = pa.table({"x": cells}), schema_of(x=ranged("real", 0, 1000, 2000))
    assert "ambiguous" in refusal(table, schema)
    assert "--decimal" in refusal(table, schema)
    mark = cells[0][1]
    assert codes(Source(table[:1], decimal=mark), schema) == [[0]]
    assert codes(Source(table[:1], decimal=".,".replace(mark, "")), schema) == [[1]]


@pytest.mark.parametrize("cells", [[1.234], [Decimal("1.234")]])
def test_the_decimal_setting_leaves_typed_numbers_alone(cells):
    source = Source(pa.table({"x": cells}), decimal=",")
    assert codes(source, schema_of(x=ranged("real", 0, 1000, 2000))) == [[0]]
    assert codes(source, schema_of(x=category("1234", "1.234"))) == [[1]]


def test_an_ambiguous_date_is_refused_whatever_other_rows_show():
    edges = ("2020-01-01", "2020-04-01", "2020-12-31")
    assert "columns.x.format" in refused(["25/12/2020", "03/04/2020"], ranged("date", *edges))
    cells = ["03/04/2020", "2020-03-04"]
    assert bins(cells, ranged("date", *edges, format="%d/%m/%Y")) == [1, 0]
    assert bins(cells, ranged("date", *edges, format="%m/%d/%Y")) == [0, 0]


def test_a_timestamp_falls_on_the_day_of_its_own_zone():
    column = ranged("date", "1960-01-01", "1970-01-01", "2020-01-02", "2021-01-01")
    late = pa.array([datetime(2020, 1, 2, 3, tzinfo=UTC)], pa.timestamp("us", "America/New_York"))
    assert bins(late, column) == [1]
    assert bins([datetime(1969, 12, 31, 23, 59)], column) == [0]


def test_a_stand_in_date_can_mean_missing():
    column = ranged("date", "2020-01-01", "2021-01-01", nullable=True, missing=["9999-12-31"])
    for cells in ([date(9999, 12, 31), None], ["9999-12-31 00:00:00", "NaT"]):
        assert bins(cells, column) == [1, 1]


def test_cells_that_have_no_text_are_refused_by_type():
    assert "list<item: int64>" in refused([[1]], category("a"))


def test_unused_categories_of_a_frame_are_no_problem():
    assert bins(pa.DictionaryArray.from_arrays([1, 1], ["zzz", "a"]), category("a")) == [0, 0]


AWKWARD = ["", "1", "1,234", "1.234", "2,5", "2.5", "1,234.5", "03/04/2020", "25/12/2020", "a", "A"]
CODER_SCHEMA = schema_of(
    c=category("a", "1", "2.5", "rest", other="rest", nullable=True),
    r=ranged("real", 0, 2, 1000, 2000, nullable=True),
    d=ranged("date", "2020-01-01", "2020-04-01", "2020-12-31", nullable=True),
)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.sampled_from(AWKWARD), min_size=2, max_size=5))
def test_how_a_row_is_coded_never_depends_on_other_rows(cells):
    batch = pa.record_batch(dict.fromkeys("crd", cells))
    together = Coder(CODER_SCHEMA).code(batch).codes
    alone = [Coder(CODER_SCHEMA).code(batch.slice(i, 1)).codes for i in range(len(cells))]
    assert together.tolist() == np.hstack(alone).tolist()


def test_a_coder_and_its_findings_travel_between_processes():
    coder = pickle.loads(pickle.dumps(Coder(schema_of(x=ranged("integer", 0, 9)))))
    findings = Findings()
    for cells in (["12", "a"], ["-1", "b", "a"]):
        findings.merge(
            pickle.loads(pickle.dumps(coder.code(pa.record_batch({"x": cells})).findings))
        )
    (problem,) = findings.problems.values()
    assert (findings.rows, findings.clamped["x"]) == (5, 2)
    assert (problem.rows, list(problem.examples)) == (3, ["a", "b"])


PEOPLE = schema_of(person="id", x=category("a"))


@pytest.mark.parametrize("cell", [7, 7.0, " 7 ", "7.0", "7e+00", Decimal("7.00")], ids=repr)
def test_a_person_is_the_same_in_every_type(cell):
    rows = read_rows(pa.table({"id": [cell], "x": ["a"]}), PEOPLE, person=True)
    assert rows.people.to_pylist() == ["7"]


def test_a_large_key_is_the_same_as_a_float_and_as_r_or_pandas_write_it():
    spelled = ["100000", "120000000000000000", "1" + "0" * 20]
    for cells in ([1e5, 1.2e17, 1e20], ["1e+05", "1.2e+17", "1e+20"], spelled):
        rows = read_rows(pa.table({"id": cells, "x": ["a"] * 3}), PEOPLE, person=True)
        assert rows.people.to_pylist() == spelled


@pytest.mark.parametrize("cells", [["1", " "], [1, None], [1.0, np.nan]])
def test_a_row_must_name_its_person(cells):
    assert 'row 2: column "id" is empty' in refusal(pa.table({"id": cells, "x": ["a"] * 2}), PEOPLE)


def test_one_message_lists_missing_columns_and_bad_cells():
    schema = schema_of(weight=category("a"), x=category("a"), y=ranged("integer", 0, 9))
    message = refusal(pa.table({"wieght": ["a"] * 2, "x": ["a", "b"], "y": ["?", "1.5"]}), schema)
    for part in ("4 problems", 'no column "weight"', '"wieght"', '"b"', '"?"', '"1.5"'):
        assert part in message


def test_lenient_reading_counts_the_rows_that_it_leaves_out():
    schema = schema_of(c=category("a"), n=ranged("real", 0, 9, nullable=True, missing=[-1]))
    table = pa.table({"c": ["a", "b", "a", "a"], "n": [12.5, 1, -1, np.inf]})
    rows = read_rows(table, schema, strict=False)
    assert rows.outside == 1
    np.testing.assert_array_equal(rows.numbers, [[np.nan] * 3, [12.5, np.nan, 9]])


def test_a_catch_all_for_numbers_or_dates_hides_no_other_problem():
    whole = {"type": "integer", "edges": [0, 5, 9], "nullable": True, "other": ""}
    assert bins(["7", "refused"], whole) == [1, 2]
    assert "not a whole number" in refused(["1.5"], whole)
    day = whole | {"type": "date", "edges": ["2020-01-01", "2020-12-31"]}
    assert "ambiguous" in refused(["03/04/2020"], day)


@pytest.mark.parametrize("word", ["NA", " n/a", "NaN", "NULL", "None", ".", "-", "#N/A", "\\N"])
def test_a_word_for_missing_does_not_make_many_people_one(word):
    table = pa.table({"id": ["Nat King", word, word], "x": ["a"] * 3})
    assert 'row 2: column "id" is empty or holds a word for missing' in refusal(table, PEOPLE)


def test_bytes_identify_people_each_on_their_own(tmp_path):
    ids = [b"\xff\x00", b"\xff\x00", b"ff00", b"\x00\x01", b"\x01\x00", b"7", b" 7.0"]
    pq.write_table(pa.table({"id": ids, "x": ["a"] * 7}), tmp_path / "t.parquet")
    assert cortec.check(tmp_path / "t.parquet", PEOPLE).people == 5


def test_identifiers_of_a_type_that_has_no_text_are_refused():
    with pytest.raises(CortecError, match='column "id" holds values of type'):
        cortec.check(pa.table({"id": [[1]], "x": ["a"]}), PEOPLE)


def test_a_group_entry_that_matches_nothing_is_named_if_rows_fall_to_other(caplog):
    column = category("n", "z", other="z", groups={"n": ["Abby", "Beck", "7"]})
    schema = schema_of(x=column)
    read_rows(pa.table({"x": pa.chunked_array([["beck", "z"], ["7.0"]])}), schema)
    read_rows(pa.table({"x": pa.chunked_array([["Abby", "Cole"], ["beck", "7.0"]])}), schema)
    assert not caplog.text
    read_rows(pa.table({"x": pa.chunked_array([["Aby", "beck"], ["7.0", "Aby", "z"]])}), schema)
    assert '2 rows counted as `other`, such as "Aby", while no row matches "Abby" in' in caplog.text
