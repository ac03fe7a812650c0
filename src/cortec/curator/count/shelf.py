"""Where coded rows wait between passes: in memory, and past a threshold on disk."""

import tempfile
import threading
from collections.abc import Callable
from types import TracebackType
from typing import IO, Self

from cortec.errors import CortecError

Ticket = Callable[[], memoryview]
"""Fetches what was put on a shelf."""


class Shelf:
    """The file is readable by its owner alone and has no name, so even a crash leaves nothing."""

    def __init__(self, memory: int) -> None:
        self._room = memory
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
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

        def fetch() -> memoryview:
            with self._lock:
                file.seek(start)
                return memoryview(file.read(size))

        return fetch
