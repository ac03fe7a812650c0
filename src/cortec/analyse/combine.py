"""Rubin's rules: one interval from the same analysis of several plausible tables."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from cortec.errors import CortecError


def combined(estimates: Any, variances: Any) -> pd.DataFrame:
    try:
        found, within = (
            pd.DataFrame(list(own) if not isinstance(own, pd.DataFrame) else own).astype(float)
            for own in (estimates, variances)
        )
    except (TypeError, ValueError):
        raise CortecError("Give numbers: one estimate, or one series of them, a table.") from None
    if found.shape != within.shape or len(found) < 2:
        raise CortecError("Give an estimate and its variance from each of two or more tables.")
    if set(found.columns) == set(within.columns):
        within = within[found.columns]
    q, u = found.to_numpy(), within.to_numpy()
    if not (np.isfinite(q).all() and np.isfinite(u).all() and (u >= 0).all()):
        raise CortecError("Every table needs a finite estimate of each term, and a variance >= 0.")
    between = (1 + 1 / len(q)) * q.var(axis=0, ddof=1)
    variance = u.mean(axis=0) + between
    freedom = (len(q) - 1) / np.maximum(between / np.maximum(variance, 1e-300), 1e-6) ** 2
    centre, reach = q.mean(axis=0), stdtrit(freedom, 0.975) * np.sqrt(variance)
    return pd.DataFrame(
        {"term": found.columns, "estimate": centre, "low": centre - reach, "high": centre + reach}
    )
