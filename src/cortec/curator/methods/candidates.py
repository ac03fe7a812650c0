"""The tables that the rounds may choose from, made from released numbers alone."""

from collections.abc import Sequence
from itertools import combinations

from cortec import limits
from cortec.curator.methods.details import sharp_views
from cortec.model.denoise.shrink import RARE
from cortec.model.distribution import Distribution
from cortec.model.rows.coarsen import pair_views, whole_views
from cortec.model.rows.dependence import ties_in
from cortec.release.mechanism import store
from cortec.schema.axis import Axes, cell_count

_MOST_CELLS = 20_000  # in one table, since drawing the noise takes 10 microseconds a cell
# A fit edits at most 60,000 rows, which are too few to match a larger triple, however exact it is.
_MOST_TRIPLE_CELLS = 1_000
_MOST_TRIPLES = 1_500  # since every candidate is counted again in each round


def merged_views(model: Distribution, noise: float) -> Axes:
    """Each column but the target, with bins merged that are too rare to show through this noise."""
    return pair_views(model, min(RARE * noise, 0.05))


def candidates(model: Distribution, noise: float, count: int) -> list[Axes]:
    """Pairs and triples of columns, each with and without the target.

    `noise` is the standard deviation of a count, as a share of all rows. About `count` tables will
    be stored. In a child table, a candidate has at least one column that is not of the context.
    """
    layout = model.layout
    merged = merged_views(model, noise)
    sharp = sharp_views(model, merged, noise)
    # Each column is offered in three ways: with its rare bins merged, with finer bins if it is a
    # number, and with all its values. A column that has nearly all rows in one bin is left out.
    merged, sharp, whole = (
        tuple(view for view in views if model.table((view,)).max() < 1 - noise)
        for views in (merged, sharp, whole_views(layout, sharp))
    )
    pairs = [
        axes for views in (merged, whole) for axes in combinations(views, 2) if layout.drawn(axes)
    ]
    found = [a for a in _by_outcome(pairs, layout.outcome) if cell_count(a) <= _MOST_CELLS]
    # Three columns seldom interact unless some two of them depend on each other. Of a wide table,
    # only the most varied columns are tried.
    varied = sorted(merged, key=lambda view: float((model.table((view,)) ** 2).sum()))[:40]
    ties = ties_in(model.stand_in(), list(combinations(varied, 2)))
    # Triples with incidental columns are so many that they would crowd out the pairs.
    among = {view.column for view in varied} - layout.incidental
    triples = [
        axes
        for views in (merged, sharp)
        for axes in combinations([view for view in views if view.column in among], 3)
        if layout.drawn(axes)
    ]
    triples.sort(
        key=lambda axes: (
            -sum(abs(ties[a.column, b.column]) ** 0.5 for a, b in combinations(axes, 2))
        )
    )
    most = min(_MOST_TRIPLE_CELLS, 1 / noise)
    found += [a for a in _by_outcome(triples, layout.outcome) if cell_count(a) <= most][
        :_MOST_TRIPLES
    ]
    # Each table's labels are stored three times, so very long labels could overfill the file.
    views = {view for axes in found for view in axes}
    text = {view: len(store((view,), layout)[0].model_dump_json().encode()) for view in views}
    room = limits.MAX_RELEASE_BYTES // 9 // count
    return [axes for axes in found if sum(map(text.__getitem__, axes)) <= room]


def _by_outcome(tables: Sequence[Axes], outcome: Axes) -> list[Axes]:
    return list(dict.fromkeys(both for axes in tables for both in (axes, (*axes, *outcome))))
