"""Linear, logistic, Poisson and Cox regression on weighted rows.

SciPy's trust-region method maximises the likelihood. Cox models use Breslow's method for ties.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cortec.errors import CortecError, quoted
from cortec.model.numeric import Floats, ratio, sums
from cortec.schema.analysis import Analysis
from cortec.schema.design import Design, Fitted, Model, expected

_SINGULAR = 1e-9  # a term with less than this left after projecting out the others is collinear
# Less information than this in some direction means perfect separation: a coefficient is infinite.
_SEPARATED = 1e-6


@dataclass(frozen=True, eq=False)
class Regression:
    fitted: Fitted
    information: Floats
    """The Fisher information of an average row, in the orthonormal basis of the fit."""

    @property
    def coefficients(self) -> Floats:
        return self.fitted.coefficients @ self.fitted.basis

    def influence(self, design: Design) -> Floats:
        """The influence function, with shape (terms, rows).

        A row moves a coefficient by this much, times its share of the total weight.
        """
        steps = self.fitted.basis.T @ np.linalg.inv(self.information)
        return np.asarray(steps @ self.fitted.scores(design))

    def overlaps(self, design: Design) -> list[float]:
        """For each term, the part of its variance that the terms of other columns explain."""
        basis = self.fitted.basis
        variances = np.diag(basis.T @ np.linalg.inv(self.information) @ basis)
        back = np.linalg.inv(basis)
        information, alone = back @ self.information @ back.T, {}
        for read in set(design.read):  # all the terms of one category share an inverse
            related = [n for n, other in enumerate(design.read) if read & other]
            inverse = np.linalg.inv(information[np.ix_(related, related)])
            alone[read] = dict(zip(related, inverse.diagonal(), strict=True))
        return [
            float(np.clip(1 - alone[read][place] / variances[place], 0, 1))
            for place, read in enumerate(design.read)
        ]


def model_for(analysis: Analysis, design: Design) -> Model:
    """The kind of regression that suits the outcome. Raises CortecError if it cannot be used."""
    binary, name = np.isin(design.outcome, (0, 1)).all(), quoted(analysis.outcome.label)
    model: Model = (
        "cox" if analysis.time else analysis.family or ("logistic" if binary else "linear")
    )
    if model in ("cox", "logistic") and not binary:
        raise CortecError(f"The outcome {name} must have two values. Declare a band of it.")
    if model == "poisson" and (design.outcome < 0).any():
        raise CortecError(f"A Poisson regression needs counts, and {name} can be negative.")
    return model


def regression(model: Model, design: Design, weights: Floats, ridge: float = 0.0) -> Regression:
    """Fit by maximum likelihood. Without a `ridge` penalty, a singular fit raises CortecError."""
    from scipy.optimize import minimize

    share = weights / weights.sum()
    if not (ridge or np.ptp(design.outcome) or (model == "cox" and design.outcome.any())):
        raise CortecError("The regression is singular: its outcome does not vary in these rows.")
    # Orthonormal terms keep the fit exact whatever their units.
    centre = design.terms @ share * (model == "cox")
    basis = _basis(design.terms - centre[:, None], share, design.names, ridge)
    likelihood = _Likelihood(model, design, basis @ (design.terms - centre[:, None]), share, ridge)
    beta, typical = likelihood.start(), likelihood.typical
    if model != "linear":
        options: Any = {"gtol": 1e-9 * typical, "maxiter": 100}
        hessian = likelihood.information
        beta = minimize(
            likelihood.loss, beta, jac=True, hess=hessian, method="trust-exact", options=options
        ).x
    information = likelihood.information(beta)
    if (
        not ridge
        and model != "linear"
        and np.linalg.eigvalsh(information)[0] < _SEPARATED * typical
    ):
        raise CortecError(
            "The regression is singular: some term settles the outcome outright. Leave it out, or "
            "use a band of it."
        )
    baseline = likelihood.baseline(beta) if model == "cox" else np.zeros(0)
    return Regression(Fitted(model, centre, basis, beta, baseline), information)


class _Likelihood:
    """The likelihood of coefficients `beta`. `share` is each row's share of the total weight."""

    def __init__(
        self, model: Model, design: Design, terms: Floats, share: Floats, ridge: float
    ) -> None:
        self._model, self._terms, self._share, self._ridge = model, terms, share, ridge
        self._outcome, self._offset = design.outcome, design.offset
        self._times, self._at = np.unique(design.time, return_inverse=True)
        self._events = sums(self._at, share * design.outcome, 0)
        self.typical = max(float(share @ design.outcome), 1e-9) if model == "poisson" else 1.0
        """The order of magnitude of the information, which scales the tolerances."""

    def start(self) -> Floats:
        """Least squares, which is already the answer for a linear model."""
        wanted = self._outcome - self._offset if self._model == "linear" else 0 * self._outcome
        if self._model == "poisson":
            wanted += np.log(self.typical / (self._share @ np.exp(self._offset)))
        return np.asarray(self._terms @ (self._share * wanted))

    def loss(self, beta: Floats) -> tuple[float, Floats]:
        """Minus the log-likelihood, with its gradient."""
        linear, means = self._fitted(beta)
        if self._model == "cox":
            whole = self._events @ np.log(self._at_risk(np.exp(linear)))
        else:
            whole = self._share @ (np.logaddexp(0, linear) if self._model == "logistic" else means)
        loss = whole - self._share @ (self._outcome * linear) + self._ridge * beta @ beta / 2
        gradient = self._terms @ (self._share * (means - self._outcome)) + self._ridge * beta
        return float(loss), gradient

    def information(self, beta: Floats) -> Floats:
        means = self._fitted(beta)[1]
        slopes = {"linear": means**0, "logistic": means * (1 - means)}.get(self._model, means)
        hessian = (self._terms * (self._share * slopes)) @ self._terms.T
        if self._model == "cox":
            at_risk = self.baseline(beta)[2 : 2 + len(beta)]
            hessian -= (at_risk * self._events) @ at_risk.T
        return np.asarray(hessian + self._ridge * np.eye(len(beta)))

    def baseline(self, beta: Floats) -> Floats:
        """A Cox model's baseline hazard and risk-set means, laid out as `Fitted.baseline` says."""
        risk = np.exp(self._fitted(beta)[0])
        at_risk = self._at_risk(risk)
        hazard = self._events / at_risk
        means = np.array([self._at_risk(risk * term) for term in self._terms]) / at_risk
        return np.vstack([self._times, hazard.cumsum(), means, (means * hazard).cumsum(axis=1)])

    def _fitted(self, beta: Floats) -> tuple[Floats, Floats]:
        """Each row's linear predictor, and its expected outcome."""
        linear = beta @ self._terms + self._offset
        if self._model == "linear":
            return linear, linear
        linear = linear.clip(-200, 200)
        means = expected(self._model, linear)
        if self._model == "cox":
            means = means * ratio(self._events, self._at_risk(means)).cumsum()[self._at]
        return linear, means

    def _at_risk(self, values: Floats) -> Floats:
        """For each time, the weighted sum of `values` over the rows that are still at risk."""
        return sums(self._at, self._share * values, 0)[::-1].cumsum()[::-1]


def _basis(terms: Floats, share: Floats, names: tuple[str, ...], ridge: float) -> Floats:
    """The matrix that makes the terms orthonormal under the weights, by QR decomposition."""
    scaled = terms * np.sqrt(share)
    sizes = np.linalg.norm(scaled, axis=1)
    sizes[sizes == 0] = 1
    upper = np.linalg.qr(np.vstack([scaled.T / sizes, ridge * np.eye(len(names))]), mode="r")
    if (np.abs(np.diag(upper)) < _SINGULAR).any():
        name = names[int(np.argmin(np.abs(np.diag(upper))))]
        raise CortecError(
            f"The regression is singular: {quoted(name)} is constant in these rows, or follows "
            "from the other terms. Leave it out."
        )
    return np.asarray(np.linalg.inv(upper).T / sizes)
