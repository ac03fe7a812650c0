"""What links add to a column's own counts, and values inside bins. All noise here is seeded."""

import numpy as np
import pytest

from cortec.model.denoise.merge import summed_like
from cortec.model.fit import fit
from cortec.release.measurement import Measured, Measurement
from cortec.schema.model import Schema, layout

BINS, ROWS = 10, 5_000
NUMBER = {"type": "integer", "edges": list(range(0, 1001, 100))}
TWO = {"type": "category", "values": ["no", "yes"]}


def layout_of(**columns):
    keys = {"name": "t", "target": "y", "privacy": {"max_rows_per_person": 1}}
    return layout(Schema.from_dict(keys | {"columns": columns | {"y": TWO}}))


def seen(axes, counts, scale, rng):
    noise = rng.laplace(0, scale, counts.shape)
    return Measurement(axes, (counts + noise).ravel(), np.full(counts.size, 2 * scale**2))


PAIR = layout_of(a=NUMBER, b=NUMBER)
A, B, Y = PAIR.axes
SPREAD = np.random.default_rng(0).dirichlet(np.full(BINS, 4))


def test_a_guided_sum_is_quieter_and_takes_no_size_from_its_guide():
    truth, rng = np.diag(ROWS * SPREAD), np.random.default_rng(0)
    tables = [seen((A, B), truth, 15, rng) for _ in range(400)]
    found = [summed_like(truth / 2, table, (A,)) for table in tables]
    sums, variances = [one.counts for one in found], [one.variance for one in found]
    assert np.mean(sums, axis=0) == pytest.approx(ROWS * SPREAD, abs=5)
    assert np.var(sums, axis=0) == pytest.approx(variances[0], rel=0.4)
    assert (variances[0] < tables[0].summed((A,)).variance / 5).all()


def test_a_wrong_guide_does_no_harm_where_there_is_no_noise():
    table = seen((A, B), np.diag(ROWS * SPREAD), 0.01, np.random.default_rng(0))
    found = summed_like(np.ones((BINS, BINS)) + 99 * np.eye(BINS)[::-1], table, (A,))
    assert found.counts == pytest.approx(ROWS * SPREAD, abs=0.5)


def test_the_sides_of_a_trend_are_not_emptied():
    band = np.eye(BINS) + 0.1 * (np.eye(BINS, k=1) + np.eye(BINS, k=-1))
    band[: BINS // 2] = np.eye(BINS)[: BINS // 2] + 1  # so that the columns are plainly not nested
    band, rng = ROWS * band / band.sum(axis=1, keepdims=True) / BINS, np.random.default_rng(0)
    margins = ((A, band.sum(axis=1)), (B, band.sum(axis=0)))
    tables = [seen((axis, Y), np.outer(own, [0.5, 0.5]), 1, rng) for axis, own in margins]
    found = fit(Measured(PAIR, [*tables, seen((A, B), band, 12, rng)], laplace=True)).table((A, B))
    beside = (1 - found.diagonal() / found.sum(axis=1))[BINS // 2 : -1]
    assert beside.min() > 0.03


def test_classes_do_not_differ_inside_a_bin_by_chance():
    rng = np.random.default_rng(0)
    tables = [seen((axis, Y), np.full((BINS, 2), 250.0), 0.01, rng) for axis in (A, B)]
    model = fit(Measured(PAIR, tables, laplace=True))
    codes = model.sample(1_000, rng)
    inside = model.with_values(codes, rng).ticks[0] % 100
    # The last bin is left out, as it is one value wider.
    means = [inside[(codes[0] == b) & (codes[2] == y)].mean() for b, y in np.ndindex(BINS - 1, 2)]
    # Free draws would scatter these means by four.
    assert np.abs(np.array(means) - 49.5).max() < 1
