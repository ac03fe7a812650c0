"""Counting people with tables beneath them, on this machine.

All tables go into one stream, each row tagged with its table, and that stream is dealt into shards
by person. So a shard holds everything about its people, and is flattened by itself.
"""

import pickle
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import groupby

from cortec.curator.count.counter import Census, Reading
from cortec.curator.count.flatten import flattened, width_of
from cortec.curator.count.memory import SpilledCounter
from cortec.curator.count.people import SHARDS, Owned, dealt, joined
from cortec.curator.count.spill import Spill, Ticket, gathered
from cortec.curator.count.tagging import Tagging
from cortec.curator.count.unchanged import files_unchanged
from cortec.schema.views import Views
from cortec.tables.code.coding import coded_batches
from cortec.tables.code.findings import Findings
from cortec.tables.read.source import Source

_MEMORY_BYTES = 2**29  # of codes, over all views
_AT_ONCE = 2**23  # bytes of rows to flatten, which makes them several times as wide

Shards = Iterable[Iterable[bytes | memoryview]]


@contextmanager
def open_joined(sources: Mapping[str, Source], views: Views) -> Iterator[dict[str, Reading]]:
    findings, tags = {name: Findings() for name in views.tables}, Tagging(views)
    censuses = dict.fromkeys(views.tables, Census())
    shards: defaultdict[int, list[Ticket]] = defaultdict(list)

    def read() -> Iterator[Owned]:
        for name, table in views.tables.items():
            with files_unchanged(sources[name]):
                for coded in coded_batches(
                    sources[name],
                    table.schema,
                    numbers=bool(tags.valued[name]),
                    order=table.order,
                    may_be_empty=table.beneath,
                ):
                    findings[name].merge(coded.findings)
                    yield from tags.tagged(coded, name)

    def held(numbers: Iterable[int]) -> Shards:
        return ([ticket() for ticket in shards.pop(n)] for n in numbers if n in shards)

    with Spill(_MEMORY_BYTES) as spill:
        counters = {name: SpilledCounter((), spill, width_of(views, name)) for name in views.tables}
        with Spill(_MEMORY_BYTES // 2) as dealing:
            by_key = held(range(SHARDS, 2 * SHARDS))
            for stream in (read(), map(tags.with_people, whole_shards(by_key))):
                for shard, piece in dealt_apart(stream):
                    shards[shard].append(dealing.put(memoryview(piece)))
            for rows in whole_shards(held(range(SHARDS))):
                for name, flat in flattened(rows, views).items():
                    counters[name].add(flat.lines)
                    censuses[name] += flat.census
        yield {name: Reading(counters[name], findings[name], censuses[name]) for name in counters}


def dealt_apart(parts: Iterable[Owned]) -> Iterator[tuple[int, bytes]]:
    """Rows that are still dealt by a key go to shards of their own, after the people's."""
    for some in gathered(parts, 4 * _AT_ONCE):
        for by_key, alike in groupby(sorted(some, key=_by_key), _by_key):
            yield from ((shard + SHARDS * by_key, piece) for shard, piece in dealt(alike))


def whole_shards(shards: Shards) -> Iterator[Owned]:
    """The rows of a few shards at a time."""
    each = (joined([pickle.loads(piece) for piece in pieces]) for pieces in shards)
    return map(joined, gathered(each, _AT_ONCE))


def _by_key(rows: Owned) -> bool:
    return rows.owners is not None
