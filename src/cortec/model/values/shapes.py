"""How the values of a number or a date lie inside its declared bins.

An even spread inflates amounts wherever a wide bin holds a tail. So each bin gets an exponential
slope, class by class, that joins it to its neighbours. Where the release has finer counts, they
then correct the slopes, as far as they stand clear of their noise.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from cortec.model.denoise.shrink import PRIOR_CHANCE, Posterior, averaged, shrink
from cortec.model.numeric import Floats, Ints, rake, ratio, sums
from cortec.schema.column import Column
from cortec.schema.grid import starts

_SPIKE = 3.0  # a single value this many times denser than its neighbours is a heap of its own
_STEEPEST_INSIDE = 4.0
_STEEPEST_RISE = 1.0  # in an outer bin, where a rise is more likely a top code than a trend
# A bin may have a long tail: a second exponential with `_FLATTER` times the bin's slope, and about
# `_LONG` of its rows. Any one cell may stray from that curve by `_ROUGH` of its count.
_FLATTER, _LONG, _ROUGH = 0.25, 0.25, 0.3
_TILTS = np.sinh(np.linspace(-14, 14, 560))
# log(density at the low edge / mean density) under each tilt; it falls as the tilt rises.
_LOW_EDGE = np.log(np.abs(_TILTS) / -np.expm1(-np.abs(_TILTS))) - np.maximum(_TILTS, 0)
_QUANTILES = np.array([*np.linspace(0, 0.9, 10), 0.96, 0.99, 0.999])  # where a slope is cut


@dataclass(frozen=True, eq=False)
class Detail:
    """One column's noisy counts inside its declared bins, without those of missing values."""

    ticks: tuple[int, ...]
    """Each cell's lowest value, in ticks, which are units of the column's last digit."""
    counts: Floats
    variance: Floats


@dataclass(frozen=True, eq=False)
class Shape:
    """Narrow cells, inside each of which values lie evenly."""

    edges: NDArray[np.int64]
    """Each cell's lowest tick, and then one past the highest of all."""
    shares: Floats
    """As (cells, classes). Missing values are left out."""

    def cells_of(self, column: Column) -> NDArray[np.intp]:
        """Each cell's bin."""
        return np.searchsorted(starts(column), self.edges[:-1], "right") - 1


def even_shape(column: Column, classes: int) -> Shape:
    edges = np.array([*starts(column), column.spans[-1][1] + 1])
    return Shape(edges, np.ones((len(column.spans), classes)))


def fit_shape(
    declared: Column,
    finer: Column,
    shares: Floats,
    detail: Detail | None,
    *,
    laplace: bool,
    prior: Detail | None = None,
    trust: float = 0.0,
) -> Shape:
    """`shares` are those of the declared bins by class. No cell straddles a bin of `finer`.

    A `prior`'s counts are followed as far as the `detail` bears them out, or else by their `trust`.
    """
    shares = shares[: len(declared.spans)]
    low, high = np.array(declared.spans).T
    width = high - low + 1
    slope = np.array([tilts(declared, own) for own in shares.T]).T
    pooled = ratio((slope * shares).sum(axis=1), shares.sum(axis=1))
    inside = low[:, None] + (width[:, None] * _quantile(pooled[:, None], _QUANTILES)).astype(
        np.int64
    )
    known = [
        *starts(finer),
        *(t for own in (detail, prior) if own for t in own.ticks),
        high[-1] + 1,
    ]
    edges = np.union1d(np.minimum(inside, high[:, None]), known).astype(np.int64)
    bins = np.searchsorted(low, edges[:-1], "right") - 1
    first, last = (((ends - low[bins]) / width[bins])[:, None] for ends in (edges[:-1], edges[1:]))
    cells, flatter = (
        shares[bins] * np.maximum(_below(own, last) - _below(own, first), 1e-12 * (last - first))
        for own in (slope[bins], slope[bins] * _FLATTER)
    )
    if detail:
        steep, flat = (_summed(detail, edges, own) for own in (cells, flatter))
        cells += _in_tail(detail, steep, flat, low)[bins, None] * (flatter - cells)
    like = cells
    if prior:
        like = _scaled(cells, edges, low, prior, _denoised(prior, edges, cells, laplace=False).mean)
    if detail is None:
        return Shape(edges, cells + trust * (like - cells))

    def corrected(start: Floats, chance: float) -> Posterior:
        found = _denoised(detail, edges, start, laplace=laplace, chance=chance)
        return replace(found, mean=_scaled(start, edges, low, detail, found.mean))

    found = corrected(cells, 1.0)
    return Shape(edges, (averaged(found, corrected(like, PRIOR_CHANCE)) if prior else found).mean)


def _summed(detail: Detail, edges: Ints, cells: Floats) -> Floats:
    """A shape's cells, over those of a detail."""
    return sums(np.searchsorted(detail.ticks, edges[:-1], "right") - 1, cells.sum(axis=1), 0)


def _scaled(cells: Floats, edges: Ints, lows: Ints, detail: Detail, counts: Floats) -> Floats:
    """A shape's cells, in proportion to a detail's `counts`. Each bin and class keeps its share."""
    place, bins, owner = (
        np.searchsorted(ticks, inside, "right") - 1
        for ticks, inside in ((detail.ticks, edges[:-1]), (lows, edges[:-1]), (lows, detail.ticks))
    )
    smooth, classes = _summed(detail, edges, cells), np.arange(cells.shape[1])
    wanted = rake(counts + 1e-9 * smooth, [(owner, sums(owner, smooth, 0))])
    by_class = (bins[:, None] * len(classes) + classes).ravel()
    shares = sums(by_class, cells.ravel(), 0)
    margins = [(np.repeat(place, len(classes)), wanted), (by_class, shares)]
    return rake(cells.ravel(), margins).reshape(cells.shape)


def _in_tail(detail: Detail, steep: Floats, flat: Floats, lows: NDArray[np.int64]) -> Floats:
    """The part of each bin that follows the flatter slope.

    Real tails are longer than an exponential's, which shows in many cells together, but in none
    alone. The cells of a heap are not to decide, so every cell is allowed some error of its own.
    """
    bins = np.searchsorted(lows, detail.ticks, "right") - 1
    rows = max(detail.counts.sum(), 1.0) / steep.sum()
    towards, excess = rows * (flat - steep), detail.counts - rows * steep
    size = np.maximum(rows * np.maximum(steep, flat), detail.counts)
    weights = towards / (detail.variance + (_ROUGH * size) ** 2 + 1e-9)
    found = sums(bins, weights * excess, 0) / (sums(bins, weights * towards, 0) + _LONG**-2)
    return np.asarray(found.clip(0, 1))


def _denoised(
    detail: Detail, edges: Ints, cells: Floats, *, laplace: bool, chance: float = 1.0
) -> Posterior:
    """The detail's counts, shrunk towards a shape's."""
    smooth = _summed(detail, edges, cells)
    smooth *= max(detail.counts.sum(), 1.0) / smooth.sum()
    return shrink(detail.counts, detail.variance, smooth, laplace=laplace, chance=chance)


def _below(tilt: Floats, along: Floats) -> Floats:
    """The share of a bin of this tilt that lies before each point, from 0 to 1 along it."""
    fall = -np.maximum(np.abs(tilt), 1e-9)
    share = np.expm1(fall * np.where(tilt > 0, 1 - along, along)) / np.expm1(fall)
    return np.asarray(np.where(tilt > 0, 1 - share, share))


def _quantile(tilt: Floats, shares: Floats) -> Floats:
    """Points along a bin, with these shares of it between them and its denser end."""
    fall = -np.maximum(np.abs(tilt), 1e-9)
    along = np.log1p(shares * np.expm1(fall)) / fall
    return np.where(tilt > 0, 1 - along, along)


def tilts(column: Column, shares: Floats) -> Floats:
    """For each bin, the log of its density at the high edge over that at the low edge."""
    if column.each:
        return np.concatenate([tilts(k.column, shares[column.bins_of(k)]) for k in column.kinds])
    widths = np.array([high - low + 1 for low, high in column.spans], dtype=np.float64)
    if len(widths) < 2 or not shares.any():
        return np.zeros(len(widths))
    level = np.log(np.maximum(shares / shares.sum(), 1e-5) / widths)
    around = np.maximum(np.append(level[1:], -np.inf), np.append(-np.inf, level[:-1]))
    spike = (widths == 1) & (level > around + np.log(_SPIKE))
    tilt = np.zeros(len(widths))
    # The bins on the two sides of a heap are each other's neighbours.
    tilt[~spike] = _joined(level[~spike], widths[~spike])
    return tilt


def _joined(level: Floats, widths: Floats) -> Floats:
    """Tilts under which bins of these mean log-densities meet at their edges."""
    tilt = np.zeros(len(widths))
    if len(widths) < 2:
        return tilt
    # At an edge, trust the narrower of the two bins: its density is the more local.
    trust = widths[1:] / (widths[:-1] + widths[1:])
    for _ in range(20):
        at_low = level + np.interp(tilt, _TILTS, _LOW_EDGE)
        at_high = at_low + tilt
        edges = trust * at_high[:-1] + (1 - trust) * at_low[1:]
        inside = np.clip(np.diff(edges), -_STEEPEST_INSIDE, _STEEPEST_INSIDE)
        first, last = -_tail(at_low[1] - level[0]), _tail(at_high[-2] - level[-1])
        tilt = (tilt + np.array([first, *inside, last])) / 2
    return tilt


def _tail(step: float) -> float:
    """The tilt, going outwards, that starts a bin `step` above its mean log-density."""
    return min(float(np.interp(-step, -_LOW_EDGE, _TILTS)), _STEEPEST_RISE)
