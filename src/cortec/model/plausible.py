"""Perturbing the model for `--draws`, so that differences between draws show its uncertainty."""

from dataclasses import replace

import numpy as np

from cortec.model.distribution import Distribution
from cortec.model.numeric import Floats
from cortec.release.mechanism import Choice, Mechanism, Table
from cortec.release.model import Release

_DRIFT = 0.2  # in log-odds: a correlation of about 0.1 between a column and a quantile inside a bin
_MOST_DRIFT = 0.8  # the limit over all columns, so that a wide table's numbers keep their shapes


def blurred(release: Release, rng: np.random.Generator) -> Release:
    """The release with fresh noise added to its counts, as in a parametric bootstrap.

    This reads no private data, so the noise may be seeded.
    """
    fields = {
        field.alias or name: getattr(release, name) for name, field in Release.model_fields.items()
    }
    mechanisms = [_blurred(mechanism, rng) for mechanism in release.mechanisms]
    return Release.model_validate(fields | {"mechanisms": mechanisms})


def drifted(model: Distribution, rng: np.random.Generator) -> Distribution:
    """The model with random dependence inside bins, where the release measured none."""
    layout = model.layout
    size = min(_DRIFT, _MOST_DRIFT / len(layout.axes) ** 0.5)
    shares = [model.table((axis,)) for axis in layout.axes]
    numbers = [index for index, column in enumerate(layout.columns) if column.spans]
    drift = {
        index: [size * _moves(share, other in numbers, rng) for other, share in enumerate(shares)]
        for index in numbers
    }
    return replace(model, drift=drift)


def _moves(shares: Floats, ordered: bool, rng: np.random.Generator) -> Floats:
    """A random shift for each bin: a trend if they are `ordered`, and otherwise independent."""
    moves = np.cumsum(shares) - shares / 2 if ordered else rng.normal(size=len(shares))
    moves = moves - shares @ moves
    return np.asarray(rng.normal() * moves / max(float(shares @ moves**2) ** 0.5, 1e-3))


def _blurred(mechanism: Mechanism, rng: np.random.Generator) -> Mechanism:
    if isinstance(mechanism, Choice):
        return mechanism
    key = "counts" if isinstance(mechanism, Table) else "sums"
    noise, size = mechanism.noise, len(seen := getattr(mechanism, key))
    unit = rng.normal(size=size) if noise.concentrated else rng.laplace(0, 0.5**0.5, size)
    counts = np.rint(np.array(seen) + unit * noise.variance**0.5).clip(-9e18, 9e18)
    return mechanism.model_copy(update={key: tuple(counts.astype(np.int64).tolist())})
