"""A regression's design matrix, and each row's score (its gradient of the log-likelihood).

Scores are summed privately, so a row's numbers must depend on that row alone. Every step here
rounds in the same way at any position in an array.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from cortec.schema.analysis import Analysis, Factor, Family
from cortec.schema.arithmetic import exp
from cortec.schema.cells import Places, row_cells
from cortec.schema.resolve import Layout
from cortec.schema.ruler import Numbers
from cortec.schema.variables import is_category, is_flag, levels_of, outcome_levels

Model = Family | Literal["cox"]


@dataclass(frozen=True, eq=False)
class Design:
    rows: NDArray[np.intp]
    """The rows that have every variable. All other arrays have one entry for each of them."""
    names: tuple[str, ...]
    read: tuple[frozenset[str], ...]
    """The columns that each term reads. The intercept counts as reading all of them."""
    terms: Numbers
    """As (terms, rows)."""
    outcome: Numbers
    """If the outcome has two values, 1 for the one that is modelled and 0 for the other."""
    time: Numbers
    offset: Numbers
    undefined: dict[str, NDArray[np.intp]]
    """By factor, the rows that were left out for a value such as the log of zero."""

    @classmethod
    def of(
        cls, layout: Layout, analysis: Analysis, codes: Places, numbers: Mapping[str, Numbers]
    ) -> "Design":
        import pandas as pd
        from formulaic import model_matrix

        values = {own: _values(layout, own, codes, numbers) for own in analysis.factors}
        for own in {own for term in analysis.terms for own in term if is_flag(layout, own)}:
            values[own] = np.where(np.isnan(_places(layout, own, codes)), np.nan, values[own])
        if levels := outcome_levels(layout, analysis):
            places = row_cells(codes, (axis := layout.named[analysis.outcome.names[0]],))
            no, yes = (places == axis.labels.index(level) for level in levels)
            values[analysis.outcome] = np.where(no | yes, yes, np.nan)
        rows = np.flatnonzero(~np.isnan([*values.values()]).any(axis=0))
        undefined = {
            own.label: np.flatnonzero(
                np.isnan(values[own]) & ~np.isnan([numbers[name] for name in own.names]).any(axis=0)
            )
            for own in values
            if own.arithmetic
        }
        columns: dict[str, Any] = {}
        for own in (own for term in analysis.terms for own in term):
            columns[own.label] = values[own][rows]
            if is_category(layout, own):
                places, labels = values[own][rows].astype(int), pd.Index(levels_of(layout, own))
                columns[own.label] = pd.Categorical.from_codes(places, labels)
        frame = pd.DataFrame(columns, index=range(len(rows)))
        matrix: Any = model_matrix(_formula(analysis), frame, context={}, output="numpy")
        first = analysis.time is not None  # a Cox model's baseline takes the intercept's place
        zeros, names = np.zeros(len(rows)), {own.label: own.names for own in analysis.factors}
        read = [
            frozenset(name for own in term.factors for name in names.get(own.expr, analysis.names))
            for term, places in matrix.model_spec.term_indices.items()
            for _ in places
        ]
        return cls(
            rows,
            tuple(matrix.model_spec.column_names[first:]),
            tuple(read[first:]),
            np.ascontiguousarray(np.asarray(matrix, np.float64).T[first:]),
            values[analysis.outcome][rows],
            values[analysis.time][rows] if analysis.time else zeros,
            sum((values[own][rows] for own in analysis.offsets), zeros),
            undefined,
        )

    def taken(self, wanted: NDArray[np.bool_]) -> "Design":
        """The design of only some rows. `wanted` covers all rows, also those that `rows` omits."""
        kept = wanted[self.rows]
        lines = (self.terms, self.outcome, self.time, self.offset)
        terms, outcome, time, offset = (line[..., kept] for line in lines)
        left_out = {label: rows[wanted[rows]] for label, rows in self.undefined.items()}
        return Design(
            self.rows[kept], self.names, self.read, terms, outcome, time, offset, left_out
        )


@dataclass(frozen=True, eq=False)
class Fitted:
    """A regression's coefficients, on terms that are centred and then combined by `basis`."""

    model: Model
    centre: Numbers
    basis: Numbers
    coefficients: Numbers
    baseline: Numbers
    """For a Cox model, lines over some times: the times, the cumulative hazard, each term's mean
    among those at risk, and each term's mean summed over the hazard so far."""

    def scores(self, design: Design) -> Numbers:
        """Each row's gradient of the log-likelihood, as (terms, rows). A fit sums them to 0."""
        terms = np.zeros_like(design.terms)
        for column, term, centre in zip(self.basis.T, design.terms, self.centre, strict=True):
            terms += column[:, None] * (term - centre)
        linear = sum((a * b for a, b in zip(self.coefficients, terms, strict=True)), design.offset)
        if self.model != "cox":
            return np.asarray(terms * (design.outcome - expected(self.model, linear)))
        hazard, *lines = (np.interp(design.time, self.baseline[0], y) for y in self.baseline[1:])
        means, summed = np.split(np.array(lines), 2)
        return np.asarray(
            design.outcome * (terms - means) - exp(linear) * (terms * hazard - summed)
        )


def expected(model: Model, linear: Numbers) -> Numbers:
    """The outcome's mean, given the sum of the terms times their coefficients."""
    if model == "linear":
        return linear
    return np.asarray(1 / (1 + exp(-linear)) if model == "logistic" else exp(linear))


def _values(
    layout: Layout, factor: Factor, codes: Places, numbers: Mapping[str, Numbers]
) -> Numbers:
    """Each row's value of the factor, or the index of its level. A missing value is NaN."""
    if factor.arithmetic:
        return factor.arithmetic.values(numbers)
    if not is_category(layout, factor):
        return numbers[factor.names[0]]
    return _places(layout, factor, codes)


def _places(layout: Layout, factor: Factor, codes: Places) -> Numbers:
    axis = layout.named[factor.names[0]]
    places = {label: place for place, label in enumerate(levels_of(layout, factor))}
    return np.array([places.get(own, np.nan) for own in axis.labels])[row_cells(codes, (axis,))]


def _formula(analysis: Analysis) -> Any:
    """The right-hand side for Formulaic, built from objects so that it never parses a name."""
    from formulaic import Formula
    from formulaic.parser import types

    terms = [[types.Factor(own.label, eval_method="lookup") for own in t] for t in analysis.terms]
    first = [[types.Factor("1", eval_method="literal")]] * analysis.intercept
    return Formula([types.Term(own) for own in (*first, *terms)])
