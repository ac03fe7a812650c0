"""Fitting tables that the junction tree cannot hold, by a population of rows.

Rows drawn from the tree are edited until they agree with every table about as well as its noise
warrants. The tree is their prior, so a noisy cell is shrunk towards what all other tables imply.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from cortec.model.dependence import blocks, ties_in
from cortec.model.editor import Editor
from cortec.model.junction import Codes, Floats, Model
from cortec.model.merge import merge
from cortec.release.derived import Estimate
from cortec.schema.axis import Axes

_FEWEST_ROWS, MOST_ROWS = 20_000, 60_000  # fewer add sampling error, and more take seconds
SEED = 0x5EED_C0DE_0F_F17  # not one that a user would give: a draw on the same stream is no sample
_MOST_COPIES = 8  # of a small table, whose own sampling error is then far the larger
_TRUST = 3.0  # how many times its own count a cell's true variance about the tree is taken to be
_STIFFEST = 0.1  # under a greater weight no single row can move; `tilt` then does the rest
_PULL = 0.5  # the part of a cell's force that each sweep hands over to its tilt


@dataclass(frozen=True, eq=False)
class Population:
    codes: Codes
    scopes: tuple[Axes, ...]
    """The tables that the rows were fitted to, which a sample must keep."""


def population_size(rows: float) -> int:
    copies = min(math.ceil(_FEWEST_ROWS / max(rows, 1)), _MOST_COPIES)
    return int(np.clip(round(rows * copies), 100, MOST_ROWS))


def fit_population(
    model: Model,
    tables: Sequence[Estimate],
    rows: float,
    sweeps: int,
    start: Codes | None = None,
    swept: Callable[[], None] = lambda: None,
) -> Population:
    """Rows for a table of about `rows`. The tree has fitted all `tables` but the crossings.

    The seed is fixed, so that a release stands for one distribution.
    """
    rng = np.random.default_rng(SEED)
    codes = model.sample(population_size(rows), rng) if start is None else start
    scopes = tuple(dict.fromkeys(table.axes for table in tables if table.axes))
    target, variance = _targets(model, scopes, tables, rows)
    copies = codes.shape[1] / rows
    target, weight = copies * target, _TRUST / (copies * variance)
    editor = Editor(model, scopes, codes, blocks=blocks(ties_in(codes, scopes)))
    tilt = np.zeros(len(target))
    # At rest, tilt + soft * excess = weight * excess: the stiff fit, by a chain that can move.
    soft = np.minimum(weight, _STIFFEST)
    for _ in range(sweeps):
        editor.sweep(target, soft, rng, tilt)
        force = tilt + soft * (editor.counts - target)
        tilt += _PULL * (force * (1 - soft / weight) - tilt)
        swept()
    return Population(editor.codes, scopes)


def _targets(
    model: Model, scopes: Sequence[Axes], tables: Sequence[Estimate], rows: float
) -> tuple[Floats, Floats]:
    """Counts and variances, end to end. The tree's tables come as the tree has denoised them."""
    in_tree = {table.axes for table in tables if not table.crossing}
    counts, variances = [], []
    for axes in scopes:
        noisy, variance = merge(axes, (t for t in tables if t.axes == axes))
        counts.append(rows * model.table(axes).ravel() if axes in in_tree else noisy)
        variances.append(variance)
    return np.concatenate(counts), np.concatenate(variances)
