"""Releases with real noise but no ledger: for the audit and benchmarks, never for private rows."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from cortec.curator.count.engine import Counter, open_counter, open_related
from cortec.curator.count.undeclared import ColumnCounter
from cortec.curator.draft.document import Entry
from cortec.curator.draft.private.entries import entry_of
from cortec.curator.draft.private.rounds import discover
from cortec.curator.draft.private.search import Search
from cortec.curator.gate.door import PrivateColumns, Undeclared, metered
from cortec.curator.gate.questions import Questions
from cortec.curator.methods.assemble import make_release
from cortec.curator.settings import Settings
from cortec.privacy.budget import Budget
from cortec.release.model import Release
from cortec.schema.model import Schema, gridded
from cortec.schema.views import views
from cortec.tables.read.opening import open_table
from cortec.tables.read.source import Data


def measure(counter: Counter, schema: Schema, settings: Settings, *, fine: bool = False) -> Release:
    """With `fine`, the counter's rows are coded by `gridded(schema)`."""
    meter = metered([counter], gridded(schema) if fine else schema, settings.budget)
    return make_release(meter, schema, settings)


@contextmanager
def open_views(tables: Mapping[str, Data], schema: Schema) -> Iterator[list[Counter]]:
    """Read, code and flatten tables as a paid release does. The people's view comes first."""
    if schema.tables:
        with open_related(tables, views(schema).on_grid()) as joined:
            yield [reading.counter for reading in joined.values()]
    else:
        with open_counter(tables[schema.name], gridded(schema)) as counter:
            yield [counter]


def measure_views(counters: Sequence[Counter], schema: Schema, settings: Settings) -> Release:
    """A release of what `open_views` gave, so that one reading can serve many releases."""
    meter = metered(counters, schema if schema.tables else gridded(schema), settings.budget)
    return make_release(meter, schema, settings)


def discoveries(data: Data, column: str, person: str, budget: Budget) -> Iterator[Entry]:
    """Discover one column's schema entry again and again, reading the table only once."""
    with open_table(data) as table:
        private = PrivateColumns([Undeclared(table, [column], person)], None, 1)
        counter = ColumnCounter(private.tables[0].read(None)[0])
    while True:
        search = Search(column, Questions(counter, private.purse(budget)), None, target=True)
        discover([search])
        yield entry_of(search)
