"""Removing the sampling error of drawn rows.

The editor moves the rows towards the model's own histograms and pairs, under a penalty that
tightens with each sweep. This is simulated annealing.
"""

import itertools
from collections.abc import Iterable, Mapping

import numpy as np

from cortec.model.numeric import Codes, Floats
from cortec.model.rows.dependence import blocks, dependence
from cortec.model.rows.editor import NEVER, Editor
from cortec.model.rows.trends import Trends
from cortec.model.tree.junction import Model
from cortec.schema.axis import Axes

Shares = Mapping[Axes, Floats]

# A histogram counts this many times as much as a pair. Classifiers learn most from single columns.
HISTOGRAM_WEIGHT = 8.0
_WORK = 2e7  # rows times tables times sweeps, which takes about a quarter of a second
_SWEEPS = (6, 30)  # fewer leave the annealing unfinished, and more gain about 1% in the pairs


def cell_weights(target: Floats) -> Floats:
    """Between equal weights, which neglect small cells, and chi-square's, which chase them."""
    return 1 / np.sqrt(target + 1)


def pair_scopes(views: Axes, outcome: Axes, most: float) -> list[Axes]:
    """Up to `most` tables of two views, by outcome and not, spread evenly over the views."""
    apart = (
        (views[place], views[place + gap], *split)
        for gap in range(1, len(views))
        for place in range(len(views) - gap)
        for split in dict.fromkeys(((), outcome))
    )
    return list(itertools.islice(apart, int(max(most, 0))))


def affordable_pairs(rows: int) -> float:
    """Sampling error falls with the rows, and so does the number of tables worth balancing."""
    return 2 * _WORK / (rows * _SWEEPS[0])


def balance(
    model: Model,
    codes: Codes,
    singles: Shares,
    kept: Shares,
    pairs: Shares,
    rng: np.random.Generator,
    trends: Trends | None = None,
) -> Codes:
    """Rows that lie nearer to these tables. An empty cell of a `kept` table stays empty."""
    shares, n = {**pairs, **kept, **singles}, codes.shape[1]
    target = n * _end_to_end(shares.values())
    sizes = [table.size for table in shares.values()]
    weight = cell_weights(target)
    weight[np.repeat([axes in singles for axes in shares], sizes)] *= HISTOGRAM_WEIGHT
    tilt = NEVER * ((target == 0) & np.repeat([axes in kept for axes in shares], sizes))
    ties = dependence(pair for pair in pairs.items() if len(pair[0]) == 2)
    fixed = [axis.column for axis in model.layout.outcome]
    editor = Editor(
        model, list(shares), codes, blocks=blocks(ties), fixed=fixed, trends=trends, threads=1
    )
    sweeps = int(np.clip(_WORK / (n * len(shares)), *_SWEEPS))
    for temperature in np.geomspace(1, 0.1, sweeps):
        editor.sweep(target, weight / temperature, rng, tilt)
    return editor.codes


def vary(
    model: Model, codes: Codes, kept: Shares, rng: np.random.Generator, trends: Trends | None = None
) -> Codes:
    """Make copies of a row differ, and keep these tables and trends."""
    target = codes.shape[1] * _end_to_end(kept.values())
    editor = Editor(model, list(kept), codes, trends=trends)
    editor.sweep(target, cell_weights(target), rng, NEVER * (target == 0))
    return editor.codes


def _end_to_end(tables: Iterable[Floats]) -> Floats:
    return np.concatenate([table.ravel() for table in tables])
