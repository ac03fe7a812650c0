"""How wide a named regression's intervals will be, before any table is read."""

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
_UNEVEN = 2.0  # how much more noise real rows need than even ones, since some lie far out


def width_ratio(
    layout: Layout, place: int, allowance: Allowance, share: Fraction, rows: int, rate: float
) -> float:
    """Over the real table's own width. An outcome of two values has the modelled one at `rate`.

    The score's noise is worked out as in a release, for rows spread evenly over unrelated bins.
    """
    model, analysis, rng = (
        Model(Tree(layout, [])),
        layout.analyses[place],
        np.random.default_rng(SEED),
    )
    if levels := outcome_levels(layout, analysis):
        axis = layout.named[analysis.outcome.names[0]]
        wanted = dict(zip(levels, (1 - rate, rate), strict=True))
        shares = np.array([wanted.get(label, 0) for label in axis.labels])
        model.scale(model.view((axis,)), shares / model.table((axis,)).clip(1e-9))
    even = Distribution(model).with_values(model.sample(_ROWS, rng), rng)
    found = score_for(even, np.ones(_ROWS), rows, place, allowance, share)
    return math.sqrt(1 + _UNEVEN * found[1]) if found else math.inf
