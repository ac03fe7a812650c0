"""The one way to spend: check, read the table, charge the ledger, and only then draw noise.

A caller says what to ask, and is handed a `Meter` or `Questions` that hold exactly what was
charged. Of the table, only a digest leaves by another way, for the curator's ledger.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cached_property

from cortec.curator.count.engine import Counter, open_counter, open_related
from cortec.curator.count.frequencies import read_frequencies
from cortec.curator.count.undeclared import ColumnCounter
from cortec.curator.gate.meter import Meter
from cortec.curator.gate.purse import Purse
from cortec.curator.gate.questions import VALUES_SHARE, Questions
from cortec.curator.purchase import Purchase, digest
from cortec.privacy.allowance import Allowance
from cortec.privacy.budget import Budget
from cortec.privacy.threshold import calibrate_threshold
from cortec.progress import log
from cortec.schema.model import Schema, gridded, layout
from cortec.schema.views import views
from cortec.tables.read.raw import RawTable
from cortec.tables.read.source import Data

_FEWEST_ROWS = 8  # times the threshold. Below, only the commonest values and ranges are found.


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
            meter = metered(counters, self._coding, purchase.cost)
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
                yield [reading.counter for reading in joined.readings.values()]
        else:
            with open_counter(
                self.data, self._coding, engine=self.engine, master=self.master
            ) as one:
                yield [one]


@dataclass(frozen=True)
class PrivateColumns:
    """A table with no schema yet, for discovery. Each column has an equal part of the budget."""

    table: RawTable
    names: Sequence[str]
    decimal: str | None
    person: str | None
    limit: int

    def buy(self, purchase: Purchase, ask: Callable[[list[Questions]], str]) -> str:
        epsilon, delta = (x / len(self.names) for x in (purchase.cost.epsilon, purchase.cost.delta))
        # The one price that can be refused, so it is settled before the charge.
        least = calibrate_threshold(Budget(epsilon * VALUES_SHARE, delta), self.limit).least
        purchase.check()
        seen = read_frequencies(
            self.table, self.names, self.decimal, person=self.person, limit=self.limit
        )
        if seen[0].counts.sum() < _FEWEST_ROWS * least:
            log.warning(
                f"A value needs about {least:,} rows to be found at this budget, which is much "
                f"for {self.table.name}. Fewer columns (--only) or a codebook would do better."
            )
        each = Allowance(epsilon, False, self.limit)
        columns = [Questions(ColumnCounter(own), Purse(each, delta)) for own in seen]
        with _paid(purchase, repr([own.fingerprint for own in seen]), lambda: ask(columns)) as text:
            return text


def metered(counters: Sequence[Counter], schema: Schema, budget: Budget) -> Meter:
    """Related tables have a counter each, and their allowances add up to the whole."""
    whole = Allowance.of(budget, schema.privacy.max_rows_per_person)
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
        number = purchase.ledger.charge(purchase.payer, purchase.cost, purchase.purpose, inputs)
        return number, draw()

    return purchase.result(digest(rows), charge_and_draw)
