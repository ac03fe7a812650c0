"""From the model of a survey's sample to the model of its population.

The sample's model already ties each row to a class of weight, through plain counts, which are the
quieter. Weighted sums are noisier, and see what those classes and links miss. So the model is
tilted by its classes, and then each weighted table corrects it as far as its noise allows.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cortec.errors import CortecError
from cortec.model.distribution import Distribution
from cortec.model.junction import Floats, ratio, sums
from cortec.model.population import MOST_ROWS, SEED
from cortec.release.contents import NoisyTable
from cortec.schema.axis import Axes
from cortec.schema.cells import row_cells
from cortec.schema.weight import UNITS

_SWEEPS = 6
_PLAIN_NOISE = 0.6  # what the plain counts that go back into a sum add to its variance
_WITHIN_CLASS = 0.3  # the variance of a row's weight that no table explains, over its mean squared
_SPREADS = np.geomspace(0.002, 0.5, 25)  # of a cell's mean weight about the model's


def weighted(model: Distribution, tables: Sequence[NoisyTable], rows: float) -> Distribution:
    """The population's model. `tables` are over `model.layout`."""
    layout = model.layout
    assert layout.weight is not None
    column = layout.declared.columns[layout.weight]
    classes = layout.over((layout.declared.axes[layout.weight],))
    seen = {table.axes: _sums(table, rows * model.table(table.axes).ravel()) for table in tables}
    low, high = UNITS * np.array(column.spans).T / column.spans[-1][1]
    sizes = rows * model.table(classes)
    prior, spread = sizes * (0.55 * low + 0.45 * high), (sizes * (high - low) / 6) ** 2
    if classes not in seen:
        raise CortecError("The release lacks its weighted tables. Run `cortec verify`.")
    found, noise = seen.pop(classes)
    means = np.clip(ratio(prior + (found - prior) * spread / (spread + noise), sizes), low, high)
    totals = [(sizes @ means, (spread * noise / (spread + noise)).sum())]
    totals += [(counts.sum(), variance.sum()) for counts, variance in seen.values()]
    total = max(
        float(np.average([t for t, _ in totals], weights=[1 / (v + 1e-9) for _, v in totals])), 1.0
    )
    tree = model.tree.given(model.tree.view(classes), np.ones(len(means), bool))
    tree.scale(tree.view(classes), means + 1e-9)
    codes = None if model.population is None else model.population.codes
    weights = np.zeros(0) if codes is None else means[row_cells(codes, classes)] + 1e-9

    def shares(axes: Axes) -> Floats:
        if codes is None:
            return tree.table(axes).ravel()
        return sums(row_cells(codes, axes), weights, len(seen[axes][0])) / float(weights.sum())

    # Each cell's tilt has a normal prior, so tables that overlap share their corrections.
    stiffness = {}
    for axes, (counts, variance) in seen.items():
        implied = total * shares(axes) + 1e-9
        stiffness[axes] = variance / (implied * _doubt(counts, variance, implied, total / rows))
    tilts = {axes: np.zeros(len(own)) for axes, own in stiffness.items()}
    for _ in range(_SWEEPS):
        for axes, (counts, _) in seen.items():
            now, stiff = total * shares(axes), stiffness[axes]
            step = np.clip((counts - now - stiff * tilts[axes]) / (now + stiff), -0.5, 0.5)
            tilts[axes] += step
            change = np.exp(step)
            if tree.tree.holders(axes):
                tree.scale(tree.view(axes), change)
            if codes is not None:
                weights = weights * change[row_cells(codes, axes)]
    people = total / UNITS * column.cuts[-1]
    if model.population is None:
        return replace(model, tree=tree, people=people)
    marks = (np.arange(MOST_ROWS) + np.random.default_rng(SEED).random()) / MOST_ROWS
    picked = np.searchsorted(np.cumsum(weights)[:-1] / weights.sum(), marks)
    population = replace(model.population, codes=model.population.codes[:, picked])
    return replace(model, tree=tree, population=population, people=people)


def _sums(table: NoisyTable, rows: Floats) -> tuple[Floats, Floats]:
    """The weight in each cell, and its variance. What came off each of its `rows` goes back."""
    centre = UNITS - max(table.amount.values)
    variance = max(table.noise.variance, 1e-6) * (1 + _PLAIN_NOISE)
    return table.counts.ravel() + centre * rows, np.full(len(rows), variance)


def _doubt(seen: Floats, variance: Floats, implied: Floats, mean_weight: float) -> Floats:
    """The variance of each cell's tilt, as wide as the whole table's fit to the model warrants."""
    priors = _SPREADS[:, None] ** 2 + _WITHIN_CLASS * mean_weight / (implied + mean_weight)
    spreads = priors * implied**2 + variance
    fit = -((seen - implied) ** 2 / spreads + np.log(spreads)).sum(axis=1) / 2
    belief = np.exp(fit - fit.max())
    return np.asarray(belief @ priors / belief.sum())
