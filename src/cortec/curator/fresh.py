"""Stage C's fresh estimate: one more noisy count of a level, at a budget of its own."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple
from fractions import Fraction

import numpy as np

from cortec.curator.gate.door import PrivateTable
from cortec.curator.gate.meter import Meter, Query
from cortec.curator.ledger import Ledger, Payer
from cortec.curator.purchase import Purchase, digest
from cortec.privacy.budget import Budget
from cortec.privacy.costs import Noise
from cortec.release.rates import LevelCounts
from cortec.schema.axis import Axes, cell_count
from cortec.schema.model import layout


@contextmanager
def paid_level(table: PrivateTable, level: Axes, budget: Budget) -> Iterator[LevelCounts]:
    """`fresh_level` of a private table, charged to the ledger."""
    schema = table.schema
    request = digest(schema.model_dump_json(exclude_defaults=True) + repr(level))
    room = 1_000 + 24 * cell_count((*level, *layout(schema).outcome))
    purchase = Purchase(Ledger.default(), Payer.of(schema), budget, "bound", request, room)

    def ask(meter: Meter) -> str:
        drawn = fresh_level(meter, level)
        return json.dumps([drawn.counts.tolist(), astuple(drawn.draws[0][0].noise)])

    with table.buy(purchase, ask) as text:
        counts, noise = json.loads(text)
        yield LevelCounts.by_class(level, np.array(counts), Noise(*noise))


def fresh_level(meter: Meter, level: Axes) -> LevelCounts:
    """The noise goes on class counts, never on a rate. They are one table, at the whole budget."""
    (table,) = meter.tables([Query("level", (*level, *meter.layout.outcome), Fraction(1))])
    return LevelCounts.by_class(level, table.counts.astype(np.float64), table.noise)
