"""The default engine: read the source once, and count from the codes.

Since nothing is read twice, data that changes afterwards changes no count.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from cortec.curator.count.counter import Census, Reading
from cortec.curator.count.memory import SpilledCounter
from cortec.curator.count.people import Owned, limited
from cortec.curator.count.spill import Spill
from cortec.curator.count.unchanged import files_unchanged
from cortec.schema.model import Schema, counted
from cortec.tables.code.coding import Coded, Codes, coded_batches
from cortec.tables.code.findings import Findings
from cortec.tables.read.source import Source

_MEMORY_BYTES = 2**29  # of codes: 38 million rows of 14 columns never touch the disk


@contextmanager
def open_local(source: Source, schema: Schema) -> Iterator[Reading]:
    findings, census, width = Findings(), Census(), len(counted(schema))

    def read() -> Iterator[Coded]:
        with files_unchanged(source):
            for coded in coded_batches(source, schema):
                findings.merge(coded.findings)
                yield coded

    def within_limit() -> Iterator[Codes]:
        nonlocal census
        limit = schema.privacy.max_rows_per_person
        for codes, found in limited(map(Owned.of, read()), limit, pa.cpu_count(), width):
            census += found
            yield codes

    with Spill(_MEMORY_BYTES) as spill:
        batches = within_limit() if schema.privacy.person else (coded.lines for coded in read())
        counter = SpilledCounter(batches, spill, width)
        yield Reading(counter, findings, census)
