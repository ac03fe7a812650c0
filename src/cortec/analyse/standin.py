"""Rows from the fitted model that stand in for the real table, as a first guess to be corrected."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from cortec.errors import CortecError
from cortec.model.context.family import Family
from cortec.model.distribution import Distribution, Rows
from cortec.model.numeric import Codes, Floats, Ticks
from cortec.model.values.inside import recoded
from cortec.schema.axis import Axes, cell_count, shape_of
from cortec.schema.cells import breaks_a_rule, row_cells
from cortec.schema.numbers import named_numbers, numbers_at
from cortec.schema.resolve import Layout

ROWS = 30_000
SEED = 0xE571_3A7E  # fixed, so that a question has one answer

_MOST_FILLED = 20_000  # cells
_FILLER = 0.01  # the real rows that a row for an empty cell stands for


@dataclass(frozen=True, eq=False)
class StandIn:
    layout: Layout
    """With every cut that any table has."""
    codes: Codes
    ticks: Ticks
    mass: Floats
    """The real rows that each row stands for."""
    person: NDArray[np.intp]
    beside: tuple[int, ...] = ()
    """The columns that decide what a row adds to a table: its weight, or its person's rows."""
    class_weights: Floats | None = None
    """Beneath a survey's people, where only a weight's class is counted: the mean of each class."""
    weight_error: float = 0.0
    """The deviation of the noise in those means together, as a part of them."""

    @classmethod
    def drawn(cls, model: Distribution, layout: Layout, rows: float) -> "StandIn":
        rng = np.random.default_rng(SEED)
        size = ROWS if model.population is None else model.population.codes.shape[1]
        return cls._of(model.with_values(model.sample(size, rng), rng), layout, rows / size)

    @classmethod
    def beneath(cls, family: Family, name: str, layout: Layout) -> "StandIn":
        view, above = family.views[name], family.people
        rng, size = np.random.default_rng(SEED), max(2 * ROWS // min(view.reach, 4), 1)
        drawn = above.with_values(above.sample(size, rng), rng)
        rows = family.beneath(drawn, family.behind([name]), rng)[name]
        if not len(rows.person):
            raise CortecError(f"The release shows no rows in {view.name}.")
        for index, column in enumerate(view.layout.columns):
            if column.spans and index not in rows.ticks:
                rows.ticks[index] = np.array(column.spans)[:, 0].take(
                    rows.codes[index], mode="clip"
                )
        return cls._of(rows, layout, family.real / size)

    @classmethod
    def _of(cls, rows: Rows, layout: Layout, each: float) -> "StandIn":
        codes = recoded(rows.codes, rows.ticks, rows.layout, layout)
        beside = (*layout.rows_by_bin, *(() if layout.weight is None else (layout.weight,)))
        return cls(layout, codes, rows.ticks, np.full(len(rows.person), each), rows.person, beside)

    @property
    def weights(self) -> Floats:
        if (index := self.layout.weight) is None:
            return np.ones(len(self.mass))
        if self.class_weights is not None:
            return np.asarray(self.class_weights[self.codes[index]])
        column = self.layout.columns[index]
        return np.asarray(np.mean(column.spans, axis=1)[self.codes[index]] / 10.0**column.places)

    @property
    def numbers(self) -> dict[str, Floats]:
        return named_numbers(self.layout, self.codes, numbers_at(self.layout, self.ticks))

    def filled(self, tables: Sequence[Axes]) -> "StandIn":
        """With a light row in each possible cell that the model leaves empty.

        The counts, and not the model's zero, then say what such a cell holds.
        """
        rng, found = np.random.default_rng(SEED), self
        for axes in (axes for axes in tables if axes and cell_count(axes) <= _MOST_FILLED):
            held = np.bincount(row_cells(found.codes, axes), minlength=cell_count(axes))
            empty = np.flatnonzero(held == 0)
            added = found._taken(rng.integers(len(self.mass), size=len(empty)))
            for axis, places in zip(axes, np.unravel_index(empty, shape_of(axes)), strict=True):
                bins = np.array([own[len(own) // 2] for own in axis.groups])[places]
                added.codes[axis.column] = bins
                if spans := self.layout.columns[axis.column].spans:
                    added.ticks[axis.column] = np.array(spans)[:, 0].take(bins, mode="clip")
            added = added._taken(np.flatnonzero(~breaks_a_rule(added.codes, self.layout.rules)))
            found = replace(
                found,
                codes=np.hstack([found.codes, added.codes]),
                ticks={i: np.append(own, added.ticks[i]) for i, own in found.ticks.items()},
                mass=np.append(found.mass, np.full(len(added.mass), _FILLER)),
                person=np.append(found.person, found.person.max() + 1 + np.arange(len(added.mass))),
            )
        return found

    def _taken(self, rows: NDArray[np.integer]) -> "StandIn":
        ticks = {index: own[rows] for index, own in self.ticks.items()}
        return replace(
            self,
            codes=self.codes[:, rows],
            ticks=ticks,
            mass=self.mass[rows],
            person=self.person[rows],
        )
