"""How the library tells its caller what it is doing.

Notes and warnings go to the `cortec` logger. Steps go to whatever display the caller has
installed, and by default nowhere.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import SupportsFloat

Advance = Callable[[int], None]
Display = Callable[[str, int | None], AbstractContextManager[Advance]]

log = logging.getLogger("cortec")
_display: ContextVar[Display | None] = ContextVar("display", default=None)
_report: ContextVar[Callable[[float], None] | None] = ContextVar("report", default=None)


def step(description: str, total: int | None = None) -> AbstractContextManager[Advance]:
    """A stretch of work. Call the value that it yields with each amount done."""
    display = _display.get()
    return display(description, total) if display else nullcontext(lambda amount: None)


@contextmanager
def measured_step(description: str) -> Iterator[None]:
    """A stretch of work of which code at any depth may `report` shares, in hundredths."""
    with step(description, 100) as advance:
        done = 0.0

        def add(share: float) -> None:
            nonlocal done
            before, done = done, min(done + 100 * share, 100)
            advance(int(done) - int(before))

        token = _report.set(add)
        try:
            yield
        finally:
            _report.reset(token)


def report(share: SupportsFloat) -> None:
    """Another share of the enclosing `measured_step` is done."""
    if add := _report.get():
        add(float(share))


@contextmanager
def showing(display: Display | None) -> Iterator[None]:
    """Send the steps inside the block to `display`, or hide them with None."""
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)
