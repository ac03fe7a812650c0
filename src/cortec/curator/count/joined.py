"""Counting people with tables beneath them, on this machine.

All tables go into one stream, each row tagged with its table, and that stream is dealt into shards
by person. So a shard holds everything about its people, and is flattened by itself.
"""

import pickle
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from cortec.curator.count.counter import Joined, Joining, Reading
from cortec.curator.count.flatten import flattened, tagged
from cortec.curator.count.memory import SpilledCounter
from cortec.curator.count.people import Census, Owned, joined, sharded
from cortec.curator.count.spill import Spill, gathered
from cortec.curator.count.unchanged import files_unchanged
from cortec.schema.views import Views
from cortec.tables.code.coding import coded_batches
from cortec.tables.code.findings import Findings
from cortec.tables.read.source import Source

_MEMORY_BYTES = 2**29  # of codes, over all views
_AT_ONCE = 2**23  # bytes of rows to flatten, which makes them several times as wide


@contextmanager
def open_joined(sources: Mapping[str, Source], views: Views) -> Iterator[Joined]:
    findings = {name: Findings() for name in views.tables}
    joinings = dict.fromkeys(views.tables, Joining())

    def read() -> Iterator[Owned]:
        for name, table in views.tables.items():
            with files_unchanged(sources[name]):
                for coded in coded_batches(
                    sources[name], table.schema, order=table.order, may_be_empty=table.beneath
                ):
                    findings[name].merge(coded.findings)
                    yield tagged(coded, name, views)

    with Spill(_MEMORY_BYTES) as spill:
        counters = {name: SpilledCounter((), spill) for name in views.tables}
        with sharded(read()) as shards:
            for rows in whole_people([ticket() for ticket in tickets] for tickets in shards):
                for name, flat in flattened(rows, views).items():
                    counters[name].add(flat.codes)
                    joinings[name] += flat.joining
        yield Joined(
            {n: Reading(counters[n], findings[n], Census(), {}) for n in counters}, joinings
        )


def whole_people(shards: Iterable[Iterable[bytes | memoryview]]) -> Iterator[Owned]:
    """The rows of a few shards at a time."""
    each = (joined([pickle.loads(piece) for piece in pieces]) for pieces in shards)
    return map(joined, gathered(each, _AT_ONCE))
