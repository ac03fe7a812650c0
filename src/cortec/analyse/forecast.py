"""How wide a regression's intervals will be, before any table is read."""

from collections.abc import Sequence
from statistics import median

import numpy as np

from cortec.analyse.answers import Answers
from cortec.analyse.question import Question
from cortec.analyse.standin import StandIn
from cortec.model.distribution import Distribution
from cortec.model.junction import Model
from cortec.model.tree import Tree
from cortec.privacy.costs import Noise
from cortec.release.contents import ALL_ROWS, NoisyTable
from cortec.schema.axis import Axes, shape_of
from cortec.schema.resolve import Layout


def width_ratio(
    layout: Layout, planned: Sequence[tuple[Axes, Noise]], rows: int, formula: str
) -> float:
    """Over the real table's own width, were the rows spread evenly over unrelated bins."""
    even = StandIn.drawn(Distribution(Model(Tree(layout, []))), layout, rows)
    tables = [
        NoisyTable("link", ALL_ROWS, axes, np.zeros(shape_of(axes), np.int64), noise)
        for axes, noise in planned
    ]
    answers = Answers(even, tables, Question.of(layout, {"regress": formula}, (), {}))
    found = answers.corrected(answers.estimates())
    return float(median(one.error / one.sampling**0.5 for one in found))
