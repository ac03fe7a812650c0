"""The edges of numbers and dates, past each of which the rows are counted."""

import math
from collections.abc import Iterator
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from cortec.errors import quoted
from cortec.privacy.clipping import MAX_ENTRIES, MAX_NORM
from cortec.schema.base import Frozen, Whole
from cortec.schema.cells import Places
from cortec.schema.column import Column
from cortec.schema.past import ABOVE, BELOW, ranged, unpacked
from cortec.schema.resolve import Layout

# What a row adds at an edge. It is large, so that rounding a clipped vector down loses little. Two
# entries of 70 have an L2 norm just under 99, so rounding the norm up wastes little too.
_UNIT = 70
# A row past more edges than this is scaled down. A higher limit would need more noise.
_MARKS = 2


class Edge(Frozen):
    column: str
    kind: str | None = Field(default=None, description="Where the column's bins go `by` kind.")
    side: Literal["below", "above"]

    def scale(self, column: Column) -> tuple[Column, range]:
        """The column as it is for this edge's kind, and the ranges of `column` that it has."""
        for kind in column.kinds:
            if kind.name == self.kind:
                return kind.column, column.bins_of(kind)
        return column, range(len(column.spans))


class Edges(Frozen):
    """There is a sum for each edge, to which a row whose value lay past it adds `unit`."""

    purpose: Literal["edges"]
    unit: Whole = Field(ge=1, le=MAX_NORM)
    edges: tuple[Edge, ...] = Field(min_length=1, max_length=MAX_ENTRIES)

    @classmethod
    def of(cls, layout: Layout) -> Self | None:
        """Every edge that a value can lie past. If they are too many, some kinds are left out."""
        edges = sorted(_passable(layout), key=lambda own: own.kind is not None)[:MAX_ENTRIES]
        return cls(purpose="edges", unit=_UNIT, edges=tuple(edges)) if edges else None

    def norm(self, *, concentrated: bool) -> int:
        marks = min(len({edge.column for edge in self.edges}), _MARKS)
        return math.ceil(self.unit * math.sqrt(marks)) if concentrated else self.unit * marks

    def entries(self, layout: Layout) -> int:
        """The length of a row's vector. Raises ValueError if the function is not of this layout."""
        kinds = {layout.names[i]: layout.columns[i].each or [None] for i in ranged(layout)}
        for edge in self.edges:
            if edge.kind not in kinds.get(edge.column, ()):
                raise ValueError(f"{quoted(edge.column)} has no such edge.")
        if len(set(self.edges)) < len(self.edges):
            raise ValueError("an edge is counted twice.")
        return len(self.edges)

    def vectors(self, layout: Layout, codes: Places) -> NDArray[np.uint16]:
        """As (entries, rows). Codes that hold nothing but bins have no value past an edge."""
        found = np.zeros((len(self.edges), codes.shape[1]), np.uint16)
        lines = codes[len(layout.columns) :]
        if not len(rows := np.flatnonzero(lines.any(axis=0))):
            return found
        sides = unpacked(layout, lines[:, rows])
        for entry, edge in zip(found, self.edges, strict=True):
            place = layout.named[edge.column].column
            past = rows[sides[place] == (ABOVE if edge.side == "above" else BELOW)]
            bins, held = codes[place, past], edge.scale(layout.columns[place])[1]
            entry[past[(bins >= held.start) & (bins < held.stop)]] = self.unit
        return found


def _passable(layout: Layout) -> Iterator[Edge]:
    """The edges that a value can pass. No gap between rows can, and no weight or count is
    negative."""
    gaps = [axis.column for axis in layout.timed[:1]]
    for place in (place for place in ranged(layout) if place not in gaps):
        name, column = layout.names[place], layout.columns[place]
        unsigned = place == layout.weight or (column.summary and column.summary.count)
        for kind in column.each or [None]:
            if not unsigned or column.cuts[0] > 0:
                yield Edge(column=name, kind=kind, side="below")
            yield Edge(column=name, kind=kind, side="above")
