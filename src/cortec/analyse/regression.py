"""Linear and logistic regression on the stand-in rows, with each coefficient's influence."""

import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from formulaic import model_matrix
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression, LogisticRegression

from cortec.analyse.summaries import Linear, Rows
from cortec.errors import CortecError, quoted
from cortec.model.numeric import Floats
from cortec.schema.analysis import Analysis
from cortec.schema.resolve import Layout

_MOST_TERMS = 200
_SINGULAR = 1e-9
_SEPARATED = 1e-6  # p(1 - p) along some term: a fit that far out has no finite limit


def coefficients(
    analysis: Analysis, columns: Mapping[str, Any], rows: Rows, mass: Floats, weight: Floats
) -> Iterator[Linear]:
    """`columns` hold numbers or pandas categories, for each of `rows` and with none missing."""
    frame = pd.DataFrame(columns)
    levels = {n: len(c.cat.categories) if c.dtype == "category" else 1 for n, c in frame.items()}
    if sum(np.prod([levels[name] for name in term]) for term in analysis.terms) > _MOST_TERMS:
        raise CortecError(f"The regression has over {_MOST_TERMS} terms. Use bands of its columns.")
    design: Any = model_matrix(analysis.right, frame, context={}, output="numpy")
    names, terms = design.model_spec.column_names, np.asarray(design, np.float64)
    outcome, logistic = _outcome(frame[analysis.outcome])
    share = mass * weight / (mass @ weight)
    # Orthonormal terms keep the fit exact whatever their units.
    basis = _basis(terms, share, names)
    terms = terms @ basis
    if logistic:
        model = LogisticRegression(
            C=np.inf, fit_intercept=False, solver="newton-cholesky", tol=1e-8
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.simplefilter("ignore", RuntimeWarning)
            fitted = model.fit(terms, outcome, share * len(share)).predict_proba(terms)[:, 1]
        slope = fitted * (1 - fitted)
    else:
        model = LinearRegression(fit_intercept=False).fit(terms, outcome, share)
        fitted, slope = model.predict(terms), np.ones(len(outcome))
    information = terms.T @ (terms * (share * slope)[:, None])
    if logistic and np.linalg.eigvalsh(information)[0] < _SEPARATED:
        raise CortecError(
            f"The regression is singular: some term settles {quoted(analysis.outcome)} outright. "
            "Leave it out, or use a band of it."
        )
    scores = terms * (weight * (outcome - fitted) / (mass @ weight))[:, None]
    influence = basis @ np.linalg.solve(information, scores.T)
    for name, start, own in zip(names, basis @ model.coef_.ravel(), influence, strict=True):
        yield Linear(name, float(start), rows, own)


def categories(layout: Layout, name: str, places: Floats) -> "pd.Categorical[str]":
    """In the declared order, so that the first value is the reference."""
    axis = layout.named[name]
    labels = axis.labels[: axis.size - layout.columns[axis.column].nullable]
    return pd.Categorical.from_codes(places.astype(int), pd.Index(labels))


def _outcome(cells: "pd.Series[Any]") -> tuple[Floats, bool]:
    """The outcome as numbers, and whether it has two values. The second counts as 1."""
    values = np.asarray(cells.cat.codes if cells.dtype == "category" else cells, np.float64)
    distinct = np.unique(values)
    if len(distinct) < 2 or (cells.dtype == "category" and len(cells.cat.categories) != 2):
        raise CortecError(
            f"The outcome {quoted(cells.name)} must be a number or have two values, and must vary."
        )
    return (1.0 * (values == distinct[1]), True) if len(distinct) == 2 else (values, False)


def _basis(terms: Floats, share: Floats, names: tuple[str, ...]) -> Floats:
    scaled = terms * np.sqrt(share)[:, None]
    sizes = np.maximum(np.linalg.norm(scaled, axis=0), 1e-300)
    upper = np.linalg.qr(scaled / sizes, mode="r")
    if len(terms) < len(names) or (np.abs(np.diag(upper)) < _SINGULAR).any():
        name = names[int(np.argmin(np.abs(np.diag(upper))))]
        raise CortecError(
            f"The regression is singular: {quoted(name)} is constant in these rows, or follows "
            "from the other terms. Leave it out."
        )
    return np.asarray(np.linalg.inv(upper) / sizes[:, None])
