"""Which counts to ask for in each batch, so that the pool gets all that it is owed.

The counts are those of a *template*: a draw of the pool's size from the fitted model. Counts
rounded table by table would contradict one another in a batch of 25 (ten husbands, nine men), and
would never reach a value with under half a row to a batch. Counts of whole rows can always be met.
A batch starts as the template's next rows, and is then bent to make up for what earlier replies
got wrong. The model is shown only its counts.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from cortec.decode.pool.coverage import Strata
from cortec.decode.pool.rejection import Rejection
from cortec.model.numeric import Codes
from cortec.schema.axis import Axes, cell_count
from cortec.schema.cells import row_cells

_CANDIDATES = 300  # rows that compete for a place: a dozen default batches to choose from


@dataclass(frozen=True, eq=False)
class Batch:
    cohort: int
    blocks: dict[int, Codes]
    """For each stratum, rows that have the counts to ask for."""

    @property
    def size(self) -> int:
        return sum(block.shape[1] for block in self.blocks.values())


@dataclass
class _Account:
    template: Codes
    covered: int = 0
    """How many rows are in the pool or have been asked for."""
    shortfall: Counter[int] = field(default_factory=Counter)
    """By cell: the count in that many rows of the template, less the count in those rows."""

    @property
    def owed(self) -> int:
        return int(self.template.shape[1]) - self.covered

    @cached_property
    def most_copies(self) -> int:
        """Rows of bins do coincide, the more so in a narrow table. Allow twice the template's."""
        return 2 * max(Counter(row.tobytes() for row in self.template.T).values())


class Batcher:
    def __init__(self, template: Codes, strata: Strata, tables: Sequence[Axes]) -> None:
        """`template` is in random order. `tables` are those whose counts a prompt states."""
        self._strata = strata
        self._tables = list(zip(tables, np.cumsum([0, *map(cell_count, tables)]), strict=False))
        places = strata.of(template)
        self._accounts = {s: _Account(template[:, places == s]) for s in np.unique(places).tolist()}
        self._members: dict[int, list[int]] = defaultdict(list)
        for stratum in self._accounts:
            self._members[strata.cohort_of(stratum)].append(stratum)
        self._copies: Counter[bytes] = Counter()
        self._held = [template[:, :0]]
        self._owed = Counter[int]()
        for stratum, account in self._accounts.items():
            self._owed[strata.cohort_of(stratum)] += account.owed
        self.quotas = dict(self._owed)
        """The size of each cohort in a full pool."""

    def pool(self) -> Codes:
        return np.concatenate(self._held, axis=1)

    def owing(self) -> dict[int, int]:
        """By cohort, the rows that are neither in the pool nor asked for, where there are any."""
        return +self._owed

    def propose(self, cohort: int, size: int) -> Batch:
        """The next batch of a cohort, with its classes in proportion. This changes nothing."""
        strata = self._members[cohort]
        owed = np.cumsum([0, *(self._accounts[stratum].owed for stratum in strata)])
        sizes = np.diff((2 * owed * min(size, owed[-1]) + owed[-1]) // (2 * owed[-1])).tolist()
        return Batch(
            cohort,
            {s: self._block(self._accounts[s], n) for s, n in zip(strata, sizes, strict=True) if n},
        )

    def reserve(self, batch: Batch) -> None:
        """Count a batch as if it had come, so that calls in flight ask for different rows."""
        for stratum, block in batch.blocks.items():
            self._move(stratum, block, 1)

    def release(self, batch: Batch) -> None:
        for stratum, block in batch.blocks.items():
            self._move(stratum, block, -1)

    def admit(self, codes: Codes) -> tuple[Codes, Counter[Rejection]]:
        """Add valid rows to the pool, each to its own stratum, whichever was asked for."""
        rejected: Counter[Rejection] = Counter()
        taken: dict[int, list[int]] = defaultdict(list)
        for index, stratum in enumerate(self._strata.of(codes).tolist()):
            row = codes[:, index].tobytes()
            account = self._accounts.get(stratum)
            if account and self._copies[row] >= account.most_copies:
                rejected[Rejection.REPEATED] += 1
            elif not account or len(taken[stratum]) == account.owed:
                rejected[Rejection.SURPLUS] += 1
            else:
                self._copies[row] += 1
                taken[stratum].append(index)
        for stratum, indices in taken.items():
            self._move(stratum, codes[:, indices], 1)
        self._held.append(codes[:, [index for indices in taken.values() for index in indices]])
        return self._held[-1], rejected

    def _move(self, stratum: int, rows: Codes, sign: int) -> None:
        account = self._accounts[stratum]
        change = sign * rows.shape[1]
        low, high = sorted((account.covered, account.covered + change))
        due, paid = (self._cells(some).ravel() for some in (account.template[:, low:high], rows))
        account.shortfall.update((due if sign > 0 else paid).tolist())
        account.shortfall.subtract((paid if sign > 0 else due).tolist())
        account.covered += change
        self._owed[self._strata.cohort_of(stratum)] -= change

    def _block(self, account: _Account, size: int) -> Codes:
        # The rows wrap round, so that the last batches too have others to choose from.
        reach = min(size + _CANDIDATES, account.template.shape[1])
        rows = account.template.take(account.covered + np.arange(reach), axis=1, mode="wrap")
        if not any(account.shortfall.values()):
            return rows[:, :size]
        cells = self._cells(rows)
        known, places = np.unique(cells, return_inverse=True)
        # This batch's share of the shortfall. A swap that raises its own sum of gaps lowers the
        # squared distance to the wanted counts, since every row lies in one cell of each table.
        gap = np.array([account.shortfall[cell] for cell in known.tolist()]) * (size / account.owed)
        chosen = np.arange(size)
        for slot in range(size):
            gap[places[slot]] += 1
            gains = gap[places].sum(axis=1)
            if gains.max() > gains[slot] + 1e-9:
                chosen[slot] = gains.argmax()
            gap[places[chosen[slot]]] -= 1
        return rows[:, chosen]

    def _cells(self, rows: Codes) -> NDArray[np.intp]:
        """For each row, its cell in each table, numbered on from one table to the next."""
        return np.array([row_cells(rows, axes) + start for axes, start in self._tables]).T
