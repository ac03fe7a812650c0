import csv
from datetime import date

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cortec.errors import CortecError
from cortec.tables.write.rows import as_frame, check_output, write_rows
from cortec.tables.write.typed import typed_batch
from tests.tables.sample import category, codes, ranged, schema_of

TEXTS = [
    "=1+1",
    "'=1+1",
    "+A1",
    "-2+3",
    "@SUM(A1)",
    "-5",
    "007",
    'a "b",\nc',
    "<script>",
    "<r><t>x</t></r>",
]
SCHEMA = schema_of(
    **{
        "=name": category(*TEXTS, nullable=True),
        "n": ranged("integer", -10, 0, 10**15, nullable=True),
        "r": ranged("real", -1.234, 1e-10, 0.7, 1.234, decimals=12, nullable=True),
        "d": ranged("date", "1850-01-01", "1900-03-01", "2020-12-31", nullable=True),
    }
)


def edge_rows():
    """Every bin at both of its ends, and last a row with every value missing."""
    columns = list(SCHEMA.columns.values())
    bins = np.array([[*np.arange(24) // 2 % c.size, c.size - 1] for c in columns], np.uint8)
    ticks = {
        i: np.array([(*c.spans, (0, 0))[b][row % 2] for row, b in enumerate(bins[i])])
        for i, c in enumerate(columns)
        if c.spans
    }
    return bins, typed_batch(SCHEMA, bins, ticks)


BINS, BATCH = edge_rows()


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz", "t.parquet", "t.XLSX"])
def test_written_rows_read_back_into_their_bins_and_are_the_same_bytes_twice(tmp_path, name):
    write_rows(tmp_path / name, [BATCH[:5], BATCH[5:5], BATCH[5:]])
    first = (tmp_path / name).read_bytes()
    assert codes(tmp_path / name, SCHEMA) == BINS.tolist()
    write_rows(tmp_path / name, [BATCH[:5], BATCH[5:5], BATCH[5:]])
    assert (tmp_path / name).read_bytes() == first


def test_no_cell_of_a_csv_is_a_formula_and_negative_numbers_stay_numbers(tmp_path):
    write_rows(tmp_path / "t.csv", [BATCH])
    with open(tmp_path / "t.csv", newline="") as file:
        cells = {cell for row in csv.reader(file) for cell in row}
    signed = {cell for cell in cells if cell.startswith(("=", "+", "-", "@"))}
    assert signed == {"-5", "-10", "-1", "-1.234"}
    assert "'=name" in cells


def test_a_workbook_holds_text_numbers_and_dates_and_no_formula(tmp_path):
    write_rows(tmp_path / "t.xlsx", [BATCH])
    texts, numbers, _, dates = openpyxl.load_workbook(tmp_path / "t.xlsx").active.columns
    assert {cell.value for cell in texts if cell.data_type == "s"} >= {"=name", *TEXTS}
    assert numbers[1].value == -10
    assert (dates[1].value, dates[3].value.date()) == ("1850-01-01", date(1900, 3, 1))


def test_parquet_and_frames_have_the_schemas_types(tmp_path):
    write_rows(tmp_path / "t.parquet", [BATCH])
    stored = pq.read_schema(tmp_path / "t.parquet").types
    assert stored[1:] == [pa.int64(), pa.float64(), pa.date32()]
    frame = as_frame([BATCH, BATCH])
    assert list(frame["=name"].cat.categories) == TEXTS
    assert (str(frame["n"].dtype), frame["r"].dtype, frame["d"].dtype.kind) == ("Int64", float, "M")
    assert codes(frame[: len(BATCH)], SCHEMA) == BINS.tolist()


@pytest.mark.parametrize(("name", "cause"), [("t.json", ".parquet"), ("t.xlsx", "1,048,575 rows")])
def test_an_output_that_cannot_be_written_is_refused_beforehand(tmp_path, name, cause):
    with pytest.raises(CortecError, match=cause):
        check_output(tmp_path / name, 2**20)


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "t.xlsx"])
def test_a_failure_midway_leaves_no_file(tmp_path, name):
    def batches():
        yield BATCH
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_rows(tmp_path / name, batches())
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("power", [-60, -24, 20, 60])
def test_very_small_and_very_large_numbers_are_written_short_and_read_back(power, tmp_path):
    edges = [float(f"{digits}e{power}") for digits in (0, 3, 7, 11)]
    schema = schema_of(x=ranged("real", *edges))
    column = schema.columns["x"]
    assert column.labels[1] == f"{edges[1]} to under {edges[2]}"
    bins = np.array([[0, 0, 1, 1, 2, 2]], np.uint8)
    batch = typed_batch(schema, bins, {0: np.ravel(column.spans)})
    assert batch[0].to_pylist()[::2] == edges[:-1]
    write_rows(tmp_path / "t.csv", [batch])
    assert codes(tmp_path / "t.csv", schema) == bins.tolist()
