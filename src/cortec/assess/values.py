"""What bins cannot show: the means, quantiles and correlations of numbers."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from cortec.model.numeric import Floats
from cortec.schema.column import Kind
from cortec.schema.numbers import values_of
from cortec.schema.resolve import Layout
from cortec.tables.code.rows import Rows

QUANTILES = (0.1, 0.5, 0.9)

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
    for name, (index, kind) in numbers_of(layout).items():
        first, second = (_values(layout, rows, index, kind) for rows in (real, made))
        if len(first) and len(second):
            a, b = (
                Spread(float(own.mean()), *np.quantile(own, QUANTILES, method="nearest").tolist())
                for own in (first, second)
            )
            gap = abs(a.mean - b.mean) / (float(first.std()) or 1.0)
            found.append(NumberScore(name, a, b, gap))
    return tuple(sorted(found, key=lambda one: -one.gap))


def numbers_of(layout: Layout) -> dict[str, tuple[int, Kind | None]]:
    """Each number's column, by the number's name. A column with `each` holds one for each kind."""
    return {
        f"{layout.names[index]}: {kind.name}" if kind else layout.names[index]: (index, kind)
        for index in (axis.column for axis in layout.axes if layout.columns[axis.column].spans)
        for kind in layout.columns[index].kinds or (None,)
    }


def _values(layout: Layout, rows: Rows, index: int, kind: Kind | None) -> Floats:
    values = rows.numbers[index]
    if kind:
        of_kind = np.isin(rows.codes[index], layout.columns[index].bins_of(kind))
        values = values_of(layout, rows.codes, {index: values})[index][of_kind]
    return np.asarray(values[~np.isnan(values)])


def correlations(layout: Layout, real: Rows, made: Rows) -> tuple[Correlation, ...]:
    """The largest real correlations, each over the rows that hold both numbers."""
    numeric = [axis.column for axis in layout.axes if layout.columns[axis.column].edges]
    first, second = (
        np.nan_to_num(pd.DataFrame(rows.numbers[numeric].T).corr()) for rows in (real, made)
    )
    names, pairs = [layout.names[index] for index in numeric], combinations(range(len(numeric)), 2)
    return tuple(
        Correlation((names[a], names[b]), float(first[a, b]), float(second[a, b]))
        for a, b in sorted(pairs, key=lambda pair: -abs(first[pair]))[:_LISTED]
    )
