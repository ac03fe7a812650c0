import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import cortec
from cortec.curator.count.memory import CodedCounter
from cortec.tables.code.rows import read_rows
from tests.command import cortec as command
from tests.curator.count.conformance import ROWS, schema, table_and_codes

TABLE, CODES = table_and_codes()


def single(column):
    privacy = {"max_rows_per_person": 1}
    return cortec.Schema.from_dict({"name": "t", "privacy": privacy, "columns": {"x": column}})


@pytest.mark.parametrize("person", [False, True])
def test_files_and_frames_read_back_to_the_same_bins(person, tmp_path):
    frames = cortec.split(TABLE, schema(person), output=tmp_path)
    for parts in (frames, [tmp_path / "train.csv", tmp_path / "test.csv"]):
        codes = np.hstack([read_rows(part, schema(person), person=True).codes for part in parts])
        assert CodedCounter(codes).fingerprint == CodedCounter(CODES).fingerprint


def test_nobody_is_in_both_parts_whatever_the_order_of_rows():
    train, test = cortec.split(TABLE, schema(True), test=0.25)
    assert not set(train["who"]) & set(test["who"])
    assert test["who"].nunique() == round(0.25 * len(TABLE["who"].unique()))
    assert set(cortec.split(TABLE[::-1], schema(True), test=0.25).test["who"]) == set(test["who"])


def test_the_seed_decides_the_split():
    first, again, other = (cortec.split(TABLE, schema(False), seed=k).test for k in (1, 1, 2))
    assert len(first) == ROWS // 5
    assert first.equals(again)
    assert not first.equals(other)


def test_numbers_are_neither_rounded_nor_clamped(tmp_path):
    values = [-7.25, 0.123456789012, 1.234, 1e20]
    declared = single({"type": "real", "edges": [0, 1, 2], "decimals": 1})
    cortec.split(pa.table({"x": values}), declared, output=tmp_path)
    assert sorted(read_rows(tmp_path, declared).numbers[0]) == values


def test_a_32_bit_number_on_an_edge_stays_in_its_bin():
    declared = single({"type": "real", "edges": [0, 0.7, 1]})
    parts = cortec.split(pa.table({"x": np.float32([0.7, 0.7])}), declared)
    assert pd.concat(parts)["x"].tolist() == [0.7, 0.7]


@pytest.mark.parametrize(
    ("rows", "data", "flags", "message"),
    [
        (2, "a.csv", ["--test", "0"], "between 0 and 1"),
        (2, "a.csv", ["--test", "20"], "between 0 and 1"),
        (2, "a.csv", ["--test", "nan"], "between 0 and 1"),
        (1, "a.csv", [], "only one row"),
        (2, "train.csv", [], "also an input"),
        (2, "", [], "Choose a folder outside it"),
    ],
)
def test_a_split_that_cannot_be_made_is_refused(rows, data, flags, message, tmp_path):
    (tmp_path / (data or "a.csv")).write_text("x\n" + "a\n" * rows)
    (tmp_path / "s.toml").write_text(
        'name = "t"\nprivacy.max_rows_per_person = 1\ncolumns.x = {type="category", values=["a"]}'
    )
    result = command(
        "split", tmp_path / data, "--schema", tmp_path / "s.toml", "-o", tmp_path, *flags
    )
    assert result.status == 2
    assert message in result.stderr
    assert not (tmp_path / "test.csv").exists()
