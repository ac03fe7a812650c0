import os
import subprocess
import sys
import zipfile
from datetime import date
from pathlib import Path

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
import xlsxwriter

from cortec.errors import CortecError
from cortec.tables.code.rows import read_rows
from cortec.tables.read import raw
from cortec.tables.read.opening import open_table
from cortec.tables.read.source import Source
from tests.tables.sample import (
    CELLS,
    CODES,
    HEADER,
    SCHEMA,
    category,
    codes,
    ranged,
    refusal,
    schema_of,
)

TYPED = [[int(a), t, float(d) if d else None, date.fromisoformat(s)] for a, t, d, s in CELLS]
TABLE = pa.table(list(map(list, zip(*TYPED, strict=True))), names=HEADER)
FRAME = TABLE.to_pandas()

FRAMES = {
    "arrow": lambda: TABLE,
    "arrow slices": lambda: pa.concat_tables([TABLE[:1], TABLE[1:]]).to_reader(),
    "pandas": lambda: FRAME,
    "pandas nullable": lambda: FRAME.astype({"age": "UInt8", "dose": "Float32", "seen": "M8[ns]"}),
    "pandas categorical": lambda: FRAME.astype("category"),
    "pandas objects": lambda: FRAME.astype(object).assign(age=[34, "60", 40.0, 100], junk=[{}] * 4),
    "pandas on arrow": lambda: TABLE.to_pandas(types_mapper=pd.ArrowDtype),
    "pandas sparse": lambda: FRAME.astype({"dose": "Sparse[float]"}),
    "pandas index": lambda: FRAME.set_index("town"),
    "polars": lambda: pl.from_arrow(TABLE),
    "polars categorical": lambda: pl.from_arrow(TABLE).cast({"town": pl.Categorical}),
}


@pytest.mark.parametrize("kind", FRAMES)
def test_every_kind_of_frame_codes_alike(kind):
    assert codes(FRAMES[kind]()) == CODES


def test_booleans_match_their_spellings_and_count_as_numbers():
    frame = pd.DataFrame(dict.fromkeys("abc", pd.array([True, False, None], "boolean")))
    schema = schema_of(
        a=category("False", "True", nullable=True),
        b=ranged("integer", 0, 1, 1, nullable=True),
        c=category(0, 1, nullable=True),
    )
    assert codes(frame, schema) == [[1, 0, 2]] * 3


@pytest.mark.parametrize(
    "thing", [[1, 2], pl.DataFrame({"a": [1]}).lazy(), pd.Series([1])], ids=type
)
def test_what_is_no_table_is_refused(thing):
    assert "frame" in refusal(thing)


def test_a_folder_is_its_files_in_order_whatever_their_columns_types(tmp_path, monkeypatch):
    monkeypatch.setattr(raw, "BATCH_ROWS", 1)
    pq.write_table(TABLE[:2], tmp_path / "a.parquet")
    texts = pa.table(list(map(list, zip(*CELLS[2:], strict=True))), names=HEADER)
    pq.write_table(texts.select(HEADER[::-1]), tmp_path / "b.parquet")
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / "link.parquet").symlink_to(tmp_path / "a.parquet")
    assert codes(tmp_path) == codes(tmp_path / "*.parquet") == CODES
    pq.write_table(TABLE.set_column(0, "age", [[1, 2.5, 3, 4]]), tmp_path / "c.parquet")
    assert refusal(tmp_path).startswith(f"{tmp_path / 'c.parquet'}, row 2:")
    (tmp_path / "copy.csv").touch()
    assert "several formats" in refusal(tmp_path)


def test_columns_kept_in_the_names_of_folders_are_read(tmp_path):
    pq.write_to_dataset(TABLE, tmp_path, ["town"])
    assert sorted(zip(*codes(tmp_path), strict=True)) == sorted(zip(*CODES, strict=True))


@pytest.mark.parametrize(
    "suffix", ["parquet", "xlsx", "xls", "dta", "sav", "sas7bdat", "xpt", "zip"]
)
def test_a_file_that_is_not_what_its_name_says_is_refused(tmp_path, suffix):
    (tmp_path / f"t.{suffix}").write_text("age,town\n" * 40)
    assert f"Cannot read {tmp_path}" in refusal(tmp_path / f"t.{suffix}")


def test_a_path_that_names_no_table_is_refused(tmp_path):
    assert "no such file" in refusal(tmp_path / "t.csv")
    assert "no file matches" in refusal(tmp_path / "*.csv")
    assert "holds no CSV or Parquet" in refusal(tmp_path)
    os.mkfifo(tmp_path / "pipe")
    assert "pipe or a device" in refusal(tmp_path / "pipe")


def test_a_url_is_never_shown():
    assert "hunter2" not in repr(Source("postgresql://me:hunter2@db/x", table="t"))
    for url in (Path("postgresql://me:hunter2@db/x"), "mysql://me:hunter2@db/x"):
        assert "hunter2" not in refusal(url)


@pytest.mark.parametrize(
    "setting", [{"encoding": "klingon"}, {"encoding": "hex"}, {"decimal": ";"}, {"delimiter": "ab"}]
)
def test_a_setting_that_cannot_work_is_refused_by_name(setting):
    with pytest.raises(CortecError, match=f"--{next(iter(setting))}"):
        Source("t.csv", **setting)


@pytest.fixture
def workbook(tmp_path):
    def save(**sheets):
        with xlsxwriter.Workbook(tmp_path / "t.xlsx", {"default_date_format": "d/m/yy"}) as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for number, row in rows.items() if isinstance(rows, dict) else enumerate(rows):
                    for column, cell in enumerate(row, 1):
                        if cell == "#N/A":
                            sheet.write_formula(number, column, "=NA()", None, cell)
                        else:
                            sheet.write(number, column, cell)
        return tmp_path / "t.xlsx"

    return save


def test_the_sheet_with_the_schemas_columns_is_read_below_its_title(workbook):
    rows = [[], ["Visits"], HEADER, TYPED[0], [], CELLS[1], *TYPED[2:]]
    assert codes(workbook(notes=[["Read me"]], visits=rows, spare=[])) == CODES


def test_two_sheets_that_fit_need_a_choice(workbook):
    path = workbook(old=[HEADER, TYPED[0]], new=[HEADER, *TYPED])
    assert "--sheet" in refusal(path)
    assert codes(Source(path, sheet="NEW")) == CODES
    assert '"old", "new"' in refusal(Source(path, sheet="newer"))


def test_an_error_cell_does_not_pass_for_a_missing_value(workbook):
    path = workbook(a=[[], HEADER, [1, "Vale", "#N/A", "2020-01-01"]])
    assert 'row 3: column "dose" holds "#ERROR"' in refusal(path)


def test_a_formula_with_no_stored_result_does_not_pass_for_a_missing_value(tmp_path):
    book = openpyxl.Workbook()
    for row in (["x", "y"], [1, 2], [3, "=A3*2"], [None, "=A4*2"]):
        book.active.append(row)
    book.save(path := tmp_path / "t.xlsx")
    message = refusal(path, schema_of(y=ranged("integer", 0, 9, nullable=True)))
    assert 'row 3: column "y" holds a formula with no stored result' in message
    assert codes(path, schema_of(x=ranged("integer", 0, 2, 9))) == [[0, 1]]


def test_a_formula_whose_result_is_the_empty_text_is_a_missing_value(workbook, tmp_path):
    with (
        zipfile.ZipFile(workbook(a=[["x", "y"], [1, '=""'], [2, "=0"]])) as book,
        zipfile.ZipFile(tmp_path / "excel.xlsx", "w") as saved,
    ):
        for name in book.namelist():  # as Excel stores it
            part = book.read(name).replace(b'><f>""</f><v>0</v>', b' t="str"><f>""</f><v></v>')
            saved.writestr(name, part)
    schema = schema_of(y=ranged("integer", 0, 9, nullable=True))
    assert codes(tmp_path / "excel.xlsx", schema) == [[1, 0]]


def test_a_sheets_numbers_keep_their_value_under_any_decimal_mark(workbook):
    path = workbook(a=[["x"], [1.234], ["1.234"], [1e-12]])
    schema = schema_of(x=ranged("real", 0, 1000, 2000))
    assert read_rows(Source(path, decimal=","), schema).numbers.tolist() == [[1.234, 1234, 1e-12]]


def test_a_far_off_cell_is_refused_before_the_sheet_is_loaded(workbook):
    assert "over the limit" in refusal(workbook(a={0: HEADER, 20_000: [None] * 5_000 + [1]}))


WRITERS = {"xpt": pyreadstat.write_xport, "dta": pyreadstat.write_dta, "sav": pyreadstat.write_sav}


@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.parametrize("dates", [object, "M8[ns]"])
def test_statistical_files_code_alike_with_their_dates(tmp_path, monkeypatch, suffix, dates):
    monkeypatch.setattr(raw, "BATCH_ROWS", 1)
    path = tmp_path / f"t.{suffix}"
    WRITERS[suffix](FRAME.astype({"seen": dates}), path)
    assert codes(path) == CODES
    path.write_bytes(path.read_bytes()[: -30 if suffix != "dta" else -150])
    assert "cut off" in refusal(path) or "whole" in refusal(path)


@pytest.mark.parametrize("display", ["DATE9.", "MONNAME3.", "YYMMDDN8.", "E8601DA10.", "YEAR4."])
def test_sas_dates_are_known_by_any_of_their_formats(tmp_path, display):
    path = tmp_path / "t.xpt"
    pyreadstat.write_xport(pd.DataFrame({"x": [3653.0] * 20}), path, variable_format={"x": display})
    schema = schema_of(x=ranged("date", "1950-01-01", "2030-01-01"))
    assert read_rows(path, schema).numbers.tolist() == [[0] * 20]


@pytest.mark.parametrize("display", ["DTHFL1.", "DATEGRP2.", "YEARS2."])
def test_a_users_own_sas_format_makes_no_date(tmp_path, display):
    path = tmp_path / "t.xpt"
    pyreadstat.write_xport(pd.DataFrame({"x": [1.0] * 20}), path, variable_format={"x": display})
    assert read_rows(path, schema_of(x=ranged("integer", 0, 5))).numbers.tolist() == [[1] * 20]


@pytest.mark.parametrize("period", ["tw", "tm", "tq", "th"])
def test_statas_periods_are_their_first_days(tmp_path, period):
    frame = pd.DataFrame({"x": pd.to_datetime(["1955-01-01", "2020-01-01"])})
    frame.to_stata(tmp_path / "t.dta", convert_dates={"x": period})
    schema = schema_of(x=ranged("date", "1950-01-01", "2030-01-01"))
    assert read_rows(tmp_path / "t.dta", schema).numbers.tolist() == [[-5479, 18262]]


@pytest.mark.parametrize("suffix", ["dta", "sav"])
def test_a_schema_may_declare_the_labels_or_the_codes(tmp_path, suffix):
    path = tmp_path / f"t.{suffix}"
    labels = {1: "2", 2: "Many", 9: "Refused"}
    WRITERS[suffix](pd.DataFrame({"x": [2, 1, 9]}), path, variable_value_labels={"x": labels})
    for column in (
        category("2", "Many", "Refused"),
        category(1, 2, 9),
        category("2", "Many", nullable=True, missing=[9]),
        ranged("integer", 1, 2, 5, nullable=True, missing=["Refused"]),
    ):
        assert codes(path, schema_of(x=column)) == [[1, 0, 2]]
    with open_table(path) as table:
        assert next(table.batches(["x"]))["x"].to_pylist() == ["Many", "2", "Refused"]


def test_csv_and_parquet_are_read_and_written_without_pandas(tmp_path):
    script = """
import sys
from cortec.tables.code.rows import read_rows
from cortec.tables.write.rows import write_rows
from cortec.tables.write.typed import typed_batch
from cortec.schema.model import Schema
schema = Schema.model_validate_json(sys.argv[1])
rows = read_rows("t.parquet", schema)
ticks = {i: rows.codes[i].astype("int64") for i in (0, 2, 3)}
for name in ("out.csv", "out.parquet"):
    write_rows(name, [typed_batch(schema, rows.codes, ticks)])
    read_rows(name, schema)
sys.exit("pandas" in sys.modules)
"""
    pq.write_table(TABLE, tmp_path / "t.parquet")
    command = [sys.executable, "-c", script, SCHEMA.model_dump_json()]
    subprocess.run(command, cwd=tmp_path, check=True)
