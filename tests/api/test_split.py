from collections import Counter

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


def is_near(count, trials, chance):
    return abs(count - trials * chance) < 4 * (trials * chance * (1 - chance)) ** 0.5


def visits(**privacy):
    columns = {
        "ward": {"type": "category", "values": ["a", "=b"]},
        "days": {"type": "integer", "edges": [0, 5, 10], "nullable": True},
    }
    privacy = {"max_rows_per_person": 3, **privacy}
    return cortec.Schema.from_dict({"name": "t", "privacy": privacy, "columns": columns})


def written(rows, declared, folder, seed=0):
    """The lines of each file, and the types of each frame."""
    table = pa.table(dict(zip(("who", "ward", "days"), zip(*rows, strict=True), strict=True)))
    frames = cortec.split(table, declared, test=0.4, seed=seed, output=folder)
    lines = [Counter((folder / f"{n}.csv").read_text().splitlines()) for n in ("train", "test")]
    return lines, [frame.dtypes.tolist() for frame in frames]


@pytest.mark.parametrize("privacy", [{}, {"person": "who"}])
@pytest.mark.parametrize("seed", range(6))
def test_removing_or_altering_a_person_leaves_everyone_else_as_they_were(privacy, seed, tmp_path):
    rng = np.random.default_rng(seed)

    def row(who, days=("0", "1", "7", "8")):
        return who, str(rng.choice(["a", "=b"])), str(rng.choice(days))

    others = [row(f"={rng.integers(25)}") for _ in range(60)]
    without, types = written(others, visits(**privacy), tmp_path, seed)
    for number in rng.integers(25, size=3):
        rows = list(others)
        for _ in range(3):
            rows.insert(rng.integers(len(rows)), row(f"'={number}", ("", "1", "7", "9")))
        (train, test), their_types = written(rows, visits(**privacy), tmp_path, seed)
        assert train >= without[0]
        assert test >= without[1]
        assert train.total() + test.total() == 2 + len(rows)
        assert their_types == types


def test_identifiers_that_look_like_formulas_keep_one_spelling_each(tmp_path):
    rows = [(f"{quotes}={n}", "a", "1") for n in range(20) for quotes in ("", "'", "''")]
    (train, test), _ = written(rows, visits(person="who"), tmp_path)
    assert set(train + test) - {"ward,days,who"} == {f"a,1,'{who}" for who, _, _ in rows}


def test_identical_rows_fall_on_both_sides_however_they_are_batched(monkeypatch):
    declared = single({"type": "category", "values": ["a", "b"]})
    table = pa.table({"x": ["a", "b"] * 500})
    test = cortec.split(table, declared).test
    assert all(is_near(count, 500, 0.2) for count in test["x"].value_counts())
    monkeypatch.setattr("cortec.tables.read.raw.BATCH_ROWS", 70)
    monkeypatch.setattr("cortec.assess.parts._MEMORY_BYTES", 0)
    monkeypatch.setattr("cortec.curator.count.people._HELD_BYTES", 1)
    assert cortec.split(table, declared).test.equals(test)


def test_several_rows_a_person_with_nobody_named_get_a_warning(tmp_path, caplog):
    written([("p", "a", "1")] * 50, visits(), tmp_path)
    assert "one person can be in both parts" in caplog.text


def test_an_empty_part_gets_a_warning_and_its_header(tmp_path, caplog):
    lines, _ = written([("p", "a", "1")] * 2, visits(person="who"), tmp_path)
    assert Counter(["ward,days,who"]) in lines
    assert "Every row fell on one side" in caplog.text


@pytest.mark.parametrize("person", [False, True])
def test_files_and_frames_read_back_to_the_same_bins(person, tmp_path):
    frames = cortec.split(TABLE, schema(person), output=tmp_path)
    for parts in (frames, [tmp_path / "train.csv", tmp_path / "test.csv"]):
        codes = np.hstack([read_rows(part, schema(person), person=True).codes for part in parts])
        assert CodedCounter(codes).fingerprint == CodedCounter(CODES).fingerprint


def test_nobody_is_in_both_parts_whatever_the_order_of_rows():
    train, test = cortec.split(TABLE, schema(True), test=0.25)
    assert not set(train["who"]) & set(test["who"])
    assert is_near(test["who"].nunique(), len(TABLE["who"].unique()), 0.25)
    assert set(cortec.split(TABLE[::-1], schema(True), test=0.25).test["who"]) == set(test["who"])


def test_the_seed_decides_the_split():
    first, again, other = (cortec.split(TABLE, schema(False), seed=k).test for k in (1, 1, 2))
    assert is_near(len(first), ROWS, 0.2)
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
