"""Fitting tables that the junction tree cannot hold, by a population of rows.

Rows drawn from the tree are edited until they agree with every table about as well as its noise
warrants. The tree is their prior, so a noisy cell is shrunk towards what all other tables imply.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cortec.model.denoise.merge import pooled
from cortec.model.numeric import SEED, Codes, Floats
from cortec.model.rows.dependence import blocks, ties_in
from cortec.model.rows.editor import Editor
from cortec.model.rows.trends import Trends
from cortec.model.tree.junction import Model
from cortec.release.measurement import Measurement
from cortec.schema.axis import Axes

MOST_ROWS = 60_000  # fewer add sampling error, and more take seconds
_DRAFT_ROWS = 20_000  # in a quick fit, where more would choose no better links
# A cell's true count is taken to vary about the tree's count with this many times a Poisson count's
# variance. More follows the noisy tables more closely, and less keeps closer to the tree.
_TRUST = 3.0
# Under a stiffer penalty than this, no single row could move. The rest of a stiffer one is applied
# as a linear term, `tilt`, which is updated after each sweep, as in an augmented Lagrangian.
_STIFFEST = 0.1
# When moments are fitted, each bin is also held to the tree's count, with this part of that count
# as its variance. More lets the noise of the moments bend single columns, and less slows the
# sampler.
_HELD = 0.3
# The sweeps stop once one of them takes less than this part off the misfit.
_WORTH_A_SWEEP = 0.005
_TRIES = 5  # at each move, for a row that is far from where the tables want it


@dataclass(frozen=True, eq=False)
class Population:
    codes: Codes
    scopes: tuple[Axes, ...]
    """The tables that the rows were fitted to, which a sample must keep."""
    trends: Trends | None = None

    @cached_property
    def kept_trends(self) -> Trends | None:
        """The rows' own moments, which a sample must keep too if any were measured."""
        return self.trends and self.trends.kept_from(self.codes)

    @cached_property
    def _tied(self) -> list[int]:
        return [c for block in blocks(ties_in(self.codes, self.scopes)) for c in sorted(block)]

    def sample(self, n: int, outcome: Axes, rng: np.random.Generator) -> Codes:
        """A systematic sample, stratified by the outcome and by closely tied columns.

        Balancing changes one column at a time, so it could not correct the shares of those.
        """
        keys = self.codes[list(dict.fromkeys([*(axis.column for axis in outcome), *self._tied]))]
        order = np.lexsort([rng.random(size := keys.shape[1]), *keys[::-1]])
        marks = (np.arange(n) * size + rng.integers(size)) // max(n, 1)
        return self.codes[:, rng.permutation(order[marks])]


def population_size(rows: float, *, quickly: bool = False) -> int:
    """A whole multiple of a small table's rows, so that its own number can be drawn evenly."""
    copies = min(math.ceil(MOST_ROWS / 3 / max(rows, 1)), 8)
    return int(np.clip(round(rows * copies), 100, _DRAFT_ROWS if quickly else MOST_ROWS))


def fit_population(
    model: Model,
    tables: Sequence[Measurement],
    rows: float,
    sweeps: int,
    trends: Trends | None = None,
    *,
    quickly: bool = False,
) -> Population:
    """Rows for a table of about `rows`. The tree has fitted all `tables` but the crossings."""
    rng = np.random.default_rng(SEED)
    codes = model.sample(population_size(rows, quickly=quickly), rng)
    scopes = tuple(dict.fromkeys(table.axes for table in tables if table.axes))
    target, variance = _targets(model, scopes, tables, rows)
    copies = codes.shape[1] / rows
    if trends:
        trends = replace(trends, weight=trends.weight / copies)
        singles = tuple((axis,) for axis in model.layout.axes)
        counts = rows * np.concatenate([model.table(axes) for axes in singles])
        target, variance = np.append(target, counts), np.append(variance, _HELD * (counts + 1))
        scopes += singles
    target, weight = copies * target, _TRUST / (copies * variance)
    editor = Editor(model, scopes, codes, blocks=blocks(ties_in(codes, scopes)), trends=trends)
    tilt = np.zeros(len(target))
    # At convergence, tilt + soft * excess = weight * excess, so the full penalty is in force.
    soft = np.minimum(weight, _STIFFEST)
    misfit = math.inf
    for _ in range(sweeps):
        editor.sweep(target, soft, rng, tilt, 1 if quickly else _TRIES)
        force = tilt + soft * (editor.counts - target)
        tilt = (tilt + force * (1 - soft / weight)) / 2
        before, misfit = misfit, np.abs(editor.counts - target).sum()
        # Moments go on improving for longer than the misfit of the tables shows.
        if not trends and misfit > (1 - _WORTH_A_SWEEP) * before:
            break
    return Population(editor.codes, scopes, editor.trends)


def _targets(
    model: Model, scopes: Sequence[Axes], tables: Sequence[Measurement], rows: float
) -> tuple[Floats, Floats]:
    """Counts and variances, end to end. The tree's tables come as the tree has denoised them."""
    in_tree = {table.axes for table in tables if not table.crossing}
    counts, variances = [], []
    for axes in scopes:
        noisy = pooled(table for table in tables if table.axes == axes)
        counts.append(rows * model.table(axes).ravel() if axes in in_tree else noisy.counts)
        variances.append(noisy.variance)
    return np.concatenate(counts), np.concatenate(variances)
