"""Forecasting the width of a named regression's intervals, before any table is read."""

import math
from fractions import Fraction

import numpy as np

from cortec.curator.methods.analyses import score_for
from cortec.model.distribution import Distribution
from cortec.model.numeric import SEED
from cortec.model.tree.cliques import Tree
from cortec.model.tree.junction import Model
from cortec.privacy.allowance import Allowance
from cortec.schema.resolve import Layout
from cortec.schema.variables import outcome_levels

_ROWS = 20_000
_UNEVEN = 2.0  # real rows have outliers, so they need about this many times the noise variance


def width_ratio(
    layout: Layout, place: int, allowance: Allowance, share: Fraction, rows: int, rate: float
) -> float:
    """The width of an interval from the release, over its width from the real table.

    The score's noise is computed as in a release, but for simulated rows whose columns are uniform
    and independent. A binary outcome is positive in a share `rate` of them.
    """
    model, analysis = Model(Tree(layout, [])), layout.analyses[place]
    rng = np.random.default_rng(SEED)
    if levels := outcome_levels(layout, analysis):
        axis = layout.named[analysis.outcome.names[0]]
        wanted = dict(zip(levels, (1 - rate, rate), strict=True))
        shares = np.array([wanted.get(label, 0) for label in axis.labels])
        model.scale(model.view((axis,)), shares / model.table((axis,)).clip(1e-9))
    uniform = Distribution(model).with_values(model.sample(_ROWS, rng), rng)
    planned = score_for(uniform, np.ones(_ROWS), rows, place, allowance, share)
    return math.sqrt(1 + _UNEVEN * planned[1]) if planned else math.inf
