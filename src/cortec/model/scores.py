"""Bringing a model's rows into line with the released scores of its named regressions."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from cortec.model.distribution import Distribution, Rows
from cortec.model.numeric import SEED, Codes, Floats, ratio
from cortec.model.rows.population import Population, population_size
from cortec.model.rows.reweight import Weighted
from cortec.model.values.inside import recoded
from cortec.release.mechanism import Vector
from cortec.release.noisy import LEAST_VARIANCE
from cortec.release.vectors.score import Score
from cortec.schema.resolve import Layout

# How far the model may be off along a score, in standard deviations. The sums choose among these.
_DOUBTS = np.geomspace(0.02, 0.5, 12)
_DRAWS = 4  # of values for each row: only its bins are kept, so its mean score is what counts


def scores_in(vectors: Sequence[Vector]) -> list[Vector]:
    return [one for one in vectors if isinstance(one.function, Score)]


def on_grid(rows: Rows) -> tuple[Layout, Codes]:
    """Rows of the top view as the gate saw them."""
    grid = _grid(rows.layout.declared)
    return grid, recoded(rows.codes, rows.ticks, rows.layout, grid)


@lru_cache(maxsize=2)
def _grid(declared: Layout) -> Layout:
    return declared.gridded(range(len(declared.axes)))


def added(vectors: Sequence[Vector], rows: Rows) -> Floats:
    """What each row adds to each of these sums, as (sums, rows)."""
    (grid, codes), found = on_grid(rows), []
    for one in vectors:
        whole = np.nan_to_num(one.function.vectors(grid, codes)).clip(-1e5, 1e5)
        clipped = one.clipping.clipped(whole).astype(np.float64)
        if isinstance(one.function, Score) and one.function.model == "cox":
            # A model has a few rows that live far longer than their hazard allows, where real
            # tables seldom do. So the further out a row is, the less is taken to be lost by it.
            kept = ratio(np.abs(clipped).sum(axis=0), np.abs(whole).sum(axis=0)).clip(0, 1)
            clipped = whole - (whole - clipped) * kept**2
        found.append(clipped)
    return np.vstack(found)


def matched(vectors: Sequence[Vector], each: Floats, total: float) -> Floats:
    """Weights for rows that add `each`, so that `total` of them give these sums within the noise.

    They are the weights nearest to equal ones, in entropy, and are found by Newton's method.
    """
    noise = np.concatenate([[max(v.noise.variance, LEAST_VARIANCE)] * len(v.sums) for v in vectors])
    noise = np.sqrt(noise + total / 12) / total  # each row's vector is also rounded
    each, seen = each / noise[:, None], np.concatenate([v.sums for v in vectors]) / total / noise
    spreads, directions = np.linalg.eigh(np.atleast_2d(np.cov(each)))
    variances = 1 + _DOUBTS[:, None] ** 2 * spreads.clip(0)
    missed = (seen - each.mean(axis=1)) @ directions
    ridge = _DOUBTS[(missed**2 / variances + np.log(variances)).sum(axis=1).argmin()] ** -2
    tilt, weights = np.zeros(len(seen)), np.full(each.shape[1], 1 / each.shape[1])
    for _ in range(8):
        centred = each - (mean := each @ weights)[:, None]
        curvature = (centred * weights) @ centred.T + ridge * np.eye(len(tilt))
        step = np.linalg.solve(curvature, seen - mean - ridge * tilt)
        tilt += step / max((step @ centred).max(), 1)  # no row's weight may run away
        weights = np.exp(tilt @ centred)
        weights /= weights.sum()
    return weights


def with_scores(model: Distribution, vectors: Sequence[Vector], total: float) -> Distribution:
    if not (vectors := scores_in(vectors)):
        return model
    rng, codes = np.random.default_rng(SEED + 4), model.stand_in(population_size(total))
    each = sum(added(vectors, model.with_values(codes, rng)) for _ in range(_DRAWS))
    rows = Weighted(codes, matched(vectors, np.asarray(each) / _DRAWS, total))
    before = model.population or Population(codes, tuple(filter(None, model.tree.tree.scopes)))
    return replace(model, population=replace(before, codes=rows.resampled(codes.shape[1])))
