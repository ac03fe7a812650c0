"""The journal of finished calls, from which an interrupted run carries on.

It is an SQLite file, so a call is recorded whole or not at all, and two runs cannot share it.
It holds bin numbers and token counts: no text from the server, and no key.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from pydantic import NonNegativeInt, ValidationError

from cortec.decode.pool.rejection import Rejection
from cortec.errors import CortecError
from cortec.files import check_writable
from cortec.schema.base import Frozen

_APPLICATION_ID = 0x43544A31  # "CTJ1"


class Call(Frozen):
    number: int
    rows: list[tuple[NonNegativeInt, ...]]
    """The rows that joined the pool."""
    rejected: dict[Rejection, int]
    prompt_tokens: int
    reply_tokens: int
    estimated: bool
    """Whether a count of tokens is our estimate, because the server gave none."""


class Journal:
    def __init__(self, path: Path, database: sqlite3.Connection, run: str) -> None:
        self.path = path
        self._database = database
        self._run = run
        database.execute("PRAGMA locking_mode = EXCLUSIVE")
        database.execute("BEGIN EXCLUSIVE")
        if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
            database.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
            database.execute("CREATE TABLE calls (run TEXT NOT NULL, call TEXT NOT NULL)")
        if database.execute("PRAGMA application_id").fetchone() != (_APPLICATION_ID,):
            raise damaged(path)
        stored = database.execute("SELECT run, call FROM calls ORDER BY rowid").fetchall()
        self.calls = [Call.model_validate_json(call) for _, call in stored]
        if any(other != run for other, _ in stored):
            if any(call.rows for call in self.calls):
                raise CortecError(
                    f"The journal {path} belongs to a run with another release or other settings. "
                    "Repeat that run's command to finish it, delete the journal, or name another "
                    "with --journal."
                )
            # The other run gained no row, perhaps from a wrong model, so its calls can be dropped.
            database.execute("DELETE FROM calls")
            self.calls = []
        database.execute("COMMIT")

    def record(self, call: Call) -> None:
        self._database.execute(
            "INSERT INTO calls VALUES (?, ?)", (self._run, call.model_dump_json())
        )
        self.calls.append(call)


@contextmanager
def open_journal(path: Path, run: str) -> Iterator[Journal]:
    """The journal of the run with the fingerprint `run`. An empty one is not left behind."""
    check_writable(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    journal = None
    try:
        with closing(sqlite3.connect(path, timeout=0, isolation_level=None)) as database:
            journal = Journal(path, database, run)
            yield journal
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise CortecError(f"Another run is using the journal {path}. Let it end.") from None
        raise CortecError(
            f"Cannot keep the journal {path}: {error}. Name another with --journal."
        ) from None
    except (sqlite3.DatabaseError, ValidationError):
        raise damaged(path) from None
    finally:
        if journal and not journal.calls:
            path.unlink(missing_ok=True)


def damaged(path: Path) -> CortecError:
    return CortecError(f"{path} is not a journal, or is damaged. Name another with --journal.")
