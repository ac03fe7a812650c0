"""What a fit returns. Decoders, estimates and the rounds use nothing else of a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from cortec.errors import CortecError
from cortec.model.numeric import SEED, Codes, Floats, Ticks, ratio
from cortec.model.rows.balance import affordable_pairs, balance, pair_scopes, vary
from cortec.model.rows.coarsen import pair_views
from cortec.model.rows.population import MOST_ROWS, Population
from cortec.model.rows.reweight import Tilts
from cortec.model.rows.tables import Tables
from cortec.model.tree.conditional import Conditional, Factor
from cortec.model.tree.junction import Model
from cortec.model.values.coupling import Coupling
from cortec.model.values.inside import Drift, Inside, Values, insides
from cortec.model.values.shapes import Shape
from cortec.schema.axis import Axes, Axis, cell_count
from cortec.schema.cells import cell_counts, row_cells
from cortec.schema.kin import Kin
from cortec.schema.numbers import numbers_at, values_of
from cortec.schema.resolve import Layout

_TRIES = 200  # to draw a row that keeps its limits
_FEWEST_ROWS = 30  # a group with fewer rows in the population is drawn from the tree instead


@dataclass(frozen=True, eq=False)
class Rows:
    """Drawn rows, with their values."""

    layout: Layout
    codes: Codes
    ticks: Ticks
    person: NDArray[np.intp]
    """For each row, its person's place among those that were drawn together."""
    parent: NDArray[np.intp]
    """The same for the row directly above it."""

    def taken(self, rows: NDArray[np.integer] | slice) -> "Rows":
        ticks = {index: own[rows] for index, own in self.ticks.items()}
        return Rows(self.layout, self.codes[:, rows], ticks, self.person[rows], self.parent[rows])

    def kin(self, *, values: bool = True) -> Kin:
        counted = numbers_at(self.layout, self.ticks if values else {})
        exact = values_of(self.layout, self.codes, counted)
        return Kin(self.layout, self.codes, exact, self.person, self.parent)


@dataclass(frozen=True, eq=False)
class Distribution:
    """A probability for every row of bins. A row that breaks a rule has none.

    It is a junction tree. If some measurements did not fit in the tree, it also has a `population`:
    a large sample of rows that were edited to match them. In a child table, `tilts` are factors
    that multiply the tree's probabilities, depending on the parent's columns.
    """

    tree: Model
    population: Population | None = None
    shapes: Mapping[int, Shape] = field(default_factory=dict)
    """How numbers lie inside their bins, by column. Without one, they lie evenly."""
    tilts: Tilts = field(default_factory=dict)
    drift: Drift = field(default_factory=dict)
    people: float = 0.0
    """For a survey, how many people the distribution stands for."""

    @property
    def layout(self) -> Layout:
        return self.tree.layout

    def table(self, axes: Axes) -> Floats:
        """The probability of each cell."""
        if self.population is None:
            return self.tree.table(axes)
        counts = cell_counts(self.population.codes, axes).astype(np.float64)
        # A bin may be too rare to appear in the population. Adding one row, spread as the tree has
        # it, keeps that bin possible.
        counts += self.tree.table(axes) if len(axes) == 1 and self.layout.drawn(axes) else 0
        return np.asarray(counts / counts.sum())

    def tables(self, scopes: Sequence[Axes]) -> list[Floats]:
        """Many tables at once, as counted on a large sample."""
        tables, codes = Tables(scopes), self.stand_in(2 * MOST_ROWS if scopes else 1)
        return tables.split(tables.count(codes) / codes.shape[1])

    def stand_in(self, n: int = MOST_ROWS) -> Codes:
        """Rows that stand for the distribution: its population, or else always the same n."""
        if self.population is not None:
            return self.population.codes
        return self.tree.sample(n, np.random.default_rng(SEED + 1))

    def given(self, axis: Axis, places: NDArray[np.bool_]) -> "Distribution":
        """The distribution among the rows that lie at these places of `axis`."""
        tree = self.tree.given(self.tree.view((axis,)), places)
        people = self.people and self.people * float(self.table((axis,))[places].sum())
        if self.population is not None:
            codes = self.population.codes
            kept = places[row_cells(codes, (axis,))]
            if kept.sum() >= _FEWEST_ROWS:
                population = replace(self.population, codes=codes[:, kept])
                return replace(self, tree=tree, population=population, people=people)
        return replace(self, tree=tree, population=None, people=people)

    def sample(self, n: int, rng: np.random.Generator, *, balanced: bool = False) -> Codes:
        """Rows in random order. A `balanced` sample has most of its sampling error taken out."""
        if self.population is None:
            codes, kept, trends = self.tree.sample(n, rng), {}, None
        else:
            codes = self.population.sample(n, self.layout.outcome, rng)
            size = self.population.codes.shape[1]
            if abs(n - size) <= size / 50:  # so near that it has no sampling error to speak of
                return codes
            kept = {axes: self.table(axes) for axes in self.population.scopes}
            trends = self.population.kept_trends
            if n > size and kept:
                return vary(self.tree, codes, kept, rng, trends)
        if not (balanced and self.layout.features):
            return codes
        outcome = self.layout.outcome
        scopes = pair_scopes(pair_views(self, 0.0), outcome, affordable_pairs(n) - len(kept))
        singles = [(axis, *split) for axis in self.layout.features for split in ((), outcome)]
        shares = dict(zip(scopes, self.tables(scopes), strict=True))
        histograms = {axes: self.table(axes) for axes in singles}
        return balance(self.tree, codes, histograms, kept, shares, rng, trends)

    def sample_given(
        self,
        context: Codes,
        rng: np.random.Generator,
        copies: int = 1,
        more: Sequence[Factor] = (),
    ) -> tuple[Codes, NDArray[np.bool_]]:
        """`copies` rows for each context in turn, and whether the rules allow that context any.

        `more` are further factors that differ from one context to the next. The tree must hold
        their axes.
        """
        tree, tables = self._given
        scopes = (*(drawn for _, drawn, _ in tables), *(own.drawn for own in more))
        if (conditional := self._conditionals.get(scopes)) is None:
            conditional = self._conditionals[scopes] = Conditional(tree, scopes)
        lines = [row_cells(context, given) for given, _, _ in tables]
        order = np.lexsort([np.zeros(context.shape[1]), *lines[:3][::-1]])
        factors = [Factor(t[1], t[2], own[order]) for t, own in zip(tables, lines, strict=True)]
        factors += [replace(own, lines=own.lines[order]) for own in more]
        codes, possible = conditional.draw(context[:, order], factors, copies, rng)
        back = np.argsort(order)
        return codes[:, (copies * back[:, None] + np.arange(copies)).ravel()], possible[back]

    def with_values(self, codes: Codes, rng: np.random.Generator) -> Rows:
        """These rows, each a person of their own, with a value inside each of their bins.

        Bins can keep `at_least` and `at_most` two by two, and still leave no values along a chain
        of them. Such a row is drawn again.
        """
        everyone = np.arange(codes.shape[1])
        rows = Rows(self.layout, codes.copy(), self.values.draw(codes, rng), everyone, everyone)
        for _ in range(_TRIES):
            if not self.layout.bounds or not (again := rows.kin().faulty(None)).any():
                return rows
            rows.codes[:, again] = self.sample(int(again.sum()), rng)
            for index, own in self.values.draw(rows.codes[:, again], rng).items():
                rows.ticks[index][again] = own
        raise CortecError(
            "No row can be drawn that keeps every `at_least` and `at_most`. Check that those do "
            "not contradict the other rules, or any --where."
        )

    @cached_property
    def inside(self) -> dict[int, Inside]:
        return insides(self.layout, self.shapes)

    @cached_property
    def values(self) -> Values:
        shares = {index: self.table((self.layout.axes[index],)) for index in self.shapes}
        codes = self.sample(3_000 if len(shares) > 1 else 1, np.random.default_rng(SEED + 2))
        return Values(self.layout, self.inside, Coupling(self.layout, shares, codes), self.drift)

    @cached_property
    def _conditionals(self) -> dict[tuple[Axes, ...], Conditional]:
        return {}

    @cached_property
    def _given(self) -> tuple[Model, list[tuple[Axes, Axes, Floats]]]:
        """The tree with the factors that need no context multiplied in, and the other factors.

        Each of those is (the context's axes, the drawn axes, values). The most variable come first.
        """
        layout, tree, tables = self.layout, self.tree.copy(), []
        rules = [rule for rule in layout.rules if layout.given(rule)]
        forbidding = (np.arange(cell_count(rule))[::-1].clip(0, 1) * 1.0 for rule in rules)
        for axes, values in (*self.tilts.items(), *zip(rules, forbidding, strict=True)):
            given, drawn = layout.given(axes), layout.drawn(axes)
            lines = values.reshape(-1, cell_count(drawn))
            if given:  # each line is scaled, so that a product of many stays near one
                tables.append((given, drawn, ratio(lines, lines.mean(axis=1, keepdims=True))))
            else:
                tree.scale(tree.view(drawn), values)
        tables.sort(key=lambda table: -float(table[2].std(axis=0).mean()))
        return tree, tables
