"""The audit's own false-alarm rate is 1e-6, and so is that of these tests."""

import json
from dataclasses import replace

import joblib
import numpy as np
import pytest

from cortec.assess.audit import lower_bound
from cortec.curator.gate.meter import Meter
from cortec.curator.ledger import Ledger
from cortec.privacy import noise as samplers
from tests.command import cortec

HONEST = samplers.noisy_counts
FAULTS = {
    "a third of the scale": lambda z, c: HONEST(replace(z, scale=z.scale / 3), c),
    "empty cells left exact": lambda z, c: np.where(c == 0, 0, HONEST(z, c)),
}


def test_the_bound_is_close_under_the_epsilon_of_randomised_response():
    rng = np.random.default_rng(0)
    truthful = np.e / (1 + np.e)
    without, with_ = (1.0 * (rng.random(50_000) < p) for p in (1 - truthful, truthful))
    assert 0.9 < lower_bound(without, with_) < 1


def test_a_threshold_that_only_fits_the_pilot_gives_no_bound():
    without, with_ = np.random.default_rng(0).random((2, 5_000))
    with_[:1_000] += 5
    assert lower_bound(without, with_) == 0


def test_an_honest_audit_passes_and_leaves_the_ledger_alone():
    outcome = cortec("audit", "--epsilon", 1, "--runs", 100, "--json")
    assert outcome.status == 0
    assert json.loads(outcome.stdout)["epsilon_lower_bound"] <= 1
    assert not Ledger.default().path.exists()


@pytest.mark.slow
@pytest.mark.parametrize("method", ["linked", "paper"])
@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
def test_a_planted_fault_exceeds_the_claim(fault, method, monkeypatch):
    monkeypatch.setattr(samplers, "noisy_counts", fault)
    outcome = cortec("audit", "--epsilon", 1, "--method", method, "--runs", 2_000, "--json")
    assert json.loads(outcome.stdout)["epsilon_lower_bound"] > 1
    assert outcome.status == 1


def test_a_score_that_parts_the_pilot_by_luck_gives_way_to_one_that_always_does():
    lucky = np.append(np.linspace(0.1, 1, 20), np.full(80, -1.0))
    with_ = np.column_stack([lucky, np.ones(100)])
    assert lower_bound(-with_, with_) > 1


def test_a_delta_excuses_events_that_rare():
    without, with_ = np.zeros((2, 50_000))
    with_[::25] = 1
    assert lower_bound(without, with_, 0.05) == 0 < 2 < lower_bound(without, with_)


@pytest.mark.slow
@pytest.mark.parametrize(("purpose", "delta"), [("link", 0), ("crossing", 1e-6)])
def test_a_round_that_draws_too_little_noise_exceeds_the_claim(purpose, delta, monkeypatch):
    honest = Meter.tables

    def leaking(self, queries):
        with monkeypatch.context() as patch:
            if queries[0].purpose == purpose:
                patch.setattr(samplers, "noisy_counts", lambda _, exact: exact)
            return honest(self, queries)

    monkeypatch.setattr(Meter, "tables", leaking)
    with joblib.parallel_config("sequential"):
        audit = cortec("audit", "--links", "--delta", delta, "--runs", 100, "--json")
    assert json.loads(audit.stdout)["epsilon_lower_bound"] > 1


@pytest.mark.slow
def test_the_default_audit_finds_at_least_half_of_the_claim():
    outcome = cortec("audit", "--epsilon", 1, "--json")
    assert 0.5 < json.loads(outcome.stdout)["epsilon_lower_bound"] <= 1
    assert "Releasing both tables" in outcome.stderr
