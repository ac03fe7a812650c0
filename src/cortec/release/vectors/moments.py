"""The scores of each column, whose products are the moments of all pairs."""

from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from cortec import limits
from cortec.errors import quoted
from cortec.schema.base import Frozen, Whole
from cortec.schema.cells import Places, narrow_cells
from cortec.schema.resolve import Layout

_Score = Annotated[Whole, Field(ge=-limits.MAX_AMOUNT, le=limits.MAX_AMOUNT)]


class ColumnScore(Frozen):
    column: str
    values: tuple[_Score, ...] = Field(
        max_length=limits.MAX_BINS + limits.MAX_SPECIAL + 1,
        description="The score of a row in each of the column's declared bins.",
    )


class Moments(Frozen):
    """The sums are of the product of each two scores: the first with each later one, and so on."""

    purpose: Literal["moments"]
    scores: tuple[ColumnScore, ...] = Field(min_length=2, max_length=limits.MAX_SCORES)

    def entries(self, layout: Layout) -> int:
        """The length of a row's vector. Raises ValueError if the function is not of this layout."""
        for own in self.scores:
            axis = layout.declared.named.get(own.column)
            if own.column not in layout.names or not axis or axis.size != len(own.values):
                raise ValueError(f"a score does not fit the bins of {quoted(own.column)}.")
        return len(self.scores)

    def vectors(self, layout: Layout, codes: Places) -> NDArray[np.float64]:
        """As (entries, rows), for rows that are coded on any cutting of the declared bins."""
        names = {own.column for own in self.scores}
        bins = {name: narrow_cells(codes, (layout.named[name],)) for name in names}
        return np.array([np.take(own.values, bins[own.column]) for own in self.scores], np.float64)
