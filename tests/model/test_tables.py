"""Counting a model's rows into many tables at once."""

from itertools import combinations

import numpy as np
import pytest

from cortec.model.rows.tables import Tables
from cortec.schema.axis import Axis, cell_count
from cortec.schema.cells import row_cells

AXES = [
    Axis(c, tuple(range(n)), ("",) * n, str(c)) for c, n in enumerate((2, 7, 30, 3, 5, 4, 1, 2))
]


@pytest.mark.parametrize("rows", [3, 30_000], ids=["one thread", "two threads"])
def test_tables_that_are_summed_from_finer_ones_agree_with_counting_each_alone(rows):
    rng = np.random.default_rng(0)
    codes = np.array([rng.integers(axis.size, size=rows) for axis in AXES], np.uint16)
    weights, scopes = rng.random(rows), [()]
    for triple in combinations(AXES, 3):
        scopes += [triple[:1], triple[:2], triple]
    alone = [np.bincount(row_cells(codes, axes), weights, cell_count(axes)) for axes in scopes]
    np.testing.assert_allclose(Tables(scopes).count(codes, weights), np.concatenate(alone))
