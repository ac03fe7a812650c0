"""A release with real noise and no ledger: for the audit and benchmarks, never for private rows."""

from cortec.curator.count.engine import Counter
from cortec.curator.gate.door import metered
from cortec.curator.methods.assemble import make_release
from cortec.curator.settings import Settings
from cortec.release.model import Release
from cortec.schema.model import Schema


def measure(counter: Counter, schema: Schema, settings: Settings) -> Release:
    return make_release(metered(counter, schema, settings.budget), schema, settings)
