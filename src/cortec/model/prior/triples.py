"""Tables of three columns, borrowed from a prior.

Each keeps the pairs that the model has or has borrowed, and takes from the prior only what its own
pairs do not explain. Holding the rows to such a table also takes out some of their sampling error.
Such fine patterns carry over only from a prior that lies near most of the released tables.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from cortec.model.denoise.prior import STEADY, Prior
from cortec.model.numeric import Floats, ratio
from cortec.model.prior.pairs import as_borrowed, counted, shrunk, views_of
from cortec.model.rows.reweight import Weighted
from cortec.release.measurement import Measurement
from cortec.schema.axis import Axes, cell_count, shape_of

# Among so many columns, so many triples are looked at, and so many taken. More gain a little, and
# each that is taken adds to the time of every sweep over the rows.
_MOST_COLUMNS, _MOST_COMPARED, _MOST_TAKEN = 25, 600, 80
_ROWS_A_CELL = 3  # of the prior: a finer table would hold little but chance


def with_triples(prior: Prior, rows: Weighted, pairs: Sequence[Measurement]) -> list[Measurement]:
    """The borrowed `pairs`, some of them inside triples. `rows` are the model's without either."""
    if not (count := round(_MOST_TAKEN * prior.near)):
        return list(pairs)
    public = Weighted(prior.codes, prior.weights)
    # The most varied columns have the largest tables, which a sample gets most wrong.
    variety = {
        view: 1 / ((prior.table((view,)) / public.weights.sum()) ** 2).sum()
        for view in views_of(prior)
    }
    varied = sorted(variety, key=lambda view: -variety[view])[:_MOST_COLUMNS]
    views = sorted(varied, key=lambda view: view.column)
    most = min(public.weights.sum() / _ROWS_A_CELL, 12_000)
    triples: list[Axes] = [own for own in combinations(views, 3) if cell_count(own) <= most]
    triples = sorted(triples, key=lambda own: -np.prod([variety[v] for v in own]))[:_MOST_COMPARED]
    compared = []
    for axes, flat in zip(triples, counted(triples, public), strict=True):
        seen = flat.reshape(shape_of(axes))
        expected = _with_pairs(np.ones(seen.shape), [seen.sum(axis=n) for n in (2, 1, 0)], 4)
        compared.append((np.abs(seen - expected).sum(), axes, seen, expected))
    compared = sorted(compared, key=lambda own: -own[0])[:count]
    known, found = {table.axes: table for table in pairs}, []
    implied = counted([axes for _, axes, _, _ in compared], rows)
    for (_, axes, seen, expected), flat in zip(compared, implied, strict=True):
        now = flat.reshape(seen.shape)
        margins = [
            known[two].counts.reshape(shape_of(two)) if two in known else now.sum(axis=n)
            for n, two in zip((2, 1, 0), combinations(axes, 2), strict=True)
        ]
        held = sum(np.count_nonzero(seen.sum(axis=n)) for n in range(3)) - sum(seen.shape) + 1
        like = shrunk(seen, expected, int(held))
        # Where the prior has no rows, or is not trusted, the model's own table stands.
        trust = prior.trust[[axis.column for axis in axes]].min()
        start = now * ((like + STEADY) / (expected + STEADY)) ** trust
        found.append(as_borrowed(axes, _with_pairs(start + 1e-6, margins, 8).ravel(), trust))
    inside = {two for table in found for two in combinations(table.axes, 2)}
    return [*(table for table in pairs if table.axes not in inside), *found]


def _with_pairs(cells: Floats, margins: Sequence[Floats], rounds: int) -> Floats:
    """Scale a table of three columns to its sums over the last, the middle and the first."""
    for axis, wanted in list(zip((2, 1, 0), margins, strict=True)) * rounds:
        cells = cells * np.expand_dims(ratio(wanted, cells.sum(axis=axis)), axis)
    return cells
