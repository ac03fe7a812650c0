import numpy as np
import pytest

from cortec.privacy.costs import Noise
from cortec.release.model import contents
from cortec.release.rate_bound import Intervals
from cortec.release.rates import LevelCounts, reported_classes
from tests.release.samples import category, schema_of
from tests.small import NAMED, release_of, small_codes, small_schema

TRIALS = 20_000
SLACK = 0.008  # over five standard errors of a coverage, so under one false alarm in a million


def laplace(rng, scale, shape):
    stop = -np.expm1(-1 / scale)
    return rng.geometric(stop, shape) - rng.geometric(stop, shape)


@pytest.mark.parametrize("method", ["linked", "paper"])
def test_every_class_is_covered_whichever_way_the_level_was_released(method):
    held = contents(release_of(small_codes(500), small_schema(workload=NAMED), method=method))
    truth, rng = np.array([5_000, 800, 2_200]), np.random.default_rng(0)
    tables = {
        t.purpose: t for t in held.tables if t.purpose.startswith("level") and t.counts.size < 4
    }

    def noisy(purpose, counts):
        return counts + laplace(rng, tables[purpose].noise.scale, (TRIALS, len(counts)))

    if method == "linked":
        counts = noisy("level", truth)
    else:
        positives = noisy("level_positives", truth[1:])
        rest = noisy("level_sizes", truth.sum(keepdims=True)) - positives.sum(1, keepdims=True)
        counts = np.hstack([rest, positives])
    level = LevelCounts((), counts.astype(float), LevelCounts.released(held, ()).draws)
    rates, true = level.rates((0, 1, 2), 0.05), truth / truth.sum()
    covered = ((rates.low <= true) & (true <= rates.high)).mean(axis=0)
    assert (covered > 0.95 - SLACK).all()
    assert (covered < 0.995).all()


def test_the_intervals_of_a_level_hold_all_at_once():
    truth = np.array([[900, 100], [300, 300], [150, 3], [50, 400], [2, 1], [700, 20]])
    true, rng = truth[:, 1:] / truth.sum(axis=1, keepdims=True), np.random.default_rng(1)
    missed = 0
    for _ in range(150):
        counts = truth + laplace(rng, 9.0, truth.shape)
        level = LevelCounts.by_class((), counts.astype(float), Noise("discrete_laplace", 9.0, 1))
        rates = Intervals.of(level, (1,), np.ones(len(truth), dtype=bool), len(truth)).rates
        missed += not ((rates.low <= true) & (true <= rates.high)).all()
    # Six intervals at 95% each would miss some 30 times.
    assert missed <= 12


@pytest.mark.parametrize(
    ("classes", "keys", "expected"),
    [(3, {"positive": "v0"}, (0,)), (3, {}, (0, 1, 2)), (2, {}, (1,)), (1, {}, ())],
)
def test_the_positive_class_is_reported_or_else_all_that_say_something(classes, keys, expected):
    assert reported_classes(schema_of({"y": category(classes)}, target="y", **keys)) == expected
