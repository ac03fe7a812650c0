"""Reweighting a model's rows to match the released scores of the schema's named regressions.

A score is the gradient of a regression's log-likelihood, summed over the real rows. Rows that give
the same sum have about the same coefficients.
"""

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

# Candidates for the model's error in a mean score, in standard deviations of one row's score. The
# one under which the released sums are likeliest is used (empirical Bayes).
_DOUBTS = np.geomspace(0.02, 0.5, 12)
_AT_ONCE = 10_000  # rows in one batch, which bounds the memory
_DRAWS = 4  # draws of values for each row: only its bins are kept, so its mean score is what counts


def scores_in(vectors: Sequence[Vector]) -> list[Vector]:
    return [one for one in vectors if isinstance(one.function, Score)]


def on_grid(rows: Rows) -> tuple[Layout, Codes]:
    """Rows of the top table, coded on the fine grid on which the real rows were measured."""
    grid = _grid(rows.layout.declared)
    return grid, recoded(rows.codes, rows.ticks, rows.layout, grid)


@lru_cache(maxsize=2)
def _grid(declared: Layout) -> Layout:
    return declared.gridded(range(len(declared.axes)))


def added(vectors: Sequence[Vector], *draws: Rows) -> Floats:
    """What each row adds to each of these sums, as (sums, rows), on average over the `draws`."""
    contributions = np.zeros((sum(len(one.sums) for one in vectors), len(draws[0].person)))
    for (grid, codes), batch in product(map(on_grid, draws), _slices(contributions.shape[1])):
        contributions[:, batch] += np.vstack(
            [_added(v, grid, codes[:, batch]) for v in vectors]
        ) / len(draws)
    return contributions


def _slices(rows: int) -> list[slice]:
    return [slice(start, start + _AT_ONCE) for start in range(0, rows, _AT_ONCE)]


def _added(vector: Vector, grid: Layout, codes: Codes) -> Floats:
    """Each row's contribution to one vector sum, clipped as a real row's was."""
    whole = np.nan_to_num(vector.function.vectors(grid, codes) * 1.0).clip(-1e5, 1e5)
    clipped = vector.clipping.clipped(whole).astype(np.float64)
    if not (isinstance(vector.function, Score) and vector.function.model in ("cox", "logistic")):
        return clipped
    # With a binary outcome, only a row with extreme predictors has a large score. Noise gives the
    # model a few such rows, though real tables seldom have any. So the more a row is clipped, the
    # less of its loss is assumed to have happened in the real sum too.
    kept = ratio(np.abs(clipped).sum(axis=0), np.abs(whole).sum(axis=0)).clip(0, 1)
    return np.asarray(whole - (whole - clipped) * kept**2)


def matched(vectors: Sequence[Vector], each: Floats, total: float) -> Floats:
    """Row weights under which `total` rows give the released sums, to within the noise.

    `each` is what `added` returns, and is overwritten. The weights are the nearest to uniform in
    entropy (exponential tilting), with a ridge penalty, and are found by Newton's method.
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
        tilt += step / max((step @ each).max() - step @ mean, 1)  # damped, so no weight explodes
        weights = np.exp(tilt @ each - (tilt @ each).max())
        weights /= weights.sum()
    return weights


def with_scores(model: Distribution, vectors: Sequence[Vector], total: float) -> Distribution:
    """The model with its rows resampled to match any released scores, of `total` real rows."""
    if not (vectors := scores_in(vectors)):
        return model
    rng, codes = np.random.default_rng(SEED + 4), model.stand_in(population_size(total))
    each = added(vectors, *(model.with_values(codes, rng) for _ in range(_DRAWS)))
    rows = Weighted(codes, matched(vectors, each, total))
    before = model.population or Population(codes, tuple(filter(None, model.tree.tree.scopes)))
    return replace(model, population=replace(before, codes=rows.resampled(codes.shape[1])))
