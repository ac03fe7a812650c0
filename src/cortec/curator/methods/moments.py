"""Coding each column as a few numeric *scores*, whose pairwise products are the moments.

The coding reads only released counts.
"""

import numpy as np

from cortec import limits
from cortec.model.distribution import Distribution
from cortec.model.numeric import Floats
from cortec.privacy.clipping import MAX_NORM
from cortec.release.vectors.moments import ColumnScore, Moments
from cortec.schema.column import Column

# The squared clipping norm, over a typical row's. A smaller value needs less noise. The fit clips
# its own rows alike, so there is no bias, but the moments then say less about outlying rows.
_CLIPPED_AT = 0.75
_MOST_SCORES = 3  # per column: each extra score tells one more value apart, but adds noise to all
_INDICATOR = 0.7  # the scale of a category's indicator, against 1 for a more informative trend
# Added to each number's standard deviation before standardising, in bins. Without it, the few
# unusual rows of a nearly constant column would be clipped to nothing. With more, the column is
# lost in noise.
_LEAST_SPREAD = 0.1


def moments_for(model: Distribution) -> Moments:
    """Scores that are centred on the model's histograms, and scaled for clipping at `MAX_NORM`."""
    layout, declared = model.layout, model.layout.declared
    axes = [axis for axis in layout.over(declared.axes) if axis.size > 1]
    most, named, variance = min(_MOST_SCORES, limits.MAX_SCORES // len(axes)), [], 0.0
    for axis in axes:
        shares = model.table((axis,))
        for score in _scores(declared.columns[axis.column], shares)[:most]:
            named.append((layout.names[axis.column], score))
            variance += float(shares @ score**2)
    unit = MAX_NORM / np.sqrt(_CLIPPED_AT * max(variance, 1))
    # Without this clip, the far bins of a long, thin tail could exceed what a file may hold.
    whole = [np.rint(unit * values).clip(-100 * MAX_NORM, 100 * MAX_NORM) for _, values in named]
    scores = (
        ColumnScore(column=name, values=tuple(map(int, values)))
        for (name, _), values in zip(named, whole, strict=True)
    )
    return Moments(purpose="moments", scores=tuple(scores))


def _scores(column: Column, shares: Floats) -> list[Floats]:
    """A standardised bin number for ordered bins, then indicators of the commonest other bins."""
    bins, scores = np.arange(len(shares)), []
    in_order = 2 if len(bins) == 2 else len(column.values if column.ordered else column.spans)
    if in_order > 1:
        centre = np.average(bins[:in_order], weights=shares[:in_order] + 1e-9)
        trend = np.where(bins < in_order, bins - centre, 0)
        scores.append(trend / np.sqrt(shares @ trend**2 + _LEAST_SPREAD**2))
    for bin_ in in_order + np.argsort(-shares[in_order:], kind="stable")[:_MOST_SCORES]:
        # Divide by only the root of the standard deviation. Fully standardised, a rare value would
        # cost as much noise as a common one.
        deviation = np.sqrt(shares[bin_] * (1 - shares[bin_]) + 1e-3)
        scores.append(_INDICATOR * ((bins == bin_) - shares[bin_]) / np.sqrt(deviation))
    return scores
