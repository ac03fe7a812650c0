import bz2
import csv
import gzip
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cortec import limits
from cortec.errors import CortecError
from cortec.tables.read import delimited
from cortec.tables.read.opening import open_table
from cortec.tables.read.records import columns_of, records
from cortec.tables.read.source import Source
from tests.tables.sample import CELLS, CODES, HEADER, category, codes, ranged, refusal, schema_of

ROWS = [HEADER, *CELLS]


def text(rows=ROWS, **dialect):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return out.getvalue()


def each(change, rows=ROWS):
    return [[change(cell) for cell in row] for row in rows]


@pytest.fixture
def saved(tmp_path):
    def save(content, name="t.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


FORMS = {
    "clean": text(),
    "windows line ends": text(lineterminator="\r\n"),
    "old mac line ends": text(lineterminator="\r"),
    "mixed line ends": text().replace("\n", "\r\n", 2),
    "doubled carriage returns": text(lineterminator="\r\r\n"),
    "no last line end": text().rstrip(),
    "byte-order mark": "\ufeff" + text(quoting=csv.QUOTE_ALL),
    "title": "Visits, by town\n\n" + text(),
    "title over semicolons": "Visits, by town\n\n" + text(delimiter=";"),
    "padded title": "Visits,,,\nExported:,2024-01-31,,\n,,,\n" + text(),
    "group names": "Person,,Visit,\n" + text(),
    "excel hint": "sep=;\n" + text(each(lambda cell: cell.replace(".", ",")), delimiter=";"),
    "decimal commas": text(each(lambda cell: cell.replace(".", ",")), delimiter=";"),
    "tabs": text(delimiter="\t"),
    "pipes": text(delimiter="|"),
    "index column": text([[i - 1 if i else "", *row] for i, row in enumerate(ROWS)]),
    "reordered": text([row[::-1] for row in ROWS]),
    "trailing separators": text(lineterminator=",\n"),
    "trailing separators below the header": text([HEADER]) + text(CELLS, lineterminator=",,\n"),
    "trailing separator in the header": text([[*HEADER, ""], *CELLS]),
    "one trailing separator": text([*ROWS[:2], [*ROWS[2], ""], *ROWS[3:]]),
    "upper case": text(each(str.upper)),
    "padding": text(each(lambda cell: f" {cell}\N{NO-BREAK SPACE}")),
    "padding around quotes": "".join(" , ".join(f'"{c}"' for c in row) + "\n" for row in ROWS),
    "empty rows": text([HEADER, [], CELLS[0], [""] * 4, ["  "], *CELLS[1:], [""] * 6, []]),
    "notes": text([[*HEADER, "note"], *([*row, 'a,\n"b",c,d,e\n'] for row in CELLS)]),
    "bare quotes": "".join(
        "\t".join([*row, note]) + "\n"
        for row, note in zip(ROWS, ["note", "5'11\"", '"Big" Joe', 'a "b', ""], strict=True)
    ),
    "duplicate unused header": text(
        [[*row, "x", "x"] if row is HEADER else [*row, 1, 2] for row in ROWS]
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_as_people_save_it_codes_as_the_clean_one(saved, form):
    assert codes(saved(FORMS[form])) == CODES


@pytest.mark.parametrize("form", FORMS)
def test_the_header_is_found_without_a_schema(saved, form):
    with open_table(saved(FORMS[form])) as table:
        assert set(HEADER) <= {name.lower() for name in table.header}
        assert sum(batch.num_rows for batch in table.batches(table.header)) == len(CELLS)


@pytest.mark.parametrize("form", ["notes", "empty rows", "windows line ends", "bare quotes"])
def test_where_a_block_ends_changes_nothing(saved, monkeypatch, form):
    path = saved(FORMS[form])
    for size in range(70, 130, 3):
        monkeypatch.setattr(delimited, "_BLOCK", size)
        assert codes(path) == CODES


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    st.lists(
        st.lists(
            st.sampled_from(
                ["", " ", "a", '"', '""', '"a,\nb"', ' "a"', 'a"', '"a" b', "\\", "\0", "\ufeff"]
            ),
            min_size=2,
            max_size=2,
        ),
        min_size=1,
        max_size=3,
    )
)
def test_both_parsers_give_the_same_cells(rows):
    content = "".join(",".join(row) + "\n" for row in rows)
    if (columns := columns_of(content, ",")) is not None:
        quick = [list(row) for row in zip(*(c.to_pylist() for c in columns), strict=True)]
        slow = [record for record, _ in records(content, ",")]
        assert each(lambda cell: (cell or "").lstrip(" "), quick) == each(
            lambda cell: (cell or "").lstrip(" "), slow
        )
        assert [row == ["", None] for row in quick] == [row == ["", None] for row in slow]


def test_a_gzipped_file_is_read_and_a_cut_one_refused(saved):
    packed = gzip.compress(text().encode())
    assert codes(saved(packed, "t.CSV.GZ")) == CODES
    assert "whole" in refusal(saved(packed[:-12], "t.csv.gz"))


def test_joined_archives_are_read_to_the_end_or_refused(saved):
    first, second = bz2.compress(text(ROWS[:2]).encode()), bz2.compress(text(ROWS[2:]).encode())
    assert codes(saved(first + second, "t.csv.bz2")) == CODES
    assert "whole" in refusal(saved(first + bz2.compress(b"") + second[:-5], "t.csv.bz2"))


@pytest.mark.parametrize("encoding", ["windows-1252", "utf-16", "utf-16-le", "utf-16-be"])
def test_another_encoding_is_named_and_never_guessed(saved, encoding):
    path = saved(text().encode(encoding))
    assert "--encoding" in refusal(path)
    assert codes(Source(path, encoding=encoding)) == CODES


def test_a_duplicate_header_is_settled_by_naming_the_columns(saved):
    path = saved(text([[*HEADER, "age"], *([*row, 1] for row in CELLS)]))
    assert "duplicate header" in refusal(path)
    assert "--columns" in refusal(path)
    assert codes(Source(path, columns=[*HEADER, "other"])) == CODES
    assert "gives 2 names" in refusal(Source(path, columns=["a", "b"]))


def test_a_file_with_no_header_needs_the_setting_and_keeps_its_first_row(saved):
    path = saved(text(CELLS))
    assert "--no-header" in refusal(path)
    assert codes(Source(path, header=False)) == CODES
    wider = saved(text([["x", *row] for row in CELLS]))
    assert "--columns" in refusal(Source(wider, header=False))
    assert codes(Source(wider, header=False, columns=["id", *HEADER])) == CODES


@pytest.mark.parametrize("content", [text(CELLS), "red,yes\nblue,no\nred,yes\n"])
def test_a_persons_row_is_not_offered_as_a_header(saved, content):
    with pytest.raises(CortecError, match="--no-header"), open_table(saved(content)):
        pass


@pytest.mark.parametrize("header", ["0,1,2", "town,2019,2020"])
def test_numbered_columns_are_a_header(saved, header):
    with open_table(saved(f"{header}\n7,3,1\n")) as table:
        assert table.header == header.split(",")


def test_messages_number_rows_as_a_spreadsheet_does(saved):
    path = saved("Title\n\n" + text([HEADER, CELLS[0], [], ["old", *CELLS[1][1:]]]))
    assert refusal(path).startswith(f'{path}, row 6: column "age" holds "old"')


def test_rows_of_the_wrong_width_are_listed_with_the_other_problems(saved):
    message = refusal(saved(text([*ROWS, CELLS[0][:2], [*CELLS[0], "x"], ["?", *CELLS[0][1:]]])))
    assert "row 6 has 2 cells" in message
    assert "2 rows have this problem" in message
    assert 'row 8: column "age"' in message


@pytest.mark.parametrize("notes", [['"a', "b", "c", "d"], ['"a', "b", '"c', "d"]])
def test_a_stray_quote_never_swallows_rows(saved, notes):
    lines = [f"{a},{b}\n" for a, b in zip(text().splitlines(), ["note", *notes], strict=True)]
    assert "row 2: a quote" in refusal(saved("".join(lines)))


def test_a_row_with_only_an_unused_cell_is_a_row_of_missing_values(saved, caplog):
    schema = schema_of(x=ranged("integer", 0, 9, nullable=True))
    assert codes(saved("id,x\n1,5\n2,\n,\n"), schema) == [[0, 1]]
    assert "empty rows were skipped (1)" in caplog.text


def test_a_row_of_totals_is_pointed_out(saved, caplog):
    codes(saved("who,x\na,1\nb,2\nTotal,3\n"), schema_of(x=ranged("integer", 0, 9)))
    assert "row 4: the last row" in caplog.text


def test_an_unusual_delimiter_can_be_named(saved):
    path = saved(text(delimiter="~"))
    assert "--delimiter" in refusal(path)
    assert codes(Source(path, delimiter="~")) == CODES


@pytest.mark.parametrize("name", ["select", 'a"b', "a,b", "a\nb", "*", "0"])
def test_awkward_column_names_are_only_names(saved, name):
    assert codes(saved(text([[name], ["b"]])), schema_of(**{name: category("a", "b")})) == [[1]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        (text([HEADER]), "has no rows"),
        ("a," * limits.MAX_FILE_COLUMNS + "a\n", "more columns than the limit"),
        (text() + "x" * (limits.MAX_LINE_CHARACTERS + 1), "over the limit"),
    ],
    ids=["empty", "blank", "header", "wide", "long"],
)
def test_a_file_that_holds_no_table_or_is_past_a_limit_is_refused(saved, content, cause):
    assert cause in refusal(saved(content))


def test_a_cell_that_spells_a_given_name_does_not_drop_the_rows_above_it(saved):
    schema = schema_of(job=category("nurse", "else", other="else"), ward=category("a", "b"))
    path = saved("V1,V2\n" + "nurse,a\n" * 20 + "job,b\nnurse,b\n")
    with open_table(Source(path, columns=["job", "ward"]), schema) as table:
        assert sum(batch.num_rows for batch in table.batches(["job"])) == 22


def test_a_title_is_passed_over_when_the_columns_are_given(saved):
    path = saved("Visits\n\n" + text([[f"V{i}" for i in range(len(HEADER))], *CELLS]))
    assert codes(Source(path, columns=HEADER)) == CODES


def test_a_cell_cannot_change_the_delimiter_that_the_header_shows(saved):
    schema = schema_of(job=category("nurse"))
    with open_table(Source(saved("job,note\nnurse,\nnurse,x;job;y\n")), schema) as table:
        assert table.header == ["job", "note"]


def test_a_row_with_notes_beside_it_is_not_offered_as_a_header(saved):
    rows = "name,ward,job,,\n" + "Bo,a,nurse,,\n" * 5 + "Al,c,judge,ill,call\nCy,a,cook,,\n"
    with pytest.raises(CortecError, match="row 1 or row 7"), open_table(Source(saved(rows))):
        pass


@pytest.mark.parametrize("foot", ["Source: the registry", "Total", "Figures are not final"])
def test_a_line_under_the_table_is_not_mended_by_widening_the_schema(saved, foot):
    message = refusal(saved(text([*ROWS, [""] * 4, [foot, "", "", ""]])))
    assert f'row 7: the last rows hold "{foot}"' in message
    assert "nullable" not in message


def test_a_row_of_totals_with_no_label_is_told_from_a_column_with_gaps(saved):
    schema = schema_of(who=category("a"), x=ranged("integer", 0, 9))
    assert "a note or a total" in refusal(saved("who,x,y\na,1,2\na,1,2\n,2,4\n"), schema)
    assert "nullable" in refusal(saved("who,x,y\n,1,2\na,1,2\n,2,4\n"), schema)
