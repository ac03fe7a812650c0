"""Which summaries lie past their edges. Each is judged from its owner's own rows."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from cortec.schema.kin import Family
from cortec.schema.past import ABOVE, BELOW, Sides, sides_of
from cortec.schema.related import View

Found = Mapping[str | None, dict[int, Sides]]
"""For each view, by the places of its columns."""


def mark_summaries(
    views: Mapping[str, View], family: Family, found: Found, cut: Mapping[str, NDArray[np.bool_]]
) -> None:
    """Add to what was `found` in reading. `cut` says which parents were over a table's limit.

    A summary that lies at its edge is past it too, if it is only there because the value that it
    took was clamped, or because the rows that it counts were cut short.
    """
    for view in reversed(list(views.values())):
        rows, columns = family[view.name], view.layout.columns
        for summary in view.summaries:
            home, place = view.home(summary.place)
            name, source = home.name if home else None, summary.source
            if not (column := family[name].layout.columns[place]).spans:
                continue
            values = family[name].values[place]
            further = np.zeros(len(values), np.uint8)
            if summary.kind == "count" and not summary.match and name == view.owner:
                further[cut[view.name]] = ABOVE
            # With `after` it is the difference that is clamped, and a summary takes the value.
            elif source is not None and summary.kind != "sum" and not columns[source].after:
                taken = np.flatnonzero(summary.matches(rows.layout, rows.codes))
                taken = taken[:: 1 if summary.kind == "first" else -1]
                owner = (rows.parent if home else rows.person)[taken]
                owners, firsts = np.unique(owner, return_index=True)
                further[owners] = found[view.name][source][taken[firsts]]
            found[name][place] = sides = sides_of(values, column)
            for side, edge in ((BELOW, column.cuts[0]), (ABOVE, column.cuts[-1])):
                sides[(further == side) & (values == edge)] = side
