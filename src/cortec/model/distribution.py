"""What a fit returns. Decoders and the method's own rounds use nothing else of a model."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cortec.model.balance import polish
from cortec.model.junction import Codes, Floats, Model
from cortec.model.pairs import pair_matrix
from cortec.schema.axis import Axes, Axis
from cortec.schema.resolve import Layout


@dataclass(frozen=True, eq=False)
class Distribution:
    """A probability for every row of bins. A row that breaks a rule has none."""

    _model: Model

    @property
    def layout(self) -> Layout:
        return self._model.tree.layout

    def table(self, axes: Axes) -> Floats:
        """The probability of each cell."""
        return self._model.table(axes)

    def pairs(self, views: Axes) -> Floats:
        """Every pair of `views` by outcome, side by side."""
        return pair_matrix(self._model, views)

    def given(self, axis: Axis, places: NDArray[np.bool_]) -> "Distribution":
        """The distribution among the rows that lie at these places of `axis`."""
        return Distribution(self._model.given(self._model.view((axis,)), places))

    def sample(self, n: int, rng: np.random.Generator, *, balanced: bool = False) -> Codes:
        """Rows in random order. A `balanced` sample has most of its sampling error taken out."""
        codes = self._model.sample(n, rng)
        return polish(self._model, codes, rng) if balanced else codes
