"""Making drawn rows add up to published totals, which a sample from the model only nearly does."""

import numpy as np
from scipy import sparse

from cortec.model.distribution import Distribution
from cortec.model.numeric import Codes, Floats
from cortec.model.totals import CLOSE, Totals, raked
from cortec.progress import log

_MOST_CHANGE = 3.0  # by which a row's weight is multiplied or divided


class Tally:
    """Follows one draw of n rows. Each batch gets its part of what the totals still lack."""

    def __init__(self, totals: Totals, model: Distribution, n: int) -> None:
        self._totals, self._model, self._left, self._each = totals, model, n, model.people / n
        self._lacking = totals.counts / self._each
        """In rows."""

    def rounded(self, codes: Codes, rng: np.random.Generator) -> Codes:
        """These rows, with as few as need be exchanged for others of the model's."""
        layout, n = self._model.layout, codes.shape[1]
        rows = np.hstack([codes, self._model.stand_in()])
        # Rows of one kind count towards the same totals, so only the number of each kind matters.
        members = self._totals.members(layout, rows)
        marks = rng.integers(2**30, size=(2, members.shape[0])) @ members
        _, first, kind = np.unique(marks, axis=1, return_index=True, return_inverse=True)
        members, wanted = members[:, first], self._wanted(n)
        have, spare = (np.bincount(own, minlength=len(first)) for own in np.split(kind, [n]))
        shares = raked(members, have + 0.1 * spare * n / spare.sum(), wanted)
        ends = np.floor(np.cumsum(shares) * n / shares.sum() + rng.random()).clip(0, n)
        counts = _mended(members, np.diff(ends[:-1], prepend=0, append=n).astype(np.intp), wanted)
        # Within each kind the rows that were drawn come first, and then the model's.
        order = np.lexsort((rng.random(len(kind)), np.arange(len(kind)) >= n, kind))
        chosen, sizes = np.repeat(np.arange(len(first)), counts), have + spare
        turn = np.arange(n) - (np.cumsum(counts) - counts)[chosen]
        places = order[(np.cumsum(sizes) - sizes)[chosen] + turn % sizes[chosen]]
        return rows[:, rng.permutation(places)]

    def weights(self, codes: Codes) -> Floats:
        """Count these rows in. A survey's weights make up for what whole rows cannot."""
        layout, weights = self._model.layout, np.ones(codes.shape[1])
        members = self._totals.members(layout, codes)
        if layout.weight is not None and len(weights):
            weights = raked(members, weights, self._wanted(len(weights)))
            weights = weights.clip(1 / _MOST_CHANGE, _MOST_CHANGE)
        self._lacking, self._left = self._lacking - members @ weights, self._left - len(weights)
        if len(weights) and not self._left:
            self._warn_of_missed()
        return weights * self._each

    def _wanted(self, n: int) -> Floats:
        return np.asarray(self._lacking.clip(0) * n / self._left)

    def _warn_of_missed(self) -> None:
        counts, whole = self._totals.counts, self._model.layout.weight is None
        missed = np.abs(self._lacking) - np.maximum(CLOSE * counts / self._each, whole)
        if missed.max() > 1e-6:
            reached = counts - self._lacking * self._each
            log.warning(
                f"The rows miss some totals by over {CLOSE:.1%}: "
                f"{self._totals.listed(missed - 1e-6, reached)}. More rows would come nearer."
            )


def _mended(members: sparse.csr_array, counts: Codes, wanted: Floats) -> Codes:
    """Move one row at a time from kind to kind, while that brings the totals nearer."""
    cost, excess = 1 / (wanted + 1), members @ counts - wanted
    by_kind, own = sparse.csr_array(members.T), cost @ members

    def best(excess: Floats, sign: int) -> tuple[int, Floats]:
        rise = own + 2 * sign * (by_kind @ (cost * excess))
        kind = int(np.where(counts + sign < 0, np.inf, rise).argmin())
        return kind, excess + sign * by_kind[[kind]].toarray()[0]

    while True:
        for sign in (1, -1):
            first, between = best(excess, sign)
            second, after = best(between, -sign)
            if cost @ after**2 < cost @ excess**2 - 1e-9:
                break
        else:
            return counts
        counts[first], excess = counts[first] + sign, after
        counts[second] -= sign
