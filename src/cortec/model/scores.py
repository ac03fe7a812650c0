"""Bringing a model's rows into line with the released scores of its named regressions."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import product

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
_AT_ONCE = 10_000  # rows, each with a number for every term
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


def added(vectors: Sequence[Vector], *draws: Rows) -> Floats:
    """What each row adds to each of these sums, as (sums, rows), on average over the `draws`."""
    found = np.zeros((sum(len(one.sums) for one in vectors), len(draws[0].person)))
    for (grid, codes), some in product(map(on_grid, draws), _slices(found.shape[1])):
        found[:, some] += np.vstack([_added(v, grid, codes[:, some]) for v in vectors]) / len(draws)
    return found


def _slices(rows: int) -> list[slice]:
    return [slice(start, start + _AT_ONCE) for start in range(0, rows, _AT_ONCE)]


def _added(vector: Vector, grid: Layout, codes: Codes) -> Floats:
    whole = np.nan_to_num(vector.function.vectors(grid, codes) * 1.0).clip(-1e5, 1e5)
    clipped = vector.clipping.clipped(whole).astype(np.float64)
    if not (isinstance(vector.function, Score) and vector.function.model in ("cox", "logistic")):
        return clipped
    # With an outcome of two values, only a row of odd terms lies far out. Noise gives the model a
    # few of those, where real tables seldom have any. So the further out a row is, the less the
    # real sum is taken to have lost by it.
    kept = ratio(np.abs(clipped).sum(axis=0), np.abs(whole).sum(axis=0)).clip(0, 1)
    return np.asarray(whole - (whole - clipped) * kept**2)


def matched(vectors: Sequence[Vector], each: Floats, total: float) -> Floats:
    """Weights for rows that add `each`, so that `total` of them give these sums within the noise.

    They are the weights nearest to equal ones, in entropy, and are found by Newton's method.
    `each` is overwritten.
    """
    noise = np.concatenate([[max(v.noise.variance, LEAST_VARIANCE)] * len(v.sums) for v in vectors])
    noise = np.sqrt(noise + total / 12) / total  # each row's vector is also rounded
    seen, mean = np.concatenate([v.sums for v in vectors]) / total, each.mean(axis=1)
    each -= mean[:, None]
    each /= noise[:, None]
    seen, (spreads, directions) = (seen - mean) / noise, np.linalg.eigh(each @ each.T / len(each.T))
    variances = 1 + _DOUBTS[:, None] ** 2 * spreads.clip(0)
    misfit = ((seen @ directions) ** 2 / variances + np.log(variances)).sum(axis=1)
    ridge = _DOUBTS[misfit.argmin()] ** -2
    tilt, weights = np.zeros(len(seen)), np.full(each.shape[1], 1 / each.shape[1])
    for _ in range(8):
        mean = each @ weights
        squares = sum((each[:, s] * weights[s]) @ each[:, s].T for s in _slices(len(weights)))
        curvature = squares - np.outer(mean, mean) + ridge * np.eye(len(tilt))
        step = np.linalg.solve(curvature, seen - mean - ridge * tilt)
        tilt += step / max((step @ each).max() - step @ mean, 1)  # no row's weight may run away
        weights = np.exp(tilt @ each - (tilt @ each).max())
        weights /= weights.sum()
    return weights


def with_scores(model: Distribution, vectors: Sequence[Vector], total: float) -> Distribution:
    if not (vectors := scores_in(vectors)):
        return model
    rng, codes = np.random.default_rng(SEED + 4), model.stand_in(population_size(total))
    each = added(vectors, *(model.with_values(codes, rng) for _ in range(_DRAWS)))
    rows = Weighted(codes, matched(vectors, each, total))
    before = model.population or Population(codes, tuple(filter(None, model.tree.tree.scopes)))
    return replace(model, population=replace(before, codes=rows.resampled(codes.shape[1])))
