from datetime import date
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cortec import CortecError, Schema
from cortec.model.tree.possible import check_possible
from cortec.schema.column import Column
from cortec.schema.model import layout
from tests.fuzz import mutations
from tests.small import BANDS, COLUMNS, NAMED, RULES, small_schema

SCHEMAS = sorted((Path(__file__).parents[2] / "benchmarks" / "schemas").glob("*.toml"))


def test_the_benchmarks_schemas_load():
    assert [len(Schema.load(path).columns) for path in SCHEMAS] == [15, 15, 14, 23, 10]


def test_bins_are_closed_on_the_left_and_the_last_holds_its_upper_edge():
    assert Column(type="integer", edges=[0, 1, 3000]).spans == ((0, 0), (1, 3000))
    assert Column(type="integer", edges=[0, 1, 2, 2]).labels == ("0", "1", "2")
    real = Column(type="real", edges=[0.1, 0.3, 0.7], decimals=1, nullable=True)
    assert real.spans == ((1, 2), (3, 7))
    assert real.labels == ("0.1 to under 0.3", "0.3 to 0.7", "(missing)")
    days = Column(type="date", edges=["2020-01-01", date(2020, 3, 1), "2020-03-31"])
    assert days.labels == ("2020-01-01 to 2020-02-29", "2020-03-01 to 2020-03-31")


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.decimals(-1000, 1000, places=3), min_size=2, max_size=6, unique=True))
def test_every_tick_of_a_bin_reads_back_into_that_bin(edges):
    column = Column(type="real", edges=sorted(map(float, edges)))
    for bin_, span in enumerate(column.spans):
        assert [column.bin_of(tick / 10**column.places) for tick in span] == [bin_, bin_]


def test_missing_values_get_a_band_of_their_own():
    schema = small_schema(bands={"cost": {"column": "spend", "edges": [0, 20, 1000]}})
    band = layout(schema).named["cost"]
    assert band.group_of == (0, 0, 1, 1, 2)
    assert band.labels == ("0 to under 20", "20 to 1000", "(missing)")


def test_a_rule_picks_bins_by_value_band_range_and_missing():
    rules = [{"stage": ["old"], "spend": [{"min": 20}, ""]}, {"age": {"below": 30}, "sex": "m"}]
    first, second = layout(small_schema(forbid=rules)).rules
    assert [axis.group_of for axis in first] == [(0, 0, 0, 0, 0, 1), (0, 0, 1, 1, 1)]
    assert [axis.group_of for axis in second] == [(1, 0, 0, 0, 0, 0), (0, 1)]


def column(**keys):
    return {"columns": COLUMNS | {"x": keys}}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"colour": 1}, "colour: this key is unknown"),
        ({"privacy": {}}, "privacy.max_rows_per_person: this key is required"),
        ({"privacy": {"max_rows_per_person": 0}}, "privacy.max_rows_per_person"),
        ({"privacy": {"max_rows_per_person": 1, "person": "Age"}}, "never released"),
        ({"target": "nope"}, 'no column "nope"'),
        ({"positive": "maybe"}, "not a class"),
        (column(type="integer", edges=[1, 1, 2]), "columns.x: `edges` must rise"),
        (column(type="integer", edges=[0, 1.5]), "whole numbers"),
        (column(type="real", edges=[0, float("inf")]), "columns.x.edges.1"),
        (column(type="real", edges=[0.11, 0.12, 1], decimals=1), "Raise `decimals`"),
        (column(type="date", edges=[1, 2]), "ISO dates"),
        (column(type="category", values=["a", " a"]), '"a" twice'),
        (column(type="category", values=["a"], other="b"), '"b" is not one'),
        (column(type="integer", edges=[0, 9], other=""), "takes no `other`"),
        (column(type="integer", edges=[0, 9], other="0", nullable=True), "takes no `other`"),
        (column(type="category", values=["a"], missing=["?"]), "needs `nullable"),
        (column(type="category", values=["a", "b"], groups={"a": ["b"]}), '"b" twice'),
        (column(type="category", values=["a"], edges=[0, 1]), "takes no `edges`"),
        (column(type="category", values=list(map(str, range(5_001)))), "5,001 categories, over"),
        (column(type="integer", edges=list(range(5_002))), "the limit of 5,001"),
        (column(type="category", values=["a" * 1_001]), "the limit of 1,000 characters"),
        ({"description": "a" * 10_001}, "the limit of 10,000 characters"),
        ({"privacy": {"max_rows_per_person": 10**7}}, "the limit of 1,000,000"),
        ({"workload": {"levels": [["sex"]] * 51}}, "the limit of 50"),
        ({"columns": COLUMNS | {f"c{i}": COLUMNS["sex"] for i in range(300)}}, "the limit of 300"),
        ({"bands": {"b": {"column": "age", "edges": [18, 35, 90]}}}, "bands.b: `edges` must"),
        ({"bands": {"b": {"column": "sex", "groups": {"x": ["f"]}}}}, 'see "m"'),
        ({"workload": {"cohorts": ["stage", "age"]}}, '"age" twice'),
        ({"workload": {"levels": [["ill"]]}}, "leave the target out"),
        ({"workload": {"links": [["age", "nope"]]}}, 'workload.links: there is no .* "nope"'),
        ({"forbid": [{"age": {"min": 33}}]}, "not the lower edge of a bin"),
        ({"forbid": [{"sex": [""]}]}, "rule 1"),
        ({"forbid": [{}]}, "would forbid every row"),
    ],
)
def test_a_mistake_is_named_with_its_key(keys, message):
    with pytest.raises(CortecError, match=message):
        small_schema(**keys)


def test_rules_that_together_leave_nothing_possible_are_refused():
    rules = [{"sex": ["f"]}, {"sex": ["m"], "stage": ["young"]}, {"age": {"min": 40}}]
    check_possible(small_schema(forbid=rules[:2]))
    with pytest.raises(CortecError, match="leave no possible row"):
        check_possible(small_schema(forbid=rules))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"name = ", "not valid TOML"),
        (b"a = " + b"[" * 100_000, "not valid TOML"),
        (b"a = 1" + b"0" * 5_000, "not valid TOML"),
        (b"name = '\xe9'", "not UTF-8"),
        (b"#" * 5_000_000, "over the limit of 4 MB"),
    ],
    ids=["cut", "deep", "long number", "latin-1", "huge"],
)
def test_a_broken_file_is_refused_clearly(tmp_path, content, message):
    (tmp_path / "s.toml").write_bytes(content)
    with pytest.raises(CortecError, match=message):
        Schema.load(tmp_path / "s.toml")


WHOLE = small_schema(bands=BANDS, workload=NAMED, forbid=[*RULES, {"age": {"min": 70}}])


@settings(derandomize=True, max_examples=400, deadline=None)
@given(mutations(WHOLE.model_dump(mode="json", exclude_defaults=True)))
def test_a_mutated_schema_is_refused_clearly_or_survives_storage(document):
    try:
        schema = Schema.from_dict(document)
    except CortecError:
        return
    again = Schema.model_validate_json(schema.model_dump_json(exclude_defaults=True))
    assert layout(again).named == layout(schema).named
