import os
from pathlib import Path

import pyarrow as pa
import pytest

import cortec
from cortec.errors import CortecError
from cortec.schema.model import Schema
from cortec.tables.read.opening import open_table
from cortec.tables.read.source import Source
from tests.command import cortec as command
from tests.command import spawn
from tests.curator.count.conformance import (
    assert_conforms,
    assert_related_conform,
    assert_vectors_conform,
    assert_weights_conform,
    straying_tables,
    table_and_codes,
)
from tests.curator.count.servers import SECRET, running_postgres, wait_until
from tests.invented import family, survey
from tests.records import records

pytestmark = pytest.mark.slow

SCHEMA = """name = "numbers"
privacy.max_rows_per_person = 1
columns.n = { type = "integer", edges = [0, 5, 1000000000] }
"""


@pytest.fixture(scope="module")
def server():
    with running_postgres() as started:
        with started.connect() as connection, connection.cursor() as cursor:
            cursor.adbc_ingest("Odd; table.x", table_and_codes()[0])
        started.run("CREATE TABLE numbers AS SELECT generate_series(1, 900) % 7 AS n")
        yield started


@pytest.fixture
def numbers(tmp_path):
    (tmp_path / "schema.toml").write_text(SCHEMA)
    return tmp_path / "schema.toml"


@pytest.mark.parametrize("person", [False, True])
@pytest.mark.parametrize(
    "what",
    [
        {"table": "Odd; table.x"},
        {"table": 'public."Odd; table.x"'},
        {"query": 'SELECT *, 1 AS n, 2 AS n FROM "Odd; table.x" ORDER BY random();\n'},
    ],
)
def test_postgres_conforms(server, what, person):
    assert_conforms(Source(server.url, **what), person)


def test_related_tables_and_weights_conform(server):
    with server.connect() as connection, connection.cursor() as cursor:
        for name, rows in (family() | {"survey": survey()}).items():
            cursor.adbc_ingest(name, pa.Table.from_pandas(rows, preserve_index=False))
    assert_related_conform({name: Source(server.url, table=name) for name in family()})
    assert_weights_conform(Source(server.url, table="survey"))


def test_vector_sums_conform(server):
    with server.connect() as connection, connection.cursor() as cursor:
        for name, rows in straying_tables().items():
            cursor.adbc_ingest(name, pa.Table.from_pandas(rows, preserve_index=False))
    assert_vectors_conform({name: Source(server.url, table=name) for name in straying_tables()})


def test_three_levels_conform(server):
    with server.connect() as connection, connection.cursor() as cursor:
        for name, rows in records().items():
            cursor.adbc_ingest(name, pa.Table.from_pandas(rows, preserve_index=False))
    tables = {name: Source(server.url, table=name) for name in records()}
    assert_related_conform(tables, nested=True)


def test_each_type_is_read_as_psql_shows_it(server):
    server.run("CREATE TYPE mood AS ENUM ('sad', 'glad')")
    amount = {"type": "real", "edges": [0, 0.7, 2, 200], "nullable": True}
    day = {"type": "date", "edges": ["2020-01-01", "2020-01-02", "2020-01-03", "2021-01-01"]}
    words = {"type": "category", "values": ["sad", "glad"]}
    cases = {
        "1.5::money": (amount, 1),
        "1.234::numeric(9, 3)": (amount, 1),
        "'NaN'::numeric": (amount, 3),
        "0.7::real": (amount, 1),
        "1::smallint": (amount, 1),
        "'2020-01-01 20:00+00'::timestamptz": (day, 1),
        "'2020-01-02 23:59:59.5'::timestamp": (day | {"format": "%d/%m/%Y"}, 1),
        "'infinity'::date": (day | {"nullable": True, "missing": ["infinity"]}, 3),
        "'glad'::mood": (words, 1),
        "'glad'::char(9)": (words, 1),
    }
    declared = Schema.from_dict(
        {
            "name": "types",
            "privacy": {"max_rows_per_person": 1, "person": "id"},
            "columns": {cell: column for cell, (column, _) in cases.items()},
        }
    )
    query = "SELECT gen_random_uuid() AS id, " + ", ".join(f'{c} AS "{c}"' for c in cases)
    tokyo = server.url + "?options=-cTimeZone%3DAsia/Tokyo%20-cDateStyle%3DGerman"
    columns = cortec.check(Source(tokyo, query=query + " -- done"), declared).columns
    bins = {cell: list(column.counts.values()).index(1) for cell, column in columns.items()}
    assert bins == {cell: bin_ for cell, (_, bin_) in cases.items()}


def test_a_decimal_comma_changes_no_typed_number_and_splits_no_person(server):
    server.run("CREATE DOMAIN dose AS numeric(9, 3)", "CREATE DOMAIN ratio AS double precision")
    cells = ["1.234::numeric", "1.234::dose", "1.234::ratio", "1.5::money", "'1,234'::text"]
    declared = Schema.from_dict(
        {
            "name": "commas",
            "privacy": {"max_rows_per_person": 1, "person": "id"},
            "columns": {cell: {"type": "real", "edges": [0, 1.1, 2, 5000]} for cell in cells},
        }
    )
    chosen = ", ".join(f'{cell} AS "{cell}"' for cell in cells)
    query = f"SELECT id, {chosen} FROM (VALUES (7), (7.0)) AS people (id)"
    for column in cortec.check(
        Source(server.url, query=query, decimal=","), declared
    ).columns.values():
        assert list(column.counts.values()) == [0, 1, 0]


def test_a_query_that_fails_on_its_last_row_is_not_taken_for_a_shorter_one(server, numbers):
    query = "SELECT 1 / (9000 - n) AS n FROM generate_series(1, 9000) AS n"
    with pytest.raises(CortecError, match="division by zero"):
        cortec.check(Source(server.url, query=query), numbers)


def test_every_pass_sees_one_snapshot(server):
    server.run("CREATE TABLE growing AS SELECT 1 AS n")
    with open_table(Source(server.url, table="GROWING")) as table:
        for _ in range(2):
            server.run("INSERT INTO growing VALUES (2)")
            assert sum(batch.num_rows for batch in table.batches(["n"])) == 1


def test_a_query_cannot_write(server, numbers):
    server.run("CREATE SEQUENCE tickets")
    with pytest.raises(CortecError, match="read-only transaction"):
        cortec.check(Source(server.url, query="SELECT nextval('tickets') AS n"), numbers)


def test_a_read_can_be_abandoned(server):
    endless = "SELECT generate_series(1, 1000000000000) AS n"
    with open_table(Source(server.url, query=endless)) as table:
        batches = table.batches(["n"])
        assert next(batches).num_rows


@pytest.mark.parametrize(
    ("old", "new", "what", "message"),
    [
        ("%40x", "", "--table=numbers", "password is wrong"),
        ("%40x", "%zz", "--table=numbers", "URL is malformed"),
        ("%40x", "@x", "--table=numbers", "write @ as %40"),
        ("%40x", "/x", "--table=numbers", "/ as %2F"),
        ("/postgres", "/absent", "--table=numbers", "no such database"),
        ("", "", "--table=numbers; DROP TABLE numbers", "no table or view"),
        ("", "", "--query=SELECT oops", 'column "oops" does not exist'),
        ("", "", "--query=SELECT 1 AS n WHERE false", "has no rows"),
        ("", "", "--query=SELECT 'x' AS n", "row 1"),
    ],
)
def test_mistakes_are_explained_without_the_password(server, numbers, old, new, what, message):
    result = command("check", server.url.replace(old, new), what, "--schema", numbers)
    assert result.status == 2
    assert message in result.stderr
    assert SECRET not in result.stderr


def test_the_password_reaches_no_file_and_no_output(server, numbers, tmp_path):
    source = (server.url, "--table", "numbers")
    results = [
        command("run", *source, "--schema", numbers, "--epsilon", 1, "-o", tmp_path / "run"),
        command("init", *source, "--public", "-o", tmp_path / "draft.toml"),
        command("split", *source, "--schema", numbers, "-o", tmp_path / "parts"),
        command("ledger"),
    ]
    assert [result.status for result in results] == [0, 0, 0, 0], results
    assert SECRET not in repr(results) + repr(Source(server.url, table="numbers"))
    for file in (*tmp_path.rglob("*"), *Path(os.environ["CORTEC_HOME"]).rglob("*")):
        assert file.is_dir() or SECRET.encode() not in file.read_bytes()


def test_a_database_stopped_mid_read_gives_no_release_and_spends_nothing(numbers, tmp_path):
    query = (
        "SELECT n, CASE WHEN n = 1500000 THEN pg_sleep(600) END "
        "FROM (SELECT generate_series(1, 4000000) AS n) AS series"
    )
    asleep = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
    output, before = tmp_path / "release.json", command("ledger").stdout
    with running_postgres() as doomed:
        arguments = ("release", doomed.url, "--query", query, "--schema", numbers, "--epsilon", 1)
        process = spawn(*arguments, "-o", output)
        wait_until(lambda: process.poll() is not None or doomed.run(asleep))
    errors = process.communicate()[1]
    assert process.returncode == 2
    assert "connection to the database was lost" in errors
    assert SECRET not in errors
    assert not output.exists()
    assert command("ledger").stdout == before
    assert "no server answers" in command(*arguments, "-o", output).stderr
