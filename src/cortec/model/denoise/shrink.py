"""Empirical-Bayes shrinkage of noisy counts towards what smaller tables imply.

A cell's true count gets a gamma prior around its implied count. How widely cells stray is unknown,
so several spreads are tried, and averaged by how well each explains the whole table. A sparse
table then learns that most of its cells are empty, and a weak link is mostly smoothed away.
"""

import itertools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cortec.model.numeric import Floats
from cortec.release.measurement import Measurement

RARE = 4
"""A bin with fewer rows than this many standard deviations of noise is too rare to measure."""
PRIOR_CHANCE = 0.25
"""The `chance` for a prior's counts. It is low, as they were reweighted to the release already."""
# A cell's prior variance is (spread * typical)^2 * (implied / typical)^power.
_PRIORS = np.array(list(itertools.product(np.geomspace(0.02, 5, 11), (1.0, 1.6))))
# The posterior is summed on two grids: of logs of multiples of the implied count, and of multiples
# of the noise's deviation about the noisy count.
_GRIDS = 0.03 * np.sinh(np.linspace(-6.4, 6.0, 32)), 0.6 * np.sinh(np.linspace(-3, 3, 15))


@dataclass(frozen=True, eq=False)
class Posterior:
    mean: Floats
    evidence: float
    """The log-likelihood of the noisy counts, up to a term that no prior changes."""


def shrink(
    counts: Floats,
    variance: Floats,
    implied: Floats,
    *,
    laplace: bool,
    quickly: bool = False,
    chance: float = 1.0,
) -> Posterior:
    """The posterior of each cell. A cell implied to be exactly zero is impossible, and stays so.

    Rows arrive at random, so a true count strays from the `implied` one at least as a Poisson count
    does. `chance` multiplies that least variance.
    """
    live, mean = np.flatnonzero(implied > 0), np.zeros(len(implied))
    if not len(live):
        return Posterior(mean, 0.0)
    prior = np.maximum(implied[live], 1e-6)
    seen, noise = counts[live], np.sqrt(variance[live])
    typical = float(prior @ prior / prior.sum())
    spread, power = _PRIORS[:: -3 if quickly else 1].T[:, :, None]
    spread = spread - _PRIORS[0, 0] * (1 - chance)
    shapes = prior**2 / (chance * prior + (spread * typical) ** 2 * (prior / typical) ** power)
    # A few cells at a time, so that the work stays in the processor's cache.
    cuts = (slice(start, start + 128) for start in range(0, len(live), 128))
    fits, means = np.concatenate(
        [_moments(seen[cut], noise[cut], prior[cut], shapes[:, cut], laplace) for cut in cuts],
        axis=-1,
    )
    evidence = fits.sum(axis=-1)
    weights = np.exp(evidence - evidence.max())
    mean[live] = weights @ means / weights.sum()
    return Posterior(mean, float(evidence.max() + np.log(weights.mean())))


def shrink_column(
    histogram: Measurement, possible: NDArray[np.bool_], prior: Floats | None = None
) -> Floats:
    """A column's counts, shrunk towards an even spread over its possible bins, or a prior's counts.

    The even spread takes too much from each of several rare values. Their sum is better known than
    any one of them, so it is put back as far as it stands clear of its noise (James and Stein).
    """
    counts, variance = histogram.counts, histogram.variance
    even = possible * max(float(counts.sum()), 1.0) / possible.sum()
    found = (plain := shrink(counts, variance, even, laplace=False)).mean
    rare = possible & (found < RARE * np.sqrt(variance))
    # The number of rows is known, so the other bins tell this sum too.
    noise = 1 / (1 / (variance[rare].sum() + 1e-9) + 1 / (variance[~rare].sum() + 1e-9))
    if (lost := float((counts - found)[rare].sum())) > np.sqrt(noise):
        found[rare] *= 1 + (lost - noise / lost) / found[rare].sum()
    if prior is None:
        return found
    like = possible * (prior + 0.5)
    like *= even.sum() / like.sum()
    borrowed = shrink(counts, variance, like, laplace=False, chance=PRIOR_CHANCE)
    return averaged(plain, borrowed).mean


def averaged(first: Posterior, second: Posterior) -> Posterior:
    """The Bayesian average of two posteriors, weighted by their evidence.

    The second has prior odds of e to 1, since it is the better one for most tables.
    """
    both = float(np.logaddexp(first.evidence, second.evidence + 1))
    part = np.exp(first.evidence - both)
    return Posterior(part * first.mean + (1 - part) * second.mean, both - np.logaddexp(0, 1))


def _moments(seen: Floats, noise: Floats, prior: Floats, shapes: Floats, laplace: bool) -> Floats:
    """For each prior and cell, the log-evidence and the mean."""
    near_count = np.maximum(seen, 0)[:, None] + noise[:, None] * _GRIDS[1]
    lowest = 1e-3 * np.minimum(noise, prior)[:, None]
    logs = np.log(np.maximum(near_count, lowest) / prior[:, None])
    logs = np.sort(np.hstack([logs, np.tile(_GRIDS[0], (len(seen), 1))]), axis=1)
    points = prior[:, None] * np.exp(logs)
    gaps = np.diff(logs, axis=1, prepend=logs[:, :1], append=logs[:, -1:])
    widths = (gaps[:, 1:] + gaps[:, :-1]) / 2
    distance = np.abs(points - seen[:, None]) / noise[:, None]
    likelihood = -np.sqrt(2) * distance if laplace else -(distance**2) / 2
    # Axes from here on: (cell, prior, point).
    # Single precision is several times quicker, and ample for a weight.
    falls = np.maximum(logs - np.expm1(logs), -1e20).astype(np.float32)
    exponent = shapes.T.astype(np.float32, order="C")[:, :, None] * falls[:, None]
    mass = np.exp(np.maximum(exponent, np.float32(-80), out=exponent), out=exponent).astype(float)
    tail = mass[:, :, :1] / shapes.T[:, :, None]
    peak = likelihood.max(axis=1, keepdims=True)
    fit = np.exp(np.maximum(likelihood - peak, -200))
    terms = np.stack([np.ones_like(fit), fit, fit * points], axis=-1)
    # The lowest point also stands for all below it, where a gamma of small shape has its mass.
    whole, total, first = (mass @ (terms * widths[:, :, None]) + tail * terms[:, :1]).T
    return np.stack([np.log(total / whole) + peak.T, first / total])
