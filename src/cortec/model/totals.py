"""Published totals, and weights under which rows add up to them.

The weights are those nearest to the rows' own in entropy, which is the raking that survey offices
use (Deville and Särndal). A total may cover any set of bins, so totals can overlap freely.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import linalg, sparse

from cortec.errors import CortecError
from cortec.model.denoise.merge import merge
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
"""The part of a total by which rows may miss it."""

# How softly each total is held. Totals that disagree then share the miss, and that names them.
_SOFT = 1e-6
_FEWEST_ROWS = 30  # that a population is given in each total's cells, if it has fewer
_MIXED_ROWS = 10_000  # that together weigh a tenth of a row, and so count only if they are needed
# A lone total is far off if it lies this many deviations from the release. One over several columns
# may never have been measured, and is also allowed this part of the model's count.
_FAR, _UNKNOWN = 3.5, 0.3
_NAMED = 4  # totals, in one message


@dataclass(frozen=True, eq=False)
class Totals:
    names: Sequence[str]
    groups: Sequence[Axes]
    """Each total is of the rows in the last cell of these axes, which are as declared."""
    counts: Floats

    @cached_property
    def columns(self) -> list[set[int]]:
        """The sets of columns that totals are given over."""
        found = dict.fromkeys(frozenset(axis.column for axis in own) for own in self.groups)
        return [set(own) for own in found]

    @cached_property
    def every_column(self) -> set[int]:
        return set().union(*self.columns)

    def members(self, layout: Layout, codes: Codes) -> sparse.csr_array:
        """As (totals, rows), with a one where a row counts towards a total."""
        declared = layout.declared_bins(codes)
        rows = [np.flatnonzero(breaks_a_rule(declared, [own])) for own in self.groups]
        ends = np.cumsum([0, *map(len, rows)])
        shape = (len(rows), codes.shape[1])
        return sparse.csr_array((np.ones(ends[-1]), np.concatenate(rows), ends), shape=shape)

    def listed(self, sizes: Floats, beside: Floats | None = None) -> str:
        """Those whose `sizes` are above zero, the largest first, each with what is `beside` it."""
        order = [place for place in np.argsort(-sizes, kind="stable") if sizes[place] > 0]
        words = [
            f"{self.counts[place]:,.10g} for {self.names[place]}"
            + ("" if beside is None else f" (against {beside[place]:,.0f})")
            for place in order[:_NAMED]
        ]
        return "; ".join(words) + f"; and {len(order) - _NAMED:,} more" * (len(order) > _NAMED)


@one_blas_thread()
def raked(members: sparse.csr_array, weights: Floats, counts: Floats) -> Floats:
    """Weights under which the rows add up to these counts, or else come as near as they can."""
    ridge, tilt = _SOFT * (counts + counts.mean() / 1_000 + 1e-9), np.zeros(len(counts))

    def at(tilt: Floats) -> tuple[float, Floats]:
        found = weights * np.exp(np.minimum(tilt @ members, 200))
        return float(found.sum() - tilt @ counts + ridge @ tilt**2 / 2), found

    loss, found = at(tilt)
    for _ in range(100):  # of Newton's method, of which five are usual
        lack = counts - members @ found - ridge * tilt
        if (np.abs(lack) <= ridge).all():
            break
        curvature = ((members * found) @ members.T).toarray() + np.diag(ridge)
        step = linalg.cho_solve(linalg.cho_factor(curvature), lack)
        tries = ((own, *at(own)) for own in (tilt + step / 2**n for n in range(50)))
        if (better := next((one for one in tries if one[1] < loss), None)) is None:
            break
        tilt, loss, found = better
    return found


def calibrated(model: Distribution, totals: Totals, size: float) -> Distribution:
    """The model of so many people, moved to the totals. Its `people` are what those then make.

    Totals that contradict each other are refused.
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
    """The model's rows, with a few light ones wherever a total would have next to none."""
    codes, rng = [model.stand_in()], np.random.default_rng(SEED + 6)
    size, held = codes[0].shape[1], totals.members(model.layout, codes[0]).sum(axis=1)
    for place in np.flatnonzero((held < _FEWEST_ROWS / 10) & (totals.counts > 0)).tolist():
        tree = model.tree
        for axis in model.layout.over(totals.groups[place]):
            tree = tree.given(tree.view((axis,)), np.array([False, True]))
        if tree.beliefs()[0].any():
            codes.append(tree.sample(_FEWEST_ROWS, rng))
    more = np.full(_FEWEST_ROWS * (len(codes) - 1), 0.1 / _FEWEST_ROWS)
    # Totals of two columns may call for pairs of values that the model never puts together.
    mixed = rng.permutation(np.hstack(codes), axis=1)[:, :_MIXED_ROWS]
    for column in totals.every_column:
        mixed[column] = rng.permutation(mixed[column])
    mixed = mixed[:, ~breaks_a_rule(mixed, model.layout.rules)]
    weights = np.concatenate([np.ones(size), more, np.full(mixed.shape[1], 0.1 / _MIXED_ROWS)])
    return Weighted(np.hstack([*codes, mixed]), weights / size)


def check_agreement(totals: Totals, reached: Floats) -> None:
    """Published figures are rounded, so they may disagree by a little."""
    lack = (totals.counts - reached) / (totals.counts + 1)
    if (np.abs(totals.counts - reached) <= CLOSE / 2 * totals.counts + 0.5).all():
        return
    involved = np.abs(lack) > min(np.abs(lack).max() / 4, CLOSE / 2)
    large, small = (totals.listed(own * involved) for own in (lack, -lack))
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
    """Whether it warned. `rows` are the model's, and weigh as much as the people they stand for."""
    expected, size = totals.members(layout, rows.codes) @ rows.weights, rows.weights.sum()
    layout, unit = layout.declared, 1.0
    tables = (measured := measured.on(layout)).counts()
    each = size / max(merge((), tables).counts[0], 1)  # the people that a row stands for
    if layout.weight is not None:
        tables, unit = weighted_tables(measured), layout.columns[layout.weight].cuts[-1] / UNITS
    noise = {i: merge((layout.axes[i],), tables).variance for i in totals.every_column}
    variance = unit**2 * np.array(
        [
            merge((), tables).variance[0]
            if not own
            else sum(noise[a.column] @ a.group_of for a in own)
            for own in totals.groups
        ]
    )
    # The totals may be of a population that the table was drawn from, with uneven weights.
    deviation = np.sqrt(variance + 2 * each * np.maximum(expected, totals.counts))
    unknown = _UNKNOWN * expected * [len(own) > 1 for own in totals.groups]
    limit = _FAR + np.log(len(expected)) / 2  # the more totals, the further chance takes one
    far = (np.abs(totals.counts - expected) - unknown) / (deviation + 1e-9) - limit
    if far.max() > 0:
        log.warning(
            f"These totals lie further from the release than noise and chance explain: "
            f"{totals.listed(far, expected)}. They are followed all the same. Check that they "
            "count the same people, in the same units."
        )
    return bool(far.max() > 0)
