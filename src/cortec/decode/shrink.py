"""Empirical-Bayes shrinkage of noisy counts towards what smaller tables imply.

A cell's true count gets a gamma prior around its implied count. How widely cells stray is unknown,
so several spreads are tried, and averaged by how well each explains the whole table. A sparse
table then learns that most of its cells are empty, and a weak link is mostly smoothed away.
"""

import itertools
from dataclasses import dataclass

import numpy as np

from cortec.decode.model import Floats

# The prior's variance is spread^2 * typical^2 * (implied / typical)^power.
_SPREADS = (0.02, 0.05, 0.1, 0.17, 0.28, 0.45, 0.75, 1.2, 2.0, 3.5)
FEW_SPREADS = (0.05, 0.25, 1.2)
_POWERS = (1.0, 1.6)
# Further priors make a cell exactly empty with this chance, and else exponential, at the same mean.
_EMPTY = np.array([0.15, 0.4, 0.7, 0.92])
_AROUND_PRIOR = 0.03 * np.sinh(np.linspace(-6.4, 6.0, 32))  # logs of multiples of the implied count
_AROUND_COUNT = 0.6 * np.sinh(np.linspace(-3, 3, 15))  # multiples of the noise's deviation
_CHUNK = 48  # cells at once, so that the work stays in the processor's cache


@dataclass(frozen=True, eq=False)
class Posterior:
    mean: Floats
    variance: Floats
    evidence: float
    """The log-likelihood of the noisy counts, up to a term that no prior changes."""


def shrink(
    counts: Floats,
    variance: Floats,
    implied: Floats,
    *,
    laplace: bool,
    spreads: tuple[float, ...] = _SPREADS,
) -> Posterior:
    """The posterior of each cell. A cell implied to be exactly zero is impossible, and stays so."""
    live = np.flatnonzero(implied.ravel() > 0)
    prior = np.maximum(implied.ravel()[live], 1e-6)
    seen, noise = counts.ravel()[live], np.sqrt(variance.ravel()[live])
    typical = float(prior @ prior / prior.sum())
    shapes = np.array(
        [
            # Rows arrive at random, so no cell is known better than a Poisson count.
            prior**2 / (prior + (spread * typical) ** 2 * (prior / typical) ** power)
            for spread, power in itertools.product(spreads, _POWERS)
        ]
        + [np.ones(len(prior))] * len(_EMPTY)
    )
    moments = np.empty((3, *shapes.shape))
    for start in range(0, len(live), _CHUNK):
        cut = slice(start, start + _CHUNK)
        moments[:, :, cut] = _moments(seen[cut], noise[cut], prior[cut], shapes[:, cut], laplace)
    evidence = moments[0].sum(axis=1)
    weights = np.exp(evidence - evidence.max())
    first, second = weights @ moments[1:] / weights.sum()
    mean, spread = np.zeros((2, implied.size))
    mean[live], spread[live] = first, np.maximum(second - first**2, 1e-6 * noise**2)
    total = float(evidence.max() + np.log(weights.mean()))
    return Posterior(mean.reshape(implied.shape), spread.reshape(implied.shape), total)


def _moments(seen: Floats, noise: Floats, prior: Floats, shapes: Floats, laplace: bool) -> Floats:
    """The log-evidence, mean and mean square of each cell under each prior, by quadrature.

    The grid has points where the prior is narrow and where the likelihood is.
    """
    near_count = np.maximum(seen, 0)[:, None] + noise[:, None] * _AROUND_COUNT
    lowest = 1e-3 * np.minimum(noise, prior)[:, None]
    logs = np.log(np.maximum(near_count, lowest) / prior[:, None])
    logs = np.sort(np.hstack([logs, np.tile(_AROUND_PRIOR, (len(seen), 1))]), axis=1)
    points = prior[:, None] * np.exp(logs)
    gaps = np.diff(logs, axis=1, prepend=logs[:, :1], append=logs[:, -1:])
    widths = (gaps[:, 1:] + gaps[:, :-1]) / 2
    distance = np.abs(points - seen[:, None]) / noise[:, None]
    likelihood = -np.sqrt(2) * distance if laplace else -(distance**2) / 2
    empty = np.append(np.zeros(len(shapes) - len(_EMPTY)), _EMPTY)[:, None]
    # Axes from here on: (cell, prior, point).
    exponent = shapes.T[:, :, None] * (logs - np.expm1(logs))[:, None]
    filled = logs[:, None] + np.log1p(-_EMPTY)[:, None]
    exponent[:, -len(_EMPTY) :] = filled - np.expm1(filled)
    # Single precision is several times quicker, and ample for a weight.
    mass = np.exp(np.maximum(exponent, -80, dtype=np.float32)).astype(np.float64)
    tail = mass[:, :, :1] / shapes.T[:, :, None]
    peak = likelihood.max(axis=1, keepdims=True)
    fit = np.exp(np.maximum(likelihood - peak, -200))
    terms = np.stack([np.ones_like(fit), fit, fit * points, fit * points**2], axis=-1)
    # The lowest point also stands for all below it: for zero, and for the mass that a gamma of
    # small shape has there.
    sums = mass @ (terms * widths[:, :, None]) + tail * terms[:, :1]
    _, total, first, second = ((1 - empty) * sums / sums[:, :, :1] + empty * terms[:, :1]).T
    return np.stack([peak.T + np.log(total), first / total, second / total])
