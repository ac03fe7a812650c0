"""Borrowing strength between neighbouring cells of a noisy table."""

from cortec.decode.model import Floats
from cortec.decode.shrink import shrink
from cortec.schema.axis import Axes
from cortec.schema.resolve import Layout


def denoise(
    layout: Layout, axes: Axes, counts: Floats, variance: Floats, implied: Floats, *, laplace: bool
) -> Floats:
    return shrink(counts, variance, implied, laplace=laplace).mean
