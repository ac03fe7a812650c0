"""From a release to the model that its method fits."""

from dataclasses import replace

from cortec.model.distribution import Distribution
from cortec.model.least_squares import fit_least_squares
from cortec.model.linked import fit_linked
from cortec.model.merge import summed
from cortec.model.weighting import weighted
from cortec.release.contents import Contents
from cortec.release.derived import Estimate, estimates, noisy_total
from cortec.release.model import Release, contents
from cortec.schema.axis import shape_of
from cortec.schema.resolve import Layout


def fit_release(release: Release) -> Distribution:
    """Over the finest bins that the release's links have. A survey's is that of its population."""
    held, model = contents(release), fit_sample(release)
    if held.layout.weight is None:
        return model
    # Rates are summed with whole weights, and at twice the noise add little.
    centred = (table for table in held.sums if min(table.amount.values) < 0)
    tables = [replace(table, axes=held.fine.over(table.axes)) for table in centred]
    return weighted(model, tables, max(noisy_total(held.tables)[0], 1.0))


def fit_sample(release: Release) -> Distribution:
    """Of the rows that were counted, whatever their weights."""
    held = contents(release)
    return _fit(release, held.fine, on_fine(held))


def fit_declared(release: Release) -> Distribution:
    """Over the schema's own bins, which are all that a pool's rows are coded by."""
    held = contents(release)
    return _fit(release, held.layout, _on_declared(held))


def _fit(release: Release, layout: Layout, tables: list[Estimate]) -> Distribution:
    held = contents(release)
    if release.method != "linked":
        rows = max(noisy_total(held.tables)[0], 1.0)
        return fit_least_squares(layout, tables, rows)
    return fit_linked(layout, tables, held.details, laplace=release.guarantee.rho is None)


def on_fine(held: Contents) -> list[Estimate]:
    fine = held.fine
    return [
        replace(t, axes=fine.over(t.axes), part=replace(t.part, axes=fine.over(t.part.axes)))
        for t in estimates(held.tables)
    ] + estimates(held.sharp)


def _on_declared(held: Contents) -> list[Estimate]:
    tables = estimates(held.tables)
    for table in estimates(held.sharp):
        axes = held.fine.on_declared(table.axes)
        counts, variance = (x.reshape(shape_of(axes)) for x in summed(table, held.fine.over(axes)))
        tables.append(replace(table, axes=axes, counts=counts, variance=variance))
    return tables
