"""Setting up a process of our own, as a library must not."""

import gc
import io
import os
import signal
import sys
from typing import TYPE_CHECKING, TextIO

from cortec.errors import CortecError

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

_M_TOP_PAD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -2, -3, -8  # from glibc's malloc.h


def set_up() -> None:
    # Our matrices are small, and OpenBLAS's threads would spend longer waiting than working.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many objects that live to the end. Searching them for cycles is wasted time.
    gc.set_threshold(1_000_000)
    _tune_memory()
    # Unwinding removes the drafts of unfinished files.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    sys.stdout = _guarded(sys.stdout, essential=True)
    sys.stderr = _guarded(sys.stderr, essential=False)


def _tune_memory() -> None:
    if sys.platform != "linux":
        return
    import ctypes
    import resource

    mallopt = getattr(ctypes.CDLL(None), "mallopt", lambda *_: 0)
    if resource.getrlimit(resource.RLIMIT_AS)[0] == resource.RLIM_INFINITY:
        # NumPy frees and allocates large arrays all the time. Keeping their pages, and not asking
        # the kernel for them again, saves a twentieth of a small run.
        mallopt(_M_TOP_PAD, 2**25)
        mallopt(_M_MMAP_THRESHOLD, 2**25)
    else:
        # `ulimit -v` counts what is only reserved: 1 GB by Arrow, and 64 MB a thread by glibc.
        # Measured on two cores: `run` on Adult peaks at 820 MB of addresses with two arenas, and
        # at 1,050 MB without. Under a cap of 900 MB, it then fails after the spend.
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
        mallopt(_M_ARENA_MAX, 2)


class _Outlet(io.FileIO):
    """A stream whose reader may leave, as `head` does, without ending the job.

    Ending it could lose a release that is paid for, and would look like a failed verdict.
    """

    def __init__(self, descriptor: int, *, essential: bool) -> None:
        super().__init__(descriptor, "w", closefd=False)
        self._essential, self._lost = essential, False

    def write(self, content: "ReadableBuffer", /) -> int:
        if not self._lost:
            try:
                return super().write(content)
            except OSError as error:
                self._lost = True
                if self._essential and not isinstance(error, BrokenPipeError):
                    raise CortecError(
                        f"Cannot write to standard output: {error.strerror}. Send it elsewhere."
                    ) from None
        return memoryview(content).nbytes


def _guarded(stream: TextIO, *, essential: bool) -> TextIO:
    if not isinstance(stream, io.TextIOWrapper):
        return stream
    if stream.isatty():
        stream.reconfigure(errors="backslashreplace")
        return stream
    outlet = io.BufferedWriter(_Outlet(stream.fileno(), essential=essential))
    return io.TextIOWrapper(outlet, stream.encoding, "backslashreplace", line_buffering=True)
