"""How a release scales: whole `cortec release` processes beside a bare DuckDB scan.

    python -m benchmarks.scale --data FOLDER [--only files|postgres|spark] [--against CHECKOUT]

The tables are Adult's rows drawn with replacement, kept in the user's cache folder (about 0.5 GB).
The hundred million rows are ten hard links to the file of ten million, so every figure is for files
in the page cache. PostgreSQL is started on loopback, and Spark runs in local mode. With
--against, another checkout's source releases each file too, in turns with this one's.
"""

import argparse
import os
from functools import partial
from pathlib import Path

from benchmarks.process import CACHE, SCHEMAS, Cost, in_turns, other_checkout, python

ROWS = 10_000_000
FEWER = 2_000_000  # for text and for the database
SCHEMA = SCHEMAS / "adult.toml"
# Heavy work stays out of this process, whose size a child would inherit as its peak memory.
_SQL = "import duckdb, sys; duckdb.sql('SET enable_progress_bar = false;' + sys.argv[1])"
_SCAN = """import duckdb, sys, time
duckdb.sql("SET enable_progress_bar = false")
start = time.perf_counter()
duckdb.execute("SELECT max(hash(COLUMNS(*))) FROM read_parquet(?)", sys.argv[1:]).fetchall()
print(time.perf_counter() - start)"""
_LOAD = """import sys, pyarrow.csv
from adbc_driver_postgresql import dbapi
with dbapi.connect(sys.argv[1], autocommit=True) as connection, connection.cursor() as cursor:
    cursor.adbc_ingest("adult", pyarrow.csv.open_csv(sys.argv[2]))"""


def release(
    name: str,
    rows: int,
    *arguments: object,
    schema: Path = SCHEMA,
    times: int = 1,
    against: Path | None = None,
) -> Cost:
    command = ("release", *arguments, "--schema", schema, "--epsilon", 2, "-o", "release.json")
    ours, *others = in_turns(command, times, against)
    show(name, rows, ours)
    for other in others:
        ratios = f"{ours.seconds / other.seconds:.2f} times the seconds, {ours.cpu / other.cpu:.2f}"
        show("  the other checkout", rows, other, f"  This one takes {ratios} times the CPU.")
    return ours


def show(name: str, rows: int, cost: Cost, note: str = "") -> None:
    print(
        f"{name:<34}{rows:>12,}{cost.seconds:>9.2f}{cost.cpu:>8.1f}{cost.megabytes:>9,.0f}"
        f"{rows / cost.seconds:>12,.0f}{note}",
        flush=True,
    )


def generate(adult: Path, cache: Path) -> None:
    (cache / "hundred").mkdir(parents=True, exist_ok=True)
    people = f", hash(i, 1) % {ROWS // 4} AS person"
    for name, rows, extra in (
        ("ten.parquet", ROWS, ""),
        ("people.parquet", ROWS, people),
        ("two.csv", FEWER, ""),
        ("tiny.parquet", 10_000, ""),
    ):
        if not (cache / name).exists():
            draft = cache / f"draft-{name}"
            python(
                "-c",
                _SQL,
                f"CREATE TABLE adult AS SELECT *, row_number() OVER () - 1 AS n FROM '{adult}';"
                f"COPY (SELECT adult.* EXCLUDE (n){extra} FROM (SELECT i, (hash(i) % (SELECT "
                f"count(*) FROM adult))::BIGINT AS n FROM range({rows}) AS draws (i)) JOIN adult "
                f"USING (n)) TO '{draft}'",
            )
            draft.rename(cache / name)
    for part in range(10):
        if not (link := cache / "hundred" / f"{part}.parquet").exists():
            link.hardlink_to(cache / "ten.parquet")
    limited = 'max_rows_per_person = 2\nperson = "person"'
    (cache / "people.toml").write_text(
        SCHEMA.read_text().replace("max_rows_per_person = 1", limited)
    )


def files(cache: Path, against: Path | None) -> None:
    timed = partial(release, against=against)
    scans = [python("-c", _SCAN, cache / "ten.parquet") for _ in range(3)]
    query, scan = min(float(scan.output) for scan in scans), min(scans)
    timed("Parquet", 10_000, cache / "tiny.parquet", times=2)
    ten = timed("Parquet", ROWS, cache / "ten.parquet", times=3)
    hundred = timed("Parquet, ten files", 10 * ROWS, cache / "hundred")
    timed("Parquet, 2 rows a person", ROWS, cache / "people.parquet", schema=cache / "people.toml")
    timed("CSV", FEWER, cache / "two.csv")
    print(
        f"\nBare scan of ten million: {query:.2f} s for the query, {scan.seconds:.2f} s and "
        f"{scan.cpu:.1f} CPU s as a process.\nRelease over scan: {ten.seconds / query:.1f} times "
        f"the query, {ten.seconds / scan.seconds:.1f} times the process, "
        f"{ten.cpu / scan.cpu:.1f} times its CPU.\nA hundred million over ten: "
        f"{hundred.seconds / ten.seconds:.1f} times, {hundred.cpu / ten.cpu:.1f} times the CPU.\n"
        f"A billion rows at that rate: {hundred.seconds / 6:.1f} minutes.\n"
    )


def postgres(cache: Path) -> None:
    from tests.curator.count.servers import running_postgres

    with running_postgres() as server:
        python("-c", _LOAD, server.url, cache / "two.csv")
        release("PostgreSQL (client's CPU, memory)", FEWER, server.url, "--table", "adult")


def spark(cache: Path) -> None:
    cluster = ("--engine", "spark", "--master", "local[*]")
    release("Spark (driver's CPU, memory)", 10_000, cache / "tiny.parquet", *cluster)
    release("Spark, ten files", 10 * ROWS, cache / "hundred", *cluster)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True, help="holds adult.csv.gz")
    parser.add_argument("--only", choices=("files", "spark", "postgres"))
    parser.add_argument(
        "--against", type=other_checkout, metavar="CHECKOUT", help="time its src on files"
    )
    arguments = parser.parse_args()
    parts = {
        "files": partial(files, against=arguments.against),
        "spark": spark,
        "postgres": postgres,
    }
    cache = CACHE / "scale"
    generate(arguments.data.resolve() / "adult.csv.gz", cache)
    print(f"{os.cpu_count()} cores")
    print(f"{'':<34}{'rows':>12}{'seconds':>9}{'CPU s':>8}{'peak MB':>9}{'rows/s':>12}")
    for name, part in parts.items():
        if arguments.only in (None, name):
            part(cache)


if __name__ == "__main__":
    main()
