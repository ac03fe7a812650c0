"""The ledger: every spend on each group of people, and the cap on their total.

It stays inside the institution. It holds fingerprints of private tables, so only its owner may
read it.
"""

import os
import re
import sqlite3
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from fractions import Fraction
from pathlib import Path

from platformdirs import user_data_path

from cortec.errors import CortecError, quoted
from cortec.files import NameTakenError, whole_file
from cortec.limits import MAX_EPSILON
from cortec.privacy.budget import Budget, exact
from cortec.progress import log
from cortec.release.guarantee import discovery_cost
from cortec.schema.model import Schema

LEDGER_VERSION = 1

# Amounts are stored as text, such as "1/10", so that they stay exact.
_TABLES = (
    "CREATE TABLE accounts (name TEXT PRIMARY KEY, budget TEXT, delta_budget TEXT)",
    """CREATE TABLE spends (
        id INTEGER PRIMARY KEY, account TEXT NOT NULL REFERENCES accounts, time TEXT NOT NULL,
        purpose TEXT NOT NULL, epsilon TEXT NOT NULL, delta TEXT NOT NULL,
        inputs TEXT, release TEXT)""",
    f"PRAGMA user_version = {LEDGER_VERSION}",
)
# A missing table or column gives SQLITE_ERROR.
_SIGNS_OF_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")


class NotPrepaidError(CortecError):
    def __init__(self, account: str) -> None:
        super().__init__(
            f"Account {quoted(account)} has no release left that was paid for together with this "
            "schema. If you changed its `name` or `account`, change it back. To spend again, name "
            "it with --schema, or choose another folder. No budget was spent."
        )


@dataclass(frozen=True)
class Spend:
    time: str
    purpose: str
    epsilon: float
    delta: float


@dataclass(frozen=True)
class Account:
    """What has been spent on one group of people, and the caps on it."""

    name: str
    epsilon: float
    delta: float
    budget: float | None
    delta_budget: float | None
    spends: tuple[Spend, ...]


@dataclass(frozen=True)
class Charge:
    number: int
    result: str | None
    """A digest of the result that it paid for, once that is known."""


@dataclass(frozen=True)
class Payer:
    """An account, with the caps that a schema asks for."""

    account: str
    budget: float | None = None
    delta_budget: float | None = None
    discovery: Budget | None = None
    """What discovering the schema cost. It concerns the same people, so this account owes it
    too."""
    schema_name: str | None = None
    """The account that discovery was charged to, unless the schema was renamed since."""

    @classmethod
    def of(cls, schema: Schema) -> "Payer":
        privacy, cost = schema.privacy, discovery_cost(schema)
        account, discovery = privacy.account or schema.name, cost if cost.epsilon else None
        return cls(account, privacy.budget, privacy.delta_budget, discovery, schema.name)


@dataclass(frozen=True)
class Ledger:
    path: Path

    @classmethod
    def default(cls) -> "Ledger":
        home = os.environ.get("CORTEC_HOME") or user_data_path("cortec", appauthor=False)
        return cls(Path(home).expanduser().absolute() / "ledger.sqlite")

    def check(self, payer: Payer, cost: Budget) -> None:
        """Refuse early what `charge` would refuse, before a large table is read."""
        with self._transaction() as db:
            self._admit(db, payer, cost)

    def charge(
        self,
        payer: Payer,
        cost: Budget,
        purpose: str,
        inputs: str | None = None,
        ahead: Budget | None = None,
    ) -> int:
        """Record a spend and return its number, or refuse. Call this before drawing any noise.

        `inputs` are digests of the schema, the settings and the table, in that order. `ahead` is a
        second cost that is prepaid now, and that one later release may `claim`.
        """
        whole = cost + ahead if ahead else cost
        with self._transaction() as db:
            total, caps = self._admit(db, payer, whole)
            pairs = zip(caps, _caps(db, payer.account), strict=True)
            if any(old is not None and new != old for new, old in pairs):
                log.warning("This schema lowers the cap of account %s.", quoted(payer.account))
            _store_caps(db, payer.account, caps)
            for owed, found_in in _owed(db, payer):
                _record(db, payer.account, owed, "init", found_in)
                log.info(
                    "Discovering the schema %s cost %s, which now counts in account %s too.",
                    *(quoted(payer.schema_name), owed, quoted(payer.account)),
                )
            number = _record(db, payer.account, cost, purpose, inputs)
            if ahead:
                _record(db, payer.account, ahead, "prepaid", None)
            _warn_of_other_accounts(db, payer.account, inputs)
        of_cap = "" if caps[0] is None else f" of a budget of {float(caps[0]):g}"
        log.info(
            "Spent %s. Account %s has now spent %s%s. Ledger: %s",
            *(whole, quoted(payer.account), total, of_cap, self.path),
            extra={"spent": whole},
        )
        return number

    def claim(self, payer: Payer, cost: Budget, purpose: str, inputs: str | None) -> int:
        """Use the charge that was prepaid with the payer's discovery, or refuse.

        Returns its number. Without `inputs`, this only checks that there is one.
        """
        discovery = payer.discovery or Budget(Fraction(0))
        amounts = (cost.epsilon, cost.delta, discovery.epsilon, discovery.delta)
        with self._transaction() as db:
            row = db.execute(
                "SELECT own.id FROM spends own JOIN spends init ON init.id = own.id - 1 WHERE"
                " (own.account, own.purpose, own.epsilon, own.delta, init.epsilon, init.delta)"
                " = (?, 'prepaid', ?, ?, ?, ?) ORDER BY own.id DESC",
                (payer.account, *map(str, amounts)),
            ).fetchone()
            if row is None:
                raise NotPrepaidError(payer.account)
            _store_caps(db, payer.account, self._admit(db, payer, Budget(Fraction(0)))[1])
            if inputs is not None:
                query = "UPDATE spends SET purpose = ?, inputs = ? WHERE id = ?"
                db.execute(query, (purpose, inputs, row[0]))
        return int(row[0])

    def charges(self, payer: Payer, cost: Budget, purpose: str) -> dict[str, Charge]:
        """The latest spend of this cost and purpose, for each `inputs` that has had one."""
        with self._transaction() as db:
            rows = db.execute(
                "SELECT inputs, id, release FROM spends WHERE inputs IS NOT NULL AND "
                "(account, epsilon, delta, purpose) = (?, ?, ?, ?) ORDER BY id",
                (payer.account, str(cost.epsilon), str(cost.delta), purpose),
            )
            return {str(inputs): Charge(number, result) for inputs, number, result in rows}

    def record_release(self, spend: int, digest: str) -> None:
        with self._transaction() as db:
            db.execute("UPDATE spends SET release = ? WHERE id = ?", (digest, spend))

    def inputs_of(self, digest: str) -> str | None:
        """The digest of what a release was made from, if it was made under this ledger."""
        with self._transaction() as db:
            query = "SELECT inputs FROM spends WHERE release = ? ORDER BY id DESC"
            row = db.execute(query, (digest,)).fetchone()
        return None if row is None else str(row[0])

    def set_caps(self, payer: Payer) -> None:
        """Change an account's caps explicitly. This is the only way to raise one."""
        with self._transaction() as db:
            if not db.execute("SELECT 1 FROM accounts WHERE name = ?", (payer.account,)).fetchone():
                log.info("Opened the new account %s.", quoted(payer.account))
            pairs = zip(_asked(payer), _caps(db, payer.account), strict=True)
            _store_caps(db, payer.account, [old if new is None else new for new, old in pairs])

    def accounts(self) -> tuple[Account, ...]:
        if not self.path.exists():
            return ()
        with self._transaction() as db:
            names = [name for (name,) in db.execute("SELECT name FROM accounts ORDER BY name")]
            return tuple(_account(db, name) for name in names)

    def _admit(
        self, db: sqlite3.Connection, payer: Payer, cost: Budget
    ) -> tuple[Budget, list[Fraction | None]]:
        """The account's total and caps after this cost. Raises if it would pass or raise a cap."""
        name = quoted(payer.account)
        spent, owed = _spent(db, payer.account), _owed(db, payer)
        spent = sum((discovery for discovery, _ in owed), spent)
        total, counting = spent + cost, " with this schema's discovery" if owed else ""
        caps = []
        for key, asked, kept, amount in zip(
            ("budget", "delta_budget"),
            _asked(payer),
            _caps(db, payer.account),
            (total.epsilon, total.delta),
            strict=True,
        ):
            if asked is not None and kept is not None and asked > kept:
                raise CortecError(
                    f"privacy.{key} is {float(asked):g}, but the ledger caps account {name} at "
                    f"{float(kept):g}. To raise the cap on purpose, run `cortec ledger --account "
                    f"NAME --{key.replace('_', '-')} {float(asked):g}`. No budget was spent."
                )
            cap = kept if asked is None else asked
            if cap is not None and amount > cap:
                raise CortecError(
                    f"Account {name} has spent {spent}{counting}, and {cost} more would pass its "
                    f"{key} of {float(cap):g}. Decode an earlier release again, which is free, or "
                    f"ask for less. No budget was spent. Ledger: {self.path}"
                )
            caps.append(cap)
        return total, caps

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            if not self.path.exists():
                self._create()
            with closing(sqlite3.connect(self.path, timeout=60, isolation_level=None)) as db:
                db.execute("PRAGMA synchronous = EXTRA")
                # The write lock is taken before the total is read, so two spends cannot interleave.
                db.execute("BEGIN IMMEDIATE")
                if _pragma(db, "user_version") > LEDGER_VERSION:
                    raise CortecError(
                        f"The ledger {self.path} was written by a newer cortec. Upgrade cortec."
                    )
                if (damage := _damage(db, self.path.stat().st_size)) is not None:
                    raise self._damaged(damage)
                yield db
                db.execute("COMMIT")
        except (OSError, sqlite3.Error) as error:
            if getattr(error, "sqlite_errorname", None) in _SIGNS_OF_DAMAGE:
                raise self._damaged(str(error)) from None
            raise CortecError(
                f"Cannot use the ledger {self.path}: {error}. Check that you may write there and "
                "that its disk has room, or set CORTEC_HOME to the folder that holds yours."
            ) from None

    def _create(self) -> None:
        """The file gets its name only once it is complete, so an empty ledger is a damaged one."""
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with suppress(NameTakenError), whole_file(self.path, overwrite=False) as draft:
            draft.chmod(0o600)
            with closing(sqlite3.connect(":memory:")) as db:
                for statement in _TABLES:
                    db.execute(statement)
                draft.write_bytes(db.serialize())

    def _damaged(self, damage: str) -> CortecError:
        return CortecError(
            f"Cannot use the ledger {self.path}, which is damaged: {damage}. Nothing can be spent "
            "until you restore it from a backup. Without one, move it aside and cap each account "
            "at what it has left, with `cortec ledger --account NAME --budget E`."
        )


def _owed(db: sqlite3.Connection, payer: Payer) -> list[tuple[Budget, str | None]]:
    """The cost and inputs of each discovery that the payer's account does not count yet.

    A schema records only what its discovery cost, so every discovery of that cost under its name is
    owed. If the schema was renamed or came from another machine, one with unknown inputs is owed.
    """
    if (cost := payer.discovery) is None:
        return []
    under_name, counted = (
        Counter(
            inputs
            for (inputs,) in db.execute(
                "SELECT inputs FROM spends"
                " WHERE (account, purpose, epsilon, delta) = (?, 'init', ?, ?)",
                (account, str(cost.epsilon), str(cost.delta)),
            )
        )
        for account in (payer.schema_name, payer.account)
    )
    if not under_name:
        return [] if counted else [(cost, None)]
    missing = [(cost, inputs) for inputs in (under_name - counted).elements()]
    # Each discovery that was counted with unknown inputs settles one of those that are missing.
    return missing[(counted - under_name)[None] :]


def _record(
    db: sqlite3.Connection, account: str, cost: Budget, purpose: str, inputs: str | None
) -> int:
    now = datetime.now(UTC).isoformat(timespec="seconds")
    cursor = db.execute(
        "INSERT INTO spends VALUES (NULL, ?, ?, ?, ?, ?, ?, NULL)",
        (account, now, purpose, str(cost.epsilon), str(cost.delta), inputs),
    )
    return cursor.lastrowid or 0


def _warn_of_other_accounts(db: sqlite3.Connection, account: str, inputs: str | None) -> None:
    """A renamed schema opens a new account with no cap. The digest of its rows reveals that."""
    if inputs is None:
        return
    rows = inputs.split()[-1]
    others = db.execute(
        "SELECT DISTINCT account FROM spends WHERE account != ? AND substr(inputs, ?) = ?",
        (account, -len(rows), rows),
    )
    for (other,) in others.fetchall():
        cap = _caps(db, other)[0]
        log.warning(
            "Account %s has spent on the very same rows: %s in all%s. These people lose what both "
            "accounts spend, and neither cap counts the other's. Give every schema about them "
            "the same privacy.account.",
            quoted(other),
            _spent(db, other),
            "" if cap is None else f", of a budget of {float(cap):g}",
        )


def _damage(db: sqlite3.Connection, size: int) -> str | None:
    """Why the totals cannot be trusted, if they cannot."""
    # SQLite takes an empty file for a new database, and reads zeros past the end of a cut one.
    whole = _pragma(db, "page_count") * _pragma(db, "page_size")
    if size < whole or _pragma(db, "user_version") != LEDGER_VERSION:
        return "it is empty or cut short"
    if db.execute("PRAGMA integrity_check").fetchone() != ("ok",):
        return "it fails SQLite's integrity check"
    accounts = set()
    for name, *caps in db.execute("SELECT name, budget, delta_budget FROM accounts"):
        accounts.add(name)
        if not all(cap is None or _is_amount(cap) for cap in caps):
            return f"a cap of account {quoted(name)} is no amount"
    spends = db.execute("SELECT id, account, epsilon, delta FROM spends ORDER BY id")
    for expected, (number, account, epsilon, delta) in enumerate(spends, 1):
        if number != expected:
            return f"spend {expected} is missing"
        if account not in accounts:
            return f"spend {number} has no account"
        if not (_is_amount(epsilon) and _is_amount(delta) and 0 < Fraction(epsilon) <= MAX_EPSILON):
            return f"spend {number} has epsilon {quoted(epsilon)} and delta {quoted(delta)}"
    return None


def _is_amount(stored: object) -> bool:
    written = isinstance(stored, str) and re.fullmatch(r"[0-9]{1,400}(/[1-9][0-9]{0,400})?", stored)
    return bool(written) and Fraction(str(stored)) <= sys.float_info.max


def _pragma(db: sqlite3.Connection, name: str) -> int:
    return int(db.execute(f"PRAGMA {name}").fetchone()[0])


def _asked(payer: Payer) -> list[Fraction | None]:
    return [None if cap is None else exact(cap) for cap in (payer.budget, payer.delta_budget)]


def _caps(db: sqlite3.Connection, name: str) -> list[Fraction | None]:
    row = db.execute("SELECT budget, delta_budget FROM accounts WHERE name = ?", (name,)).fetchone()
    return [None if cap is None else Fraction(cap) for cap in row or (None, None)]


def _store_caps(db: sqlite3.Connection, name: str, caps: list[Fraction | None]) -> None:
    texts = [None if cap is None else str(cap) for cap in caps]
    db.execute("INSERT OR REPLACE INTO accounts VALUES (?, ?, ?)", (name, *texts))


def _spent(db: sqlite3.Connection, name: str) -> Budget:
    rows = db.execute("SELECT epsilon, delta FROM spends WHERE account = ?", (name,))
    return sum((Budget(*map(Fraction, row)) for row in rows), Budget(Fraction(0)))


def _account(db: sqlite3.Connection, name: str) -> Account:
    rows = db.execute(
        "SELECT time, purpose, epsilon, delta FROM spends WHERE account = ? ORDER BY id", (name,)
    )
    spends = tuple(Spend(t, why, float(Fraction(e)), float(Fraction(d))) for t, why, e, d in rows)
    total = _spent(db, name)
    budget, delta_budget = (None if cap is None else float(cap) for cap in _caps(db, name))
    return Account(name, float(total.epsilon), float(total.delta), budget, delta_budget, spends)
