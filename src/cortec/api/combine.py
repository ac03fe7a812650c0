"""Rubin's rules: one interval from the same analysis of several plausible tables."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from cortec.analyse.question import check_level
from cortec.errors import CortecError


def combine(estimates: Any, variances: Any, *, level: float = 0.95) -> pd.DataFrame:
    """One interval for each term, from the same analysis of each table of `decode(draws=M)`.

    Both arguments have M entries: numbers, or arrays or series with one number a term. A variance
    is a standard error squared. The frame has `term`, `estimate`, `low`, `high` and
    `standard_error`.
    """
    check_level(level)
    try:
        frames = (a if isinstance(a, pd.DataFrame) else list(a) for a in (estimates, variances))
        found, within = (pd.DataFrame(frame).astype(float) for frame in frames)
    except (TypeError, ValueError):
        raise CortecError("Give numbers: one estimate, or one series of them, a table.") from None
    if found.shape != within.shape or len(found) < 2:
        raise CortecError("Give an estimate and its variance from each of two or more tables.")
    if set(found.columns) == set(within.columns):
        within = within[found.columns]
    q, u = found.to_numpy(), within.to_numpy()
    if not (np.isfinite(q).all() and np.isfinite(u).all() and (u >= 0).all()):
        raise CortecError("Every table needs a finite estimate of each term, and a variance >= 0.")
    if max(np.abs(q).max(initial=0), u.max(initial=0)) > 1e150:
        raise CortecError("These numbers are too large to square. Give them in larger units.")
    # The variance is that within the tables plus that between them, with a t interval.
    between = (1 + 1 / len(q)) * q.var(axis=0, ddof=1)
    variance = u.mean(axis=0) + between
    freedom = (len(q) - 1) / np.maximum(between / np.maximum(variance, 1e-300), 1e-6) ** 2
    centre, error = q.mean(axis=0), np.sqrt(variance)
    reach = stdtrit(freedom, (1 + level) / 2) * error
    ends = {"low": centre - reach, "high": centre + reach}
    return pd.DataFrame(
        {"term": found.columns, "estimate": centre, **ends, "standard_error": error}
    )
