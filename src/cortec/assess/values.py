"""What bins cannot show: means, quantiles, correlations, and whether rows can be told apart."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_score
from threadpoolctl import threadpool_limits

from cortec.assess.sampling import at_most, joined, size
from cortec.schema.numbers import values_of
from cortec.schema.resolve import Layout
from cortec.tables.code.rows import Rows

QUANTILES = (0.1, 0.5, 0.9)
MOST_COMPARED = 5_000  # rows of each side, for the classifier

_FEWEST_COMPARED = 30
_LISTED = 5  # correlations


@dataclass(frozen=True)
class Spread:
    """Of one number. A date is in days since 1970, and a time in seconds."""

    mean: float
    low: float
    """The tenth percentile."""
    median: float
    high: float
    """The ninetieth."""


@dataclass(frozen=True)
class NumberScore:
    column: str
    real: Spread
    synthetic: Spread
    gap: float
    """Between the two means, in the real rows' standard deviations."""


@dataclass(frozen=True)
class Correlation:
    columns: tuple[str, str]
    real: float
    synthetic: float


def number_scores(layout: Layout, real: Rows, made: Rows) -> tuple[NumberScore, ...]:
    """For each number that both tables hold, the furthest off first."""
    found = []
    for (name, ours), (_, theirs) in zip(
        _numbers(layout, real), _numbers(layout, made), strict=True
    ):
        first, second = (own[~np.isnan(own)] for own in (ours, theirs))
        if len(first) and len(second):
            a, b = (
                Spread(float(own.mean()), *np.quantile(own, QUANTILES, method="nearest").tolist())
                for own in (first, second)
            )
            gap = abs(a.mean - b.mean) / (float(first.std()) or 1.0)
            found.append(NumberScore(name, a, b, gap))
    return tuple(sorted(found, key=lambda one: -one.gap))


def _numbers(layout: Layout, rows: Rows) -> Iterator[tuple[str, NDArray[np.float64]]]:
    """Where bins go by kind, each kind is a number of its own."""
    for index in (axis.column for axis in layout.axes if layout.columns[axis.column].spans):
        column, name, own = layout.columns[index], layout.names[index], rows.numbers[index]
        if not column.each:
            yield name, own
        for kind in column.kinds:
            values = values_of(layout, rows.codes, {index: own})[index]
            yield f"{name}: {kind.name}", values[np.isin(rows.codes[index], column.bins_of(kind))]


def correlations(layout: Layout, real: Rows, made: Rows) -> tuple[Correlation, ...]:
    """The largest real correlations, each over the rows that hold both numbers."""
    numeric = [axis.column for axis in layout.axes if layout.columns[axis.column].edges]
    first, second = (_pearson(rows.numbers[numeric]) for rows in (real, made))
    names, pairs = [layout.names[index] for index in numeric], combinations(range(len(numeric)), 2)
    return tuple(
        Correlation((names[a], names[b]), float(first[a, b]), float(second[a, b]))
        for a, b in sorted(pairs, key=lambda pair: -abs(first[pair]))[:_LISTED]
    )


def _pearson(numbers: NDArray[np.float64]) -> NDArray[np.float64]:
    known = 1.0 * ~np.isnan(numbers)
    values = np.nan_to_num(numbers)
    values -= known * (values.sum(axis=1) / np.maximum(known.sum(axis=1), 1))[:, None]
    values /= np.abs(values).max(axis=1, initial=0, keepdims=True) + 1e-300
    rows, totals = np.maximum(known @ known.T, 1), values @ known.T
    spread = np.sqrt(np.maximum(values**2 @ known.T - totals**2 / rows, 0))
    together, apart = values @ values.T - totals * totals.T / rows, spread * spread.T
    return np.asarray(np.where(apart > 1e-9, together / np.maximum(apart, 1e-9), 0).clip(-1, 1))


def told_apart(layout: Layout, rows: Rows, test: Rows, seed: int) -> float | None:
    """The AUC with which gradient boosting tells these rows from held-out ones, in three folds."""
    n, rng = min(size(rows), size(test), MOST_COMPARED), np.random.default_rng(seed)
    if n < _FEWEST_COMPARED:
        return None
    both = joined(at_most(rows, n, rng), at_most(test, n, rng))
    # Special and missing numbers lie under all the others, each on a value of its own.
    low = np.nan_to_num(np.fmin.reduce(both.numbers, axis=1))[:, None]
    coded = low - (np.abs(low) + 1) * (1.0 + both.codes)
    features = np.where(np.isnan(both.numbers), coded, both.numbers)
    model = HistGradientBoostingClassifier(random_state=seed % 2**32)
    columns = features[[axis.column for axis in layout.axes]].T
    # A table may be sorted, and folds taken in its order would then each hold other people.
    folds = StratifiedKFold(3, shuffle=True, random_state=seed % 2**32)
    with threadpool_limits(1):
        aucs = cross_val_score(model, columns, np.repeat([1, 0], n), cv=folds, scoring="roc_auc")
    return float(aucs.mean())
