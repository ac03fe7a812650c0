"""The scores whose products are the moments of all pairs, made from released numbers alone."""

import numpy as np

from cortec import limits
from cortec.model.distribution import Distribution
from cortec.model.numeric import Floats
from cortec.privacy.clipping import MAX_NORM
from cortec.release.vectors.moments import ColumnScore, Moments
from cortec.schema.column import Column

# The squared norm at which a row is clipped, over that of a typical row. Less means less noise, and
# the fit clips its own rows alike, but the moments then say less of rows that lie far out.
_CLIPPED_AT = 0.75
_MOST_SCORES = 3  # of one column: each more tells one more value apart, and adds noise to all
_INDICATOR = 0.7  # the size of a value's score beside a number's, whose trend tells more
# In bins, a deviation that is added to each number's own. Without it, the few odd rows of a nearly
# constant column would be clipped to nothing, and with more, that column is lost in the noise.
_LEAST_SPREAD = 0.1


def moments_for(model: Distribution) -> Moments:
    """Centred on the model's histograms, and scaled to be clipped at `MAX_NORM`."""
    layout, declared = model.layout, model.layout.declared
    axes = [axis for axis in layout.over(declared.axes) if axis.size > 1]
    most, found, variance = min(_MOST_SCORES, limits.MAX_SCORES // len(axes)), [], 0.0
    for axis in axes:
        shares = model.table((axis,))
        for score in _scores(declared.columns[axis.column], shares)[:most]:
            found.append((layout.names[axis.column], score))
            variance += float(shares @ score**2)
    unit = MAX_NORM / np.sqrt(_CLIPPED_AT * max(variance, 1))
    # The far bins of a long, thin tail would otherwise pass the largest number that a file holds.
    whole = [np.rint(unit * own).clip(-100 * MAX_NORM, 100 * MAX_NORM) for _, own in found]
    scores = (
        ColumnScore(column=name, values=tuple(map(int, own)))
        for (name, _), own in zip(found, whole, strict=True)
    )
    return Moments(purpose="moments", scores=tuple(scores))


def _scores(column: Column, shares: Floats) -> list[Floats]:
    """The number of the bin, among bins with an order. Then the others, the commonest first."""
    bins, found = np.arange(len(shares)), []
    in_order = 2 if len(bins) == 2 else len(column.values if column.ordered else column.spans)
    if in_order > 1:
        centre = np.average(bins[:in_order], weights=shares[:in_order] + 1e-9)
        trend = np.where(bins < in_order, bins - centre, 0)
        found.append(trend / np.sqrt(shares @ trend**2 + _LEAST_SPREAD**2))
    for own in in_order + np.argsort(-shares[in_order:], kind="stable")[:_MOST_SCORES]:
        # Divided by its whole deviation, a rare value would cost as much noise as a common one.
        deviation = np.sqrt(shares[own] * (1 - shares[own]) + 1e-3)
        found.append(_INDICATOR * ((bins == own) - shares[own]) / np.sqrt(deviation))
    return found
