"""Notes, warnings and progress on standard error."""

import logging
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from cortec.progress import Advance, log, showing

_SECONDS_BETWEEN_LINES = 2.0
_INTERRUPTED = (128 + signal.SIGINT, 128 + signal.SIGTERM)  # exit statuses


class _Notes(logging.Handler):
    spent: object = None

    def emit(self, record: logging.LogRecord) -> None:
        self.spent = getattr(record, "spent", self.spent)
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        # Looked up each time, because a progress bar replaces the stream to print above itself.
        print(prefix + record.getMessage(), file=sys.stderr, flush=True)


@contextmanager
def attached() -> Iterator[None]:
    handler, level = _Notes(), log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        with showing(_bar if sys.stderr.isatty() else _lines):
            yield
    except SystemExit as stop:
        if stop.code in _INTERRUPTED:
            cost = "no privacy budget" if handler.spent is None else handler.spent
            print(f"Interrupted. This command spent {cost}.", file=sys.stderr)
        raise
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


@contextmanager
def _bar(description: str, total: int | None) -> Iterator[Advance]:
    from rich import progress
    from rich.console import Console

    columns = (
        progress.SpinnerColumn(finished_text="+"),
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
    )
    console = Console(stderr=True, soft_wrap=True)
    # A step inside another is hidden: a terminal shows one live bar at a time.
    with progress.Progress(*columns, console=console, redirect_stdout=False) as bar, showing(None):
        task = bar.add_task(description, total=total)
        yield lambda amount: bar.advance(task, amount)
        bar.update(task, total=1, completed=1)


@contextmanager
def _lines(description: str, total: int | None) -> Iterator[Advance]:
    """For a log file or a pipe: a line at the start, and another every few seconds."""
    done, last = 0, time.monotonic()

    def advance(amount: int) -> None:
        nonlocal done, last
        done += amount
        if time.monotonic() - last >= _SECONDS_BETWEEN_LINES:
            last = time.monotonic()
            of_total = "" if total is None else f" of {total:,}"
            print(f"{description}: {done:,}{of_total}", file=sys.stderr, flush=True)

    print(f"{description}...", file=sys.stderr, flush=True)
    with showing(None):
        yield advance
