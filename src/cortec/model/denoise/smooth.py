"""Borrowing strength between the cells of a noisy table.

Most dependence is simple: a trend along ordered bins, or a pattern in two columns that holds
whatever the third is. A small log-linear model of such terms is fitted to the table, each kind of
term with a prior variance learned from the table itself. What that model predicts for a cell from
the *other* cells is then the centre towards which the cell is shrunk.
"""

import itertools
import math
from functools import reduce

import numpy as np

from cortec.model.numeric import Floats, Margins, rake, sums
from cortec.release.measurement import Measurement
from cortec.schema.axis import Axes
from cortec.schema.partition import Index, cell_index
from cortec.schema.resolve import Layout

# The time of a fit grows with the square of its terms, and of the cells of its margins.
_MOST_TERMS = 160
_STEPS = 4  # of Gauss-Newton: more take time and change nothing of note
_FIRST_GUESS = 0.2  # the size of a trend's coefficient, before the table is seen
_ROUGHER = 0.4  # how much smaller each rougher kind of term is expected to be


def smooth(
    layout: Layout, table: Measurement, implied: Floats, margins: Margins, most: int = _MOST_TERMS
) -> Floats | None:
    """Each cell as the others predict it, or None for a table too large to fit quickly.

    `implied` is what smaller tables say, and `margins` are sums that it already has right.
    The model has at `most` so many terms.
    """
    held = sum(len(wanted) for _, wanted in margins)
    if len(implied) * held > _MOST_TERMS**2 * 20 or not implied.any():
        return None
    terms, kinds, guess = _terms(layout, table.axes, implied, most)
    return _predict(terms, kinds, guess, table, implied, margins) if len(kinds) else None


def _terms(layout: Layout, axes: Axes, implied: Floats, most: int) -> tuple[Floats, Index, Floats]:
    """The terms as columns, the kind of each, and each kind's expected size. Smooth ones first."""
    bases = [_basis(layout, axes, place, implied) for place in range(len(axes))]
    kinds = []
    for parts in itertools.product(*bases):
        used = [
            axis for axis, part, own in zip(axes, parts, bases, strict=True) if part is not own[0]
        ]
        features = sum(axis != layout.target for axis in used)
        width = math.prod(block.shape[1] for block, _ in parts)
        # The margins already fix the terms of one column by the target, unless this is a histogram.
        if len(used) >= 2 and features >= min(2, len(axes) - len(layout.outcome)):
            size = _FIRST_GUESS * math.prod(s for _, s in parts) * _ROUGHER ** (len(used) - 2)
            kinds.append((width, size, [block for block, _ in parts]))
    kinds.sort(key=lambda kind: kind[0])
    kinds = [k for k, n in zip(kinds, np.cumsum([k[0] for k in kinds]), strict=True) if n <= most]
    blocks = [reduce(_crossed, blocks) for _, _, blocks in kinds]
    return (
        np.hstack([np.empty((len(implied), 0)), *blocks]),
        np.repeat(np.arange(len(kinds)), [width for width, _, _ in kinds]),
        np.array([size for _, size, _ in kinds]),
    )


def _crossed(first: Floats, second: Floats) -> Floats:
    """The Kronecker product, without the overhead that `np.kron` has on small blocks."""
    return (first[:, None, :, None] * second[:, None]).reshape(len(first) * len(second), -1)


def _basis(layout: Layout, axes: Axes, place: int, implied: Floats) -> list[tuple[Floats, float]]:
    """An axis's constant, trend, bend and other contrasts, each with its expected size."""
    axis = axes[place]
    share = sums(cell_index(axes, (axis,)), implied, axis.size) / implied.sum()
    column = layout.columns[axis.column]
    blocks = [(np.ones((axis.size, 1)), 1.0)]
    if axis.size == 1:
        return blocks
    # Each bin is scored by the logistic quantile of its mid-rank, much as in normal scores.
    middle = np.clip(np.cumsum(share) - share / 2, 1e-3, 1 - 1e-3)
    rank = np.log(middle / (1 - middle)) + 1e-3 * np.arange(axis.size)
    weight = np.sqrt(share + 0.2 / axis.size)[:, None]
    powers = np.vander(rank, min(3, axis.size), increasing=True)
    contrasts = np.linalg.qr(powers * weight, mode="complete")[0] / weight
    # Categories are often declared in their natural order, but not always.
    in_order = column.cuts or column.ordered or axis.size == 2
    sizes = (1.0, _ROUGHER, _ROUGHER**1.5) if in_order else (0.7, 0.55, 0.55)
    cuts = (contrasts[:, 1:2], contrasts[:, 2:3], contrasts[:, 3:])
    return blocks + [(cut, size) for cut, size in zip(cuts, sizes, strict=True) if cut.size]


def _predict(
    terms: Floats,
    kinds: Index,
    guess: Floats,
    table: Measurement,
    implied: Floats,
    margins: Margins,
) -> Floats:
    """Each cell as the others predict it, by Gauss-Newton with MacKay's update of the priors."""
    counts, variance = table.counts, table.variance
    held = np.hstack([np.eye(len(wanted))[index] for index, wanted in margins])
    prior, beta, fitted = guess**2, np.zeros(len(kinds)), implied
    for _ in range(_STEPS):
        # Only the part of each term that leaves the margins alone can move the table.
        weighted = held.T * fitted
        gram = weighted @ held + 1e-8 * fitted.sum() * np.eye(held.shape[1])
        free = terms - held @ np.linalg.solve(gram, weighted @ terms)
        # Cells that the model misses by far count for less, so that a few cannot steer it.
        precision = 1 / (variance + fitted + 0.1 * (counts - fitted) ** 2)
        slope = free * fitted[:, None]
        scaled = slope * np.sqrt(precision)[:, None]
        covariance = np.linalg.inv(scaled.T @ scaled + np.diag(1 / prior[kinds]))
        step = covariance @ (slope.T @ (precision * (counts - fitted)) - beta / prior[kinds])
        change = np.abs(free @ step) @ fitted / fitted.sum()
        beta = beta + step / max(1.0, 2 * change)
        fitted = rake(implied * np.exp(np.clip(terms @ beta, -25, 25)), margins, rounds=8)
        known = sums(kinds, 1 - np.diag(covariance) / prior[kinds], len(prior))
        prior = (sums(kinds, beta**2, len(prior)) + guess**2) / (known + 1)
    leverage = np.clip(((slope @ covariance) * slope).sum(axis=1) * precision, 0, 0.8)
    pull = leverage / (1 - leverage) * (counts - fitted) / np.maximum(fitted, 1e-9)
    return np.asarray(np.maximum(fitted * np.exp(-np.clip(pull, -1, 1)), 1e-9 * implied))
