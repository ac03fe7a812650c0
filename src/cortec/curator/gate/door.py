"""The one way to spend: check, read the table, charge the ledger, and only then draw noise.

A caller says what to ask, and is handed a `Meter` or `Questions` that hold exactly what was
charged. Of the table, only a digest leaves by another way, for the curator's ledger.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

from cortec.curator.count.engine import Counter, open_counter, open_related
from cortec.curator.count.forbidden import breaking_rows
from cortec.curator.count.frequencies import Frequencies, Owners, owners_through, read_frequencies
from cortec.curator.count.undeclared import ColumnCounter
from cortec.curator.gate.meter import Meter
from cortec.curator.gate.purse import Purse
from cortec.curator.gate.questions import VALUE_DRAWS, Questions
from cortec.curator.purchase import Purchase, digest
from cortec.privacy.allowance import Allowance
from cortec.privacy.budget import Budget
from cortec.privacy.threshold import rho_beside_thresholds
from cortec.progress import log
from cortec.release.guarantee import discovery_cost, rho_left
from cortec.schema.model import Schema, gridded, layout
from cortec.schema.views import views
from cortec.tables.read.raw import RawTable
from cortec.tables.read.source import Data

_FEWEST_ROWS = 5  # times the threshold. Below, only the commonest values and ranges are found.


@dataclass(frozen=True)
class PrivateTable:
    """A table with a schema, for a release or a fresh bound."""

    data: "Data | Mapping[str, Data]"
    """For a schema with related tables, each table by its name."""
    schema: Schema
    engine: str = "local"
    master: str | None = None
    fine: bool = False
    """Whether rows are coded on the grid inside the declared bins."""

    @contextmanager
    def buy(self, purchase: Purchase, ask: Callable[[Meter], str]) -> Iterator[str]:
        """What `ask` makes of noisy answers. It counts as delivered when the block ends."""
        purchase.check()
        with self._open() as counters:
            budget = purchase.cost
            if purchase.prepaid:
                budget += discovery_cost(self.schema)
            meter = metered(counters, self._coding, budget, joint=purchase.prepaid)
            for counter, own in zip(counters, (meter, *meter.beneath.values()), strict=True):
                breaking_rows(counter, tuple(map(own.grid.over, own.grid.forbidden)))
            with _paid(purchase, _fingerprint(counters), lambda: ask(meter)) as text:
                yield text

    def digest(self) -> str:
        with self._open() as counters:
            return digest(_fingerprint(counters))

    @cached_property
    def _coding(self) -> Schema:
        return gridded(self.schema) if self.fine and not self.schema.tables else self.schema

    @contextmanager
    def _open(self) -> Iterator[list[Counter]]:
        if isinstance(self.data, Mapping):
            coding = views(self.schema).on_grid(fine=self.fine)
            with open_related(self.data, coding, engine=self.engine, master=self.master) as joined:
                yield [reading.counter for reading in joined.values()]
        else:
            with open_counter(
                self.data, self._coding, engine=self.engine, master=self.master
            ) as one:
                yield [one]


@dataclass(frozen=True, eq=False)
class Undeclared:
    """A table with no schema yet."""

    table: RawTable
    columns: Sequence[str]
    key: str | None
    """The column that names each row's person or, with `above`, its row in that table."""
    weight: str | None = None
    above: tuple[RawTable, str] | None = None
    """With its column of people."""

    def read(self, decimal: str | None) -> list[Frequencies]:
        """The columns, then any weight, and with a key the number of rows that share it."""
        owners = None
        if self.key is not None:
            above = self.above and owners_through(self.above[0], self.key, self.above[1])
            owners = Owners(self.key, above)
        return read_frequencies(self.table, self.columns, decimal, owners, self.weight)


@dataclass(frozen=True)
class PrivateColumns:
    """Tables for discovery, in each of which a person has at most `limit` rows that count."""

    tables: Sequence[Undeclared]
    decimal: str | None
    limit: int

    @property
    def reach(self) -> int:
        """The most cells that one person has. Each table may have a weight or a number of rows."""
        return self.limit * sum(1 + len(own.columns) for own in self.tables)

    def purse(self, budget: Budget) -> Purse:
        """Half of the delta is shared among the draws of values that the columns may need."""
        draws = VALUE_DRAWS * self.reach // self.limit
        allowance = Allowance(rho_beside_thresholds(budget), True, self.limit)
        return Purse(allowance, [budget.delta / 2 / draws] * draws)

    def buy(self, purchase: Purchase, ask: Callable[[list[list[Questions]]], str]) -> str:
        purse = self.purse(purchase.cost)
        # The one price that can be refused, so it is tried before the charge.
        least = purse.threshold(Fraction(self.limit, VALUE_DRAWS * self.reach)).least
        purchase.check()
        seen = [own.read(self.decimal) for own in self.tables]
        if seen[0][0].counts.sum() < _FEWEST_ROWS * least:
            log.warning(
                f"A value needs about {least:,} rows to be found at this budget, which is much "
                f"for {self.tables[0].table.name}. Fewer columns or a codebook would do better."
            )
        asked = [[Questions(ColumnCounter(one), purse) for one in own] for own in seen]
        rows = repr([one.fingerprint for own in seen for one in own])
        with _paid(purchase, rows, lambda: ask(asked)) as text:
            return text


def metered(
    counters: Sequence[Counter], schema: Schema, budget: Budget, *, joint: bool = False
) -> Meter:
    """Related tables have a counter each, and their allowances add up to the whole.

    A `joint` budget covers the schema's discovery too, and the meter holds what that left.
    """
    limit = schema.privacy.max_rows_per_person
    whole = (
        Allowance(rho_left(schema, budget), True, limit) if joint else Allowance.of(budget, limit)
    )
    if not schema.tables:
        return Meter(counters[0], layout(schema), whole)
    parts = views(schema).on_grid()
    first, *others = whole.split(parts.weights)
    meter = Meter(counters[0], layout(parts.people), first)
    for (name, view), counter, own in zip(parts.beneath.items(), counters[1:], others, strict=True):
        meter.beneath[name] = Meter(counter, view.grid, own.reaching(view.reach), name)
    for each in (meter, *meter.beneath.values()):
        each.among = len(counters)
    return meter


def _fingerprint(counters: Sequence[Counter]) -> str:
    return " ".join(counter.fingerprint for counter in counters)


def _paid(purchase: Purchase, rows: str, draw: Callable[[], str]) -> AbstractContextManager[str]:
    def charge_and_draw(inputs: str) -> tuple[int, str]:
        return purchase.charge(inputs), draw()

    return purchase.result(digest(rows), charge_and_draw)
