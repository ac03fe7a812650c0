"""The one fit: from the noisy counts of one table to a probability distribution over its rows.

1. The counts are denoised, and a junction tree is fitted to them (`denoise/` and `tree/`).
2. Some tables would make that tree too large. These are called crossings. They, and the moments of
   all pairs, are fitted by editing a large sample of rows from the tree (`rows/`).
3. A child table depends on its parents' columns, which are called its context. That dependence is
   fitted by reweighting simulated rows (`context/`).

A prior, which is a table of public rows, gives the denoising one more guess at each table, and
supplies tables that were not measured (`prior/`).
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from cortec.errors import CortecError
from cortec.model.context.family import Context, Family
from cortec.model.denoise.denoiser import Denoiser
from cortec.model.denoise.merge import merge
from cortec.model.denoise.prior import Prior, Priors
from cortec.model.distribution import Distribution
from cortec.model.numeric import SEED, Floats, one_blas_thread
from cortec.model.prior.pairs import borrowed_pairs
from cortec.model.prior.triples import with_triples
from cortec.model.prior.trust import recut, weighed
from cortec.model.rows.population import MOST_ROWS, fit_population
from cortec.model.rows.reweight import TiltFit, Tilts, Weighted
from cortec.model.rows.trends import Trends
from cortec.model.scores import with_scores
from cortec.model.tree.cliques import Tree
from cortec.model.tree.fit import TreeFit
from cortec.model.tree.least_squares import fit_least_squares
from cortec.model.values.shapes import Detail, Shape
from cortec.model.weighting import weighted
from cortec.progress import step
from cortec.release.measurement import Measured, Measurement
from cortec.release.model import Release, contents
from cortec.schema.axis import Axes
from cortec.schema.grid import starts
from cortec.schema.partition import common, covers
from cortec.schema.resolve import Layout

# Child rows are drawn this many times for each simulated parent, since parents cost more to draw.
_COPIES = 5
# So many rows are compared with a prior. Their sampling error passes into every table taken from
# it.
_FOR_PRIOR = 4 * MOST_ROWS
# A prior supplies so many tables that each sweep over the rows is slow, and more gain little.
_PRIOR_SWEEPS = 4


@dataclass(frozen=True, eq=False)
class Draft:
    """What the rounds keep from one quick fit to the next."""

    denoised: dict[Axes, Floats] = field(default_factory=dict)
    shapes: dict[int, Shape] = field(default_factory=dict)
    tilts: dict[Axes, Floats] = field(default_factory=dict)


@one_blas_thread()
def fit(
    measured: Measured,
    layout: Layout | None = None,
    *,
    context: Context | None = None,
    draft: Draft | None = None,
    prior: Prior | None = None,
) -> Distribution:
    """Fit on the bins of `layout`, or else on the finest bins that any measured link uses.

    A child table needs a `context`, which simulates its parents. With a `draft` the fit is quick
    and rough. A `prior` must have been `weighed` against the same measurements.
    """
    layout = layout or measured.linked_layout()
    tables, details = measured.on(layout).counts(), _details(measured)
    _check_histograms(layout, tables)
    tree = Tree(layout, dict.fromkeys(table.axes for table in tables if not table.crossing))
    kept = draft or Draft()
    prior = prior and recut(prior, layout)
    denoiser = Denoiser(layout, measured.laplace, draft is not None, kept.denoised, prior)
    fitted = TreeFit(tree, tables, details, denoiser, shapes=kept.shapes)
    if draft is None and fitted.noisy:
        # A quick first fit shows which cells of each table tell most about each column.
        fitted.add_links(replace(denoiser, draft=True))
        denoiser = replace(denoiser, known={})
        fitted = TreeFit(tree, tables, details, denoiser, guide=fitted.model)
    fitted.add_links(denoiser)
    model = Distribution(fitted.model, None, fitted.shapes)
    if context is not None:
        rng = np.random.default_rng(SEED)

        def simulate(tilts: Tilts) -> Weighted | None:
            now = replace(model, tilts=tilts)
            return context.simulated(
                now, measured.amount, MOST_ROWS // (9 if draft else 3), _COPIES, rng
            )

        more = partial(borrowed_pairs, prior, tree) if prior else None
        TiltFit(fitted, tables, denoiser, kept.tilts).run(simulate, more)
        return replace(model, tilts=dict(kept.tilts))
    # A draft that knew the moments would take longer, and would choose no better links.
    trends = None if draft else Trends.of(measured, layout, fitted.total)
    sweeps = denoiser.sweeps * bool(trends or any(table.crossing for table in tables))
    if prior and prior.trust.any():
        rows = Weighted(model.stand_in(_FOR_PRIOR), np.full(_FOR_PRIOR, fitted.total / _FOR_PRIOR))
        if borrowed := with_triples(prior, rows, borrowed_pairs(prior, tree, rows)):
            tables, sweeps = tables + borrowed, max(sweeps // 2, _PRIOR_SWEEPS)
    if sweeps:
        population = fit_population(
            fitted.model, tables, fitted.total, sweeps, trends, quickly=denoiser.draft
        )
        model = replace(model, population=population)
    return with_scores(model, measured.vectors, fitted.total)


def _check_histograms(layout: Layout, tables: Sequence[Measurement]) -> None:
    """Every column needs one, except that format 2 has none for the order of child rows."""
    order = {axis.column for axis in layout.timed[1:]}
    for axis in (*layout.features, *layout.outcome):
        if axis.column not in order and not any(covers(own.axes, (axis,)) for own in tables):
            raise CortecError("The release lacks a column's histogram. Run `cortec verify`.")


def _details(measured: Measured) -> dict[int, Detail]:
    """Each column's counts on finer bins than the declared ones, merged onto the least noisy."""
    grid, found = measured.layout, {}
    alone = sorted((t for t in measured.counts() if len(t.axes) == 1), key=lambda t: t.variance[0])
    declared = grid.over(grid.declared.axes)
    alone = [table for table in alone if not covers(declared, table.axes)]
    for (axis,) in (table.axes for table in alone):
        if axis.column not in found:
            table = merge((axis,), (own for own in alone if common((axis,), own.axes)))
            ticks = starts(grid.columns[axis.column])
            lows = tuple(ticks[bins[0]] for bins in axis.groups if bins[0] < len(ticks))
            numbers = slice(len(lows))
            found[axis.column] = Detail(lows, table.counts[numbers], table.variance[numbers])
    return found


def fit_release(release: Release) -> Distribution:
    """The distribution of the top table. For a survey, it is that of the weighted population."""
    return of_population(release, fit_sample(release))


def of_population(release: Release, sample: Distribution) -> Distribution:
    if sample.layout.weight is None:
        return sample
    return weighted(sample, contents(release).measured(None))


def fit_sample(
    release: Release, layout: Layout | None = None, prior: Prior | None = None
) -> Distribution:
    """The distribution of the top table's rows, ignoring any survey weights."""
    held = contents(release)
    if release.method == "linked" or prior:
        measured = held.measured(None)
        return fit(measured, layout, prior=prior and weighed(prior, measured, "the prior"))
    tables = held.measured(None).on(held.layout).counts()
    return Distribution(fit_least_squares(held.layout, tables, held.rows))


def fit_declared(release: Release) -> Distribution:
    """The same on the schema's declared bins, by which the rows of a pool are sorted."""
    return fit_sample(release, contents(release).layout)


def fit_family(
    release: Release, sample: Distribution, names: Sequence[str], priors: Priors | None = None
) -> Family:
    """Fit the named child tables and those that they depend on, given the people's `sample`."""
    held = contents(release)
    family, needed = Family(held.views, sample, held.rows), set(names)
    rests_on = {
        name: view.rests_on(axis for table in held.released[name] for axis in table.axes)
        for name, view in held.views.items()
    }
    for name in reversed(rests_on):
        needed.update(rests_on[name] if name in needed else ())
    with step("Fitting the tables beneath", len(needed)) as advance:
        for name in (name for name in rests_on if name in needed):
            context, measured = family.context(name, rests_on[name]), held.measured(name)
            if prior := (priors or {}).get(name):
                # The simulated parents have no summaries of sibling tables that were not fitted.
                idle = {s.place for s in held.views[name].beside if s.table not in rests_on[name]}
                prior = replace(prior, lacking=prior.lacking | idle)
                prior = weighed(prior, measured, f"the prior's table {name}")
            family.models[name] = fit(measured, context=context, prior=prior)
            advance(1)
    return family
