"""The audit's attacker, who knows both sides of a pair and scores releases by likelihood ratio.

The attacker reads only a release's list of mechanisms, and works out each listed table and vector
sum exactly on both sides. So nothing here knows how a method chooses them, or what their
sensitivity should be.
"""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, partial

import numpy as np

from cortec.assess.audit_pairs import Pair
from cortec.curator.count.engine import Counter
from cortec.curator.gate.vectors import ClippedSum
from cortec.curator.settings import Settings
from cortec.curator.unpaid import discoveries, measure_views, open_views
from cortec.model.numeric import Floats
from cortec.privacy.clipping import Clipping
from cortec.progress import log, showing
from cortec.release.mechanism import Function, StoredAmount, StoredAxes, Table, Vector
from cortec.release.model import Release, contents
from cortec.release.noisy import ALL_ROWS, Part
from cortec.schema.amount import ONE, Amount
from cortec.schema.model import Schema, gridded, layout
from cortec.schema.views import released, views
from cortec.tables.read.source import Data

# Tables and vector sums of these purposes are also scored alone.
_ROUNDS = ("histogram", "detail", "link", "crossing", "edges", "moments", "score")


def scores(pair: Pair, settings: Settings, runs: int) -> Floats:
    """The attacker's scores, by side of the pair, by run, and by kind of score."""
    if not pair.schema:
        with _quiet():
            return np.array([_of_discovery(side, settings, runs) for side in pair.sides()])
    schema = Schema.from_dict(pair.schema)
    smaller, larger = pair.sides()
    with _quiet(), open_views(smaller, schema) as without, open_views(larger, schema) as with_:
        attacker = Attacker(schema, (without, with_))
        return np.array(
            [
                [attacker.score(measure_views(side, schema, settings)) for _ in range(runs)]
                for side in (without, with_)
            ]
        )


class Attacker:
    def __init__(self, schema: Schema, sides: Sequence[Sequence[Counter]]) -> None:
        """`sides` hold a counter of each view: without the person, and then with them."""
        beneath = views(schema).beneath if schema.tables else {}
        names = [None, *beneath]
        grids = [layout(gridded(released(schema))), *(view.grid for view in beneath.values())]
        self._grids = dict(zip(names, grids, strict=True))
        self._sides = [dict(zip(names, side, strict=True)) for side in sides]
        self._counted, self._summed = cache(self._count), cache(self._sum)

    def score(self, release: Release) -> Floats:
        """The log-likelihood ratio of the person's being there; then that of each round alone."""
        totals = np.zeros(1 + len(_ROUNDS))
        for one, truths in self.truths(release):
            seen = one.counts if isinstance(one, Table) else one.sums
            purpose = one.purpose if isinstance(one, Table) else one.function.purpose
            apart = np.abs(np.array(seen) - truths) / one.scale
            without, with_ = (apart**2 / 2 if one.noise.concentrated else apart).sum(axis=1)
            totals[[True, *(purpose == own for own in _ROUNDS)]] += without - with_
        return totals.round(9)

    def truths(self, release: Release) -> Iterator[tuple[Table | Vector, Floats]]:
        """Each released table and vector sum, with its exact numbers on each side."""
        parts = {part.name: part for part in (ALL_ROWS, *contents(release).cohorts)}
        for own in release.mechanisms:
            if isinstance(own, Table):
                part = parts[own.covers]
                yield own, self._counted(own.table, part, own.axes, own.amount, own.omitted_class)
            elif isinstance(own, Vector):
                yield own, self._summed(own.table, own.function, own.clipping, own.amount)

    def _sum(
        self, view: str | None, function: Function, clipping: Clipping, added: StoredAmount | None
    ) -> Floats:
        grid, amount = self._grids[view], self._amount(view, added)
        clipped = ClippedSum(
            partial(function.vectors, grid), function.entries(grid), clipping, amount
        )
        return np.array([clipped.total(side[view].add_up) for side in self._sides], np.float64)

    def _amount(self, view: str | None, added: StoredAmount | None) -> Amount:
        grid = self._grids[view]
        return Amount(tuple(a.resolve(grid) for a in added.axes), added.values) if added else ONE

    def _count(
        self,
        view: str | None,
        part: Part,
        stored: StoredAxes,
        added: StoredAmount | None,
        omitted: str | None,
    ) -> Floats:
        grid = self._grids[view]
        axes = tuple(axis.resolve(grid) for axis in stored)
        amount = self._amount(view, added)
        class_ = None if omitted is None else axes[-1].labels.index(omitted)
        whole = (*grid.over(part.axes), *axes)
        tables = (side[view].count([whole], [amount])[0] for side in self._sides)
        return np.array([part.counts_within(table, class_).ravel() for table in tables], np.float64)


@contextmanager
def _quiet() -> Iterator[None]:
    """Notes and steps about invented rows would only puzzle whoever runs the audit."""
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        with showing(None):
            yield
    finally:
        log.setLevel(level)


def _of_discovery(tables: Mapping[str, Data], settings: Settings, runs: int) -> Floats:
    """The count that the schema keeps of the person's common value, and its number of values."""
    (table,), found = tables.values(), np.zeros((runs, 2))
    for row, entry in zip(found, discoveries(table, "trait", "id", settings.budget), strict=False):
        if (column := entry.column) and column.discovered:
            counts = dict(zip(column.values, column.discovered.counts, strict=False))
            row[:] = counts.get("yes", 0), len(counts)
    return found
