"""Separators, quotes and line breaks inside a header's names, and who may choose the delimiter."""

import csv
import io

import pytest

from cortec.errors import CortecError
from cortec.tables.read.opening import open_table
from cortec.tables.read.source import Source
from tests.tables.sample import category, codes, refusal, schema_of


@pytest.fixture
def saved(tmp_path):
    def save(content, **settings):
        (tmp_path / "t.csv").write_text(content, "utf-8")
        return Source(tmp_path / "t.csv", **settings)

    return save


def cells(source):
    """The header and the rows, as read without a schema."""
    with open_table(source) as table:
        batches = list(table.batches(table.header))
        return [table.header, *(list(row.values()) for b in batches for row in b.to_pylist())]


def text(rows, delimiter):
    out = io.StringIO()
    writer = csv.writer(out, delimiter=delimiter, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows(rows)
    return out.getvalue()


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("name", ["shift\t", "shift,", "shift;", "shift|", "shift (a, b, c)"])
def test_a_quoted_name_may_hold_any_separator(saved, delimiter, name):
    content = text([["status", name, "age"], [2, 1, 46]], delimiter)
    rows = [["2", "1", "46"]]
    assert cells(saved(content)) == [["status", name.strip(), "age"], *rows]
    assert cells(saved(content, columns=["a", "b", "c"]))[1:] == rows
    assert codes(saved(content), schema_of(**{name.strip(): category(0, 1)})) == [[1]]


def test_the_first_row_of_a_file_with_no_header_may_hold_any_separator(saved):
    assert cells(saved('1;"a,";2\n3;b;4\n', header=False))[1:] == [
        ["1", "a,", "2"],
        ["3", "b", "4"],
    ]


@pytest.mark.parametrize("settings", [{}, {"header": False}, {"columns": ["x", "y"]}])
def test_a_quote_that_no_delimiter_explains_is_still_named(saved, settings):
    source = saved('x,"y\na;b,c\nd;e,f\n', **settings)
    assert "row 1: a quote" in refusal(source, schema_of(x=category("a"), y=category("b")))
    with pytest.raises(CortecError, match="row 1: a quote"):
        cells(source)


def test_a_quote_in_a_row_does_not_close_one_that_a_wrong_delimiter_opens(saved):
    rows = cells(saved('name;note,"s\nAl;x,y\nBo;two"\nCy;z,w\n'))
    assert [row[0] for row in rows] == ["name", "Al", "Bo", "Cy"]


@pytest.mark.parametrize("top", ["dose (a, b)|job|age", "Doses, by job, in 2020\ndose|job|age"])
def test_a_delimiter_that_suits_no_row_is_passed_over(saved, top):
    source = saved(f"{top}\n1|cook|30\n2|judge|40\n", columns=["dose", "job", "age"])
    assert cells(source)[1:] == [["1", "cook", "30"], ["2", "judge", "40"]]


def test_a_title_that_ends_in_a_tab_is_not_a_header(saved):
    assert cells(saved("Visits\t\njob|age\ncook|30\n")) == [["job", "age"], ["cook", "30"]]


@pytest.mark.parametrize("visits", [5, 150])
@pytest.mark.parametrize("columns", [None, ["x", "y", "z"]])
def test_a_person_with_most_of_the_rows_does_not_choose_the_delimiter(saved, visits, columns):
    header, other, own = "a,b,c,;d;e\n", "1,2,3,;4;5\n", "6;7;8\n"
    if columns:
        header, other = "a,b,c;d;e\n", "1,2,3;4;5\n"
    with pytest.raises(CortecError, match="--delimiter"):
        cells(saved(header + own * visits + other, columns=columns))


def test_an_odd_row_under_a_title_does_not_leave_one_column(saved):
    with pytest.raises(CortecError, match="number of cells"):
        cells(saved("Title\nsex,age\nm,40,x\n" + "m,40\n" * 50))


def test_two_delimiters_that_suit_equally_are_not_guessed_between(saved):
    content = "name, first;age\nLee, Al;30\nRoy, Bo;40\n"
    with pytest.raises(CortecError, match="--delimiter"):
        cells(saved(content))
    assert cells(saved(content, delimiter=";"))[1] == ["Lee, Al", "30"]
