"""Published totals, and row weights that add up to them.

The weights are the nearest in entropy to the rows' present ones. This is the raking that survey
offices use (Deville and Särndal). A total may cover any set of bins, so totals can overlap freely.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import linalg, sparse

from cortec.errors import CortecError
from cortec.model.denoise.merge import grand_total, merge
from cortec.model.distribution import Distribution
from cortec.model.numeric import SEED, Codes, Floats, one_blas_thread, sums
from cortec.model.rows.population import Population
from cortec.model.rows.reweight import Weighted
from cortec.model.tree.proportional import Target, match
from cortec.model.weighting import weighted_tables
from cortec.progress import log
from cortec.release.measurement import Measured
from cortec.schema.axis import Axes
from cortec.schema.cells import breaks_a_rule, row_cells
from cortec.schema.resolve import Layout
from cortec.schema.weight import UNITS

CLOSE = 0.005
"""The fraction of a total by which rows may miss it."""

# A small ridge penalty. Totals that contradict each other then share the error, which shows which
# ones they are.
_SOFT = 1e-6
_FEWEST_ROWS = 30  # rows that are added for a total that has almost none in the model
# Shuffled rows that together weigh a tenth of a row, and matter only if needed.
_MIXED_ROWS = 10_000
# A total draws a warning if it lies this many standard deviations from the release. One over
# several columns may never have been measured, so it may also differ by this fraction of the
# model's count.
_FAR, _UNKNOWN = 3.5, 0.3
_NAMED = 4  # the most totals that one message lists


@dataclass(frozen=True, eq=False)
class Totals:
    names: Sequence[str]
    groups: Sequence[Axes]
    """For each total, axes over the declared bins. It counts the rows in their last cell."""
    counts: Floats

    @cached_property
    def columns(self) -> list[set[int]]:
        """The sets of columns that totals are given over."""
        distinct = dict.fromkeys(frozenset(axis.column for axis in axes) for axes in self.groups)
        return list(map(set, distinct))

    @cached_property
    def every_column(self) -> set[int]:
        return set().union(*self.columns)

    def members(self, layout: Layout, codes: Codes) -> sparse.csr_array:
        """A matrix of shape (totals, rows), with a one where a row counts towards a total."""
        declared = layout.declared_bins(codes)
        rows = [np.flatnonzero(breaks_a_rule(declared, [axes])) for axes in self.groups]
        ends = np.cumsum([0, *map(len, rows)])
        shape = (len(rows), codes.shape[1])
        return sparse.csr_array((np.ones(ends[-1]), np.concatenate(rows), ends), shape=shape)

    def listed(self, sizes: Floats, beside: Floats | None = None) -> str:
        """Text that names the totals with positive `sizes`, largest first, against any `beside`."""
        order = [place for place in np.argsort(-sizes, kind="stable") if sizes[place] > 0]
        words = [
            f"{self.counts[place]:,.10g} for {self.names[place]}"
            + ("" if beside is None else f" (against {beside[place]:,.0f})")
            for place in order[:_NAMED]
        ]
        return "; ".join(words) + f"; and {len(order) - _NAMED:,} more" * (len(order) > _NAMED)


@one_blas_thread()
def raked(members: sparse.csr_array, weights: Floats, counts: Floats) -> Floats:
    """Weights under which the rows add up to `counts`, or come as near as they can.

    This minimises the dual problem, which has a log-factor for each total, by Newton's method.
    """
    ridge, log_factors = _SOFT * (counts + counts.mean() / 1_000 + 1e-9), np.zeros(len(counts))

    def evaluate(log_factors: Floats) -> tuple[float, Floats]:
        adjusted = weights * np.exp(np.minimum(log_factors @ members, 200))
        return float(adjusted.sum() - log_factors @ counts + ridge @ log_factors**2 / 2), adjusted

    loss, adjusted = evaluate(log_factors)
    for _ in range(100):  # five iterations are usual
        shortfall = counts - members @ adjusted - ridge * log_factors
        if (np.abs(shortfall) <= ridge).all():
            break
        curvature = ((members * adjusted) @ members.T).toarray() + np.diag(ridge)
        step = linalg.cho_solve(linalg.cho_factor(curvature), shortfall)
        for halvings in range(50):
            trial = log_factors + step / 2**halvings
            if (outcome := evaluate(trial))[0] < loss:
                break
        else:
            break
        log_factors, (loss, adjusted) = trial, outcome
    return adjusted


def calibrated(model: Distribution, totals: Totals, size: float) -> Distribution:
    """The model of `size` people, raked to the totals, which may change its number of `people`.

    Raises CortecError if the totals contradict each other.
    """
    layout, rows, tree = model.layout, _covering(model, totals), model.tree.copy()
    members = totals.members(layout, rows.codes)
    rows.weights = raked(members, rows.weights * size, totals.counts)
    check_agreement(totals, members @ rows.weights)
    for axis in layout.over(layout.declared.axes[i] for i in totals.every_column):
        counts = sums(row_cells(rows.codes, (axis,)), rows.weights, axis.size)
        match(tree, Target(tree.view((axis,)), counts))
    before = model.population or Population(rows.codes, tuple(filter(None, tree.tree.scopes)))
    population = replace(before, codes=rows.resampled(len(model.stand_in()[0])))
    return replace(model, tree=tree, population=population, people=float(rows.weights.sum()))


def _covering(model: Distribution, totals: Totals) -> Weighted:
    """The model's rows, plus a few of tiny weight for each total that would have almost none."""
    codes, rng = [model.stand_in()], np.random.default_rng(SEED + 6)
    size, row_counts = codes[0].shape[1], totals.members(model.layout, codes[0]).sum(axis=1)
    for place in np.flatnonzero((row_counts < _FEWEST_ROWS / 10) & (totals.counts > 0)).tolist():
        tree = model.tree
        for axis in model.layout.over(totals.groups[place]):
            tree = tree.given(tree.view((axis,)), np.array([False, True]))
        if tree.beliefs()[0].any():
            codes.append(tree.sample(_FEWEST_ROWS, rng))
    light = np.full(_FEWEST_ROWS * (len(codes) - 1), 0.1 / _FEWEST_ROWS)
    # Totals of two columns may call for pairs of values that the model never puts together.
    mixed = rng.permutation(np.hstack(codes), axis=1)[:, :_MIXED_ROWS]
    for column in totals.every_column:
        mixed[column] = rng.permutation(mixed[column])
    mixed = mixed[:, ~breaks_a_rule(mixed, model.layout.rules)]
    weights = np.concatenate([np.ones(size), light, np.full(mixed.shape[1], 0.1 / _MIXED_ROWS)])
    return Weighted(np.hstack([*codes, mixed]), weights / size)


def check_agreement(totals: Totals, reached: Floats) -> None:
    """Raise CortecError if raking `reached` further from the totals than rounding explains."""
    shortfall = (totals.counts - reached) / (totals.counts + 1)
    if (np.abs(totals.counts - reached) <= CLOSE / 2 * totals.counts + 0.5).all():
        return
    involved = np.abs(shortfall) > min(np.abs(shortfall).max() / 4, CLOSE / 2)
    large, small = (totals.listed(signed * involved) for signed in (shortfall, -shortfall))
    if large and small:
        raise CortecError(
            f"The totals contradict each other. Too large: {large}. Too small beside those: "
            f"{small}. Correct them, or give fewer."
        )
    raise CortecError(
        f"No rows can add up to {large or small}. The schema's rules, or the other totals, leave "
        "no room for that. Correct it, or leave it out."
    )


def warn_if_far(totals: Totals, layout: Layout, rows: Weighted, measured: Measured) -> bool:
    """Warn of totals that the release contradicts, and return whether there were any.

    `rows` are the model's, each weighted by the number of people that it stands for.
    """
    expected, size = totals.members(layout, rows.codes) @ rows.weights, rows.weights.sum()
    layout, unit = layout.declared, 1.0
    tables = (measured := measured.on(layout)).counts()
    people_per_row = size / grand_total(tables)
    if layout.weight is not None:
        tables, unit = weighted_tables(measured), layout.columns[layout.weight].cuts[-1] / UNITS
    noise = {i: merge((layout.axes[i],), tables).variance for i in totals.every_column}
    variance = unit**2 * np.array(
        [
            merge((), tables).variance[0]
            if not axes
            else sum(noise[a.column] @ a.group_of for a in axes)
            for axes in totals.groups
        ]
    )
    # The totals may be of a population that the table was drawn from, with uneven weights.
    deviation = np.sqrt(variance + 2 * people_per_row * np.maximum(expected, totals.counts))
    unknown = _UNKNOWN * expected * [len(axes) > 1 for axes in totals.groups]
    limit = _FAR + np.log(len(expected)) / 2  # a correction for multiple comparisons
    far = (np.abs(totals.counts - expected) - unknown) / (deviation + 1e-9) - limit
    if far.max() > 0:
        log.warning(
            f"These totals lie further from the release than noise and chance explain: "
            f"{totals.listed(far, expected)}. They are followed all the same. Check that they "
            "count the same people, in the same units."
        )
    return bool(far.max() > 0)
