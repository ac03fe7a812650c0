import json
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from datetime import datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import cortec
from cortec.curator.count import spark_tasks
from cortec.curator.count.engine import open_counter
from cortec.curator.count.spark_session import configured, open_session
from cortec.errors import CortecError
from cortec.schema.model import Schema
from tests.command import cortec as command
from tests.command import spawn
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
from tests.curator.count.servers import free_port, need, wait_until
from tests.invented import BUSIEST, family, family_schema, survey
from tests.records import records, records_schema

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:PySpark does not yet")]

SCHEMA = """name = "parts"
privacy.max_rows_per_person = 1
columns.code = { type = "category", values = ["007", "7"], other = "7", nullable = true }
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A standalone master and two workers on loopback. Gives its URL and the workers."""
    import pyspark

    need(shutil.which("java"), "Java")
    folder, port = tmp_path_factory.mktemp("spark"), free_port()
    url = f"spark://127.0.0.1:{port}"
    with pytest.MonkeyPatch.context() as patch, ExitStack() as stack:
        for name, value in {
            "SPARK_HOME": os.path.dirname(pyspark.__file__),
            "SPARK_LOCAL_IP": "127.0.0.1",
            "SPARK_LOCAL_HOSTNAME": "127.0.0.1",
            "SPARK_LOCAL_DIRS": str(folder),
            "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false",
            "PYSPARK_PYTHON": sys.executable,
            # Short-lived JVMs on few cores gain nothing from the optimising compiler.
            "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1",
        }.items():
            patch.setenv(name, value)

        def start(name, kind, *arguments):
            launcher = Path(os.environ["SPARK_HOME"], "bin", "spark-class")
            where = ["--host", "127.0.0.1", "--webui-port", str(free_port())]
            process = subprocess.Popen(
                [launcher, f"org.apache.spark.deploy.{kind}", *where, *map(str, arguments)],
                stdout=stack.enter_context(open(folder / f"{name}.log", "w")),
                stderr=subprocess.STDOUT,
                env=os.environ | {"WORKER_NAME": name},
                start_new_session=True,
            )
            stack.callback(kill, process)
            return process

        start("master", "master.Master", "--port", port)
        size = ("--cores", 2, "--memory", "2g")
        workers = {n: start(n, "worker.Worker", *size, "-d", folder / n, url) for n in "ab"}
        wait_until(lambda: (folder / "master.log").read_text().count("Registering worker") >= 2)
        yield url, workers


def kill(process):
    """End a daemon with the executors that it started."""
    if process.returncode is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.fixture(scope="module")
def spark(cluster):
    from pyspark.sql import SparkSession

    settings = {
        "spark.cores.max": 2,
        "spark.executor.cores": 1,
        "spark.executor.memory": "600m",
        "spark.scheduler.minRegisteredResourcesRatio": 1,
        "spark.locality.wait": 0,
        "spark.shuffle.io.maxRetries": 0,
        "spark.ui.enabled": "false",
        # Far less than the rows of the largest table here.
        "spark.driver.maxResultSize": "1m",
    }
    session = SparkSession.builder.master(cluster[0]).config(map=settings).getOrCreate()
    yield session
    session.stop()


@pytest.fixture
def folder(tmp_path):
    table = table_and_codes()[0]
    (tmp_path / "rows").mkdir()
    for part in range(3):
        pq.write_table(table.slice(2_000 * part, 2_000), tmp_path / "rows" / f"{part}.parquet")
    return tmp_path / "rows"


def test_the_command_counts_on_the_cluster(cluster, tmp_path):
    for code in ("007", "7"):
        (tmp_path / "rows" / f"code={code}").mkdir(parents=True)
        (tmp_path / "rows" / f"code={code}" / "a[1].csv").write_text("n\n" + "1\n" * len(code))
    (tmp_path / "schema.toml").write_text(SCHEMA)
    arguments = ("check", "rows", "--schema", "schema.toml", "--json", "--engine", "spark")
    result, errors = spawn(*arguments, "--master", cluster[0], cwd=tmp_path).communicate()
    assert result, errors
    assert json.loads(result)["columns"]["code"]["counts"] == {"007": 3, "7": 1, "(missing)": 0}


def test_an_absent_master_is_refused_at_once(folder, tmp_path):
    (tmp_path / "schema.toml").write_text(SCHEMA)
    arguments = ("check", folder, "--schema", tmp_path / "schema.toml", "--engine", "spark")
    process = spawn(*arguments, "--master", f"spark://127.0.0.1:{free_port()}")
    assert "No Spark master answers" in process.communicate()[1]


def test_a_spark_frame_conforms(spark):
    assert_conforms(spark.createDataFrame(table_and_codes()[0]).repartition(3), person=True)


def test_parquet_that_spark_reads_conforms(spark, folder):
    assert_conforms(folder.as_uri(), person=False, engine="spark")


def test_the_callers_settings_change_no_cell_of_parquet_and_are_kept(spark, tmp_path):
    (tmp_path / "rows" / "code=007").mkdir(parents=True)
    moments = pa.array([datetime(2020, 1, 1, 20)], pa.timestamp("us", "UTC"))
    pq.write_table(pa.table({"day": moments}), tmp_path / "rows" / "code=007" / "0.parquet")
    declared = tmp_path / "schema.toml"
    declared.write_text(
        SCHEMA + 'columns.day = { type = "date", edges = [2020-01-01, 2020-01-02, 2020-01-03] }'
    )
    with configured(spark, {"spark.sql.session.timeZone": "Asia/Tokyo"}):
        before = spark.conf.getAll
        counted = cortec.check((tmp_path / "rows").as_uri(), declared, engine="spark")
        assert spark.conf.getAll == before
    assert counted.columns == cortec.check(tmp_path / "rows", declared).columns


@pytest.mark.parametrize("inner", ["older", "year=2020"])
def test_files_that_spark_would_skip_stop_the_count(spark, folder, inner):
    (folder / inner).mkdir()
    (folder / "0.parquet").rename(folder / inner / "0.parquet")
    with pytest.raises(CortecError, match="would skip some of the files"):
        cortec.check(folder.as_uri(), schema(False), engine="spark")


def test_a_corrupt_file_stops_the_count_on_a_cluster_that_ignores_them(spark, folder):
    (folder / "1.parquet").write_text("cut short")
    with (
        configured(spark, {"spark.sql.files.ignoreCorruptFiles": "true"}),
        pytest.raises(CortecError, match="Spark failed"),
    ):
        cortec.check(folder.as_uri(), schema(False), engine="spark")


def test_the_callers_session_is_found_from_another_thread_and_left_running(spark, cluster):
    def borrow():
        with open_session(cluster[0]) as session:
            return session.sparkContext

    with ThreadPoolExecutor() as pool:
        assert pool.submit(borrow).result() is spark.sparkContext
    assert spark.range(1).count() == 1


def test_related_tables_and_weights_conform(spark, tmp_path):
    tables = {name: spark.createDataFrame(rows).repartition(2) for name, rows in family().items()}
    family()["pets"].to_csv(tmp_path / "pets.csv", index=False)
    assert_related_conform(tables | {"pets": tmp_path / "pets.csv"})
    assert_weights_conform(spark.createDataFrame(survey()))


def test_three_levels_conform_and_a_shared_key_stops_the_job(spark, tmp_path):
    tables = {name: spark.createDataFrame(rows).repartition(2) for name, rows in records().items()}
    records()["drugs"].to_csv(tmp_path / "drugs.csv", index=False)
    assert_related_conform(tables | {"drugs": tmp_path / "drugs.csv"}, nested=True)
    stays = records()["stays"]
    stays.loc[stays.id == 5, "stay"] = stays.stay[stays.id == BUSIEST].iloc[0]
    with pytest.raises(cortec.CortecError, match="belongs to several people"):
        cortec.check(tables | {"stays": spark.createDataFrame(stays)}, records_schema())


def test_vector_sums_conform(spark):
    tables = straying_tables().items()
    assert_vectors_conform({n: spark.createDataFrame(rows).repartition(2) for n, rows in tables})


def test_a_table_beneath_may_be_empty(spark):
    tables = {name: spark.createDataFrame(rows) for name, rows in family(50).items()}
    found = cortec.check(tables | {"pets": tables["pets"].limit(0)}, family_schema())
    assert (found.rows_counted, found.related["pets"].rows_counted) == (50, 0)


def test_text_files_conform(spark, tmp_path):
    table = table_and_codes()[0]
    pyarrow.csv.write_csv(table[:999], tmp_path / "a.csv")
    pyarrow.csv.write_csv(table[999:], tmp_path / "b.csv")
    assert_conforms(tmp_path / "*.csv", person=True, engine="spark")


def test_a_release_is_made_without_rows_on_the_driver(spark):
    frame = spark.range(0, 3_000_000, 1, 2).selectExpr(
        "pmod(hash(id), 200) AS n", "timestamp'2020-01-01 20:00:00Z' AS day"
    )
    columns = {
        "n": {"type": "integer", "edges": list(range(201))},
        "day": {"type": "date", "edges": ["2020-01-01", "2020-01-02", "2020-01-03"]},
    }
    privacy = {"max_rows_per_person": 1}
    declared = Schema.from_dict({"name": "big", "privacy": privacy, "columns": columns})
    spark.conf.set("spark.sql.session.timeZone", "Asia/Tokyo")
    release = cortec.release(frame, declared, epsilon=1)
    assert cortec.verify(release).valid
    assert (cortec.decode(release, n=100)["day"] >= "2020-01-02").all()


def test_bad_cells_and_bad_files_are_reported_as_on_one_machine(spark, folder, tmp_path):
    (tmp_path / "schema.toml").write_text(SCHEMA.replace('other = "7", ', ""))
    arguments = ("check", folder, "--schema", tmp_path / "schema.toml")
    local, remote = command(*arguments), command(*arguments, "--engine", "spark")
    assert local.status == remote.status == 2
    assert local.stderr.partition("Error")[2] == remote.stderr.partition("Error")[2]
    (folder / "1.parquet").write_text("cut short")
    assert "1.parquet as Parquet" in command(*arguments, "--engine", "spark").stderr
    with pytest.raises(CortecError, match=r"Spark failed: .*does not exist"):
        cortec.check((tmp_path / "absent").as_uri(), schema(False), engine="spark")


def test_data_that_changes_between_passes_is_noticed(spark, folder):
    with open_counter(folder, schema(False), engine="spark") as counter:
        # As many rows as before, so that only their content tells.
        shutil.copy(folder / "0.parquet", folder / "1.parquet")
        spark.catalog.clearCache()
        with pytest.raises(CortecError, match="changed between two passes"):
            counter.count([()])


def test_a_worker_killed_mid_count_gives_the_same_counts(spark, cluster, folder, monkeypatch):
    marker = str(folder.with_name("stalled"))

    def stalling(*arguments):
        """The first task to count its rows says where it runs, and waits there to be killed."""
        import time

        from cortec.curator.count.spark_tasks import count_cells

        yield from count_cells(*arguments)
        with suppress(FileExistsError):
            os.symlink(os.environ["WORKER_NAME"], marker)
            while not os.path.exists(marker + ".done"):
                time.sleep(0.1)

    def strike():
        try:
            wait_until(lambda: os.path.islink(marker))
            kill(cluster[1][os.readlink(marker)])
        finally:
            Path(marker + ".done").touch()

    with open_counter(folder, schema(True)) as counter:
        expected = outcome(counter)
    with (
        open_counter(folder, schema(True), engine="spark") as counter,
        ThreadPoolExecutor() as pool,
    ):
        monkeypatch.setattr(spark_tasks, "count_cells", stalling)
        struck = pool.submit(strike)
        assert outcome(counter) == expected
        struck.result()
