import math

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from cortec.assess.estimate import advantage, permitted_advantage
from cortec.privacy.budget import Budget


def test_the_advantage_agrees_with_scikit_learn_on_tied_scores():
    rng = np.random.default_rng(0)
    members, others = rng.integers(1, 6, 90), rng.integers(0, 5, 70)
    auc = roc_auc_score([1] * 90 + [0] * 70, np.concatenate([members, others]))
    assert advantage(members, others).value == pytest.approx(2 * auc - 1)


@pytest.mark.parametrize("shift", [0, 1])
def test_intervals_hold_the_true_advantage_95_times_in_100(shift):
    rng = np.random.default_rng(0)
    truth = math.erf(shift / 2)
    found = (advantage(rng.normal(shift, 1, 200), rng.normal(0, 1, 200)) for _ in range(1_000))
    held = [abs(one.value - truth) <= one.value - one.interval(-1, 1).low for one in found]
    assert 0.93 < np.mean(held) < 0.975


def test_scores_that_all_tie_still_leave_doubt():
    interval = advantage(np.zeros(100), np.zeros(100)).interval(-1, 1)
    assert interval.low < interval.value == 0 < interval.high


@pytest.mark.parametrize(("epsilon", "delta"), [(2, 0), (0.1, 0), (1, 0.2), (50, 0)])
def test_the_permitted_advantage_is_the_area_under_the_best_private_roc_curve(epsilon, delta):
    alarms = np.linspace(0, 1, 200_001)
    steep, flat = math.exp(epsilon) * alarms + delta, 1 - (1 - delta - alarms) / math.exp(epsilon)
    area = np.trapezoid(np.minimum(np.minimum(steep, flat), 1), alarms)
    assert permitted_advantage(Budget(epsilon, delta)) == pytest.approx(2 * area - 1, abs=1e-4)
