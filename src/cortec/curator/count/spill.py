"""Where coded rows wait between passes: in memory, and past a threshold on disk."""

import mmap
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from functools import partial
from operator import attrgetter
from typing import IO, TypeVar

from cortec.errors import CortecError

Ticket = Callable[[], memoryview]
"""Fetches what was put in a `Spill`."""


_Part = TypeVar("_Part")


def gathered(
    parts: Iterable[_Part], size: int, weight: Callable[[_Part], int] = attrgetter("nbytes")
) -> Iterator[list[_Part]]:
    """Groups that weigh about `size`. Each is emptied when the next is asked for."""
    group: list[_Part] = []
    held = 0
    for part in parts:
        group.append(part)
        held += weight(part)
        if held >= size:
            yield group
            group.clear()
            held = 0
    if held:
        yield group


class Spill(AbstractContextManager["Spill"]):
    """The file is readable by its owner alone and has no name, so even a crash leaves nothing."""

    def __init__(self, memory: int) -> None:
        self._room = memory
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()

    def __exit__(self, *error: object) -> None:
        if self._file is not None:
            self._file.close()

    def put(self, content: memoryview) -> Ticket:
        size = content.nbytes
        with self._lock:
            self._room -= size
            if self._room >= 0:
                return lambda: content
            try:
                file = self._file = self._file or tempfile.TemporaryFile(prefix="cortec-")  # noqa: SIM115
                start = file.seek(0, 2)
                file.write(content)
                file.flush()
            except OSError as error:
                raise CortecError(
                    f"Cannot keep the coded rows in {tempfile.gettempdir()}: {error.strerror}. "
                    "Set TMPDIR to a folder with more room."
                ) from None
        return partial(_mapped, file, start, size)


def _mapped(file: IO[bytes], start: int, size: int) -> memoryview:
    """A map spares a copy. Each is of one part, so that memory falls when the part is let go."""
    lead = start % mmap.ALLOCATIONGRANULARITY
    try:
        part = mmap.mmap(file.fileno(), lead + size, access=mmap.ACCESS_READ, offset=start - lead)
    except OSError as error:
        raise CortecError(
            f"Cannot read the coded rows back from {tempfile.gettempdir()}: {error.strerror}. "
            "Allow more memory, or set TMPDIR to a folder on a local disk."
        ) from None
    return memoryview(part)[lead:]
