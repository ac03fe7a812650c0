"""Other models that the same release could stand for, so that rows show what is not known."""

from dataclasses import replace

import numpy as np

from cortec.model.distribution import Distribution
from cortec.model.numeric import Floats
from cortec.release.mechanism import Choice, Mechanism, Table
from cortec.release.model import Release

_DRIFT = 0.2  # in log-odds: a correlation of about 0.1 between a column and a place inside a bin
_MOST_DRIFT = 0.8  # over all columns, so that a wide table's numbers keep their shapes


def blurred(release: Release, rng: np.random.Generator) -> Release:
    """The release with its noise drawn once more. This reads no table, and so may have a seed."""
    fields = {
        field.alias or name: getattr(release, name) for name, field in Release.model_fields.items()
    }
    mechanisms = [_blurred(one, rng) for one in release.mechanisms]
    return Release.model_validate(fields | {"mechanisms": mechanisms})


def drifted(model: Distribution, rng: np.random.Generator) -> Distribution:
    """The model with a guess at what its bins hide."""
    layout = model.layout
    size = min(_DRIFT, _MOST_DRIFT / len(layout.axes) ** 0.5)
    shares = [model.table((axis,)) for axis in layout.axes]
    numbers = [index for index, column in enumerate(layout.columns) if column.spans]
    drift = {
        index: [size * _moves(own, other in numbers, rng) for other, own in enumerate(shares)]
        for index in numbers
    }
    return replace(model, drift=drift)


def _moves(shares: Floats, ordered: bool, rng: np.random.Generator) -> Floats:
    """One for each bin: a trend over a number's, and for a category's each its own."""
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
