import numpy as np
import pytest

from cortec.privacy.costs import Noise
from cortec.release.intervals import Draws, exceeds, margin, rate_interval

KINDS = ["discrete_laplace", "discrete_gaussian"]


def distribution(noise):
    """Every value that the noise takes with any weight, and its probability, by definition."""
    values = np.arange(-int(30 * noise.scale) - 2, int(30 * noise.scale) + 3)
    ratio = np.abs(values) / noise.scale
    weights = np.exp(-(ratio**2) / 2 if noise.concentrated else -ratio)
    return values, weights / weights.sum()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("scale", [0.05, 0.4, 1.0, 7.3, 900.0])
def test_the_margin_is_the_least_that_holds_95_percent_of_the_discrete_noise(kind, scale):
    noise = Noise(kind, scale, 1)
    values, chances = distribution(noise)
    held = [chances[np.abs(values) <= margin(noise) - less].sum() for less in (1, 0)]
    assert held[0] < 0.95 <= held[1]
    amounts = np.array([-2.5 * scale, -1.0, 0.0, 0.5, 3 * scale])
    expected = [chances[values > amount].sum() for amount in amounts]
    assert exceeds(noise, amounts) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_the_most_extreme_scales_of_a_release_have_margins(kind):
    assert margin(Noise(kind, 1e-9, 1)) == 0
    assert 1.9e24 < margin(Noise(kind, 1e24, 1)) < 3e24


def coverage(noise, assumed, positives, negatives, *, paper=False):
    """The exact chance that the interval holds the true rate, over all pairs of draws."""
    values, chances = distribution(noise)
    first, second = (side.ravel().astype(float) for side in np.meshgrid(values, values))
    size = positives + negatives + second + (0 if paper else first)
    draws = (Draws(assumed, 1, 1, 0 if paper else 1), Draws(assumed, 1, 0, 1))
    low, high = rate_interval(positives + first, size, draws)
    rate = positives / (positives + negatives)
    return np.outer(chances, chances).ravel()[(low <= rate) & (rate <= high)].sum()


@pytest.mark.parametrize("paper", [False, True])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("counts", [(0, 200), (1, 1), (20, 180), (100, 100), (40, 0)])
def test_a_rate_interval_holds_the_true_rate_95_times_in_100(kind, counts, paper):
    noise = Noise(kind, 2.2, 1)
    assert coverage(noise, noise, *counts, paper=paper) >= 0.95


@pytest.mark.parametrize("kind", KINDS)
def test_a_rate_interval_is_not_much_wider_than_it_must_be(kind):
    assert coverage(Noise(kind, 4.0, 1), Noise(kind, 2.8, 1), 20, 180) < 0.95
