"""Rows from the fitted model that stand in for the real table, as a first guess to be corrected."""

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
SEED = 0xE571_3A7E  # fixed, so that a question has one answer

_MOST_BENEATH = 60_000  # rows, which bounds the memory however many a person has
_FEWEST_PEOPLE = 20
_MOST_FILLED = 20_000  # cells
_FILLER = 0.01  # the real rows that a row for an empty cell stands for


@dataclass(frozen=True, eq=False)
class SimulatedRows:
    layout: Layout
    """With every cut that any table has."""
    codes: Codes
    ticks: Ticks
    mass: Floats
    """The real rows that each row stands for."""
    person: NDArray[np.intp]
    people: float
    """The real people, with those who have no row here."""
    weight_error: float | None = None
    """Beneath a survey's people, where only a weight's class is counted: the deviation of the noise
    in all weights together, as a part of them."""
    thinned: float = 1.0
    """Of so many rows that were drawn, one is kept."""
    scaled: Floats | float = 1.0
    """What each row's weight is multiplied by."""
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
    def beside(self) -> tuple[int, ...]:
        """The columns that decide what a row adds to a table: its weight, or its person's rows."""
        weight = self.layout.weight
        return (*self.layout.rows_by_bin, *(() if weight is None else (weight,)))

    @property
    def rows(self) -> Rows:
        return Rows(self.layout, self.codes, self.ticks, self.person, self.person)

    @cached_property
    def weights(self) -> Floats:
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
        """Before any totals."""
        index = self.layout.weight
        own = np.ones(len(self.mass)) if index is None else self.numbers[self.layout.names[index]]
        return own * self.scaled

    @cached_property
    def numbers(self) -> dict[str, Floats]:
        counted = numbers_at(self.layout, self.ticks)
        counted = {index: own + self.pushed.get(index, 0) for index, own in counted.items()}
        return named_numbers(self.layout, self.codes, counted)

    def places(self, axis: Axis) -> NDArray[np.intp]:
        """A row past an edge lies in no bin, since each is named after its range, and has -1."""
        places = row_cells(self.codes, (axis,))
        if axis.column in self.pushed and axis.name in self.layout.names:
            places[self.pushed[axis.column] != 0] = -1
        return places

    def weighing(self, means: Floats) -> "SimulatedRows":
        """With these mean weights in the classes of weight, as ticks.

        The model knows only a row's class. Inside it, weights lean to one end as the mean demands.
        """
        layout, index = self.layout, self.layout.weight
        assert index is not None
        classes = row_cells(self.codes, (layout.named[layout.names[index]],))
        low, high = np.array(layout.declared.columns[index].spans)[classes].T
        mean = np.clip((means[classes] - low) / np.maximum(high - low, 1), 1e-4, 1 - 1e-4)
        near, rng = np.minimum(mean, 1 - mean), np.random.default_rng(SEED)
        # A beta distribution with that mean. It is even where the mean lies in the middle.
        along = 1 - rng.random(len(low)) ** (near / (1 - near))
        inside = np.where(mean < 0.5, along, 1 - along) * (high - low)
        ticks = self.ticks | {index: low + np.rint(inside).astype(np.int64)}
        codes = recoded(self.codes, {index: ticks[index]}, layout, layout)
        return replace(self, codes=codes, ticks=ticks)

    def at_most(self, size: int) -> "SimulatedRows":
        """A random part of the rows, which stands for as many real ones."""
        if (factor := len(self.mass) / size) <= 1:
            return self
        kept = np.sort(np.random.default_rng(SEED).permutation(len(self.mass))[:size])
        rows, mass = self.rows.taken(kept), self.mass[kept] * factor
        return replace(
            self, codes=rows.codes, ticks=rows.ticks, mass=mass, person=rows.person, thinned=factor
        )

    def filled(self, tables: Sequence[Axes]) -> "SimulatedRows":
        """With a light row in each possible cell that the model leaves empty.

        The counts, and not the model's zero, then say what such a cell holds.
        """
        rng, found = np.random.default_rng(SEED), self
        for axes in (axes for axes in tables if axes and cell_count(axes) <= _MOST_FILLED):
            held = np.bincount(row_cells(found.codes, axes), minlength=cell_count(axes))
            empty = np.flatnonzero(held == 0)
            added = found.rows.taken(rng.integers(len(self.mass), size=len(empty)))
            for axis, places in zip(axes, np.unravel_index(empty, shape_of(axes)), strict=True):
                bins = np.array([own[len(own) // 2] for own in axis.groups])[places]
                added.codes[axis.column] = bins
                if spans := self.layout.columns[axis.column].spans:
                    added.ticks[axis.column] = np.array(spans)[:, 0].take(bins, mode="clip")
            added = added.taken(np.flatnonzero(~breaks_a_rule(added.codes, self.layout.rules)))
            found = replace(
                found,
                codes=np.hstack([found.codes, added.codes]),
                ticks={i: np.append(own, added.ticks[i]) for i, own in found.ticks.items()},
                mass=np.append(found.mass, np.full(len(added.person), _FILLER)),
                person=np.append(
                    found.person, found.person.max() + 1 + np.arange(len(added.person))
                ),
            )
        return found
