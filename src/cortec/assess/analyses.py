"""The schema's named regressions, fitted to the training rows and to the synthetic ones."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from cortec import limits
from cortec.analyse.question import modelled
from cortec.errors import CortecError
from cortec.model.numeric import Floats, one_blas_thread, sums
from cortec.model.regression import model_for, regression
from cortec.schema.analysis import Analysis
from cortec.schema.design import Design, Model
from cortec.schema.numbers import named_numbers
from cortec.schema.partition import Index
from cortec.schema.resolve import Layout
from cortec.schema.variables import count_of_terms, sources
from cortec.tables.code.rows import Rows


@dataclass(frozen=True)
class TermScore:
    term: str
    real: float
    standard_error: float
    """Of the real coefficient, by the sandwich formula."""
    synthetic: float | None
    distance: float | None
    """Between the two coefficients, in those standard errors."""


@dataclass(frozen=True)
class AnalysisScore:
    table: str
    formula: str
    model: str = ""
    """Such as "Logistic regression of ill = yes"."""
    terms: tuple[TermScore, ...] = ()
    note: str = ""
    """Why a fit is missing."""


def analysis_scores(
    table: str, layout: Layout, real: Rows, made: Rows, person: Index | None = None
) -> Iterator[AnalysisScore]:
    """`person` says whose each real row is, where rows are not independent."""
    for analysis in layout.analyses:
        score, side = AnalysisScore(table, analysis.text), "training"
        try:
            model, names, truth, errors = _fit(layout, analysis, real, person)
            terms = zip(names, truth.tolist(), errors.tolist(), strict=True)
            score = replace(
                score,
                model=f"{model.title()} regression of {modelled(layout, analysis)}",
                terms=tuple(TermScore(*own, None, None) for own in terms),
            )
            side, same = "synthetic", replace(analysis, family=None if model == "cox" else model)
            found = _fit(layout, same, made, None)[2].tolist()
            score = replace(score, terms=tuple(map(_beside, score.terms, found)))
        except (ValueError, FloatingPointError) as error:
            why = error if isinstance(error, CortecError) else "Its numbers are too extreme."
            score = replace(score, note=f"No fit to the {side} rows. {why}")
        yield score


def _beside(term: TermScore, made: float) -> TermScore:
    # The error of an exact fit is only rounding, and is no yardstick.
    exact = term.standard_error <= 1e-12 * abs(term.real)
    distance = None if exact else abs(made - term.real) / term.standard_error
    return replace(term, synthetic=made, distance=distance)


@one_blas_thread()
@np.errstate(over="raise", invalid="raise", divide="raise")
def _fit(
    layout: Layout, analysis: Analysis, rows: Rows, person: Index | None
) -> tuple[Model, tuple[str, ...], Floats, Floats]:
    """The model, with each term's name, coefficient and standard error."""
    if not 0 < count_of_terms(layout, analysis) <= limits.MAX_TERMS:
        raise CortecError(f"Only regressions of 1 to {limits.MAX_TERMS} terms are compared.")
    if any(layout.incidental & sources(layout, name) for name in analysis.names):
        raise CortecError("Only the columns of a table and of those above it are compared.")
    numbers = named_numbers(layout, rows.codes, dict(enumerate(rows.numbers)))
    weights = np.ones(rows.codes.shape[1]) if rows.weights is None else rows.weights
    design = Design.of(layout, analysis, rows.codes, numbers).taken(weights > 0)
    if len(design.rows) <= len(design.names):
        raise CortecError("Too few of them have every variable.")
    share, model = weights[design.rows] / weights[design.rows].sum(), model_for(analysis, design)
    fit = regression(model, design, share)
    moves = fit.influence(design) * share
    if person is not None:
        moves = np.array([sums(person[design.rows], own, 0) for own in moves])
    return model, design.names, fit.coefficients, np.linalg.norm(moves, axis=1)
