"""Pairs of columns that the release did not measure, borrowed from a prior.

The model already implies something of each pair. Where the prior shows more dependence than that,
beyond chance, the pair takes the prior's odds ratios and keeps the model's shares of each column.
Where it shows less, only a near prior is believed, and only if it clearly shows some: columns that
were made up one by one would show less too.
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

# Of the pairs that depend most on each other, so many are set beside the model, and so many taken.
# More gain little, and each that is taken adds to the time of every sweep over the rows.
_MOST_COMPARED, _MOST_TAKEN = 500, 150
_MOST_PLACES, _MOST_CELLS = 60, 3e6  # of one column, and of all pairs together
_TERMS = 60  # of the smoother: its usual number gains a little, and takes twice as long
# The variance of a prior's count about a centre, as a multiple of the count. It is under one, since
# the centre is fitted to the same rows, and those have been nudged towards the release.
_CHANCE = 0.75
_CLEAR = 1.0  # deviations by which the prior's table must depart from the model's
_RELATED = 5.0  # and from independence, if it shows less dependence than the model's
# A borrowed count's variance, as a multiple of it. Less would drown the crossings and moments.
_VARIANCE = 0.7


def borrowed_pairs(prior: Prior, tree: Tree, rows: Weighted) -> list[Measurement]:
    """`rows` are those of a model that holds the tables of this `tree`."""
    pairs = list(_candidates(prior, tree))
    seen = dict(zip(pairs, counted(pairs, Weighted(prior.codes, prior.weights)), strict=True))
    strength = {pair: _departure(pair, own, _apart(pair, own)) for pair, own in seen.items()}
    pairs = sorted(pairs, key=lambda pair: -strength[pair])[:_MOST_COMPARED]
    compared = []
    for pair, now in zip(pairs, counted(pairs, rows), strict=True):
        # The model's table, as it would be among people with the prior's shares of each value.
        expected = rake(now + 1e-6, own_margins(pair, seen[pair]), rounds=8)
        if (clear := _departure(pair, seen[pair], expected)) > _CLEAR:
            compared.append((clear, pair, now, expected))
    found = []
    for _, pair, now, expected in sorted(compared, key=lambda own: -own[0])[:_MOST_TAKEN]:
        like, apart = _denoised(prior, pair, seen[pair], expected), _apart(pair, expected)
        theirs, ours = (((own - apart) ** 2 / (apart + STEADY)).sum() for own in (like, expected))
        if theirs > ours or (prior.near and strength[pair] > _RELATED):
            trust = prior.trust[[axis.column for axis in pair]].min()
            change = ((like + STEADY) / (expected + STEADY)) ** trust
            found.append(as_borrowed(pair, rake(now * change, own_margins(pair, now)), trust))
    return found


def as_borrowed(axes: Axes, counts: Floats, trust: float) -> Measurement:
    return Measurement(axes, counts, _VARIANCE * (counts + 1) / trust, purpose="crossing")


def views_of(prior: Prior) -> list[Axis]:
    """The trusted columns on their declared bins, or on fewer if those are very many."""
    layout = prior.layout
    axes = [a for a in prior.held(layout.over(layout.declared.axes)) if prior.trust[a.column]]
    most = int(np.clip((2 * _MOST_CELLS) ** 0.5 / max(len(axes), 1), 2, _MOST_PLACES))
    return [merge_bins(layout, axis, prior.table((axis,))[:, None], most, 0) for axis in axes]


def _candidates(prior: Prior, tree: Tree) -> Iterator[Axes]:
    """Given a context, rows are drawn from the tree alone, so it must have room for the pair."""
    layout = tree.layout
    linked: dict[tuple[int, int], list[Axes]] = {}
    for scope in tree.scopes:
        for two in combinations(sorted(axis.column for axis in scope), 2):
            linked.setdefault(two, []).append(scope)
    for a, b in combinations(views_of(prior), 2):
        if any(covers(scope, (a, b)) for scope in linked.get((a.column, b.column), ())):
            continue
        if (drawn := layout.drawn((a, b))) and (not layout.context or tree.holders(drawn)):
            yield a, b


def counted(scopes: list[Axes], rows: Weighted) -> list[Floats]:
    tables = Tables(scopes)
    return [own.ravel() for own in tables.split(tables.count(rows.codes, rows.weights))]


def _apart(pair: Axes, counts: Floats) -> Floats:
    """The table with the same margins and no dependence."""
    square = counts.reshape(shape_of(pair))
    return np.outer(square.sum(axis=1), square.sum(axis=0) / square.sum()).ravel()


def _free(expected: Floats, held: int) -> float:
    """The degrees of freedom beside so many `held` sums. A cell that is always empty has none."""
    return max(float((expected / (expected + STEADY)).sum()) - held, 1)


def _departure(pair: Axes, seen: Floats, expected: Floats) -> float:
    """By how many deviations the chi-square between two tables is over what chance would give."""
    middle = (seen + expected) / 2
    free = _free(middle, sum(shape_of(pair)) - 1)
    return float((((seen - expected) ** 2 / (middle + STEADY)).sum() - free) / (2 * free) ** 0.5)


def _denoised(prior: Prior, pair: Axes, seen: Floats, expected: Floats) -> Floats:
    """The prior's table without most of its sampling error."""
    table, start = Measurement(pair, seen, (seen + expected) / 2 + STEADY), expected + 1e-6
    centre = smooth(prior.layout, table, start, own_margins(pair, start), _TERMS)
    return shrunk(seen, expected if centre is None else centre, sum(shape_of(pair)) - 1)


def shrunk(seen: Floats, centre: Floats, held: int) -> Floats:
    """Counts moved towards a `centre` that has so many of their sums, by James and Stein's rule."""
    middle, size = (seen + centre) / 2, centre**1.25
    chance = _CHANCE * (middle + STEADY)
    excess = max(((seen - centre) ** 2 / chance).sum() - _free(middle, held), 0)
    spread = excess * size / max((size / chance).sum(), 1e-9)
    return np.asarray(centre + (seen - centre) * spread / (spread + chance))
