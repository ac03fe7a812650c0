"""Rows simulated from the fitted model. An estimate on them is a first guess, to be corrected."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from cortec.errors import CortecError
from cortec.model.context.family import Family
from cortec.model.distribution import Distribution, Rows
from cortec.model.numeric import Codes, Floats, Ticks
from cortec.model.totals import Totals, raked
from cortec.model.values.inside import recoded
from cortec.schema.axis import Axes, Axis, cell_count, shape_of
from cortec.schema.cells import breaks_a_rule, row_cells
from cortec.schema.numbers import named_numbers, numbers_at
from cortec.schema.resolve import Layout

ROWS = 30_000
SEED = 0xE571_3A7E  # It is fixed, so that a question always gets the same answer.

_MOST_BENEATH = 60_000  # This many rows bound the memory, however many a person has.
_FEWEST_PEOPLE = 20
_MOST_FILLED = 20_000  # A table of more cells than this keeps its empty ones.
_FILLER = 0.01  # This is the mass of a row that is added to an empty cell.


@dataclass(frozen=True, eq=False)
class SimulatedRows:
    layout: Layout
    """The columns, in bins so fine that every released table is a sum of them."""
    codes: Codes
    """Each row's bin in each column."""
    ticks: Ticks
    """Each row's value in each column of numbers, in ticks."""
    mass: Floats
    """How many real rows each row stands for."""
    person: NDArray[np.intp]
    """The number of the simulated person whom each row belongs to."""
    people: float
    """The number of real people, including those who have no row in this table."""
    weight_error: float | None = None
    """The relative standard error of the total weight. It is set only for a table beneath a
    survey's people, which is counted by classes of weight and not with the weights themselves."""
    thinned: float = 1.0
    """One in this many of the rows that were drawn has been kept."""
    scaled: Floats | float = 1.0
    """What each row's weight is multiplied by, to make up for rows lost to the limit on rows."""
    pushed: dict[int, Floats] = field(default_factory=dict)
    """By column, how far each row is taken to lie past an edge."""
    totals: Totals | None = None
    """The published totals that the rows' `weights` add up to."""

    @classmethod
    def drawn(cls, model: Distribution, layout: Layout, rows: float) -> "SimulatedRows":
        rng = np.random.default_rng(SEED)
        size = ROWS if model.population is None else model.population.codes.shape[1]
        return cls._of(model.with_values(model.sample(size, rng), rng), layout, rows, size)

    @classmethod
    def beneath(cls, family: Family, name: str, layout: Layout) -> "SimulatedRows":
        view, above, names = family.views[name], family.people, family.behind([name])
        rng, size = np.random.default_rng(SEED), _MOST_BENEATH / family.rows_each(names)
        size = int(np.clip(size, _FEWEST_PEOPLE, ROWS))
        rows = family.beneath(above.with_values(above.sample(size, rng), rng), names, rng)[name]
        if not len(rows.person):
            raise CortecError(f"The release shows no rows in {view.name}.")
        for index, column in enumerate(view.layout.columns):
            if column.spans and index not in rows.ticks:
                rows.ticks[index] = np.array(column.spans)[:, 0].take(
                    rows.codes[index], mode="clip"
                )
        return cls._of(rows, layout, family.real, size)

    @classmethod
    def _of(cls, rows: Rows, layout: Layout, real: float, drawn: int) -> "SimulatedRows":
        codes, mass = recoded(rows.codes, rows.ticks, rows.layout, layout), real / drawn
        return cls(layout, codes, rows.ticks, np.full(len(rows.person), mass), rows.person, real)

    @property
    def amount_columns(self) -> tuple[int, ...]:
        """The columns that decide what a row adds to a cell: weights, and numbers of rows."""
        weight = self.layout.weight
        return (*self.layout.rows_by_bin, *(() if weight is None else (weight,)))

    @property
    def rows(self) -> Rows:
        return Rows(self.layout, self.codes, self.ticks, self.person, self.person)

    @cached_property
    def weights(self) -> Floats:
        """The survey weights, or else ones, rescaled by raking to agree with any totals."""
        if self.totals is None:
            return self.given_weights
        return raked(self.members, self.mass * self.given_weights, self.totals.counts) / self.mass

    @cached_property
    def members(self) -> sparse.csr_array:
        """Which rows count towards each total."""
        assert self.totals is not None
        return self.totals.members(self.layout, self.codes)

    @cached_property
    def given_weights(self) -> Floats:
        """The weights before raking."""
        index = self.layout.weight
        base = np.ones(len(self.mass)) if index is None else self.numbers[self.layout.names[index]]
        return base * self.scaled

    @cached_property
    def numbers(self) -> dict[str, Floats]:
        counted = numbers_at(self.layout, self.ticks)
        counted = {index: values + self.pushed.get(index, 0) for index, values in counted.items()}
        return named_numbers(self.layout, self.codes, counted)

    def places(self, axis: Axis) -> NDArray[np.intp]:
        """Each row's bin on an axis. A row that is pushed past an edge is in none, and has -1."""
        places = row_cells(self.codes, (axis,))
        if axis.column in self.pushed and axis.name in self.layout.names:
            places[self.pushed[axis.column] != 0] = -1
        return places

    def weighing(self, means: Floats) -> "SimulatedRows":
        """The same rows with weights drawn anew, so that each class has its mean among `means`.

        The model knows only a row's class of weight. The means are in ticks.
        """
        layout, index = self.layout, self.layout.weight
        assert index is not None
        classes = row_cells(self.codes, (layout.named[layout.names[index]],))
        low, high = np.array(layout.declared.columns[index].spans)[classes].T
        mean = np.clip((means[classes] - low) / np.maximum(high - low, 1), 1e-4, 1 - 1e-4)
        near, rng = np.minimum(mean, 1 - mean), np.random.default_rng(SEED)
        # A beta distribution with that mean. It is uniform where the mean lies in the middle.
        along = 1 - rng.random(len(low)) ** (near / (1 - near))
        inside = np.where(mean < 0.5, along, 1 - along) * (high - low)
        ticks = self.ticks | {index: low + np.rint(inside).astype(np.int64)}
        codes = recoded(self.codes, {index: ticks[index]}, layout, layout)
        return replace(self, codes=codes, ticks=ticks)

    def at_most(self, size: int) -> "SimulatedRows":
        """A random subsample of the rows, whose masses are raised to keep their total."""
        if (factor := len(self.mass) / size) <= 1:
            return self
        kept = np.sort(np.random.default_rng(SEED).permutation(len(self.mass))[:size])
        rows, mass = self.rows.taken(kept), self.mass[kept] * factor
        return replace(
            self, codes=rows.codes, ticks=rows.ticks, mass=mass, person=rows.person, thinned=factor
        )

    def filled(self, tables: Sequence[Axes]) -> "SimulatedRows":
        """Add a row of tiny mass to each cell of these tables that the model leaves empty.

        The released counts, and not the model's zero, then say what such a cell holds. A cell that
        a rule forbids stays empty.
        """
        rng, found = np.random.default_rng(SEED), self
        for axes in (axes for axes in tables if axes and cell_count(axes) <= _MOST_FILLED):
            held = np.bincount(row_cells(found.codes, axes), minlength=cell_count(axes))
            empty = np.flatnonzero(held == 0)
            added = found.rows.taken(rng.integers(len(self.mass), size=len(empty)))
            for axis, places in zip(axes, np.unravel_index(empty, shape_of(axes)), strict=True):
                bins = np.array([group[len(group) // 2] for group in axis.groups])[places]
                added.codes[axis.column] = bins
                if spans := self.layout.columns[axis.column].spans:
                    added.ticks[axis.column] = np.array(spans)[:, 0].take(bins, mode="clip")
            added = added.taken(np.flatnonzero(~breaks_a_rule(added.codes, self.layout.rules)))
            found = replace(
                found,
                codes=np.hstack([found.codes, added.codes]),
                ticks={i: np.append(old, added.ticks[i]) for i, old in found.ticks.items()},
                mass=np.append(found.mass, np.full(len(added.person), _FILLER)),
                person=np.append(
                    found.person, found.person.max() + 1 + np.arange(len(added.person))
                ),
            )
        return found
