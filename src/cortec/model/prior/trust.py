"""How far a prior can be trusted, judged by the release's noisy marginals alone.

A prior from another place or year may have different histograms, which the release corrects. What
matters is whether its columns depend on each other as the real ones do. So each noisy marginal's
departure from independence is regressed on the prior's. A slope of one confirms the prior, and a
slope of zero shows that its dependence is chance, or wrong.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cortec.model.denoise.merge import merge, positive
from cortec.model.denoise.prior import Prior
from cortec.model.numeric import Floats, own_margins, rake, sums
from cortec.model.values.inside import recoded
from cortec.progress import log
from cortec.release.measurement import UNMEASURED, Measured, Measurement
from cortec.schema.cells import row_cells
from cortec.schema.resolve import Layout

# Trust rises from 0 at the first slope to 1 at the second. Lower values gain more from a poor
# prior, and risk more.
_DOUBTED, _TRUSTED = 0.15, 0.6
_FAINT = 1.2  # above this slope, a prior's dependence is too weak for it to count as `near`
_SPREAD = 0.25  # the assumed standard deviation of slopes between marginals, so that none dominates
# The prior is reweighted fully to a marginal whose chi-square per cell is under the first value.
# The excess, times the second, counts as extra noise. Laxer values let a distant prior fit the
# noise.
_NEAR, _DISCOUNT = 2.0, 10.0
_NUDGES = 4  # sweeps of reweighting over the marginals: more change little


def weighed(prior: Prior, measured: Measured, name: str) -> Prior:
    """The prior with its trust estimated and logged, and its rows reweighted to the release."""
    prior, tables = _counted(prior, measured), measured.counts()
    trust = np.interp(slopes := _slopes(prior, tables), (_DOUBTED, _TRUSTED), (0, 1))
    how = "in full" if trust[-1] == 1 else "in part" if trust[-1] else "only where counts check it"
    log.info(
        "%s",
        f"The release bears out {np.clip(slopes[-1], 0, 1):.0%} of the dependence between the "
        f"columns of {name}, so it is trusted {how}.",
    )
    weights, matched = _nudged(prior, tables)
    near = max(2 * matched - 1, 0) if slopes[-1] < _FAINT else 0.0
    return replace(prior, weights=weights, trust=trust[:-1], near=near)


def recut(prior: Prior, layout: Layout) -> Prior:
    """The same prior, coded on the bins of `layout`."""
    codes = recoded(prior.codes, prior.ticks, prior.layout, layout)
    return replace(prior, layout=layout, codes=codes)


def _counted(prior: Prior, measured: Measured) -> Prior:
    """Weight each row as the release weighted real ones, scaled to the effective sample size."""
    prior = recut(prior, measured.layout)
    amounts = measured.amount.by_row(prior.codes).astype(np.float64)
    return replace(prior, weights=amounts * amounts.sum() / (amounts @ amounts))


def _slopes(prior: Prior, tables: Sequence[Measurement]) -> Floats:
    """The pooled slope of each column's marginals, followed by that of all marginals."""
    totals = np.zeros((len(prior.layout.axes) + 1, 2))
    for table in tables:
        if len(axes := prior.held(table.axes)) > 1 and table.variance.max() < UNMEASURED:
            totals[[*(a.column for a in axes), -1]] += _slope(table.summed(axes), prior.table(axes))
    slopes, weights = totals.T
    overall = slopes[-1] / (weights[-1] + 1)
    # Each column's slope is shrunk towards the overall one, which counts as one more marginal.
    by_column = (slopes + overall / _SPREAD**2) / (weights + 1 / _SPREAD**2)
    return np.append(by_column[:-1], overall)


def _slope(table: Measurement, prior: Floats) -> Floats:
    """One marginal's weighted least-squares slope, as (slope * weight, weight)."""
    margins = [(index, total.clip(1e-6)) for index, total in own_margins(table.axes, table.counts)]
    independent = rake(np.ones(len(prior)), margins)
    prior_independent = rake(independent, own_margins(table.axes, prior))
    predicted = rake(independent * (prior + 1) / (prior_independent + 1), margins)
    variance = table.variance + (independent + predicted) / 2
    # Where the prior explains the marginal badly, the variance is inflated (overdispersion).
    dispersion = max(((table.counts - predicted) ** 2 / variance).mean(), 1)
    weighted = (predicted - independent) / variance / dispersion
    information = float(weighted @ (predicted - independent))
    slope = np.clip(weighted @ (table.counts - independent) / max(information, 1e-9), -0.5, 1.5)
    weight = information / (1 + information * _SPREAD**2)
    return np.array([slope * weight, weight])


def _nudged(prior: Prior, tables: Sequence[Measurement]) -> tuple[Floats, float]:
    """Row weights raked towards the noisy marginals, and the share of those that already fitted.

    Through the rows, what one marginal shows then informs all the others. A marginal that differs
    by more than two samples would gets a ridge penalty, or a few rows would take all the weight.
    """
    scale = positive(merge((), tables))[0] / prior.weights.sum()
    weights, fits, matched = prior.weights * scale, [], 0.0
    for table in (whole.summed(prior.held(whole.axes)) for whole in tables):
        cells = row_cells(prior.codes, table.axes)
        current = sums(cells, weights, len(table.counts))
        variance = table.variance + (1 + scale) * (current + 1)
        excess = max(((table.counts - current) ** 2 / variance).mean() - _NEAR, 0)
        ridge = (table.variance + _DISCOUNT * excess * variance) / (1 + scale)
        fits.append((cells, table.counts, ridge, np.zeros(len(current))))
        matched += float(excess == 0) / len(tables)
    for cells, counts, ridge, log_factors in fits * _NUDGES:
        current = sums(cells, weights, len(counts))
        step = np.clip((counts - current - ridge * log_factors) / (current + ridge), -1, 1)
        log_factors += step
        weights *= np.exp(step)[cells]
    return weights * prior.weights.sum() / weights.sum(), matched
