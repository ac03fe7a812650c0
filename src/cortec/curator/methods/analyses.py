"""Measuring a named regression by its score, the gradient of its log-likelihood.

The regression is first fitted to the model's rows. If that fit is right, the real rows' scores sum
to zero. Otherwise their sum says how to correct it, as in a step of Newton's method. The score is
then measured a second time, at the corrected fit.
"""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from cortec.curator.gate.meter import Meter
from cortec.errors import CortecError, quoted
from cortec.model.distribution import Rows
from cortec.model.numeric import Floats, one_blas_thread
from cortec.model.regression import model_for, regression
from cortec.model.scores import added, matched, on_grid
from cortec.privacy.allowance import Allowance
from cortec.privacy.clipping import MAX_NORM
from cortec.progress import log
from cortec.release.mechanism import Vector
from cortec.release.vectors.score import MOST_TIMES, Score
from cortec.schema.design import Design
from cortec.schema.numbers import middle_numbers

STEPS = (Fraction(1, 3), Fraction(2, 3))
"""How an analysis's budget is split between its two measurements."""

# The model has to supply what clipping removes from the scores. This is its assumed error in doing
# so, in standard deviations. A larger value clips less, and so needs more noise.
_DOUBT = 0.06
_RIDGE = 1e-4  # keeps the first guess finite, whatever the model's rows are


@one_blas_thread()
def measure_analysis(meter: Meter, rows: Rows, total: float, place: int, share: Fraction) -> None:
    """Spend `share` on analysis number `place`. The model's `rows` stand for `total` real ones."""
    weights, sums = np.ones(len(rows.person)), list[Vector]()
    for step in STEPS:
        planned = score_for(rows, weights, total, place, meter.allowance, share)
        if planned is None:  # the unspent share later goes to the histograms
            formula = quoted(meter.layout.analyses[place].text)
            log.warning("%s cannot be fitted to the model's rows, so it was not measured.", formula)
            return
        sums.append(meter.vector(planned[0], MAX_NORM, share * step))
        weights = matched(sums, added(sums, rows), total)


def score_for(
    rows: Rows, weights: Floats, total: float, place: int, allowance: Allowance, share: Fraction
) -> tuple[Score, float] | None:
    """The score function at the fit to these rows, or None if they allow no fit.

    Also returns the variance that measuring it with `share` of the budget would add to a
    coefficient, as a multiple of its sampling variance.
    """
    grid, codes = on_grid(rows)
    analysis, numbers = grid.analyses[place], middle_numbers(grid, codes)
    design = Design.of(grid, analysis, codes, numbers)
    if len(design.rows) < 2 or not design.names:
        return None
    survey = np.ones(len(weights)) if grid.weight is None else numbers[grid.names[grid.weight]]
    weights, survey = weights[design.rows] / weights.sum(), survey[design.rows]
    try:
        with np.errstate(all="raise", under="ignore"):
            model = model_for(analysis, design)
            fitted = regression(model, design, weights * survey, _RIDGE).fitted
            scores = fitted.scores(design) * survey
            # Whiten the scores, so that the noise affects all coefficients alike.
            eigenvalues, eigenvectors = np.linalg.eigh((scores * weights) @ scores.T)
            whiten = (eigenvectors / np.sqrt(eigenvalues.clip(1e-3 * eigenvalues.mean()))).T
            norm, variance = _best_norm(whiten @ scores, weights, total, allowance, share)
            whiten *= MAX_NORM / norm
            baseline = fitted.baseline
            if len(baseline):
                # Store a Cox baseline at a few times only, evenly spaced in cumulative hazard.
                marks = np.linspace(0, baseline[1, -1], MOST_TIMES - 1)
                times = np.searchsorted(baseline[1], marks).clip(0, baseline.shape[1] - 1)
                baseline = baseline[:, np.union1d(times, baseline.shape[1] - 1)]
                means, summed = np.split(baseline[2:], 2)
                baseline = np.vstack([baseline[:2], whiten @ means, whiten @ summed])
            coefficients = np.linalg.solve(whiten.T, fitted.coefficients)
            fitted = replace(
                fitted, basis=whiten @ fitted.basis, coefficients=coefficients, baseline=baseline
            )
            return Score.of(grid, place, design.names, fitted), variance
    except (CortecError, ValueError, FloatingPointError):  # nothing may refuse after the charge
        return None


def _best_norm(
    scores: Floats, weights: Floats, total: float, allowance: Allowance, share: Fraction
) -> tuple[float, float]:
    """The clipping norm that minimises noise variance plus squared bias, and that minimum."""
    lengths = np.linalg.norm(scores, axis=0)
    sizes = lengths if allowance.concentrated else np.abs(scores).sum(axis=0)
    norms = np.geomspace(max(float(weights @ sizes), 1e-3), 1.5 * sizes.max() + 1e-3, 60)
    cut = lengths * (1 - norms[:, None] / np.maximum(sizes, norms[:, None]))
    # The bias is taken to be at most half of all that clipping removes.
    error = np.minimum(_DOUBT**2 * (cut**2 @ weights), (cut @ weights / 2) ** 2)
    noise = sum(allowance.deviation(share * step) ** -2 for step in STEPS) ** -1 * norms**2
    variances = noise / total + total * error / len(scores)
    return float(norms[variances.argmin()]), float(variances.min())
