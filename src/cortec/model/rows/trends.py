"""The measured moments of all pairs of columns, as a penalty in the row editor's sampler.

Each column is coded as a few numeric *scores*. The mean product of each two scores has a target,
and missing it costs a quadratic penalty, as for a cell of a marginal. The penalty's gradient is the
*force*. Under it the rows tend to the maximum-entropy distribution with these moments. Rows are
clipped as the real ones were, so clipping causes no bias.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cortec.model.numeric import Codes, Floats
from cortec.release.measurement import Measured
from cortec.release.vectors.moments import Moments
from cortec.schema.resolve import Layout

# The assumed variance of a true moment about the tree's, as a multiple of its sampling variance. A
# larger value keeps more of the dependence that no marginal measured, and more of the noise.
_TRUST = 30.0
# The largest penalty weight that the sampler uses directly. Under a larger one, a single edit would
# swing the force too far. `tilt` makes up the rest, as in an augmented Lagrangian.
_STIFFEST = 2.0


@dataclass(frozen=True, eq=False)
class Trends:
    """Scores are in units of the clipping norm. Values for pairs of scores are square matrices."""

    columns: NDArray[np.intp]
    """The column of each score, in rising order."""
    values: Floats
    """The value of each score in each bin of its column, with shape (scores, bins)."""
    means: Floats
    """The target for the mean product of each two scores."""
    weight: float
    """A sum of products that misses its target by `excess` costs weight * excess^2 / 2."""
    tilt: Floats
    """An extra linear cost for each unit of a product: its Lagrange multiplier."""

    @classmethod
    def of(cls, measured: Measured, layout: Layout, rows: float) -> Self | None:
        """The targets for a table with this many `rows`, or None if no moments were measured."""
        for vector in measured.vectors:
            if isinstance(vector.function, Moments) and vector.amount is None:
                break
        else:
            return None
        scores, unit = vector.function.scores, vector.norm**2
        axes = [layout.named[score.column] for score in scores]
        values = np.zeros((len(axes), max(len(axis.group_of) for axis in axes)))
        for line, axis, score in zip(values, axes, scores, strict=True):
            line[: len(axis.group_of)] = np.take(score.values, axis.group_of) / vector.norm
        means = np.zeros((len(axes), len(axes)))
        means[np.triu_indices(len(axes), 1)] = np.array(vector.sums, np.float64) / (unit * rows)
        columns = np.array([axis.column for axis in axes], np.intp)
        order = np.argsort(columns, kind="stable")
        weight = _TRUST * unit**2 / max(vector.noise.variance, 1e-9)
        means = (means + means.T)[np.ix_(order, order)]
        return cls(columns[order], values[order], means, weight, np.zeros(means.shape))

    @property
    def stiffness(self) -> Floats:
        """Each pair's capped weight. Pairs within one column get none: its histogram fixes them."""
        return np.where(self.columns[:, None] == self.columns, 0.0, min(self.weight, _STIFFEST))

    def force(self, codes: Codes) -> Floats:
        """What one more unit of each product would cost these rows."""
        excess = self._sums(codes) - codes.shape[1] * self.means
        return np.asarray(self.tilt + self.stiffness * excess)

    def tightened(self, force: Floats) -> Self:
        """Update `tilt` after a sweep, so that the force converges to the full weight * excess."""
        rest = max(1 - _STIFFEST / self.weight, 0)
        return replace(self, tilt=(self.tilt + force * rest) / 2)

    def kept_from(self, codes: Codes) -> Self:
        """Targets under which a sample of these rows keeps their moments exactly."""
        return replace(self, means=self._sums(codes) / codes.shape[1], weight=math.inf)

    def _sums(self, codes: Codes) -> Floats:
        lines = zip(self.values, self.columns, strict=True)
        scores = np.array([by_bin.take(codes[column]) for by_bin, column in lines])
        scores /= np.sqrt(np.einsum("ij,ij->j", scores, scores).clip(1))
        return np.asarray(scores @ scores.T)
