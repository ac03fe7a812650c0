"""Whether a pool has enough rows of every kind: the paper's coverage guard.

Selection can only keep or drop rows, so it cannot make up for a group that the pool lacks.
"""

import numpy as np
from numpy.typing import NDArray

from cortec.errors import quoted
from cortec.model.distribution import Distribution
from cortec.model.numeric import Codes
from cortec.release.contents import Contents
from cortec.schema.axis import cell_count
from cortec.schema.cells import row_cells
from cortec.schema.partition import Index

MARGIN = 1.1  # the paper asks the pool for each cohort's rows and a tenth more

_STRATA_NAMED = 3  # a longer list in an error would bury the advice that follows it


class Strata:
    """The groups that a pool must cover. A stratum is one class of the target in one cohort.

    Rows whose cohort was too small to be released count as one last cohort.
    """

    def __init__(self, contents: Contents, model: Distribution) -> None:
        self._contents = contents
        self._model = model
        self._axes = (*contents.cohort_axes, *contents.layout.outcome)
        self._classes = classes = cell_count(contents.layout.outcome)
        cohort = np.full(cell_count(contents.cohort_axes), len(contents.cohorts))
        for place, part in enumerate(contents.cohorts):
            cohort[list(part.cells)] = place
        self._of_cell = (cohort[:, None] * classes + np.arange(classes)).ravel()
        self._shares = np.bincount(self._of_cell, model.table(self._axes).ravel())

    def of(self, rows: Codes) -> Index:
        return np.asarray(self._of_cell[row_cells(rows, self._axes)])

    def cohort_of(self, stratum: int) -> int:
        return stratum // self._classes

    def lacking(self, pool: Codes, n: int, margin: float) -> str:
        """What the pool lacks for a draw of n rows, in words. Empty if it lacks nothing."""
        held, needed = self._held(pool), self._needed(n * margin)
        short = sorted(np.flatnonzero(held < needed).tolist(), key=lambda s: held[s] - needed[s])
        if pool.shape[1] < n:
            return f"it has {pool.shape[1]:,} usable rows"
        told = [
            f"{self._name(stratum)} has {held[stratum]:,} of the {needed[stratum]:,} needed"
            for stratum in short[:_STRATA_NAMED]
        ]
        if len(short) > _STRATA_NAMED:
            told.append(f"and {len(short) - _STRATA_NAMED:,} more groups are short")
        return "; ".join(told)

    def filling(self, pool: Codes, n: int, margin: float, rng: np.random.Generator) -> Codes:
        """The fewest rows of the fitted model that give the pool what it lacks."""
        # With four times the rows, even the smallest stratum almost surely has enough of them.
        spare = self._model.sample(4 * n + 100, rng)
        strata = self.of(spare)
        order = np.argsort(strata, kind="stable")
        rank = np.empty_like(order)
        rank[order] = np.arange(len(order)) - np.searchsorted(strata[order], strata[order])
        # The rows that a stratum needs come first, then those that keep the strata in proportion.
        count = self._held(pool)[strata] + rank + 1
        needed = count <= self._needed(n * margin)[strata]
        turn = np.lexsort((count / np.maximum(self._shares[strata], 1e-12), ~needed))
        return spare[:, turn[: max(int(needed.sum()), n - pool.shape[1])]]

    def _held(self, pool: Codes) -> NDArray[np.intp]:
        return np.bincount(self.of(pool), minlength=len(self._shares))

    def _needed(self, rows: float) -> NDArray[np.intp]:
        return np.asarray(rows * self._shares, np.intp)

    def _name(self, stratum: int) -> str:
        cohort, class_ = divmod(stratum, self._classes)
        cohorts, target = self._contents.cohorts, self._contents.layout.target
        name = f"cohort {quoted(cohorts[cohort].name)}" if cohort < len(cohorts) else "no cohort"
        return f"class {quoted(target.labels[class_])} in {name}" if target else name
