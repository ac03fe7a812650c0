"""A new noisy count of one level, with its own budget, for `cortec bound` (the paper's Stage C)."""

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
from cortec.schema.weight import weight_amount


@contextmanager
def paid_level(
    table: PrivateTable, level: Axes, budget: Budget, rows: float
) -> Iterator[LevelCounts]:
    """`fresh_level` of a private table, charged to the ledger."""
    schema = table.schema
    request = digest(schema.model_dump_json(exclude_defaults=True) + repr(level))
    room = 1_000 + 24 * cell_count((*level, *layout(schema).outcome))
    purchase = Purchase(Ledger.default(), Payer.of(schema), budget, "bound", request, room)

    def ask(meter: Meter) -> str:
        drawn = fresh_level(meter, level, rows)
        return json.dumps([drawn.counts.tolist(), astuple(drawn.draws[0][0].noise)])

    with table.buy(purchase, ask) as text:
        counts, noise = json.loads(text)
        yield LevelCounts.by_class(level, np.array(counts), Noise(*noise))


def fresh_level(meter: Meter, level: Axes, rows: float = 0.0) -> LevelCounts:
    """The noise goes on class counts, never on a rate. They are one table, at the whole budget."""
    axes, weight = (*meter.layout.over(level), *meter.layout.outcome), meter.layout.weight
    if weight is not None:  # `rows`, as released, only sets the units
        amount = weight_amount(meter.grid.columns[weight], meter.grid.axes[weight])
        (table,) = meter.tables([Query("sum", axes, Fraction(1), amount=amount)])
        return LevelCounts.weighted(level, table, rows)
    (table,) = meter.tables([Query("level", axes, Fraction(1))])
    return LevelCounts.by_class(level, table.counts.astype(np.float64), table.noise)
