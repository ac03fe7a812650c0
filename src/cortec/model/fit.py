"""From a release to the model that its method fits."""

from cortec.model.distribution import Distribution
from cortec.model.least_squares import fit_least_squares
from cortec.model.linked import fit_linked
from cortec.release.derived import estimates, noisy_total
from cortec.release.model import Release, contents


def fit_release(release: Release) -> Distribution:
    held = contents(release)
    tables = estimates(held.tables)
    if release.method == "linked":
        return fit_linked(held.layout, tables, laplace=release.guarantee.rho is None)
    return fit_least_squares(held.layout, tables, max(noisy_total(held.tables)[0], 1.0))
