"""One person's cells never change how anyone else's are read."""

import csv
import io
import random
from collections import Counter

import pytest
import xlsxwriter

import cortec
from cortec.curator.count.people import Owned, limited
from cortec.errors import CortecError
from cortec.tables.code.coding import coded_batches
from cortec.tables.read.opening import open_table
from cortec.tables.read.source import Source
from tests.tables.sample import category, codes, refusal, schema_of

GROUPS = schema_of(group=category("a", "b"))


@pytest.fixture
def saved(tmp_path):
    def save(content):
        if isinstance(content, str):
            (tmp_path / "t.csv").write_text(content, "utf-8")
            return tmp_path / "t.csv"
        with xlsxwriter.Workbook(tmp_path / "t.xlsx", {"in_memory": True}) as book:
            sheet = book.add_worksheet()
            for number, row in enumerate(content):
                sheet.write_row(number, 0, row)
        return tmp_path / "t.xlsx"

    return save


def opened(source):
    with open_table(source) as table:
        return table.header, sum(batch.num_rows for batch in table.batches(table.header))


SWALLOWING = {
    "far apart": 'group,note\na,"tall\nb,fine\na,fine\nb,six foot two"\na,fine\n',
    "adjacent": 'group,note\na,"tall\nb,six foot two"\n',
    "with a comma": 'group,note\na,"tall, dark\nb,six foot two"\n',
    "first column": 'note,group\n"tall, dark,a\ntwo",b\n',
    "ditto marks": 'id,note,group\n1,",a\n2,",b\n',
    "beside an odd row": 'group,note\na,"tall\nb,fine\nb,two"\na,fine,,\n',
}


@pytest.mark.parametrize("case", SWALLOWING)
def test_two_stray_quotes_do_not_swallow_the_rows_between_them(saved, case):
    path = saved(SWALLOWING[case])
    assert "row 2: a quote" in refusal(path, GROUPS)
    with pytest.raises(CortecError, match="row 2: a quote"):
        opened(path)


@pytest.mark.parametrize(
    "note", ["one\ntwo", "1 High St, Aby\nBeck, North\nCole, UK", "x\n\ny\n", 'say "a",\n"b",c']
)
@pytest.mark.parametrize("order", [1, -1])
def test_a_true_cell_of_several_lines_is_read(saved, note, order):
    out = io.StringIO()
    csv.writer(out).writerows(row[::order] for row in [["group", "note"], ["a", note], ["b", ""]])
    assert codes(saved(out.getvalue()), GROUPS) == [[0, 1]]


def test_the_curator_may_vouch_for_the_quoting_and_a_public_table_needs_no_one_to(saved, caplog):
    path = saved(SWALLOWING["far apart"])
    assert codes(Source(path, multiline=True), GROUPS) == [[0, 0]]
    assert "read as one cell" in caplog.text
    assert "group" in cortec.init(path, public=True).text


def test_one_row_does_not_tip_the_delimiter_of_a_file_with_no_header(saved):
    schema = schema_of(x=category("a", "b", other="b"), y=category("a", "b", other="b"))
    for first in ("", "a;a\n", "a,a\n"):
        path = saved(first + "a,b;a\n" * 5)
        assert "--delimiter" in refusal(Source(path, header=False), schema)
    assert codes(Source(path, header=False, delimiter=","), schema) == [[0] * 6, [0] + [1] * 5]


def test_the_schema_settles_the_delimiter_of_a_file_with_no_header(saved):
    schema = schema_of(x=category("a"), y=category("b,c"))
    assert codes(Source(saved("a;b,c\n" * 2), header=False), schema) == [[0, 0], [0, 0]]


@pytest.mark.parametrize("place", [1, 30, 40])
@pytest.mark.parametrize("sheet", [False, True])
def test_a_note_beside_a_row_does_not_make_it_the_header(saved, place, sheet):
    rows = [["name", "job", "", ""], *([f"n{i}", f"j{i}", "", ""] for i in range(40))]
    rows[place][2:] = ["ill", "call"]
    path = saved(rows if sheet else "".join(",".join(row) + "\n" for row in rows))
    with pytest.raises(CortecError, match=f"row 1 or row {place + 1}"):
        opened(path)


def test_a_header_of_few_names_does_not_cost_the_first_person_their_row(saved):
    source = Source(saved("group,,\na,1,x\nb,2,y\n"), columns=["group", "n", "note"])
    assert "row 2 may be the header or a record" in refusal(source, GROUPS)


def test_a_note_on_the_left_does_not_shift_a_sheet_with_no_header(saved):
    schema = schema_of(**dict.fromkeys("xy", category("a", "b", other="b", nullable=True)))
    path = saved([["", "a", ""], ["note", "a", "a"]])
    assert "cells beside" in refusal(Source(path, header=False), schema)


def test_a_row_that_names_a_folders_column_is_not_the_header(tmp_path):
    (tmp_path / "year=1").mkdir()
    (tmp_path / "year=1" / "t.csv").write_text("group,note\na,x\ngroup,year\nb,1\n")
    schema = schema_of(group=category("a", "b", other="b"), year=category(1))
    assert codes(tmp_path, schema) == [[0, 1, 1], [0, 0, 0]]


NAMES = ["id", "note", "who", "x", "remark"]
PEOPLE = [f"p{i}" for i in range(8)]
# `who` repeats the identifier, so that the rows which the limit keeps still show whose they are.
VISITS = schema_of(person="id", who=category(*PEOPLE), x=category("a", "b", "z", other="z"))
NASTY = [
    *('"', '""', '"tall', 'two"', '"Big" Joe', ' "', '",', ",", ";", "\t", "a;b;c;d;e", "a|b"),
    *("\n", "\r", 'x"\n', '"\n"', ",".join(NAMES), "\n" + ";".join(NAMES), "who", "x", "id"),
    *("sep=;", "Total", "Source: me", "\ufeff", ""),
]


def cells_of(person, chance, draw):
    def cell(plain):
        return draw.choice(NASTY) if draw.random() < chance else plain

    return [person, cell("fine"), person, cell(draw.choice("ab")), cell("fine")]


def as_saved(rows, style, delimiter):
    if style == "sheet":
        return rows
    if style == "unquoted":
        return "".join(delimiter.join(row) + "\n" for row in rows)
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter).writerows(rows)
    return out.getvalue()


def others(source, person):
    """Everyone else's rows, as read, limited and split. None if the table is refused."""
    try:
        parts = list(coded_batches(source, VISITS))
        sides = cortec.split(source, VISITS, test=0.5)
    except CortecError:
        return None
    kept = [codes for codes, _ in limited(map(Owned.of, parts), 1, 1)]
    return [
        Counter(tuple(row) for codes in batches for row in codes.T if PEOPLE[row[0]] != person)
        for batches in ([part.codes for part in parts], kept)
    ] + [[row for row in side.to_numpy().tolist() if row[0] != person] for side in sides]


@pytest.mark.parametrize(("style", "trials"), [("unquoted", 70), ("quoted", 15), ("sheet", 6)])
def test_removing_or_altering_a_person_leaves_the_others_or_stops(saved, style, trials):
    draw, compared = random.Random(1), 0
    for _ in range(trials):
        rows = [cells_of(draw.choice(PEOPLE[:4]), 0, draw) for _ in range(8)]
        # Another's harmless inch mark is what a stray quote needs to close on.
        draw.choice(rows)[draw.choice([1, 3, 4])] = 'two"'
        person, delimiter = draw.choice(rows)[0], draw.choice(",;\t")
        settings = draw.choice([{}, {"columns": NAMES}, {"columns": NAMES, "header": False}])
        top = [NAMES] * settings.get("header", True)
        removed = [row for row in rows if row[0] != person]
        altered = [cells_of(person, 0.3, draw) if row[0] == person else row for row in rows]
        without, changed = (
            others(Source(saved(as_saved(top + table, style, delimiter)), **settings), person)
            for table in (removed, altered)
        )
        assert without[0].total() == len(removed)
        assert changed in (None, without), altered
        compared += changed is not None
    assert compared > trials / 4
