import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cortec.decode.llm.reply import rows_in
from cortec.decode.llm.vocabulary import plain
from cortec.decode.pool.rejection import Rejection
from cortec.schema.model import Schema

ODD = ['a "b"', "{c}", "d\\", "</think>", "é\n中", "2", "2.50", "true", "Same", "SAME"]
COLUMNS = {
    "Age": {"type": "integer", "edges": [18, 30, 60], "nullable": True},
    "dose": {"type": "real", "edges": [0, 0.5, 2]},
    "seen": {"type": "date", "edges": ["2020-01-01", "2021-01-01", "2021-12-31"]},
    "kind": {"type": "category", "values": ODD},
}
WORDS = plain(
    Schema.from_dict({"name": "t", "privacy": {"max_rows_per_person": 1}, "columns": COLUMNS})
)
FIRST = (0, 0, 0, 0)
seeded = settings(derandomize=True, max_examples=120, deadline=None, database=None)
# Text before a closing mark is thought by definition, and text after an opening one is too.
chatter = st.text().filter(lambda text: "think>" not in text)
some_rows = st.lists(
    st.tuples(*(st.integers(0, term.column.size - 1) for term in WORDS.terms)), max_size=4
)


def spelled(row):
    return {term.name: term.labels[bin_] for term, bin_ in zip(WORDS.terms, row, strict=True)}


def read(text):
    return list(rows_in(text, WORDS))


def with_cell(column, raw):
    """A row in which one cell is this JSON text."""
    return json.dumps(spelled(FIRST) | {column: "@"}).replace('"@"', raw)


@pytest.mark.parametrize(
    ("column", "raw", "bin_"),
    [
        ("Age", "30", 1),
        ("Age", '" 29 "', 0),
        ("Age", "45.0", 1),
        ("Age", "60", 1),
        ("Age", '"30 TO 60"', 1),
        ("Age", "null", 2),
        ("Age", '""', 2),
        ("dose", "5e-1", 1),
        ("seen", '"2021-01-01"', 1),
        ("kind", "2", 5),
        ("kind", "2.50", 6),
        ("kind", "true", 7),
        ("kind", '"SAME"', 9),
    ],
)
def test_a_value_in_place_of_its_label_lands_in_its_bin(column, raw, bin_):
    assert read(with_cell(column, raw)) == [tuple(bin_ * (name == column) for name in COLUMNS)]


@pytest.mark.parametrize(
    ("column", "raw"),
    [
        ("Age", "17"),
        ("Age", "61"),
        ("Age", "37.5"),
        ("Age", '"20 to 40"'),
        ("Age", '"2_0"'),
        ("Age", "[20]"),
        pytest.param("Age", "9" * 5_000, id="more digits than Python converts"),
        ("Age", "1e9999999999999999999999"),
        ("dose", "NaN"),
        ("dose", '"nan"'),
        ("dose", "null"),
        ("seen", '"2021-02-30"'),
        ("seen", '"2022-01-01"'),
        ("kind", '"same"'),
        ("kind", '"\\ud800"'),
    ],
)
def test_a_value_outside_the_domain_is_rejected_and_never_clamped(column, raw):
    assert read(with_cell(column, raw)) == [Rejection.OUTSIDE]


@pytest.mark.parametrize(
    "text",
    [
        '{"Age": "18 to 29"}',
        with_cell("dose", '1, "DOSE": 0'),
        with_cell("dose", "one"),
        pytest.param(with_cell("dose", "[" * 100_000), id="deep nesting"),
    ],
)
def test_a_row_with_a_column_missing_twice_or_unreadable_is_malformed(text):
    assert read(text) == [Rejection.MALFORMED]


def test_rows_drafted_while_thinking_are_not_taken():
    draft, final = json.dumps(spelled(FIRST)), json.dumps(spelled((1, 1, 1, 1)))
    assert read(f"<think>{draft}</think>{final}") == [(1, 1, 1, 1)]
    assert read(f"{draft}</think>{final}") == [(1, 1, 1, 1)]
    assert read(f"<think>{draft}") == []


def test_a_mark_of_thought_in_later_chatter_loses_no_row():
    assert read(json.dumps(spelled(FIRST)) + " <think>") == [FIRST]


def test_a_mark_of_thought_inside_a_cut_row_loses_no_earlier_row():
    assert read(json.dumps(spelled(FIRST)) + ',{"kind": "</think>') == [FIRST, Rejection.CUT]


@pytest.mark.parametrize("piece", ["{", '{"', '{\\"', '{"{" ', '{"a":"', "<think>"])
def test_a_long_run_of_openings_is_read_without_stalling(piece):
    assert set(read(piece * (2**18 // len(piece)))) <= {Rejection.CUT}


@seeded
@given(some_rows, chatter, chatter, st.sampled_from([None, 2]), st.booleans())
def test_rows_are_found_whatever_is_said_around_them(rows, before, after, indent, escaped):
    reply = json.dumps({"rows": list(map(spelled, rows))}, indent=indent, ensure_ascii=escaped)
    found = read(f"{before}\n```json\n{reply}\n```\n{after}")
    assert [row for row in found if isinstance(row, tuple)] == rows


@seeded
@given(some_rows, st.data())
def test_a_reply_cut_anywhere_gives_its_whole_rows_and_no_other(rows, data):
    lines = [json.dumps(spelled(row)) + "," for row in rows]
    whole = '{"rows": [' + "\n".join(lines)
    cut = whole[: data.draw(st.integers(0, len(whole)))]
    kept = cut.count("\n") + any(cut.endswith((line, line[:-1])) for line in lines)
    assert [row for row in read(cut) if isinstance(row, tuple)] == rows[:kept]


@seeded
@given(some_rows, st.lists(st.tuples(st.integers(0, 400), st.text('{}[]",:\\0e-.n\n', max_size=3))))
def test_a_garbled_reply_gives_only_rows_of_the_domain(rows, edits):
    text = json.dumps(list(map(spelled, rows)))
    for place, insert in edits:
        text = text[:place] + insert + text[place + 1 :]
    for row in read(text):
        if not isinstance(row, Rejection):
            assert len(spelled(row)) == len(COLUMNS)
