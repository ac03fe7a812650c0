"""Correcting a sum over the stand-in rows by the raw counts, and saying how wrong it may still be.

Every estimate is, to first order, a sum over rows of some function f. Where f is a combination of
released cells and sums, the same combination of their noisy values is unbiased, whatever the model
got wrong. What is left of f rests on the model. So the variance has three parts:

1. the noise in those counts, which is known exactly;
2. the model's error on what is left, for which `doubts.py` sets a size;
3. sampling: the real table is one of many that its population could have given.

The combination is the one that minimises the first two. This is kriging, with the model as mean.

Published totals settle the part of f that is a combination of them, so only the rest is corrected.
That is the regression estimator of survey sampling. They also tell about the sample's own counts.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from scipy import linalg, sparse

from cortec.analyse.discrepancy import MEASURED, Cells, Discrepancy, Matrix, indicator
from cortec.analyse.evidence import Sums
from cortec.analyse.simulated import SimulatedRows
from cortec.model.numeric import Floats, sums
from cortec.release.measurement import Measurement
from cortec.schema.cells import row_cells

_AT_ONCE = 1_500  # doubts, each with a number for every count


@dataclass(frozen=True)
class Corrected:
    shift: float
    """To add to a function's sum over the stand-in rows."""
    noise: float
    model: float
    sampling: float
    """The three variances."""
    whole: float
    """The squared error of a model that is off by one standard deviation along the function."""
    assumed: float
    """The part of that which is dependence among the function's columns that nothing counted."""


class Correction:
    def __init__(
        self,
        rows: SimulatedRows,
        tables: Sequence[Measurement],
        others: Sums,
        doubts: Discrepancy,
        joint: Cells,
    ) -> None:
        """The functions to be corrected mostly vary between the `joint` cells."""
        self._rows, mass, total = rows, rows.mass, float(rows.mass.sum())
        parts = [(_counted(rows, one), one.counts, one.variance) for one in tables]
        parts += [_published(rows, rows.totals.counts)] if rows.totals else []
        counted = Matrix(sparse.vstack([part[0] for part in parts]))
        self._counted, self._added, self._doubts = counted, others.added, doubts.patterns
        self._anywhere = doubts.anywhere
        seen = np.concatenate([*(part[1] for part in parts), others.seen])
        self._excess = seen - self._measured(mass)
        self._noise = np.concatenate([*(part[2] for part in parts), others.variance])
        # The stand-in is itself a sample, which the last term allows for.
        self._white = total * doubts.anywhere**2 * mass + mass**2
        self._along = MEASURED * total**0.5 * _orthonormal(others.added, mass) * mass
        self._joint = indicator(joint, mass / np.sqrt(sums(joint, mass, 0))[joint])
        self._by_person = indicator(rows.person, np.ones(len(mass)))
        cells, by_doubt = counted.shape[0], sparse.csr_array(self._doubts)
        gram = np.zeros((len(seen), len(seen)), order="F")  # only its upper triangle is read
        gram[:, cells:] = self._measured(self._doubted(others.added.T))
        gram[:cells, :cells] = ((counted * self._white) @ counted.T).toarray()
        some = (by_doubt[n : n + _AT_ONCE] for n in range(0, by_doubt.shape[0], _AT_ONCE))
        for through in chain([self._along @ counted.T], ((d @ counted.T).toarray() for d in some)):
            gram[:cells, :cells] += through.T @ through
        # The ridge keeps the system solvable where tables with next to no noise overlap.
        gram[np.diag_indices(len(seen))] += self._noise + 1e-9 * np.diag(gram)
        self._solver = linalg.cho_factor(gram, overwrite_a=True)

    def of(self, functions: Floats) -> list[Corrected]:
        """`functions` is (rows, functions)."""
        rows, mass = self._rows, self._rows.mass
        whole, rest = mass.sum() * (mass @ functions**2), self._unsettled(functions)
        weights = linalg.cho_solve(self._solver, self._measured(self._doubted(rest)))
        cells = self._counted.shape[0]
        left = rest - self._counted.T @ weights[:cells] - self._added.T @ weights[cells:]
        people = sums(rows.person, mass, 0) / np.maximum(np.bincount(rows.person), 1)
        model = sum(((own @ left) ** 2).sum(axis=0) for own in (self._doubts, self._along))
        model += (
            mass.sum() * self._anywhere**2 * (mass @ left**2)
            + people**2 @ (self._by_person @ left) ** 2
        )
        # A survey's totals are those of its population. Any other table's count only its own rows,
        # and so leave its sampling error as it is.
        functions = functions if rows.layout.weight is None else rest
        squares = mass @ functions**2
        # A person's sum, squared, is taken from the rows that are kept of theirs, without bias.
        sampling = (
            rows.thinned * people @ (self._by_person @ functions) ** 2
            - (rows.thinned - 1) * squares
        )
        sampling -= (mass @ functions) ** 2 / rows.people
        assumed = mass.sum() * ((self._joint @ left) ** 2).sum(axis=0)
        found = [self._excess @ weights, self._noise @ weights**2, model, sampling.clip(0)]
        return [Corrected(*own) for own in np.array([*found, whole, assumed]).T.tolist()]

    def _unsettled(self, functions: Floats) -> Floats:
        """What is left of these functions by their regression on the published totals."""
        if (rows := self._rows).totals is None:
            return functions
        added = rows.members * rows.weights
        gram = ((added * rows.mass) @ rows.members.T).toarray()
        gram[np.diag_indices(len(gram))] += 1e-9 * (np.diag(gram) + 1e-9)
        slopes = linalg.solve(gram, (rows.members * rows.mass) @ functions, assume_a="pos")
        return np.asarray(functions - added.T @ slopes)

    def _measured(self, values: Floats) -> Floats:
        """The counts and sums of rows with these masses."""
        return np.concatenate([self._counted @ values, self._added @ values])

    def _doubted(self, functions: Floats) -> Floats:
        """The covariance of the model's error in each row with its error in each function's sum."""
        found = self._doubts.T @ (self._doubts @ functions) + self._white[:, None] * functions
        return np.asarray(found + self._along.T @ (self._along @ functions))


def _counted(rows: SimulatedRows, one: Measurement) -> Matrix:
    """What each row adds to each cell."""
    added = one.amount.by_row(rows.codes).astype(np.float64)
    return indicator(row_cells(rows.codes, one.axes), added, len(one.counts))


def _published(rows: SimulatedRows, counts: Floats) -> tuple[Matrix, Floats, Floats]:
    """Totals as noisy counts of the sample: what each row adds, the counts, and their variance.

    A row that is in several totals is counted that many times over, so that their errors may be
    taken as independent. A total that lies far from the release says little about the sample.
    """
    added = rows.members * rows.given_weights
    sampling = added @ (rows.mass * rows.given_weights * rows.members.sum(axis=0))
    return Matrix(added), counts, sampling + (counts - added @ rows.mass) ** 2 + 1e-9


def _orthonormal(added: Floats, mass: Floats) -> Floats:
    """The main directions among these functions. Two steps of one score give next to the same."""
    scaled = added / np.sqrt(added**2 @ mass + 1e-9)[:, None]
    sizes, directions = np.linalg.eigh((scaled * mass) @ scaled.T)
    return np.asarray((directions / np.sqrt(np.maximum(sizes, 0.1))).T @ scaled)
