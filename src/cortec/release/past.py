"""Reading a release's noisy counts of the values that lay past the edges."""

from dataclasses import dataclass

from cortec.release.measurement import Measured
from cortec.release.vectors.edges import Edges


@dataclass(frozen=True)
class Past:
    """The rows past one edge. A row that is past more than two edges counts only in part."""

    column: int
    bins: range
    """The declared bins of the scale that has this edge: all ranges, or those of one kind."""
    high: bool
    count: float
    """Noisy, and so maybe negative. Each row adds the view's ordinary amount."""
    variance: float


def past_edges(measured: Measured) -> list[Past]:
    """Empty for a release without these counts. An edge that nothing can pass is left out."""
    layout, found = measured.layout.declared, []
    for vector in measured.vectors:
        if isinstance(function := vector.function, Edges):
            variance = vector.noise.variance / function.unit**2
            for edge, total in zip(function.edges, vector.sums, strict=True):
                place = layout.named[edge.column].column
                bins, high = edge.scale(layout.columns[place])[1], edge.side == "above"
                found.append(Past(place, bins, high, total / function.unit, variance))
    return found
