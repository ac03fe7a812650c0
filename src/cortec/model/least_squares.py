"""The paper's estimator: the maximum-entropy model closest to the noisy tables in least squares.

This is the problem that Private-PGM solves, here by mirror descent with momentum.
"""

from collections.abc import Sequence

import numpy as np

from cortec.model.blas import one_blas_thread
from cortec.model.distribution import Distribution
from cortec.model.junction import Floats, Model, View, ratio
from cortec.model.targets import Stack, stacks
from cortec.model.tree import Tree
from cortec.release.derived import Estimate
from cortec.schema.resolve import Layout

_WARM_SWEEPS = 3
_MAX_STEPS = 1_000
_WORK = 3e8  # cells visited, which caps the steps of a large model
_SETTLED = 0.05  # a fall in the chi-square over 25 steps that no longer matters


@one_blas_thread()
def fit_least_squares(layout: Layout, tables: Sequence[Estimate], total: float) -> Distribution:
    """`total` is the number of rows, which the model's shares are multiplied by."""
    measured = stacks(tables)
    model = Model(Tree(layout, [stack.scope for stack in measured]))
    views = [stack.view(model) for stack in measured]
    bounds = np.cumsum([view.size for view in views])[:-1]
    # The cell for rows outside a stack's parts was not measured, so it has no weight.
    pairs = list(zip(measured, views, strict=True))
    seen = np.concatenate([_padded(stack.counts, view) for stack, view in pairs])
    weight = np.concatenate([_padded(1 / stack.variance, view) for stack, view in pairs])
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
    step, run = 1 / (weight.max() * total), 0
    steps = int(np.clip(_WORK / sum(len(view.index) for view in views), 50, _MAX_STEPS))
    best = theta
    for turn in range(1, steps + 1):
        ahead = theta + run / (run + 3) * (theta - previous)
        ahead_loss, gradient = evaluate(ahead)
        if ahead_loss > loss * (1 + 1e-12):
            theta = previous = best
            step, run = step / 2, 0
            continue
        loss, best = ahead_loss, ahead
        previous, theta, step, run = theta, ahead - step * gradient, step * 1.05, run + 1
        if turn % 25 == 0:
            if checkpoint - loss < _SETTLED:
                break
            checkpoint = loss
    evaluate(best)
    return Distribution(model)


def _padded(values: Floats, view: View) -> Floats:
    return np.pad(values, (0, view.size - len(values)))


def _warm_start(model: Model, pairs: Sequence[tuple[Stack, View]], total: float) -> Floats:
    """Parameters from proportional fitting, since descent is slow to move small cells."""
    thetas = [np.zeros(view.size) for _, view in pairs]
    for _ in range(_WARM_SWEEPS):
        for (stack, view), theta in zip(pairs, thetas, strict=True):
            now = total * model.marginal(view)
            wanted = np.maximum(stack.counts, 0.1 * np.sqrt(stack.variance))
            factors = ratio(np.concatenate([wanted, now[len(wanted) :]]), now)
            factors = np.clip(factors, 1e-8, 1e8)
            theta += np.log(factors)
            model.scale(view, factors)
    return np.concatenate(thetas)
