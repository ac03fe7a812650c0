"""A named regression's score: how each row would pull its coefficients away from a first guess."""

from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from cortec.errors import quoted
from cortec.limits import MAX_TERMS
from cortec.schema.analysis import Analysis
from cortec.schema.base import Frozen, Number, Whole
from cortec.schema.cells import Places
from cortec.schema.design import Design, Fitted, Model
from cortec.schema.numbers import middle_numbers
from cortec.schema.resolve import Layout
from cortec.schema.variables import is_scored

MOST_TIMES = 24  # at which a Cox model's baseline is stored

_Line = Annotated[tuple[Number, ...], Field(max_length=MAX_TERMS + 1)]


class Score(Frozen):
    """A number is taken at the middle of its cell of the grid. A row that lacks a variable adds
    nothing, and a survey's row is multiplied by its weight."""

    purpose: Literal["score"]
    analysis: Whole = Field(ge=0, description="Its place in `workload.analyses`, from 0.")
    formula: str
    model: Model
    terms: tuple[str, ...] = Field(min_length=1, max_length=MAX_TERMS + 1)
    centre: _Line = Field(description="What is taken off each term.")
    basis: tuple[_Line, ...] = Field(
        max_length=MAX_TERMS + 1, description="Each line combines the centred terms into one."
    )
    coefficients: _Line = Field(description="The first guess, for each line of `basis`.")
    baseline: tuple[Annotated[tuple[Number, ...], Field(max_length=MOST_TIMES)], ...] = Field(
        default=(),
        max_length=2 * MAX_TERMS + 2,
        description="For a Cox model: some times; the cumulative hazard at each; each combined "
        "term's mean among those at risk; and those means summed over the hazard so far.",
    )

    @classmethod
    def of(cls, layout: Layout, place: int, terms: tuple[str, ...], fitted: Fitted) -> Self:
        arrays = {key: getattr(fitted, key).tolist() for key in ("centre", "basis", "coefficients")}
        return cls(
            purpose="score",
            analysis=place,
            formula=layout.analyses[place].text,
            model=fitted.model,
            terms=terms,
            baseline=fitted.baseline.tolist(),
            **arrays,
        )

    def named(self, layout: Layout) -> Analysis:
        if self.formula not in [own.text for own in layout.analyses[self.analysis :][:1]]:
            raise ValueError(f"the schema does not name the analysis {quoted(self.formula)}.")
        return layout.analyses[self.analysis]

    def entries(self, layout: Layout) -> int:
        """The length of a row's vector. Raises ValueError if the function is not of this layout."""
        size, cox = len(self.terms), self.model == "cox"
        square = {len(self.basis), *map(len, (self.centre, self.coefficients, *self.basis))}
        times = {len(line) for line in self.baseline}
        if (
            not is_scored(layout, self.named(layout))
            or self._design(layout, np.zeros((len(layout.axes), 1), np.uint16)).names != self.terms
            or square != {size}
            or (len(self.baseline), len(times - {0}), len(times))
            != ((2 * size + 2) * cox, cox, cox)
        ):
            raise ValueError(f"the score of {quoted(self.formula)} does not fit its terms.")
        return size

    def vectors(self, layout: Layout, codes: Places) -> NDArray[np.float64]:
        """As (entries, rows), for rows that are coded on the grid."""
        design, found = self._design(layout, codes), np.zeros((len(self.terms), codes.shape[1]))
        arrays = (self.centre, self.basis, self.coefficients, self.baseline)
        with np.errstate(all="ignore"):
            found[:, design.rows] = Fitted(self.model, *map(np.array, arrays)).scores(design)
        if layout.weight is not None:
            found *= middle_numbers(layout, codes)[layout.names[layout.weight]]
        return found

    def _design(self, layout: Layout, codes: Places) -> Design:
        return Design.of(layout, self.named(layout), codes, middle_numbers(layout, codes))
