"""The noise has its stated distribution. Each test has a false-alarm rate of at most 1e-6."""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from scipy import stats

from cortec.privacy import mechanisms
from cortec.privacy import noise as samplers
from cortec.privacy.budget import Budget
from cortec.privacy.costs import Noise
from cortec.release.model import contents
from tests.small import NAMED, release_of, small_codes, small_schema

FALSE_ALARM = 1e-7
DISTRIBUTIONS = ["discrete_laplace", "discrete_gaussian", "exponential", "gumbel"]


def fits(sample, noise):
    """Whether the sample's distribution function stays in the Dvoretzky-Kiefer-Wolfowitz band."""
    support = np.arange(-2_000, 2_001)
    steps = np.abs(support) / noise.scale
    mass = np.exp(-(steps**2) / 2 if noise.concentrated else -steps)
    seen = np.searchsorted(np.sort(sample), support, side="right") / len(sample)
    band = math.sqrt(math.log(2 / FALSE_ALARM) / (2 * len(sample)))
    return np.abs(seen - np.cumsum(mass) / mass.sum()).max() <= band


@pytest.mark.parametrize("distribution", DISTRIBUTIONS[:2])
def test_noise_passes_at_its_scale_and_fails_at_30_percent_more_or_less(distribution):
    noise = mechanisms.calibrate(distribution, Fraction(1, 7), 2)
    counts = np.arange(20_000) % 3 * 1_000
    sample = samplers.noisy_counts(noise, counts) - counts
    assert fits(sample, noise)
    for factor in (0.5, 0.7, 1.3):
        assert not fits(sample, replace(noise, scale=noise.scale * factor))


def test_the_two_halves_of_a_large_table_keep_their_places_and_get_different_noise():
    noise = mechanisms.calibrate("discrete_laplace", Fraction(1, 7), 1)
    counts = (np.arange(4_000) * 10_000).reshape(40, 100).T
    first, second = (samplers.noisy_counts(noise, counts) - counts).reshape(2, -1)
    assert max(np.abs(first).max(), np.abs(second).max()) < 1_000
    # Two independent draws are equal 3.6% of the time, so by Hoeffding this fails under 1e-40.
    assert (first == second).mean() < 0.2


@pytest.mark.parametrize(
    ("distribution", "chance_of_loser"),
    [
        ("exponential", lambda gap: math.exp(-gap) / 2),
        ("gumbel", lambda gap: 1 / (1 + math.exp(gap))),
    ],
)
def test_a_noisy_max_errs_as_often_as_its_scale_says(distribution, chance_of_loser):
    noise, runs = Noise(distribution, 10.0, 1), 14_000
    losses = sum(samplers.noisy_max(noise, np.array([15, 0])) for _ in range(runs))

    def plausible(scale):
        return stats.binomtest(losses, runs, chance_of_loser(15 / scale)).pvalue > FALSE_ALARM

    assert plausible(10.0)
    assert not plausible(7.0)
    assert not plausible(13.0)


@pytest.mark.parametrize("fault", [1.0, 0.5], ids=["honest", "halved"])
def test_the_noise_in_a_release_has_the_scale_that_it_states(fault, monkeypatch):
    honest = samplers.noisy_counts
    monkeypatch.setattr(
        samplers, "noisy_counts", lambda z, c: honest(replace(z, scale=z.scale * fault), c)
    )
    # Nobody is in the last 3,000 bins, so their counts are pure noise.
    columns = {"wide": {"type": "integer", "edges": list(range(3_007))}}
    schema = small_schema(columns=columns, bands=None, target=None, positive=None)
    release = release_of(small_codes(500)[:1], schema, epsilon=0.2, method="paper")
    histogram = contents(release).tables[-1]
    assert fits(histogram.counts[6:], histogram.noise) == (fault == 1.0)


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_calibration_never_costs_more_than_asked_and_wastes_nothing(distribution):
    for numerator in range(1, 60):
        cost, rows = Fraction(numerator, 97), 1 + numerator % 5
        noise = mechanisms.calibrate(distribution, cost, rows)
        by_opendp = Fraction(mechanisms.measurement(noise).map(rows))
        assert cost * (1 - Fraction(1, 10**12)) < min(noise.cost, by_opendp)
        assert max(noise.cost, by_opendp) <= cost


@pytest.mark.parametrize(("epsilon", "delta"), [(0.01, 1e-12), (2, 1e-9), (50, 1e-5)])
def test_rho_lies_between_the_simple_bound_and_a_gaussians_exact_curve(epsilon, delta):
    rho = float(mechanisms.rho_within(Budget.of(epsilon, delta)))
    assert rho + 2 * math.sqrt(rho * math.log(1 / delta)) >= epsilon
    mu = math.sqrt(2 * rho)
    tails = stats.norm.cdf([-epsilon / mu + mu / 2, -epsilon / mu - mu / 2])
    assert tails[0] - math.exp(epsilon) * tails[1] <= delta


def test_no_seed_reaches_the_noise():
    made = set()
    for _ in range(2):
        np.random.seed(0)
        release = release_of(small_codes(500), small_schema(workload=NAMED), method="paper")
        made.add(release.model_dump_json())
    assert len(made) == 2
