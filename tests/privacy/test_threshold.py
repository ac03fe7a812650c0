import math
from fractions import Fraction

import pytest
from scipy.stats import binom

from cortec.privacy.budget import Budget
from cortec.privacy.noise import noisy_keys
from cortec.privacy.threshold import Threshold, calibrate_threshold

TRIALS = 12_000
FALSE_ALARM = 1e-7


def times_out(threshold, count):
    """How many of TRIALS keys with this count come out. Each has noise of its own."""
    return len(noisy_keys(threshold, dict.fromkeys(map(str, range(TRIALS)), count)))


@pytest.mark.parametrize("rows", [1, 3])
def test_a_key_of_one_person_comes_out_no_more_often_than_delta(rows):
    budget = Budget(Fraction(rows), Fraction(4 * rows, 100))
    threshold = calibrate_threshold(budget, rows)
    assert times_out(threshold, rows) <= binom.isf(FALSE_ALARM, TRIALS, 0.04)


def test_the_simulation_catches_the_threshold_that_the_bare_map_would_accept():
    right = calibrate_threshold(Budget(Fraction(1), Fraction(4, 100)), 1)
    assert right.least == 4
    assert times_out(Threshold(right.noise, 3), 1) > binom.isf(FALSE_ALARM, TRIALS, 0.04)


def test_the_stated_delta_is_the_rate_at_which_keys_come_out():
    threshold = calibrate_threshold(Budget(Fraction(1, 2), Fraction(1, 5)), 1)
    low, high = binom.interval(1 - FALSE_ALARM, TRIALS, threshold.delta)
    assert low <= times_out(threshold, 1) <= high


@pytest.mark.parametrize("rows", [1, 2, 100, 1_000_000])
@pytest.mark.parametrize("epsilon", [Fraction(1, 10**9), Fraction(1, 45), Fraction(10**6)])
@pytest.mark.parametrize("delta", [Fraction(1, 10**3), Fraction(2, 10**15)])
def test_the_price_covers_a_whole_person(rows, epsilon, delta):
    if rows / epsilon > 1e12:
        epsilon *= 1000
    delta *= rows if delta < 1e-9 else 1
    threshold = calibrate_threshold(Budget(epsilon, delta), rows)
    scale = threshold.noise.scale
    assert rows / Fraction(scale) <= epsilon
    q = math.exp(-1 / scale)
    assert rows * math.exp(-(threshold.least - rows) / scale) / (1 + q) <= delta


def test_a_delta_that_opendp_cannot_price_is_refused():
    with pytest.raises(ValueError, match="so small a delta"):
        calibrate_threshold(Budget(Fraction(1), Fraction(1, 10**20)), 1)


def test_keys_come_out_whole_and_sorted_whatever_their_order_in_the_table():
    threshold = calibrate_threshold(Budget(Fraction(1000), Fraction(1, 10**9)), 1)
    counts = {"z": 9, "a\0c": 7, "a\0b": 5, "alone": 1}
    assert list(noisy_keys(threshold, counts).items()) == [("a\0b", 5), ("a\0c", 7), ("z", 9)]
    assert noisy_keys(threshold, {}) == {}


def test_a_key_that_nobody_holds_never_comes_out():
    threshold = calibrate_threshold(Budget(Fraction(1, 10), Fraction(1, 2)), 1)
    assert times_out(threshold, 0) == 0
