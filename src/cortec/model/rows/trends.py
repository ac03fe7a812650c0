"""The moments of all pairs, as an energy in the editor's chain.

The mean product of each two scores is held to its target as a cell of a table is. The force on one
row is then a quadratic form in its scores, so the rows tend to the distribution of greatest entropy
that has these moments. Rows are clipped as the gate clipped the real ones, which undoes that bias.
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

# How many times its sampling variance a moment's true variance about the tree is taken to be. More
# keeps more of the dependence that no table holds, and more of the noise.
_TRUST = 30.0
# The force changes after each row. Under a greater weight one row would swing it too far, and
# `tilt` then does the rest.
_STIFFEST = 2.0


@dataclass(frozen=True, eq=False)
class Trends:
    """Scores are in units of the norm at which a row is clipped. Pairs are square matrices."""

    columns: NDArray[np.intp]
    """The column of each score, in rising order."""
    values: Floats
    """As (scores, bins)."""
    means: Floats
    """The target for the mean product of each two scores."""
    weight: float
    """A sum of products costs weight * excess^2 / 2."""
    tilt: Floats
    """What a row pays besides, for each unit of a product."""

    @classmethod
    def of(cls, measured: Measured, layout: Layout, rows: float) -> Self | None:
        """For a table of so many `rows`, if its moments were measured."""
        for vector in measured.vectors:
            if isinstance(vector.function, Moments) and vector.amount is None:
                break
        else:
            return None
        scores, unit = vector.function.scores, vector.norm**2
        axes = [layout.named[own.column] for own in scores]
        values = np.zeros((len(axes), max(len(axis.group_of) for axis in axes)))
        for line, axis, own in zip(values, axes, scores, strict=True):
            line[: len(axis.group_of)] = np.take(own.values, axis.group_of) / vector.norm
        means = np.zeros((len(axes), len(axes)))
        means[np.triu_indices(len(axes), 1)] = np.array(vector.sums, np.float64) / (unit * rows)
        columns = np.array([axis.column for axis in axes], np.intp)
        order = np.argsort(columns, kind="stable")
        weight = _TRUST * unit**2 / max(vector.noise.variance, 1e-9)
        means = (means + means.T)[np.ix_(order, order)]
        return cls(columns[order], values[order], means, weight, np.zeros(means.shape))

    @property
    def stiffness(self) -> Floats:
        """The weight that the chain can bear. A column's own scores are left to its histogram."""
        return np.where(self.columns[:, None] == self.columns, 0.0, min(self.weight, _STIFFEST))

    def force(self, codes: Codes) -> Floats:
        """What one more unit of each product would cost these rows."""
        excess = self._sums(codes) - codes.shape[1] * self.means
        return np.asarray(self.tilt + self.stiffness * excess)

    def tightened(self, force: Floats) -> Self:
        """After a sweep. At rest the force is weight * excess, however soft the chain is."""
        rest = max(1 - _STIFFEST / self.weight, 0)
        return replace(self, tilt=(self.tilt + force * rest) / 2)

    def kept_from(self, codes: Codes) -> Self:
        """For a sample of these rows, which should have their moments exactly."""
        return replace(self, means=self._sums(codes) / codes.shape[1], weight=math.inf)

    def _sums(self, codes: Codes) -> Floats:
        lines = zip(self.values, self.columns, strict=True)
        scores = np.array([own.take(codes[column]) for own, column in lines])
        scores /= np.sqrt(np.einsum("ij,ij->j", scores, scores).clip(1))
        return np.asarray(scores @ scores.T)
