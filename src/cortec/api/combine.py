"""`cortec.combine`."""

from typing import Any

import pandas

from cortec.analyse.combine import combined


def combine(estimates: Any, variances: Any) -> pandas.DataFrame:
    """One 95% interval for each term, from the same analysis of each table of `decode(draws=M)`.

    Both arguments have M entries: numbers, or arrays or series with one number a term. A variance
    is a standard error squared. The frame has `term`, `estimate`, `low` and `high`.
    """
    return combined(estimates, variances)
