"""One table of a release, fitted and ready for any question about it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from cortec.analyse.edges import Clamped, clamped_in
from cortec.analyse.simulated import SimulatedRows
from cortec.model.denoise.merge import merge, positive
from cortec.model.distribution import Distribution
from cortec.model.fit import fit_family, fit_sample
from cortec.model.numeric import Floats
from cortec.model.rows.reweight import Weighted
from cortec.model.totals import Totals, warn_if_far
from cortec.model.weighting import weighted_tables
from cortec.release.contents import Contents
from cortec.release.measurement import Measured, Measurement
from cortec.release.model import Release, contents
from cortec.schema.amount import Amount
from cortec.schema.related import View
from cortec.schema.weight import UNITS

# A program that asks one `Release` many questions has it fitted only once.
_FITS = WeakKeyDictionary[Contents, Distribution]()


@dataclass(frozen=True, eq=False)
class FittedTable:
    rows: SimulatedRows
    measured: Measured
    tables: Sequence[Measurement]
    """The noisy tables of `measured`, and any that follow from those of the table above."""
    clamped: Sequence[Clamped]
    view: View | None = None
    """For a table beneath the people, its columns together with those of the rows above."""
    cluster_size: int = 1
    """In a flat table, the most rows of one person. The release does not say which they are."""
    far_totals: bool = False
    """Whether published totals disagree with the release, so that one of the two is biased."""


class FittedTables:
    """The tables of one release. Each is fitted once, when it is first asked about."""

    def __init__(self, release: Release, totals: Totals | None = None) -> None:
        self._release, self._held, self._totals = release, contents(release), totals
        self._known: dict[str | None, FittedTable] = {}

    def of(self, name: str | None) -> FittedTable:
        """A table beneath the people by its name, or the top table for None."""
        if name not in self._known:
            found = self._top() if name is None else self._beneath(name)
            if found.rows.layout.weight is not None:
                found = replace(found, rows=found.rows.weighing(self._mean_weights()))
            if self._totals and name is None:
                rows = found.rows
                people = Weighted(rows.codes, rows.mass * rows.weights)
                far = warn_if_far(self._totals, rows.layout, people, found.measured)
                found = replace(found, rows=replace(rows, totals=self._totals), far_totals=far)
            self._known[name] = found
        return self._known[name]

    @cached_property
    def _sample(self) -> Distribution:
        if self._held not in _FITS:
            _FITS[self._held] = fit_sample(self._release)
        return _FITS[self._held]

    def _top(self) -> FittedTable:
        measured = self._held.measured(None)
        rows = SimulatedRows.drawn(self._sample, measured.layout, self._held.rows)
        limit = self._release.table_schema.privacy.max_rows_per_person
        return FittedTable(rows, measured, measured.tables, self._clamped(None), None, limit)

    def _beneath(self, name: str) -> FittedTable:
        held = self._held
        view, measured = held.views[name], held.measured(name)
        family = fit_family(self._release, self._sample, [name])
        rows = SimulatedRows.beneath(family, name, measured.layout)
        if held.layout.weight is not None:
            total = merge((), weighted_tables(held.measured(None)))
            rows = replace(rows, weight_error=float(total.variance[0] ** 0.5 / positive(total)[0]))
        # Everyone with any rows has exactly one first row. So a count of people by their number of
        # rows is also a count of first rows, once those with none are left out.
        position, sizes = (view.layout.axes[index] for index in (view.position, view.rows))
        first, counted = Amount.of((position,), np.eye(position.size, dtype=np.int64)[0]), []
        for table in () if view.parent else held.measured(None).on(held.layout).counts():
            if table.axes[:1] == (sizes,):
                people = table.summed((sizes,))
                counted.append(
                    replace(people, counts=np.append(0, people.counts[1:]), amount=first)
                )
        return FittedTable(rows, measured, [*measured.tables, *counted], self._clamped(view), view)

    def _clamped(self, view: View | None) -> list[Clamped]:
        """The values past edges in a view's own columns, and in those that it has from above."""
        found = list(clamped_in(self._held.measured(view and view.name)))
        for one in self._clamped(view.parent) if view else ():
            if view and one.past.column in view.sources:
                past = replace(one.past, column=view.sources.index(one.past.column))
                found.append(replace(one, past=past))
        return found

    def _mean_weights(self) -> Floats:
        """The mean survey weight in each class, or bin, of weights, in ticks.

        It is a normal posterior mean. The prior is centred on the middle of the class, with a
        standard deviation of a quarter of its width. The observation is its noisy sum of weights.
        """
        layout, measured = self._held.layout, self._held.measured(None).on(self._held.layout)
        assert layout.weight is not None
        classes = (layout.axes[layout.weight],)
        low, high = np.array(layout.columns[layout.weight].spans).T
        sums, unit = merge(classes, weighted_tables(measured)), high[-1] / UNITS
        rows = self._held.rows * self._sample.table(self._sample.layout.over(classes))
        middles, prior_variance = (low + high) / 2, ((high - low) / 4) ** 2
        gain = prior_variance * rows / (prior_variance * rows**2 + sums.variance * unit**2)
        return np.asarray(middles + gain * (sums.counts * unit - rows * middles))
