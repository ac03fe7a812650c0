"""Making drawn rows add up to published totals, which a sample from the model only nearly does."""

import numpy as np
from scipy import sparse

from cortec.model.distribution import Distribution
from cortec.model.numeric import Codes, Floats
from cortec.model.totals import CLOSE, Totals, raked
from cortec.progress import log

_MOST_CHANGE = 3.0  # the largest factor by which a survey row's weight may be raised or lowered


class Tally:
    """Tracks the totals over a draw of n rows. Each batch supplies its share of what they lack."""

    def __init__(self, totals: Totals, model: Distribution, n: int) -> None:
        self._totals, self._model, self._left = totals, model, n
        self._people_per_row = model.people / n
        self._lacking = totals.counts / self._people_per_row
        """What each total still lacks, in rows."""

    def rounded(self, codes: Codes, rng: np.random.Generator) -> Codes:
        """These rows, with as few as possible replaced by other model rows to meet the totals."""
        layout, n = self._model.layout, codes.shape[1]
        rows = np.hstack([codes, self._model.stand_in()])
        # Rows that count towards the same totals are one *kind*, found here by a random hash. The
        # number of each kind is raked to the totals, rounded, and then improved greedily.
        members = self._totals.members(layout, rows)
        hashes = rng.integers(2**30, size=(2, members.shape[0])) @ members
        _, first, kind = np.unique(hashes, axis=1, return_index=True, return_inverse=True)
        members, wanted = members[:, first], self._wanted(n)
        have, spare = (np.bincount(kinds, minlength=len(first)) for kinds in np.split(kind, [n]))
        shares = raked(members, have + 0.1 * spare * n / spare.sum(), wanted)
        ends = np.floor(np.cumsum(shares) * n / shares.sum() + rng.random()).clip(0, n)
        counts = _improved(members, np.diff(ends[:-1], prepend=0, append=n).astype(np.intp), wanted)
        # Within each kind the rows that were drawn come first, and then the model's.
        order = np.lexsort((rng.random(len(kind)), np.arange(len(kind)) >= n, kind))
        chosen, sizes = np.repeat(np.arange(len(first)), counts), have + spare
        turn = np.arange(n) - (np.cumsum(counts) - counts)[chosen]
        places = order[(np.cumsum(sizes) - sizes)[chosen] + turn % sizes[chosen]]
        return rows[:, rng.permutation(places)]

    def weights(self, codes: Codes) -> Floats:
        """Record these rows and return their weights, which in a survey correct the rounding."""
        layout, weights = self._model.layout, np.ones(codes.shape[1])
        members = self._totals.members(layout, codes)
        if layout.weight is not None and len(weights):
            weights = raked(members, weights, self._wanted(len(weights)))
            weights = weights.clip(1 / _MOST_CHANGE, _MOST_CHANGE)
        self._lacking, self._left = self._lacking - members @ weights, self._left - len(weights)
        if len(weights) and not self._left:
            self._warn_of_missed()
        return weights * self._people_per_row

    def _wanted(self, n: int) -> Floats:
        return np.asarray(self._lacking.clip(0) * n / self._left)

    def _warn_of_missed(self) -> None:
        counts, whole = self._totals.counts, self._model.layout.weight is None
        missed = np.abs(self._lacking) - np.maximum(CLOSE * counts / self._people_per_row, whole)
        if missed.max() > 1e-6:
            reached = counts - self._lacking * self._people_per_row
            log.warning(
                f"The rows miss some totals by over {CLOSE:.1%}: "
                f"{self._totals.listed(missed - 1e-6, reached)}. More rows would come nearer."
            )


def _improved(members: sparse.csr_array, counts: Codes, wanted: Floats) -> Codes:
    """Move one row at a time from kind to kind, while that brings the totals nearer."""
    cost, excess = 1 / (wanted + 1), members @ counts - wanted
    by_kind, base_cost = sparse.csr_array(members.T), cost @ members

    def best(excess: Floats, sign: int) -> tuple[int, Floats]:
        rise = base_cost + 2 * sign * (by_kind @ (cost * excess))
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
