"""Paying for a result only once, whatever fails. The gate charges the ledger and draws the noise.

This module keeps a copy of the noisy result beside the ledger until it has been delivered. If the
delivery fails, the same purchase later finds that copy, and is not charged again.
"""

import hashlib
import os
import signal
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from types import FrameType

from cortec.curator.ledger import Ledger, Payer
from cortec.errors import CortecError
from cortec.files import PathLike, check_writable, whole_file, write_text
from cortec.privacy.budget import Budget
from cortec.progress import log


class OtherTableError(CortecError):
    def __init__(self, table: str) -> None:
        super().__init__(
            "These rows are not those that the release to extend was made from. Give the very "
            "same table, or make a new release. No budget was spent."
        )
        self.table = table


@dataclass(frozen=True)
class Purchase:
    ledger: Ledger
    payer: Payer
    cost: Budget
    purpose: str
    request: str
    """Digests of everything that determines the result, apart from the table."""
    room: int
    """The most bytes that the result is expected to take."""
    output: PathLike | None = None
    """A new file to deliver it to."""
    table: str | None = None
    """The digest that the rows must have, if this adds to an earlier result."""
    ahead: Budget | None = None
    """The cost of a release that is to follow this discovery, which is charged together with it."""
    prepaid: bool = False
    """Whether this is a release that an earlier discovery paid for as `ahead`."""

    def check(self) -> None:
        """Refuse early what `result` would refuse, before a large table is read."""
        self._check_output()
        if self._undelivered(self.request) is not None:
            return
        if self.prepaid:
            self.ledger.claim(self.payer, self.cost, self.purpose, None)
        else:
            self.ledger.check(self.payer, self.cost + self.ahead if self.ahead else self.cost)

    def charge(self, inputs: str) -> int:
        if self.prepaid:
            return self.ledger.claim(self.payer, self.cost, self.purpose, inputs)
        return self.ledger.charge(self.payer, self.cost, self.purpose, inputs, self.ahead)

    @contextmanager
    def result(self, table: str, buy: Callable[[str], tuple[int, str]]) -> Iterator[str]:
        """The result's text, kept from before or bought now. It is delivered when the block ends.

        `table` is a digest of the rows. `buy` takes the digests to record with its charge, and
        returns that charge's number and the text.
        """
        if self.table not in (None, table):
            raise OtherTableError(table)
        inputs = f"{self.request} {table}"
        with _exclusive(self.ledger):
            self._check_output()  # the previous holder of the lock may have taken the name
            kept = self._undelivered(inputs)
            try:
                if kept is None:
                    kept = self._place(inputs)
                    text = self._buy(inputs, buy, kept)
                else:
                    text = self._collect(inputs, kept)
                if self.output is not None:
                    write_text(self.output, text, overwrite=False)
                yield text
            except BaseException as error:
                if kept is None or not os.path.exists(kept):
                    raise
                note = (
                    f"The result is paid for, and kept as {kept}. The same command delivers it "
                    f"with no new spend{', also under another name' if self.output else ''}."
                )
                if isinstance(error, CortecError):
                    raise CortecError(f"{error} {note}") from None
                log.warning("%s", note)
                raise
            kept.unlink(missing_ok=True)

    def _buy(self, inputs: str, buy: Callable[[str], tuple[int, str]], kept: Path) -> str:
        """Reserve disk space before the charge, so that a full disk cannot lose a paid result."""
        with _signals_held(), ExitStack() as keeping:
            try:
                draft = keeping.enter_context(whole_file(kept))
                draft.chmod(0o600)
                # Random, because a disk that compresses would set no room aside for zeros.
                draft.write_bytes(os.urandom(self.room))
            except OSError as error:
                raise CortecError(
                    f"Cannot set aside {self.room // 1000 + 1:,} kB for the result beside the "
                    f"ledger {self.ledger.path}: {error.strerror}. Make room, or lift the limit "
                    "on file size. No budget was spent."
                ) from None
            number, text = buy(inputs)
            try:
                with keeping.pop_all(), open(draft, "r+b") as file:
                    file.write(text.encode())
                    file.truncate()
            except CortecError as error:  # the delivery may still succeed
                log.warning("No spare copy of the result could be kept. %s", error)
            try:
                self.ledger.record_release(number, digest(text))
            except CortecError as error:
                log.warning("The spend is recorded, but not which result it bought. %s", error)
        return text

    def _collect(self, inputs: str, kept: Path) -> str:
        """Read a kept result, and check it against the digest in the ledger."""
        last = self.ledger.charges(self.payer, self.cost, self.purpose)[inputs]
        text = kept.read_bytes().decode(errors="replace")
        if last.result is None:
            self.ledger.record_release(last.number, digest(text))
        elif last.result != digest(text):
            os.replace(kept, aside := kept.with_suffix(".changed"))
            raise CortecError(
                f"The result that an earlier run paid for has been changed, and is now {aside}. "
                "The same command would spend again. No budget was spent."
            )
        log.info("Delivering the result that an earlier run paid for. No budget was spent.")
        return text

    def _undelivered(self, start: str) -> Path | None:
        """A kept result whose inputs begin with `start`, if the ledger has a charge for it."""
        paid = self.ledger.charges(self.payer, self.cost, self.purpose)
        places = (self._place(inputs) for inputs in paid if inputs.startswith(start))
        return next(filter(os.path.exists, places), None)

    def _place(self, inputs: str) -> Path:
        name = digest(repr((self.payer.account, self.cost, inputs)))[:32]
        return self.ledger.path.with_name(f"{self.purpose}-{name}.kept")

    def _check_output(self) -> None:
        if self.output is not None:
            check_writable(self.output, overwrite=False)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


@contextmanager
def _exclusive(ledger: Ledger) -> Iterator[None]:
    """One purchase at a time. SQLite's lock works on every system, and ends with its process."""
    path = ledger.path.with_suffix(".lock")
    with ExitStack() as stack:
        try:
            db = stack.enter_context(closing(sqlite3.connect(path, 0.2, isolation_level=None)))
            if not _locked(db):
                log.info("Waiting for another spend under the ledger %s to end.", ledger.path)
                while not _locked(db):  # in short waits, since none can be interrupted
                    pass
        except sqlite3.Error as error:
            raise CortecError(
                f"Cannot lock {path}: {error}. Check that you may write there and that its disk "
                "has room. No budget was spent."
            ) from None
        yield


def _locked(db: sqlite3.Connection) -> bool:
    try:
        db.execute("PRAGMA journal_mode = OFF")
        db.execute("BEGIN IMMEDIATE")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorname != "SQLITE_BUSY":
            raise
    return db.in_transaction


@contextmanager
def _signals_held() -> Iterator[None]:
    """Put off a first Ctrl-C or termination until the block ends. A second acts at once."""
    main = threading.current_thread() is threading.main_thread()
    found = {n: signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM) if main}
    usual = {number: handler for number, handler in found.items() if callable(handler)}
    held: list[int] = []

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def hold(number: int, frame: FrameType | None) -> None:
        restore()
        held.append(number)
        # Not through the logger: its stream may be in the middle of a write.
        with suppress(OSError):
            os.write(2, b"\nStopping once the result is safe. Interrupt again to lose it.\n")

    for number in usual:
        signal.signal(number, hold)
    try:
        yield
    finally:
        restore()
    if held:
        signal.raise_signal(held[0])
