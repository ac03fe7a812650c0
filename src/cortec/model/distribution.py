"""What a fit returns. Decoders and the method's own rounds use nothing else of a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from cortec.model.balance import affordable_pairs, balance, pair_scopes, vary
from cortec.model.coarsen import pair_views
from cortec.model.junction import Codes, Floats, Model
from cortec.model.pairs import pair_tables
from cortec.model.population import SEED, Population
from cortec.model.shapes import Shape
from cortec.model.tables import Tables
from cortec.schema.axis import Axes, Axis, cell_count
from cortec.schema.cells import cell_counts, row_cells
from cortec.schema.resolve import Layout

_FEWEST_ROWS = 30  # of a population: a smaller group is better told by the tree than by its copies
# Exact pairs cost time and memory for each cohort. Past this many, they are counted on a sample.
MANY_COHORTS, _COUNTED_ROWS = 50, 100_000
_QUICK_CELLS = 10_000
_NEARLY_ALL = 0.98  # of a population: a sample this large has no sampling error to speak of


@dataclass(frozen=True, eq=False)
class Distribution:
    """A probability for every row of bins. A row that breaks a rule has none.

    It is a junction tree, or, where tables cross the tree, a population of rows fitted round it.
    """

    tree: Model
    population: Population | None = None
    shapes: Mapping[int, Shape] = field(default_factory=dict)
    """How numbers lie inside their bins, by column. Without one, they lie evenly."""
    drift: Mapping[int, Sequence[Floats]] = field(default_factory=dict)
    """By number, how far each bin of each column moves its place inside its bins, in log-odds."""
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
        # One row's worth of the tree keeps a bin possible that is too rare for the population.
        counts += self.tree.table(axes) if len(axes) == 1 else 0
        return np.asarray(counts / counts.sum())

    def pairs(self, scopes: Sequence[Axes]) -> list[Floats]:
        """Many tables at once. Each has two columns at most, and perhaps the outcome."""
        if self.population is not None:
            codes = self.population.codes
        elif cell_count(self.layout.cohorts or ()) > MANY_COHORTS:
            codes = self.tree.sample(_COUNTED_ROWS, np.random.default_rng(SEED))
        else:
            return pair_tables(self.tree, scopes)
        tables = Tables(scopes)
        return tables.split(tables.count(codes) / codes.shape[1])

    def sampled(self) -> "Distribution":
        """Nearly the same, as rows: far quicker to give many tables than a large tree is."""
        if self.population is not None or self.tree.tree.cells < _QUICK_CELLS:
            return self
        codes = self.tree.sample(_COUNTED_ROWS, np.random.default_rng(SEED))
        return replace(self, population=Population(codes, ()))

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
            codes, kept = self.tree.sample(n, rng), {}
        else:
            whole, size = self.population.codes, self.population.codes.shape[1]
            codes = whole[:, rng.permutation(np.resize(rng.permutation(size), n))]
            if _NEARLY_ALL * size <= n <= size / _NEARLY_ALL:
                return codes
            kept = {axes: self.table(axes) for axes in self.population.scopes}
            if n > size:
                return vary(self.tree, codes, kept, rng)
        if not (balanced and self.layout.features):
            return codes
        outcome = self.layout.outcome
        scopes = pair_scopes(pair_views(self, 0.0), outcome, affordable_pairs(n) - len(kept))
        singles = [(axis, *split) for axis in self.layout.features for split in ((), outcome)]
        shares = dict(zip(scopes, self.pairs(scopes), strict=True))
        return balance(self.tree, codes, {a: self.table(a) for a in singles}, kept, shares, rng)
