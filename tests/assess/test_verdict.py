import numpy as np
import pytest

from cortec.assess.verdict import judge
from cortec.privacy.costs import Noise
from cortec.release.rate_bound import Intervals, judged_cells, tolerance
from cortec.release.rates import LevelCounts
from tests.small import axes_of, small_schema

AXES = axes_of(small_schema(), "role")
SHARES, RATES = np.array([0.4, 0.3, 0.28, 0.02]), np.array([0.05, 0.2, 0.5, 0.9])
FLAT = np.full(4, SHARES @ RATES)


def table(rows, rates=RATES):
    sizes = np.round(rows * SHARES)
    positives = np.round(sizes * rates)
    return np.stack([sizes - positives, positives], axis=1).astype(np.int64)


def level(rates=RATES, scale=1.0):
    noise = Noise("discrete_laplace", scale, 1)
    return LevelCounts.by_class(AXES, table(5_000, rates).astype(float), noise)


def judged(synthetic, holdout, released=None):
    """The last cell has 100 released rows, and so lies under the floor."""
    released = released or level()
    intervals = Intervals.of(released, (1,), judged_cells(released, 150), len(released.counts))
    return judge(released, intervals, tolerance(released, released, intervals), synthetic, holdout)


def test_faithful_rows_pass_and_uninformed_rows_fail():
    assert judged(table(900), table(800)).verdict == "pass"
    assert judged(table(900, FLAT), table(800)).verdict == "fail"


def test_a_cell_under_the_floor_is_not_judged():
    assert judged(table(900, [*RATES[:3], 0]), table(800)).verdict == "pass"


def test_without_noise_the_tolerance_is_half_the_widest_gap_to_the_overall_rate():
    exact = level(scale=1e-9)
    intervals = Intervals.of(exact, (1,), judged_cells(exact, 150), len(exact.counts))
    assert tolerance(exact, exact, intervals) == pytest.approx((0.5 - FLAT[0]) / 2, abs=0.003)


def test_fresh_counts_cannot_move_the_tolerance():
    released = level(scale=20.0)
    cells = judged_cells(released, 150)
    first, second = (
        tolerance(released, fresh, Intervals.of(fresh, (1,), cells, len(cells)))
        for fresh in (level(), level(FLAT))
    )
    assert first == second


@pytest.mark.parametrize(
    ("synthetic", "holdout", "released", "expected"),
    [
        (table(900), None, None, "--holdout"),
        (table(60), table(800), None, "cortec decode -n 200"),
        (table(900) * [[1], [0], [1], [1]], table(800), None, "with no filter"),
        (table(900), table(800, [0.05, 0.2, 0.2, 0.9]), None, "larger hold-out"),
        (table(900), table(800) * [1, 0], None, "hold-out itself fails"),
        (table(900), table(0), None, "where it has 0 rows"),
        (table(900), table(800, FLAT), level(scale=150.0), "fresh estimate"),
    ],
)
def test_there_is_no_verdict_unless_every_condition_holds(synthetic, holdout, released, expected):
    result = judged(synthetic, holdout, released)
    assert result.verdict is None
    assert expected in " ".join(result.reasons)


def test_there_is_no_verdict_where_the_shuffled_hold_out_passes():
    released = level(FLAT)
    intervals = Intervals.of(released, (1,), judged_cells(released, 150), len(released.counts))
    result = judge(released, intervals, 0.2, table(900), table(800, FLAT))
    assert result.verdict is None
    assert "differ too little" in result.reasons[0]


def test_shuffled_rows_never_pass_even_where_luck_brings_them_within_the_tolerance():
    rates = np.array([0.2, 0.25, 0.35, 0.25])
    released, sizes, rng = level(rates), table(100).sum(axis=1), np.random.default_rng(0)
    results = []
    for positives in rng.multivariate_hypergeometric(sizes, 26, size=80):
        shuffled = np.stack([sizes - positives, positives], axis=1)
        results.append(judged(shuffled, table(8_000, rates), released))
    assert not any(result.verdict == "pass" for result in results)
    assert any("by luck" in reason for result in results for reason in result.reasons)
