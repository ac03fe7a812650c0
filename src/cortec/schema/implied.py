"""Rules that hold between summaries, such as that nobody with zero visits has a first visit.

Noisy counts would only show these roughly. As rules they hold exactly, so a synthetic parent nearly
always gets summaries that some rows beneath it can match.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import permutations

import numpy as np

from cortec.schema.bounds import Bound, bins_apart, ends_of
from cortec.schema.related import View
from cortec.schema.resolve import Layout
from cortec.schema.ruler import Numbers


def imply(view: View, above: Layout) -> None:
    """Add to the layout `above` what follows from `view`."""
    at = view.sources
    above.forbid({at[place]: own for place, own in rule.items()} for rule in _rules(view))
    found = (replace(b, lower=at[b.lower], upper=at[b.upper]) for b in _bounds(view))
    known = {(own.lower, own.upper) for own in above.bounds}
    above.bind(own for own in dict.fromkeys(found) if (own.lower, own.upper) not in known)


def _rules(view: View) -> Iterator[dict[int, set[int]]]:
    columns = view.layout.columns
    for own in view.steering:
        column, count = columns[own.place], view.count_of(own.match)
        if own.kind == "count":
            pairs = [(own.place, view.rows), (view.rows, own.place)]
            for lower, upper in pairs[: 1 + (not own.match)]:
                yield from bins_apart(Bound(lower, upper), _open(view, lower), _open(view, upper))
            continue
        counted = view.rows if count is None else count
        low, high = _open(view, counted)
        empty = column.size - 1 if column.nullable else column.bin_of(0)
        others = set(range(column.size)) - {empty}
        yield {counted: set(np.flatnonzero(high < 1).tolist()), own.place: others}
        if count is not None and column.nullable:
            yield {count: set(np.flatnonzero(low > 0).tolist()), own.place: {empty}}


def _open(view: View, place: int) -> Numbers:
    """Each bin's least and greatest count. Counts past the edges are clamped into the outer
    bins."""
    column = view.layout.columns[place]
    ends = ends_of(column)
    ends[0, 0], ends[1, len(column.spans) - 1] = 0, np.inf
    return ends


def _bounds(view: View) -> Iterator[Bound]:
    columns = view.layout.columns
    ends = [own for own in view.summaries if own.place == view.start]
    ends += [own for own in view.steering if own.kind in ("first", "last")]
    for own in (own for own in ends if not own.bins):
        for bound in view.layout.bounds:
            limit = bound.lower + bound.upper - bound.column
            if bound.column == own.source and limit in view.parent_own and not columns[limit].after:
                pair = (own.place, limit) if bound.key == "at_most" else (limit, own.place)
                yield Bound.of(columns, *pair)
    for own in view.steering:
        if own.kind == "count" and own.match and columns[own.place].cuts[0] <= 0:
            yield Bound(own.place, view.rows)
    times = [own for own in ends if own.source == view.time and not own.bins]
    for a, b in permutations(times, 2):
        starts = a.place == view.start and b.kind == "first"
        if starts or (a.match == b.match and (a.kind, b.kind) == ("first", "last")):
            yield Bound(a.place, b.place)
