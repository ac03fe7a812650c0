"""A release with real noise and no ledger: for the audit and benchmarks, never for private rows."""

from cortec.curator.count.engine import Counter
from cortec.curator.gate.door import metered
from cortec.curator.methods.assemble import make_release
from cortec.curator.settings import Settings
from cortec.release.model import Release
from cortec.schema.model import Schema, gridded


def measure(counter: Counter, schema: Schema, settings: Settings, *, fine: bool = False) -> Release:
    """With `fine`, the counter's rows are coded by `gridded(schema)`."""
    meter = metered([counter], gridded(schema) if fine else schema, settings.budget)
    return make_release(meter, schema, settings)
