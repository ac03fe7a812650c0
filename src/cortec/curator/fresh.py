"""Stage C's fresh estimate: one more noisy count of a level, at a budget of its own."""

from fractions import Fraction

import numpy as np

from cortec.curator.count.engine import Counter
from cortec.curator.gate.meter import Meter, Query
from cortec.privacy.allowance import Allowance
from cortec.privacy.budget import Budget
from cortec.release.rates import LevelCounts
from cortec.schema.axis import Axes
from cortec.schema.model import Schema, layout


def fresh_level(counter: Counter, schema: Schema, level: Axes, budget: Budget) -> LevelCounts:
    """Draw the noise. Whoever calls this on a private table must have charged the ledger.

    The noise goes on each cell's class counts, never on a rate. They are disjoint, so they are
    one table and it gets the whole budget.
    """
    resolved = layout(schema)
    meter = Meter(counter, resolved, Allowance.of(budget, schema.privacy.max_rows_per_person))
    (table,) = meter.tables([Query("level", (*level, *resolved.outcome), Fraction(1))])
    return LevelCounts.by_class(level, table.counts.astype(np.float64), table.noise)
