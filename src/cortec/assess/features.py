"""Rows as a matrix for scikit-learn: categories one-hot, numbers raw, all standardised."""

import math

import numpy as np
from numpy.typing import NDArray

from cortec.schema.axis import Axes
from cortec.schema.resolve import Layout
from cortec.tables.code.rows import Rows

Features = NDArray[np.float32]

MOST_INDICATORS = 500  # one-hot features, the commonest values first: 2 kB a row


class Encoder:
    """Learns its scales and indicators from `rows` alone, and then encodes any rows alike."""

    def __init__(self, layout: Layout, axes: Axes, rows: Rows) -> None:
        self._layout = layout
        self._scales: list[tuple[int, float, float]] = []
        held: list[tuple[int, int, int]] = []
        for index in (axis.column for axis in axes):
            column = layout.columns[index]
            counts = np.bincount(rows.codes[index].astype(np.intp), minlength=column.size)
            # Bins past the spans are categories, or the missing values of a number.
            held += [(-counts[b], index, b) for b in range(len(column.spans), column.size)]
            if column.spans:
                known = self._numbers(rows, index)
                known = known[~np.isnan(known)]
                mean, spread = (known.mean(), known.std()) if len(known) else (0.0, 1.0)
                self._scales.append((index, float(mean), float(spread) or 1.0))
        commonest = sorted(held)[:MOST_INDICATORS]
        total = rows.codes.shape[1]
        self._indicators = sorted((i, b, -count / total) for count, i, b in commonest if count)

    def __call__(self, rows: Rows) -> Features:
        width = len(self._scales) + len(self._indicators)
        features = np.empty((width, rows.codes.shape[1]), np.float32)
        for place, (index, mean, spread) in enumerate(self._scales):
            features[place] = np.nan_to_num((self._numbers(rows, index) - mean) / spread)
        for place, (index, bin_, share) in enumerate(self._indicators, len(self._scales)):
            spread = math.sqrt(share * (1 - share)) or 1.0
            features[place] = ((rows.codes[index] == bin_) - share) / spread
        return features.T

    def _numbers(self, rows: Rows, index: int) -> NDArray[np.float64]:
        cuts = self._layout.columns[index].cuts
        return np.asarray(np.clip(rows.numbers[index], cuts[0], cuts[-1]))
