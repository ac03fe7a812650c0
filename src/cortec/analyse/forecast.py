"""How wide a regression's intervals will be, before any table is read."""

from collections.abc import Sequence
from statistics import median

import numpy as np

from cortec.analyse.answers import Answers
from cortec.analyse.question import Question
from cortec.analyse.standin import StandIn
from cortec.model.distribution import Distribution
from cortec.model.tree.cliques import Tree
from cortec.model.tree.junction import Model
from cortec.privacy.costs import Noise
from cortec.release.measurement import Measurement
from cortec.release.noisy import LEAST_VARIANCE
from cortec.schema.axis import Axes, cell_count
from cortec.schema.resolve import Layout


def width_ratio(
    layout: Layout, planned: Sequence[tuple[Axes, Noise]], rows: int, formula: str
) -> float:
    """Over the real table's own width, were the rows spread evenly over unrelated bins."""
    even = StandIn.drawn(Distribution(Model(Tree(layout, []))), layout, rows)
    tables = [
        Measurement(
            axes, np.zeros(n := cell_count(axes)), np.full(n, max(noise.variance, LEAST_VARIANCE))
        )
        for axes, noise in planned
    ]
    answers = Answers(even, tables, Question.of(layout, {"regress": formula}, (), {}))
    found = answers.corrected(answers.estimates())
    return float(median(one.error / one.sampling**0.5 for one in found))
