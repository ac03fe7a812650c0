import logging
import os
import subprocess
import sys
import tempfile

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import cortec
from cortec.curator.count import local
from cortec.curator.count.engine import open_counter
from cortec.curator.count.spill import Spill
from cortec.errors import CortecError
from cortec.release.model import contents
from cortec.release.noisy import noisy_total
from cortec.schema.model import Schema
from tests.curator.count.conformance import (
    assert_conforms,
    assert_related_conform,
    assert_vectors_conform,
    assert_weights_conform,
    outcome,
    schema,
    straying_tables,
    table_and_codes,
)
from tests.invented import family, survey


@pytest.fixture
def parquet(tmp_path):
    pq.write_table(table_and_codes()[0], tmp_path / "rows.parquet")
    return tmp_path / "rows.parquet"


@pytest.mark.parametrize("person", [False, True])
@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_folder_of_files_conforms(kind, person, tmp_path):
    table = table_and_codes()[0][::-1]
    write = pq.write_table if kind == "parquet" else pyarrow.csv.write_csv
    write(table[:1_000], tmp_path / f"a.{kind}")
    write(table[1_000:], tmp_path / f"b.{kind}")
    assert_conforms(tmp_path, person)


def test_a_table_that_changes_after_it_was_read_changes_no_count(parquet):
    with open_counter(parquet, schema(True)) as counter:
        before = outcome(counter)
        parquet.unlink()
        assert outcome(counter) == before


@pytest.mark.parametrize("name", ["rows.parquet", "more.parquet"])
def test_a_file_written_or_added_during_the_read_is_noticed(name, parquet, monkeypatch):
    read = local.coded_batches

    def disturbed(*arguments):
        yield from read(*arguments)
        pq.write_table(table_and_codes()[0][:10], parquet.with_name(name))

    monkeypatch.setattr(local, "coded_batches", disturbed)
    with pytest.raises(CortecError, match=f"{name} changed while"):
        cortec.check(parquet.parent, schema(False))


def test_spilled_rows_have_no_name_and_one_reader(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with Spill(0) as spill:
        ticket = spill.put(memoryview(b"private"))
        assert ticket() == b"private"
        assert not os.listdir(tmp_path)
        assert os.fstat(spill._file.fileno()).st_mode & 0o077 == 0


def test_a_spill_that_fails_says_where_to_put_it(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    with pytest.raises(CortecError, match="Set TMPDIR"), Spill(0) as spill:
        spill.put(memoryview(b"private"))


def test_500_people_of_100_rows_give_a_noisy_total_near_1000(caplog):
    rng = np.random.default_rng(0)
    table = pa.table({"id": np.arange(50_000) % 500, "x": rng.integers(2, size=50_000)})
    declared = Schema.from_dict(
        {
            "name": "visits",
            "privacy": {"person": "id", "max_rows_per_person": 2},
            "columns": {"x": {"type": "category", "values": [0, 1]}},
        }
    )
    with caplog.at_level(logging.INFO, "cortec"):
        release = cortec.release(table, declared, epsilon=5)
    assert "Left out 49,000 of 50,000 rows" in caplog.text
    # Two cells whose noise has a scale under 4 miss by 100 far less than once in a million runs.
    assert abs(noisy_total(contents(release).tables)[0] - 1_000) < 100


@pytest.mark.parametrize(
    ("data", "settings", "message"),
    [
        (None, {"engine": "flink"}, "Choose local or spark"),
        (None, {"master": "local"}, "Add --engine spark"),
        (pa.table({"x": [1]}), {"engine": "spark"}, "Spark counts files or a Spark frame"),
        ("postgresql://u:hunter2@127.0.0.1/d", {"engine": "spark"}, "leave out --engine spark"),
        ("postgresql://u:hunter2@127.0.0.1/d", {}, "--table NAME and --query SQL"),
    ],
)
def test_settings_that_do_not_fit_together_are_refused(data, settings, message, parquet):
    with pytest.raises(CortecError, match=message) as refusal:
        cortec.check(data or parquet, schema(False), **settings)
    assert "hunter2" not in str(refusal.value)


def test_a_missing_extra_gives_the_command_that_installs_it(parquet, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyspark.sql", None)
    monkeypatch.setitem(sys.modules, "adbc_driver_postgresql", None)
    with pytest.raises(CortecError, match=r'pip install "\.\[spark\]"'):
        cortec.check(parquet, schema(False), engine="spark", master="local")
    with pytest.raises(CortecError, match=r'pip install "\.\[postgres\]"'):
        cortec.check(cortec.Source("postgresql://127.0.0.1/d", table="t"), schema(False))


def test_a_small_table_loads_no_compiler_cluster_or_driver(parquet):
    script = (
        "import sys; from cortec.curator.count.engine import open_counter\n"
        "from cortec.schema.model import Schema\n"
        "with open_counter(sys.argv[1], Schema.model_validate_json(sys.argv[2])) as counter:\n"
        "    counter.count([()])\n"
        "assert not {'numba', 'pandas', 'pyspark', 'adbc_driver_manager'} & set(sys.modules)"
    )
    declared = schema(True).model_dump_json(exclude_defaults=True)
    subprocess.run([sys.executable, "-c", script, parquet, declared], check=True)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_related_and_weighted_files_conform(suffix, tmp_path):
    files = {name: tmp_path / f"{name}.{suffix}" for name in (*family(), "survey")}
    for name, rows in (family() | {"survey": survey()}).items():
        getattr(rows.sample(frac=1), f"to_{suffix}")(files[name], index=False)
    assert_weights_conform(files.pop("survey"))
    assert_related_conform(files)


def test_vector_sums_of_files_conform(tmp_path):
    for name, rows in straying_tables().items():
        rows.to_csv(tmp_path / f"{name}.csv", index=False)
    assert_vectors_conform({file.stem: file for file in tmp_path.iterdir()})
