"""Stage C's fresh estimate: one more noisy count of a level, at a budget of its own."""

import json
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import astuple
from fractions import Fraction

import numpy as np

from cortec.curator.count.engine import Counter
from cortec.curator.gate.meter import Meter, Query
from cortec.curator.ledger import Ledger, Payer
from cortec.curator.purchase import Purchase, digest
from cortec.privacy.allowance import Allowance
from cortec.privacy.budget import Budget
from cortec.privacy.noise import Noise
from cortec.release.rates import LevelCounts
from cortec.schema.axis import Axes, cell_count
from cortec.schema.model import Schema, layout


@contextmanager
def paid_level(
    table: AbstractContextManager[Counter], schema: Schema, level: Axes, budget: Budget
) -> Iterator[LevelCounts]:
    """`fresh_level` of a table yet to be opened, charged to the ledger."""
    request = digest(schema.model_dump_json(exclude_defaults=True) + repr(level))
    room = 1_000 + 24 * cell_count((*level, *layout(schema).outcome))
    purchase = Purchase(Ledger.default(), Payer.of(schema), budget, "bound", request, room)
    purchase.check()
    with table as counter:

        def draw() -> str:
            drawn = fresh_level(counter, schema, level, budget)
            return json.dumps([drawn.counts.tolist(), astuple(drawn.draws[0][0].noise)])

        with purchase.result(digest(counter.fingerprint), draw) as text:
            counts, noise = json.loads(text)
            yield LevelCounts.by_class(level, np.array(counts), Noise(*noise))


def fresh_level(counter: Counter, schema: Schema, level: Axes, budget: Budget) -> LevelCounts:
    """Draw the noise. Whoever calls this on a private table must have charged the ledger.

    The noise goes on each cell's class counts, never on a rate. They are disjoint, so they are
    one table and it gets the whole budget.
    """
    resolved = layout(schema)
    meter = Meter(counter, resolved, Allowance.of(budget, schema.privacy.max_rows_per_person))
    (table,) = meter.tables([Query("level", (*level, *resolved.outcome), Fraction(1))])
    return LevelCounts.by_class(level, table.counts.astype(np.float64), table.noise)
