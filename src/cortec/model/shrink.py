"""Empirical-Bayes shrinkage of noisy counts towards what smaller tables imply.

A cell's true count gets a gamma prior around its implied count. How widely cells stray is unknown,
so several spreads are tried, and averaged by how well each explains the whole table. A sparse
table then learns that most of its cells are empty, and a weak link is mostly smoothed away.
"""

import itertools
from dataclasses import dataclass

import numpy as np

from cortec.model.junction import Floats

# The prior's variance is spread^2 * typical^2 * (implied / typical)^power.
_SPREADS = (0.02, 0.05, 0.1, 0.17, 0.28, 0.45, 0.75, 1.2, 2.0, 3.5)
FEW_SPREADS = (0.05, 0.25, 1.2)
_POWERS = (1.0, 1.6)
# Further priors make a cell exactly empty with this chance, and else exponential, at the same mean.
_EMPTY = np.array([0.15, 0.4, 0.7, 0.92])
_EMPTY_TOO = np.array([1e-9, 0.04, 0.2])  # the same chance, for each of the gamma priors
_AROUND_PRIOR = 0.03 * np.sinh(np.linspace(-6.4, 6.0, 32))  # logs of multiples of the implied count
_AROUND_COUNT = 0.6 * np.sinh(np.linspace(-3, 3, 15))  # multiples of the noise's deviation
_CHUNK = 48  # cells at once, so that the work stays in the processor's cache


@dataclass(frozen=True, eq=False)
class Posterior:
    mean: Floats
    likeliest: Floats
    """The mean, but near zero where a cell is more likely empty than not, as a median would be."""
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
    # Axes from here on: (chance of being empty, prior, cell). Likelihoods are relative to zero's.
    gain, filled_mean, faint = moments
    chances = np.zeros((len(_EMPTY_TOO), len(shapes), 1)) + _EMPTY_TOO[:, None, None]
    chances[:, -len(_EMPTY) :, 0] = _EMPTY
    likelihood = np.logaddexp(gain + np.log1p(-chances), np.log(chances))
    filled = (1 - chances) * np.exp(gain - likelihood)
    evidence = likelihood.sum(axis=-1)
    weights = np.exp(evidence - evidence.max())
    filled *= (weights / weights.sum())[:, :, None]
    mean, likeliest = np.zeros((2, implied.size))
    mean[live] = (filled * filled_mean).sum(axis=(0, 1))
    present = (filled * (1 - faint)).sum(axis=(0, 1))
    likeliest[live] = mean[live] * np.clip(3 * present - 1, 0.02, 1)
    total = float(evidence.max() + np.log(weights.mean()))
    return Posterior(mean.reshape(implied.shape), likeliest.reshape(implied.shape), total)


def shrink_quickly(counts: Floats, variance: Floats, implied: Floats) -> Floats:
    """The mean under a normal prior, of the one spread that the whole table's excess shows."""
    excess = float(((counts - implied) ** 2 - variance - implied).sum())
    prior = implied + max(excess, 0) / float(implied @ implied) * implied**2
    return np.maximum(implied + (counts - implied) * prior / (prior + variance), 0.02 * implied)


def _moments(seen: Floats, noise: Floats, prior: Floats, shapes: Floats, laplace: bool) -> Floats:
    """For each prior and cell: the log-evidence over zero's, the mean, and the chance of nothing.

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
    # Axes from here on: (cell, prior, point).
    exponent = shapes.T[:, :, None] * (logs - np.expm1(logs))[:, None]
    filled = logs[:, None] + np.log1p(-_EMPTY)[:, None]
    exponent[:, -len(_EMPTY) :] = filled - np.expm1(filled)
    # Single precision is several times quicker, and ample for a weight.
    mass = np.exp(np.maximum(exponent, -80, dtype=np.float32)).astype(np.float64)
    tail = mass[:, :, :1] / shapes.T[:, :, None]
    peak = likelihood.max(axis=1, keepdims=True)
    fit = np.exp(np.maximum(likelihood - peak, -200))
    terms = np.stack([np.ones_like(fit), fit, fit * points, fit * (points < 0.5)], axis=-1)
    # The lowest point also stands for all below it, where a gamma of small shape has its mass.
    whole, total, first, faint = (mass @ (terms * widths[:, :, None]) + tail * terms[:, :1]).T
    at_zero = -np.sqrt(2) * np.abs(seen / noise) if laplace else -((seen / noise) ** 2) / 2
    gain = np.log(total / whole) + peak.T - np.maximum(at_zero, peak.T - 200)
    return np.stack([gain, first / total, faint / total])
