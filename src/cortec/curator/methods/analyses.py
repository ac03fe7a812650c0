"""Measuring a named regression by its own score, as one step of Newton's method would need it.

The regression is fitted to the model's rows. The real rows' scores at that fit sum to zero if it is
right, and otherwise say which way to move it. A second sum is taken where the first one points.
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

# What clipping takes off the scores is left to the model, which may be this far off in it, in
# standard deviations. A larger figure clips less, and so lets in more noise.
_DOUBT = 0.06
_RIDGE = 1e-4  # keeps the first guess finite, whatever the model's rows are


@one_blas_thread()
def measure_analysis(meter: Meter, rows: Rows, total: float, place: int, share: Fraction) -> None:
    """`rows` are the model's, and stand for a `total` of real ones."""
    weights, sums = np.ones(len(rows.person)), list[Vector]()
    for step in STEPS:
        found = score_for(rows, weights, total, place, meter.allowance, share)
        if found is None:  # the share is then left for the histograms
            formula = quoted(meter.layout.analyses[place].text)
            log.warning("%s cannot be fitted to the model's rows, so it was not measured.", formula)
            return
        sums.append(meter.vector(found[0], MAX_NORM, share * step))
        weights = matched(sums, added(sums, rows), total)


def score_for(
    rows: Rows, weights: Floats, total: float, place: int, allowance: Allowance, share: Fraction
) -> tuple[Score, float] | None:
    """The score at the fit to these rows, and the variance that `share` would add to a coefficient,
    over its sampling variance. None if the rows allow no fit."""
    grid, codes = on_grid(rows)
    analysis, numbers = grid.analyses[place], middle_numbers(grid, codes)
    design = Design.of(grid, analysis, codes, numbers)
    if len(design.rows) < 2 or not design.names:
        return None
    survey = np.ones(len(weights)) if grid.weight is None else numbers[grid.names[grid.weight]]
    weights, survey = weights[design.rows] / weights.sum(), survey[design.rows]
    try:
        with np.errstate(all="raise", under="ignore"):
            fitted = regression(
                model_for(analysis, design), design, weights * survey, _RIDGE
            ).fitted
            scores = fitted.scores(design) * survey
            # Every direction gets the same spread, so that all coefficients bear the noise alike.
            spreads, directions = np.linalg.eigh((scores * weights) @ scores.T)
            turn = (directions / np.sqrt(spreads.clip(1e-3 * spreads.mean()))).T
            norm, variance = _best_norm(turn @ scores, weights, total, allowance, share)
            turn *= MAX_NORM / norm
            baseline = fitted.baseline
            if len(baseline):
                # A curve through a few times, evenly spaced in the hazard, and the two ends.
                marks = np.linspace(0, baseline[1, -1], MOST_TIMES - 1)
                times = np.searchsorted(baseline[1], marks).clip(0, baseline.shape[1] - 1)
                baseline = baseline[:, np.union1d(times, baseline.shape[1] - 1)]
                baseline = np.vstack([baseline[:2], *(turn @ b for b in np.split(baseline[2:], 2))])
            coefficients = np.linalg.solve(turn.T, fitted.coefficients)
            fitted = replace(
                fitted, basis=turn @ fitted.basis, coefficients=coefficients, baseline=baseline
            )
            return Score.of(grid, place, design.names, fitted), variance
    except (CortecError, ValueError, FloatingPointError):  # nothing may refuse after the charge
        return None


def _best_norm(
    scores: Floats, weights: Floats, total: float, allowance: Allowance, share: Fraction
) -> tuple[float, float]:
    """The norm at which the noise and what clipping loses are least together, with their sum."""
    lengths = np.linalg.norm(scores, axis=0)
    sizes = lengths if allowance.concentrated else np.abs(scores).sum(axis=0)
    norms = np.geomspace(max(float(weights @ sizes), 1e-3), 1.5 * sizes.max() + 1e-3, 60)
    cut = lengths * (1 - norms[:, None] / np.maximum(sizes, norms[:, None]))
    # However few the rows that are cut, the model is not off by more than half of all they lose.
    error = np.minimum(_DOUBT**2 * (cut**2 @ weights), (cut @ weights / 2) ** 2)
    noise = sum(allowance.deviation(share * step) ** -2 for step in STEPS) ** -1 * norms**2
    variances = noise / total + total * error / len(scores)
    return float(norms[variances.argmin()]), float(variances.min())
