"""Which counts to ask for in each batch, so that the whole pool has the right counts.

The counts come from a *template*: as many rows as the pool needs, drawn from the fitted model.
Rounding each table's counts separately would not do. In a batch of 25 rows they would contradict
one another (ten husbands, nine men), and a rare value would always round to zero. The counts of
actual rows can always be met. A batch starts as the template's next rows, and some are then
swapped to make up for what earlier replies got wrong. The model sees the counts, never the rows.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from cortec.decode.pool.coverage import Strata
from cortec.decode.pool.rejection import Rejection
from cortec.model.numeric import Codes
from cortec.schema.axis import Axes, cell_count
from cortec.schema.cells import row_cells

# A row of a batch may be swapped for any of this many later rows: a dozen batches of default size.
_CANDIDATES = 300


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
    """What one stratum (a class within a cohort) should hold, and how far it has got."""

    template: Codes
    covered: int = 0
    """How many rows are in the pool or have been asked for."""
    shortfall: Counter[int] = field(default_factory=Counter)
    """For each cell, its count in the template's first `covered` rows less its actual count."""

    @property
    def owed(self) -> int:
        return int(self.template.shape[1]) - self.covered

    @cached_property
    def most_copies(self) -> int:
        """Binned rows repeat by chance, so allow twice as many copies as the template has."""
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
        self._quotas = self.owing()
        self._asked: Counter[int] = Counter()

    def pool(self) -> Codes:
        return np.concatenate(self._held, axis=1)

    def owing(self) -> dict[int, int]:
        """By cohort, the rows that are neither in the pool nor asked for, where there are any."""
        owed = {c: sum(self._accounts[s].owed for s in own) for c, own in self._members.items()}
        return {cohort: rows for cohort, rows in owed.items() if rows > 0}

    def next_of(self, cohorts: Iterable[int]) -> int:
        """Cohorts take turns in proportion to their sizes, so a run cut short has some of each."""
        return min(cohorts, key=lambda cohort: self._asked[cohort] / self._quotas[cohort])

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
        """Count a batch as if it had arrived, so that calls in flight ask for different rows."""
        self._asked[batch.cohort] += batch.size
        for stratum, block in batch.blocks.items():
            self._move(stratum, block, 1)

    def release(self, batch: Batch) -> None:
        """Make a reserved batch's rows owed again, once its call has ended."""
        for stratum, block in batch.blocks.items():
            self._move(stratum, block, -1)

    def admit(self, codes: Codes) -> tuple[Codes, Counter[Rejection]]:
        """Add valid rows to the pool. A row counts for its own stratum, even if not asked for."""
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
        """Add rows to a stratum's account, or with a sign of -1 take them out again."""
        account = self._accounts[stratum]
        change = sign * rows.shape[1]
        low, high = sorted((account.covered, account.covered + change))
        due, paid = (self._cells(some).ravel() for some in (account.template[:, low:high], rows))
        account.shortfall.update((due if sign > 0 else paid).tolist())
        account.shortfall.subtract((paid if sign > 0 else due).tolist())
        account.covered += change

    def _block(self, account: _Account, size: int) -> Codes:
        # The rows wrap round, so that the last batches too have others to choose from.
        reach = min(size + _CANDIDATES, account.template.shape[1])
        rows = account.template.take(account.covered + np.arange(reach), axis=1, mode="wrap")
        if not any(account.shortfall.values()):
            return rows[:, :size]
        cells = self._cells(rows)
        known, places = np.unique(cells, return_inverse=True)
        # `gap` is this batch's share of the shortfall. Each row lies in one cell of each table, so
        # the row whose cells have the largest sum of gaps cuts the squared error the most.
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
