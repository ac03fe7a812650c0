"""How far a prior can be trusted, judged by the release's noisy tables alone.

A prior from another place or year may have other shares of every value, which the histograms put
right. What matters is whether its columns depend on each other as the real ones do. So each noisy
table's departure from independence is regressed on the prior's. A slope of one bears the prior out,
and a slope of zero shows that its dependence is chance, or wrong.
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

# Under the first slope a prior adds no tables, and from the second it adds them in full. Lower
# figures gain more from a poor prior, and risk more.
_DOUBTED, _TRUSTED = 0.15, 0.6
_FAINT = 1.2  # the slope past which a prior's dependence is too weak for it to count as near
_SPREAD = 0.25  # of the slopes of a prior's tables, so that no one table decides
# A table nudges the rows in full while its chi-square is under this for each cell. Past that, this
# many times the excess counts as noise. Gentler figures let a distant prior fit the noise.
_NEAR, _DISCOUNT = 2.0, 10.0
_NUDGES = 4  # sweeps over the tables: more change nothing of note


def weighed(prior: Prior, measured: Measured, name: str) -> Prior:
    """The prior as the fit takes it: with its trust, which is also told, and nudged."""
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
    """Over another cutting of its numbers."""
    codes = recoded(prior.codes, prior.ticks, prior.layout, layout)
    return replace(prior, layout=layout, codes=codes)


def _counted(prior: Prior, measured: Measured) -> Prior:
    """With each row counted as the release counted the real ones."""
    prior = recut(prior, measured.layout)
    each = measured.amount.by_row(prior.codes).astype(np.float64)
    return replace(prior, weights=each * each.sum() / (each @ each))


def _slopes(prior: Prior, tables: Sequence[Measurement]) -> Floats:
    """For each column, and last for all together."""
    found = np.zeros((len(prior.layout.axes) + 1, 2))
    for table in tables:
        if len(axes := prior.held(table.axes)) > 1 and table.variance.max() < UNMEASURED:
            found[[*(a.column for a in axes), -1]] += _slope(table.summed(axes), prior.table(axes))
    slopes, weights = found.T
    overall = slopes[-1] / (weights[-1] + 1)
    # The slope of all columns counts as one more table of each.
    each = (slopes + overall / _SPREAD**2) / (weights + 1 / _SPREAD**2)
    return np.append(each[:-1], overall)


def _slope(table: Measurement, prior: Floats) -> Floats:
    """The slope times its weight, and that weight."""
    margins = [(index, own.clip(1e-6)) for index, own in own_margins(table.axes, table.counts)]
    apart = rake(np.ones(len(prior)), margins)
    unrelated = rake(apart, own_margins(table.axes, prior))
    like = rake(apart * (prior + 1) / (unrelated + 1), margins)
    chance = table.variance + (apart + like) / 2
    # Where much of the table is unexplained, a slope may well come about by chance.
    weighted = (like - apart) / chance / max(((table.counts - like) ** 2 / chance).mean(), 1)
    information = float(weighted @ (like - apart))
    slope = np.clip(weighted @ (table.counts - apart) / max(information, 1e-9), -0.5, 1.5)
    weight = information / (1 + information * _SPREAD**2)
    return np.array([slope * weight, weight])


def _nudged(prior: Prior, tables: Sequence[Measurement]) -> tuple[Floats, float]:
    """Weights that move the rows towards the noisy tables, and the share that they matched anyway.

    What one table shows then reaches all others, through the rows. A table that lies further off
    than two samples may differ counts for less, or a few rows would get all the weight.
    """
    scale = positive(merge((), tables))[0] / prior.weights.sum()
    weights, fits, matched = prior.weights * scale, [], 0.0
    for table in (own.summed(prior.held(own.axes)) for own in tables):
        cells = row_cells(prior.codes, table.axes)
        now = sums(cells, weights, len(table.counts))
        chance = table.variance + (1 + scale) * (now + 1)
        off = max(((table.counts - now) ** 2 / chance).mean() - _NEAR, 0)
        ridge = (table.variance + _DISCOUNT * off * chance) / (1 + scale)
        fits.append((cells, table.counts, ridge, np.zeros(len(now))))
        matched += float(off == 0) / len(tables)
    for cells, counts, ridge, tilt in fits * _NUDGES:
        now = sums(cells, weights, len(counts))
        step = np.clip((counts - now - ridge * tilt) / (now + ridge), -1, 1)
        tilt += step
        weights *= np.exp(step)[cells]
    return weights * prior.weights.sum() / weights.sum(), matched
