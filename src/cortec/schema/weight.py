"""A survey's sampling weight: one more counted column, and the amount that a row adds to a sum."""

import math
from decimal import Decimal

import numpy as np
from pydantic import Field

from cortec.schema.amount import Amount
from cortec.schema.axis import Axis
from cortec.schema.base import Frozen, Number, Text
from cortec.schema.column import Column

UNITS = 10_000
"""The whole number that stands for the largest weight."""

_CLASSES = (0, 1, 2, 4, 8, 12, 16, 24, 32, 48, 64)  # edges, in 64ths of the largest weight


class Weight(Frozen):
    column: Text = Field(min_length=1)
    max: Number = Field(ge=1e-6, le=1e9)

    @property
    def counted(self) -> Column:
        """The weight in a few classes, which is how links tie it to other columns."""
        places = max(4 - math.floor(math.log10(self.max)), 0)
        edges = [float(round(Decimal(self.max * edge / 64), places)) for edge in _CLASSES]
        return Column(type="real", edges=tuple(edges), decimals=places)


def weight_amount(column: Column, axis: Axis, centre: int = 0) -> Amount:
    """Each bin's middle in `UNITS`, less `centre`. `axis` is the weight's, on the fine grid."""
    middles = np.mean(column.spans, axis=1) / column.spans[-1][1]
    return Amount.of((axis,), np.rint(UNITS * middles).astype(np.int64) - centre)
