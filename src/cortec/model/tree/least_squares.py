"""The paper's estimator: the maximum-entropy model closest to the noisy tables in least squares.

This is the problem that Private-PGM solves, here by mirror descent with momentum.
"""

from collections.abc import Sequence

import numpy as np

from cortec.model.denoise.merge import positive
from cortec.model.numeric import Floats, one_blas_thread, ratio
from cortec.model.tree.cliques import Tree
from cortec.model.tree.junction import Model, View
from cortec.release.measurement import UNMEASURED, Measurement
from cortec.schema.resolve import Layout

_WARM_SWEEPS = 3  # sweeps of proportional fitting that give the starting point
_MAX_STEPS = 1_000
_WORK = 3e8  # the most cells visited in all, which limits the steps of a large model
_SETTLED = 0.05  # the fit stops once 25 steps lower the chi-square by less than this


@one_blas_thread()
def fit_least_squares(layout: Layout, tables: Sequence[Measurement], total: float) -> Model:
    """`total` is the number of rows, which the model's shares are multiplied by."""
    model = Model(Tree(layout, [table.axes for table in tables]))
    views = [model.view(table.axes) for table in tables]
    bounds = np.cumsum([view.size for view in views])[:-1]
    pairs = list(zip(tables, views, strict=True))
    seen = np.concatenate([table.counts for table in tables])
    weight = 1 / np.concatenate([table.variance for table in tables])
    # A cell that the rules forbid stays empty, so its noise would push its parameter without end.
    possible = np.concatenate([model.marginal(view) for view in views]) > 0

    def evaluate(theta: Floats) -> tuple[float, Floats]:
        logs = [np.zeros(len(index)) for index in model.own_separator]
        for view, part in zip(views, np.split(theta, bounds), strict=True):
            logs[view.clique] += part[view.index]
        model.reset([np.exp(np.maximum(log - log.max(), -200)) for log in logs])
        if not model.beliefs()[0].any():  # a step went so far that every chance rounded to zero
            return np.inf, np.zeros(len(theta))
        error = total * np.concatenate([model.marginal(view) for view in views]) - seen
        return float(weight @ error**2), weight * error * possible

    theta = previous = _warm_start(model, pairs, total)
    loss = checkpoint = evaluate(theta)[0]
    step, streak = 1 / (weight.max() * total), 0
    steps = int(np.clip(_WORK / sum(len(view.index) for view in views), 50, _MAX_STEPS))
    best = theta
    for turn in range(1, steps + 1):
        ahead = theta + streak / (streak + 3) * (theta - previous)
        ahead_loss, gradient = evaluate(ahead)
        # If the loss rose, go back to the best point, halve the step and restart the momentum.
        if ahead_loss > loss * (1 + 1e-12):
            theta = previous = best
            step, streak = step / 2, 0
            continue
        loss, best = ahead_loss, ahead
        previous, theta, step, streak = theta, ahead - step * gradient, step * 1.05, streak + 1
        if turn % 25 == 0:
            if checkpoint - loss < _SETTLED:
                break
            checkpoint = loss
    evaluate(best)
    return model


def _warm_start(model: Model, pairs: Sequence[tuple[Measurement, View]], total: float) -> Floats:
    """Parameters from proportional fitting, since descent is slow to move small cells."""
    thetas = [np.zeros(view.size) for _, view in pairs]
    for _ in range(_WARM_SWEEPS):
        for (table, view), theta in zip(pairs, thetas, strict=True):
            current = total * model.marginal(view)
            wanted = np.where(table.variance < UNMEASURED, positive(table), current)
            factors = np.clip(ratio(wanted, current), 1e-8, 1e8)
            theta += np.log(factors)
            model.scale(view, factors)
    return np.concatenate(thetas)
