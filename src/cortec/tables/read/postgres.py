"""A table or a query of a PostgreSQL database, streamed from one read-only snapshot.

The URL may hold a password. It goes to the driver and nowhere else: no part of it, and nothing
that the driver says about it, is repeated in a message.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import pyarrow as pa

from cortec.errors import CortecError, quoted
from cortec.tables.read.header import column_names
from cortec.tables.read.raw import sliced
from cortec.tables.read.source import Source

_CONNECT_SECONDS = 15
_BATCH_BYTES = 2**23
# Types that the driver hands over as they are. All others are asked for as text, since it would
# give money in cents, an infinite date as a wrong one, and many types as bytes.
_NATIVE = {"smallint", "integer", "bigint", "real", "double precision", "boolean"}
_CASTS = {"money": "::numeric::text", "timestamp with time zone": "::timestamp::text"}
_REFUSALS = {
    "password authentication failed": "the user name or the password is wrong",
    "no password supplied": "it wants a password. Put it in PGPASSWORD or in ~/.pgpass",
    r'database ".*" does not exist': "it has no such database",
    r'role ".*" does not exist': "it has no such user",
    r"pg_hba\.conf": "its pg_hba.conf does not admit this user from this machine",
    "could not translate host name": "the name of the host is unknown",
    "Connection refused|No such file": "no server answers at that host and port",
    "timeout expired": "the server did not answer in time",
    "SSL|certificate": "the encrypted connection could not be set up. See sslmode",
    "starting up|shutting down|too many": "the server is not taking connections now",
}
_FIND_TABLE = """
    SELECT format('%I.%I', nspname, relname)
    FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace,
        LATERAL (VALUES (relname::text, true), (quote_ident(relname), true),
            (nspname || '.' || relname, false), (format('%I.%I', nspname, relname), false)
        ) AS spellings (spelling, bare)
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND spelling IN ($1, lower($1))
        AND (NOT bare OR pg_table_is_visible(c.oid))
    ORDER BY spelling = $1 DESC, bare DESC LIMIT 1
"""


@contextmanager
def open_postgres(source: Source) -> Iterator["_Table"]:
    if (source.table is None) == (source.query is None):
        raise CortecError("A database needs one of --table NAME and --query SQL, and not both.")
    with ExitStack() as handles:
        yield _Table(source, handles)


def _connect(url: str) -> Any:
    try:
        from adbc_driver_postgresql import dbapi
    except ImportError:
        raise CortecError(
            'Reading PostgreSQL needs the postgres extra. Run pip install ".[postgres]" in the '
            "folder that cortec was installed from."
        ) from None
    # The driver would take a piece of such a password for the host, and look it up.
    if re.search(r"[/@].*@", url.partition("://")[2]):
        raise CortecError(
            "The database URL is ambiguous. In a user name or a password, write @ as %40, / as "
            "%2F and % as %25. Better, leave the password out and put it in PGPASSWORD."
        )
    if "connect_timeout=" not in url:
        url += f"{'&' if '?' in url.rpartition('@')[2] else '?'}connect_timeout={_CONNECT_SECONDS}"
    try:
        return dbapi.connect(url, autocommit=True)
    except dbapi.Error as error:
        causes = [cause for sign, cause in _REFUSALS.items() if re.search(sign, str(error))]
    cause = causes[0] if causes else "the URL is malformed, or the server turned it down"
    raise CortecError(
        f"Cannot connect to the database: {cause}. Check the URL, which reads "
        "postgresql://USER@HOST:PORT/DATABASE. psql, given the same URL, says more."
    )


def _close(handle: Any) -> None:
    from adbc_driver_manager import Error

    with suppress(Error):  # the server may be gone
        handle.close()


class _Table:
    def __init__(self, source: Source, handles: ExitStack) -> None:
        """Take the snapshot, and learn the names and types of the columns."""
        self._source, self._handles = source, handles
        self._connection = _connect(str(source.data))
        handles.callback(_close, self._connection)
        self.name = "the query" if source.table is None else f"the table {quoted(source.table)}"
        with self._reading():
            cursor = self._cursor()
            for statement in (
                "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY",
                "SET LOCAL client_encoding = 'UTF8'",
                "SET LOCAL DateStyle = 'ISO'",
            ):
                cursor.adbc_statement.set_sql_query(statement)
                cursor.adbc_statement.execute_update()
            relation = self._relation(cursor)
            cursor = self._cursor()
            cursor.execute(f"SELECT * FROM {relation} AS source LIMIT 0")
            names = cursor.fetch_arrow_table().column_names
            if not names:
                raise CortecError(f"{self.name} has no columns. Check that it is the right one.")
            self.header = column_names(names, len(names), source.columns, None, self.name)
            # Columns go by number, so their names, which may repeat, never enter a query.
            numbered = [f"c{place}" for place in range(len(names))]
            self._rows = f"{relation} AS source ({', '.join(numbered)})"
            # COALESCE turns a domain into the type beneath it.
            kinds = ", ".join(f"pg_typeof(COALESCE({column}, NULL))::text" for column in numbered)
            cursor.execute(f"SELECT {kinds} FROM (SELECT 1) AS one LEFT JOIN {self._rows} ON false")
            self._types = [kind[0].as_py() for kind in cursor.fetch_arrow_table().columns]

    def batches(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        cells = [self._cell(self.header.index(column)) for column in columns]
        with self._reading():
            cursor = self._cursor()
            cursor.adbc_statement.set_options(
                **{"adbc.postgresql.batch_size_hint_bytes": str(_BATCH_BYTES)}
            )
            cursor.execute(f"SELECT {', '.join(cells)} FROM {self._rows}")
            for batch in cursor.fetch_record_batch():
                yield from sliced(batch, columns)

    def _cell(self, place: int) -> str:
        kind = self._types[place]
        cell = f"c{place}" + ("" if kind in _NATIVE else _CASTS.get(kind, "::text"))
        if kind in ("numeric", "money") and self._source.decimal == ",":
            # Among decimal commas, 1.234 would be read as 1234. A whole number loses its zeros
            # first, or else 7 and 7,0 would be two people.
            return f"replace(regexp_replace({cell}, '[.]0+$', ''), '.', ',')"
        return cell

    def _cursor(self) -> Any:
        self._handles.callback(_close, cursor := self._connection.cursor())
        return cursor

    def _relation(self, cursor: Any) -> str:
        if self._source.query is not None:
            # On lines of its own, in case it ends with a comment.
            return "(\n" + self._source.query.strip().rstrip(";") + "\n)"
        cursor.execute(_FIND_TABLE, (self._source.table,))
        found = cursor.fetch_arrow_table().column(0).to_pylist()
        if not found:
            raise CortecError(
                f"The database has no table or view {quoted(self._source.table)}. Check the "
                "name. One outside the search path is written SCHEMA.NAME."
            )
        return str(found[0])

    @contextmanager
    def _reading(self) -> Iterator[None]:
        from adbc_driver_manager import Error

        try:
            yield
        except (Error, pa.ArrowException, OSError) as error:
            said = re.search(r"(?:ERROR|FATAL): +(.*)", str(error))
            if said is None or "terminating connection" in said[1]:
                raise CortecError(
                    f"The connection to the database was lost while reading {self.name}, and "
                    "none of its rows was used. Check that the server is up, and try again."
                ) from None
            raise CortecError(
                f"Cannot read {self.name}. The database says: {quoted(said[1], 300)[1:-1]}. "
                "It must be a table, or one query that only reads, to which this user has access."
            ) from None
