"""The gate between the private table and the methods.

A method holds a `Meter` and never the table. The meter's three operations are the only readers of
exact counts in a release, and each gives back nothing but the output of one OpenDP mechanism. So
whatever a method does with those outputs, its release is private if its `Purse` and these hold:

1. `tables`: a row lies in at most one cell, and adds its amount there. The meter reads off the
   amount's own numbers how far a person can move the table, and calibrates to that. Every cell of
   the public domain is noised, empty ones too.
2. `choose`: a score is a sum over cells of a function that moves no further than its cell's
   count does, so a person moves it no further than its table. Its other inputs are public.
3. `vector`: each row's vector is clipped here, whatever function gave it, and the noise is
   calibrated to that norm times the reach of the row's amount.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache, partial
from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from cortec.curator.count.engine import Counter
from cortec.curator.count.regridded import Regridded
from cortec.curator.gate.purse import Purse
from cortec.curator.gate.scores import Scoreboard, count_candidates, scores
from cortec.curator.gate.vectors import ClippedSum
from cortec.privacy.allowance import Allowance
from cortec.privacy.costs import Noise
from cortec.progress import report
from cortec.release.mechanism import (
    Choice,
    Function,
    Mechanism,
    Purpose,
    StoredAmount,
    Table,
    Vector,
    clipping_for,
    store,
)
from cortec.release.noisy import ALL_ROWS, NoisyTable, Part
from cortec.schema.amount import ONE, Amount
from cortec.schema.axis import Axes, cell_count
from cortec.schema.resolve import Layout


@dataclass(frozen=True)
class Query:
    """One table. A row falls in at most one of its cells, and adds its `amount` there."""

    purpose: Purpose
    axes: Axes
    share: Fraction
    part: Part = ALL_ROWS
    omitted_class: int | None = None
    amount: Amount = ONE


class _Priced(TypedDict):
    table: str | None
    amount: StoredAmount | None
    scale: float
    sensitivity: int
    epsilon: float | None
    rho: float | None


class Meter:
    def __init__(
        self, counter: Counter, grid: Layout, allowance: Allowance, table: str | None = None
    ) -> None:
        self.grid, self.allowance, self._table = grid, allowance, table
        """The layout on which the rows are coded. Only details are asked on it."""
        self.layout = grid.for_links()
        self.mechanisms: list[Mechanism] = []
        self.released: list[NoisyTable] = []
        """All tables so far, as a release would give them: over the grid."""
        self._counter = Regridded(counter, grid, self.layout)
        self._purse = Purse(allowance)
        # Equal axes may differ in name, as a band does from a merged column.
        self._stored = cache(lambda axes, _: store(self._counter.on_grid(axes), grid))
        self._declared = cache(self.layout.on_declared)
        self.beneath: dict[str, Meter] = {}
        """For related tables, a meter of each view, whose allowance is apart from this one's."""
        self.among = 1
        """How many meters fill one file."""
        self._candidates: defaultdict[Amount, dict[Axes, NDArray[np.int64]]] = defaultdict(dict)
        self._scored: tuple[Scoreboard, NDArray[np.int64]] | None = None

    @property
    def left(self) -> Fraction:
        """The share of the allowance that is not yet spent."""
        return self._purse.left

    def tables(self, queries: Sequence[Query]) -> list[NoisyTable]:
        """Count every query in one pass, and release each with noise."""
        keys = [((*query.part.axes, *query.axes), query.amount) for query in queries]
        known = self._candidates
        exact = {(axes, own): known[own][axes] for axes, own in keys if axes in known[own]}
        if wanted := [key for key in dict.fromkeys(keys) if key not in exact]:
            counted = self._counter.count([key[0] for key in wanted], [key[1] for key in wanted])
            exact.update(zip(wanted, counted, strict=True))
        answers = []
        for query, key in zip(queries, keys, strict=True):
            counts = query.part.counts_within(exact[key], query.omitted_class)
            reach = self.allowance_for(query.amount).rows_per_person
            noisy, noise = self._purse.counts(counts, query.share, query.part, reach)
            answers.append(self._record(query, noise, noisy))
            report(query.share * len(query.part.cells) / cell_count(query.part.axes) / self.among)
        return answers

    def allowance_for(self, amount: Amount) -> Allowance:
        """The allowance at the distance that a person can move a table of this amount."""
        reach = amount.reach(self.allowance.rows_per_person, self.layout.rows_by_bin)
        return self.allowance.reaching(reach)

    def choose(self, board: Scoreboard, open_to: NDArray[np.intp], share: Fraction) -> int:
        """The best of the board's candidates at the places `open_to`, by a noisy max."""
        if self._scored is None or self._scored[0] is not board:
            count_candidates(self._counter, board, self._candidates[board.amount])
            self._scored = board, scores(board, self._candidates[board.amount])
        reach = self.allowance_for(board.amount).rows_per_person
        place, noise = self._purse.best(self._scored[1][open_to], share, reach)
        winner = int(open_to[place])
        report(share / self.among)
        record = Choice(
            kind="choice",
            covers=ALL_ROWS.name,
            distribution="gumbel" if noise.concentrated else "exponential",
            candidates=len(open_to),
            chosen=store(board.candidates[winner], self.layout),
            **self._priced(noise, board.amount),
        )
        self.mechanisms.append(record)
        return winner

    def vector(
        self, function: Function, norm: int, share: Fraction, amount: Amount = ONE
    ) -> Vector:
        """The sum of each row's vector, clipped to `norm` and counted its `amount` of times."""
        clipping = clipping_for(function, norm, concentrated=self.allowance.concentrated)
        on_grid = replace(amount, axes=self._counter.on_grid(amount.axes))
        vectors, entries = partial(function.vectors, self.grid), function.entries(self.grid)
        exact = ClippedSum(vectors, entries, clipping, on_grid).total(self._counter.add_up)
        reach = clipping.reach * self.allowance_for(amount).rows_per_person
        noisy, noise = self._purse.counts(exact, share, ALL_ROWS, reach)
        report(share / self.among)
        record = Vector(
            kind="vector",
            covers=ALL_ROWS.name,
            distribution="discrete_gaussian" if noise.concentrated else "discrete_laplace",
            function=function,
            norm=norm,
            sums=tuple(noisy.tolist()),
            **self._priced(noise, amount),
        )
        self.mechanisms.append(record)
        return record

    def _record(self, query: Query, noise: Noise, noisy: NDArray[np.int64]) -> NoisyTable:
        omitted = query.omitted_class
        table = NoisyTable(
            query.purpose, query.part, query.axes, noisy, noise, omitted, query.amount
        )
        part = replace(query.part, axes=self._declared(query.part.axes))
        self.released.append(replace(table, part=part, axes=self._counter.on_grid(query.axes)))
        record = Table(
            kind="table",
            purpose=query.purpose,
            covers=query.part.name,
            distribution="discrete_gaussian" if noise.concentrated else "discrete_laplace",
            axes=self._stored(query.axes, tuple(axis.name for axis in query.axes)),
            omitted_class=None if omitted is None else query.axes[-1].labels[omitted],
            counts=tuple(noisy.ravel().tolist()),
            **self._priced(noise, query.amount),
        )
        self.mechanisms.append(record)
        return table

    def _priced(self, noise: Noise, amount: Amount) -> _Priced:
        cost, on_grid = float(noise.cost), replace(amount, axes=self._counter.on_grid(amount.axes))
        return _Priced(
            table=self._table,
            amount=StoredAmount.of(on_grid, self.grid),
            scale=noise.scale,
            sensitivity=noise.sensitivity,
            epsilon=None if noise.concentrated else cost,
            rho=cost if noise.concentrated else None,
        )
