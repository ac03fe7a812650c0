"""Correcting a plug-in estimate by the released counts, and finding the variance that remains.

Suppose that the question is the share of smokers, and the release holds a noisy count of them. If
the simulated rows have fewer smokers than that count, the estimate should rise. How far depends on
which is more likely to be wrong, the count or the model.

In general, every estimate is to first order a sum over rows of its influence function f. Where f is
a linear combination of released cells and sums, the same combination of their noisy values is
unbiased, whatever the model got wrong. The residual of f rests on the model. So the variance has
three parts:

1. the noise in those counts, which is known exactly;
2. the model's error on the residual, whose prior covariance `discrepancy.py` sets;
3. sampling: the real table is one of many that its population could have given.

The combination is the one that minimises the first two. This is the best linear predictor, or
kriging, with the model as the prior mean.

Published totals, such as a census gives, fix the part of f that is a combination of them, so only
the rest is corrected. That is the regression estimator of survey sampling. The totals also join the
released counts, as further noisy counts of the table.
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

_AT_ONCE = 1_500  # So many patterns of error are made dense at a time, to bound the memory.


@dataclass(frozen=True)
class Corrected:
    shift: float
    """What to add to the plug-in estimate."""
    noise: float
    model: float
    sampling: float
    """The three parts of the variance."""
    whole: float
    """The squared error if every row's influence were off by its root mean square. It is the scale
    against which the model's error is judged."""
    assumed: float
    """The part of `whole` that lies in dependence among the columns which nothing counted."""


class Correction:
    """The kriging equations of one question, factorised once for all its estimates."""

    def __init__(
        self,
        rows: SimulatedRows,
        tables: Sequence[Measurement],
        vectors: Sums,
        prior: Discrepancy,
        joint: Cells,
    ) -> None:
        """`joint` is each row's cell in the table of all the question's columns."""
        self._rows, mass, total = rows, rows.mass, float(rows.mass.sum())
        parts = [(_counted(rows, one), one.counts, one.variance) for one in tables]
        parts += [_published(rows, rows.totals.counts)] if rows.totals else []
        counted = Matrix(sparse.vstack([part[0] for part in parts]))
        self._counted, self._added, self._patterns = counted, vectors.added, prior.patterns
        self._nugget_size = prior.nugget
        seen = np.concatenate([*(part[1] for part in parts), vectors.seen])
        self._excess = seen - self._measured(mass)
        self._noise = np.concatenate([*(part[2] for part in parts), vectors.variance])
        # Kriging calls the variance of each row's own, independent error the nugget. Its last term
        # is the error that comes of simulating only so many rows.
        self._nugget = total * prior.nugget**2 * mass + mass**2
        # The model may be as wrong about the vector sums as about the released cells.
        self._sum_patterns = MEASURED * total**0.5 * _orthonormal(vectors.added, mass) * mass
        self._joint = indicator(joint, mass / np.sqrt(sums(joint, mass, 0))[joint])
        self._by_person = indicator(rows.person, np.ones(len(mass)))
        cells, patterns = counted.shape[0], sparse.csr_array(self._patterns)
        # The covariance of the counts and sums. Only its upper triangle is read.
        gram = np.zeros((len(seen), len(seen)), order="F")
        gram[:, cells:] = self._measured(self._covariance(vectors.added.T))
        gram[:cells, :cells] = ((counted * self._nugget) @ counted.T).toarray()
        batches = (patterns[n : n + _AT_ONCE] for n in range(0, patterns.shape[0], _AT_ONCE))
        dense = ((batch @ counted.T).toarray() for batch in batches)
        for effects in chain([self._sum_patterns @ counted.T], dense):
            gram[:cells, :cells] += effects.T @ effects
        # The ridge keeps the system solvable where tables with next to no noise overlap.
        gram[np.diag_indices(len(seen))] += self._noise + 1e-9 * np.diag(gram)
        self._solver = linalg.cho_factor(gram, overwrite_a=True)

    def of(self, functions: Floats) -> list[Corrected]:
        """`functions` holds the influence functions of some estimates, one in each column."""
        rows, mass = self._rows, self._rows.mass
        whole, rest = mass.sum() * (mass @ functions**2), self._beyond_totals(functions)
        weights = linalg.cho_solve(self._solver, self._measured(self._covariance(rest)))
        cells = self._counted.shape[0]
        residual = rest - self._counted.T @ weights[:cells] - self._added.T @ weights[cells:]
        # The real people whom each simulated person stands for.
        people = sums(rows.person, mass, 0) / np.maximum(np.bincount(rows.person), 1)
        model = sum(
            ((each @ residual) ** 2).sum(axis=0) for each in (self._patterns, self._sum_patterns)
        )
        model += (
            mass.sum() * self._nugget_size**2 * (mass @ residual**2)
            + people**2 @ (self._by_person @ residual) ** 2
        )
        # Totals for a survey describe its population, so they remove some of the sampling error.
        # Totals for any other table only count that table's rows, and remove none.
        functions = functions if rows.layout.weight is None else rest
        squares = mass @ functions**2
        # People are sampled, not rows, so the variance adds up the square of each person's sum. The
        # terms in `thinned` keep it unbiased where only some of their simulated rows were kept.
        sampling = (
            rows.thinned * people @ (self._by_person @ functions) ** 2
            - (rows.thinned - 1) * squares
        )
        sampling -= (mass @ functions) ** 2 / rows.people
        assumed = mass.sum() * ((self._joint @ residual) ** 2).sum(axis=0)
        found = [self._excess @ weights, self._noise @ weights**2, model, sampling.clip(0)]
        return [Corrected(*each) for each in np.array([*found, whole, assumed]).T.tolist()]

    def _beyond_totals(self, functions: Floats) -> Floats:
        """The residuals of these functions, from their regression on the published totals."""
        if (rows := self._rows).totals is None:
            return functions
        added = rows.members * rows.weights
        gram = ((added * rows.mass) @ rows.members.T).toarray()
        gram[np.diag_indices(len(gram))] += 1e-9 * (np.diag(gram) + 1e-9)
        slopes = linalg.solve(gram, (rows.members * rows.mass) @ functions, assume_a="pos")
        return np.asarray(functions - added.T @ slopes)

    def _measured(self, values: Floats) -> Floats:
        """What the release would hold, without noise, if the rows had these masses."""
        return np.concatenate([self._counted @ values, self._added @ values])

    def _covariance(self, functions: Floats) -> Floats:
        """The covariance of the model's error in each row with its error in each function's sum."""
        found = self._patterns.T @ (self._patterns @ functions) + self._nugget[:, None] * functions
        return np.asarray(found + self._sum_patterns.T @ (self._sum_patterns @ functions))


def _counted(rows: SimulatedRows, one: Measurement) -> Matrix:
    """What each row adds to each cell of a table, as (cells, rows)."""
    added = one.amount.by_row(rows.codes).astype(np.float64)
    return indicator(row_cells(rows.codes, one.axes), added, len(one.counts))


def _published(rows: SimulatedRows, counts: Floats) -> tuple[Matrix, Floats, Floats]:
    """Totals as noisy counts of the sample: what each row adds, the counts, and their variance.

    The errors of overlapping totals are taken as independent. To allow for that, a row's sampling
    variance is multiplied by the number of totals that it is in. A total's squared distance from
    the model is added too, since one that lies far off says little about the sample.
    """
    added = rows.members * rows.given_weights
    sampling = added @ (rows.mass * rows.given_weights * rows.members.sum(axis=0))
    return Matrix(added), counts, sampling + (counts - added @ rows.mass) ** 2 + 1e-9


def _orthonormal(added: Floats, mass: Floats) -> Floats:
    """Principal components of these functions, scaled to unit variance unless they are faint.

    Two released sums can be nearly the same function, such as the gradient of one regression at
    two nearby guesses. Without this step, they would count as two independent errors.
    """
    scaled = added / np.sqrt(added**2 @ mass + 1e-9)[:, None]
    sizes, directions = np.linalg.eigh((scaled * mass) @ scaled.T)
    return np.asarray((directions / np.sqrt(np.maximum(sizes, 0.1))).T @ scaled)
