"""Two-way marginals that the release did not measure, borrowed from a prior.

The model already implies a table for each pair of columns. Where the prior shows significantly more
dependence, the pair takes the prior's odds ratios and keeps the model's histograms. Where it shows
less, it is believed only if it is `near` the release and clearly shows some dependence, because a
prior whose columns were generated independently would show less too.
"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from cortec.model.denoise.prior import STEADY, Prior
from cortec.model.denoise.smooth import smooth
from cortec.model.numeric import Floats, own_margins, rake
from cortec.model.rows.coarsen import merge_bins
from cortec.model.rows.reweight import Weighted
from cortec.model.rows.tables import Tables
from cortec.model.tree.cliques import Tree
from cortec.release.measurement import Measurement
from cortec.schema.axis import Axes, Axis, shape_of
from cortec.schema.partition import covers

# How many of the prior's most dependent pairs are compared with the model, and how many are
# borrowed. More gain little, and each borrowed pair slows every sweep over the rows.
_MOST_COMPARED, _MOST_TAKEN = 500, 150
_MOST_PLACES, _MOST_CELLS = 60, 3e6  # bins of one column, and cells of all pairs together
_TERMS = 60  # terms of the smoother: its usual number gains a little, but takes twice as long
# The variance of a prior's count about its expected count, as a multiple of the count. It is under
# Poisson's 1, because both come from the same rows, which were also reweighted to the release.
_CHANCE = 0.75
_CLEAR = 1.0  # standard deviations by which the prior's table must differ from the model's
_RELATED = 5.0  # the same from independence, if the prior shows less dependence than the model
# The variance given to a borrowed count, as a multiple of the count. With less, borrowed tables
# would outweigh the measured marginals and moments that the rows are also fitted to.
_VARIANCE = 0.7


def borrowed_pairs(prior: Prior, tree: Tree, rows: Weighted) -> list[Measurement]:
    """The borrowed pairs, as measurements. `rows` are drawn from the model fitted on `tree`."""
    pairs = list(_candidates(prior, tree))
    seen = dict(zip(pairs, counted(pairs, Weighted(prior.codes, prior.weights)), strict=True))
    strength = {pair: _departure(pair, t, _independent(pair, t)) for pair, t in seen.items()}
    pairs = sorted(pairs, key=lambda pair: -strength[pair])[:_MOST_COMPARED]
    compared = []
    for pair, modelled in zip(pairs, counted(pairs, rows), strict=True):
        # The model's table, raked to the prior's histograms so that only dependence differs.
        expected = rake(modelled + 1e-6, own_margins(pair, seen[pair]), rounds=8)
        if (departure := _departure(pair, seen[pair], expected)) > _CLEAR:
            compared.append((departure, pair, modelled, expected))
    borrowed = []
    for _, pair, modelled, expected in sorted(compared, key=lambda entry: -entry[0])[:_MOST_TAKEN]:
        denoised = _denoised(prior, pair, seen[pair], expected)
        independent = _independent(pair, expected)
        in_prior = ((denoised - independent) ** 2 / (independent + STEADY)).sum()
        in_model = ((expected - independent) ** 2 / (independent + STEADY)).sum()
        if in_prior > in_model or (prior.near and strength[pair] > _RELATED):
            trust = prior.trust[[axis.column for axis in pair]].min()
            change = ((denoised + STEADY) / (expected + STEADY)) ** trust
            counts = rake(modelled * change, own_margins(pair, modelled))
            borrowed.append(as_borrowed(pair, counts, trust))
    return borrowed


def as_borrowed(axes: Axes, counts: Floats, trust: float) -> Measurement:
    return Measurement(axes, counts, _VARIANCE * (counts + 1) / trust, purpose="crossing")


def views_of(prior: Prior) -> list[Axis]:
    """An axis for each trusted column: its declared bins, merged if they are very many."""
    layout = prior.layout
    axes = [a for a in prior.held(layout.over(layout.declared.axes)) if prior.trust[a.column]]
    most = int(np.clip((2 * _MOST_CELLS) ** 0.5 / max(len(axes), 1), 2, _MOST_PLACES))
    return [merge_bins(layout, axis, prior.table((axis,))[:, None], most, 0) for axis in axes]


def _candidates(prior: Prior, tree: Tree) -> Iterator[Axes]:
    """The pairs of trusted columns that no marginal of the tree covers."""
    layout = tree.layout
    linked: dict[tuple[int, int], list[Axes]] = {}
    for scope in tree.scopes:
        for two in combinations(sorted(axis.column for axis in scope), 2):
            linked.setdefault(two, []).append(scope)
    for a, b in combinations(views_of(prior), 2):
        if any(covers(scope, (a, b)) for scope in linked.get((a.column, b.column), ())):
            continue
        # Child rows are drawn from the tree alone, so one clique must hold the drawn columns.
        if (drawn := layout.drawn((a, b))) and (not layout.context or tree.holders(drawn)):
            yield a, b


def counted(scopes: list[Axes], rows: Weighted) -> list[Floats]:
    """The rows' total weight in each cell of each marginal, flattened."""
    tables = Tables(scopes)
    return [table.ravel() for table in tables.split(tables.count(rows.codes, rows.weights))]


def _independent(pair: Axes, counts: Floats) -> Floats:
    """The table with the same margins and no dependence."""
    square = counts.reshape(shape_of(pair))
    return np.outer(square.sum(axis=1), square.sum(axis=0) / square.sum()).ravel()


def _degrees_of_freedom(expected: Floats, fixed: int) -> float:
    """Of a table with `fixed` sums held constant. Cells that are expected empty do not count."""
    return max(float((expected / (expected + STEADY)).sum()) - fixed, 1)


def _departure(pair: Axes, seen: Floats, expected: Floats) -> float:
    """The chi-square between two tables, as a z-score under the hypothesis that they agree."""
    middle = (seen + expected) / 2
    free = _degrees_of_freedom(middle, sum(shape_of(pair)) - 1)
    return float((((seen - expected) ** 2 / (middle + STEADY)).sum() - free) / (2 * free) ** 0.5)


def _denoised(prior: Prior, pair: Axes, seen: Floats, expected: Floats) -> Floats:
    """The prior's table without most of its sampling error."""
    table, start = Measurement(pair, seen, (seen + expected) / 2 + STEADY), expected + 1e-6
    centre = smooth(prior.layout, table, start, own_margins(pair, start), _TERMS)
    return shrunk(seen, expected if centre is None else centre, sum(shape_of(pair)) - 1)


def shrunk(seen: Floats, centre: Floats, fixed: int) -> Floats:
    """James-Stein shrinkage of counts towards a `centre` that shares `fixed` sums with them."""
    middle, size = (seen + centre) / 2, centre**1.25
    # `noise` is the sampling variance, and `signal` the variance of true counts about the centre.
    noise = _CHANCE * (middle + STEADY)
    excess = max(((seen - centre) ** 2 / noise).sum() - _degrees_of_freedom(middle, fixed), 0)
    signal = excess * size / max((size / noise).sum(), 1e-9)
    return np.asarray(centre + (seen - centre) * signal / (signal + noise))
