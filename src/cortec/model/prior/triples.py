"""Three-way marginals, borrowed from a prior.

Each keeps the two-way margins that the model has or has borrowed, and takes only the three-way
interaction from the prior. Fitting the rows to it also removes some of their sampling error. Such
fine patterns carry over only from a prior that is `near` the release.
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

# How many columns are considered, how many triples of them are compared, and how many are borrowed.
# More gain a little, and each borrowed triple slows every sweep over the rows.
_MOST_COLUMNS, _MOST_COMPARED, _MOST_TAKEN = 25, 600, 80
_ROWS_A_CELL = 3  # the fewest prior rows per cell: a finer table would be mostly sampling error


def with_triples(prior: Prior, rows: Weighted, pairs: Sequence[Measurement]) -> list[Measurement]:
    """Borrowed triples, and the `pairs` that none covers. `rows` are drawn before borrowing."""
    if not (count := round(_MOST_TAKEN * prior.near)):
        return list(pairs)
    public = Weighted(prior.codes, prior.weights)
    # Prefer columns with many effective bins (the inverse Simpson index). Their tables are the
    # largest, and have the most sampling error.
    variety = {
        view: 1 / ((prior.table((view,)) / public.weights.sum()) ** 2).sum()
        for view in views_of(prior)
    }
    varied = sorted(variety, key=lambda view: -variety[view])[:_MOST_COLUMNS]
    views = sorted(varied, key=lambda view: view.column)
    most = min(public.weights.sum() / _ROWS_A_CELL, 12_000)
    triples: list[Axes] = [axes for axes in combinations(views, 3) if cell_count(axes) <= most]
    triples.sort(key=lambda axes: -np.prod([variety[view] for view in axes]))
    del triples[_MOST_COMPARED:]
    compared = []
    for axes, flat in zip(triples, counted(triples, public), strict=True):
        seen = flat.reshape(shape_of(axes))
        expected = _with_pairs(np.ones(seen.shape), [seen.sum(axis=n) for n in (2, 1, 0)], 4)
        compared.append((np.abs(seen - expected).sum(), axes, seen, expected))
    compared = sorted(compared, key=lambda entry: -entry[0])[:count]
    by_axes, borrowed = {table.axes: table for table in pairs}, []
    implied = counted([axes for _, axes, _, _ in compared], rows)
    for (_, axes, seen, expected), flat in zip(compared, implied, strict=True):
        modelled = flat.reshape(seen.shape)
        margins = [
            by_axes[two].counts.reshape(shape_of(two)) if two in by_axes else modelled.sum(axis=n)
            for n, two in zip((2, 1, 0), combinations(axes, 2), strict=True)
        ]
        fixed = sum(np.count_nonzero(seen.sum(axis=n)) for n in range(3)) - sum(seen.shape) + 1
        denoised = shrunk(seen, expected, int(fixed))
        # Where the prior has no rows, or is not trusted, the model's own table stands.
        trust = prior.trust[[axis.column for axis in axes]].min()
        start = modelled * ((denoised + STEADY) / (expected + STEADY)) ** trust
        borrowed.append(as_borrowed(axes, _with_pairs(start + 1e-6, margins, 8).ravel(), trust))
    inside = {two for table in borrowed for two in combinations(table.axes, 2)}
    return [*(table for table in pairs if table.axes not in inside), *borrowed]


def _with_pairs(cells: Floats, margins: Sequence[Floats], rounds: int) -> Floats:
    """Rake a three-way table to `margins`: its sums over the last, middle and first axis."""
    for axis, wanted in list(zip((2, 1, 0), margins, strict=True)) * rounds:
        cells = cells * np.expand_dims(ratio(wanted, cells.sum(axis=axis)), axis)
    return cells
