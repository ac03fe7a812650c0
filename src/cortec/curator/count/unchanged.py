"""Noticing files that change while they are being read."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from cortec.errors import CortecError
from cortec.progress import log
from cortec.tables.read.paths import files_of
from cortec.tables.read.source import Source


@contextmanager
def files_unchanged(source: Source) -> Iterator[None]:
    """Refuse a reading in which one of the source's files was written, added or removed."""
    before = _stamps(source)
    try:
        yield
    except CortecError:
        # A half-written file looks malformed, which would be the wrong thing to tell its owner.
        _refuse(before ^ _stamps(source))
        raise
    _refuse(before ^ _stamps(source))


def _refuse(changed: set[tuple[str, int, int, int]]) -> None:
    if changed:
        raise CortecError(
            f"{min(changed)[0]} changed while the table was being read. "
            "Wait until nothing is writing to it, or work on a copy."
        ) from None


def _stamps(source: Source) -> set[tuple[str, int, int, int]]:
    found = file_stats(source.data)
    return {(file, stat.st_ino, stat.st_size, stat.st_mtime_ns) for file, stat in found.items()}


def file_stats(data: object) -> dict[str, os.stat_result]:
    """Of each file that a table is read from. A frame, a URL and a wrong path have none."""
    if not isinstance(data, str | os.PathLike):
        return {}
    # The reader lists the files too. It says what it passes over, and what is wrong with a path.
    log.addFilter(_silent)
    try:
        return {file: os.stat(file) for file in files_of(os.fspath(data))}
    except (CortecError, OSError):
        return {}
    finally:
        log.removeFilter(_silent)


def _silent(record: object) -> bool:
    return False
