"""The audit's own false-alarm rate is 1e-6, and so is that of these tests."""

import json
import re
from collections import Counter
from dataclasses import replace

import joblib
import numpy as np
import pytest

from cortec.assess import audit as auditing
from cortec.assess.audit import lower_bound, run_audit
from cortec.assess.audit_pairs import discovery, flat, pairs_for, vectors
from cortec.assess.audit_scores import Attacker
from cortec.curator.count import frequencies
from cortec.curator.gate.meter import Meter
from cortec.curator.ledger import Ledger
from cortec.curator.settings import Settings
from cortec.curator.unpaid import measure_views, open_views
from cortec.privacy import noise as samplers
from cortec.privacy.budget import Budget
from cortec.privacy.clipping import Clipping
from cortec.schema.amount import Amount
from cortec.schema.model import Schema
from tests.command import cortec
from tests.seeded import seeded_noise

HONEST = samplers.noisy_counts
FAULTS = {
    "a third of the scale": lambda z, c: HONEST(replace(z, scale=z.scale / 3), c),
    "empty cells left exact": lambda z, c: np.where(c == 0, 0, HONEST(z, c)),
}


def each_pair(outcome):
    """By its name, the bound that each pair gave, and its number of runs as printed."""
    lines = re.findall(r"The (\w+) pair .* of ([\d.]+), from ([\d,]+) releases", outcome.stderr)
    return {name: (float(bound), runs) for name, bound, runs in lines}


def test_the_bound_is_close_under_the_epsilon_of_randomised_response():
    rng = np.random.default_rng(0)
    truthful = np.e / (1 + np.e)
    without, with_ = (1.0 * (rng.random(50_000) < p) for p in (1 - truthful, truthful))
    assert 0.9 < lower_bound(without, with_) < 1


def test_a_threshold_that_only_fits_the_pilot_gives_no_bound():
    without, with_ = np.random.default_rng(0).random((2, 5_000))
    with_[:1_000] += 5
    assert lower_bound(without, with_) == 0


def test_a_threshold_keeps_clear_of_the_pilots_lowest_score():
    with_ = np.append(np.full(20, 1_000.0), np.full(80, 999.0))
    assert lower_bound(-with_, with_) > 1


def test_an_honest_audit_passes_and_leaves_the_ledger_alone():
    outcome = cortec("audit", "--method", "paper", "--runs", 100, "--json")
    result = json.loads(outcome.stdout)
    assert outcome.status == 0
    assert each_pair(outcome) == {"flat": (round(result["epsilon_lower_bound"], 3), "100")}
    assert not Ledger.default().path.exists()


@pytest.mark.parametrize("pair", pairs_for("linked"), ids=lambda pair: pair.name)
def test_each_pairs_person_moves_every_table_by_its_whole_sensitivity(pair):
    schema, (smaller, larger) = Schema.from_dict(pair.schema), pair.sides()
    with open_views(smaller, schema) as without, open_views(larger, schema) as with_:
        with seeded_noise():  # with some noise, the first guess leaves their score unclipped
            release = measure_views(with_, schema, Settings(Budget.of(1)))
        truths = list(Attacker(schema, (without, with_)).truths(release))
    for table, (a, b) in truths:
        # A clipped score loses up to 1 in each entry, by being made whole.
        lost = (
            len(table.sums) if table.kind == "vector" and table.function.purpose == "score" else 0
        )
        assert table.sensitivity - lost <= np.abs(b - a).sum() <= table.sensitivity
    assert any(table.amount for table, _ in truths) == (pair.name not in ("flat", "vectors"))
    assert any(table.kind == "vector" for table, _ in truths) == (pair.name != "flat")


@pytest.fixture
def only_related_leaks(monkeypatch):
    """Scores without releases. Gives how many runs each pair was asked for."""
    asked = Counter()

    def scores(pair, settings, runs):
        asked[pair.name] += runs
        return np.array([np.zeros((runs, 1)), np.full((runs, 1), pair.name == "related")])

    monkeypatch.setattr(auditing, "scores", scores)
    with joblib.parallel_config("sequential"):
        yield asked


@pytest.mark.parametrize("flags", [(), ("--links",), ("--runs", 1_234)])
def test_the_terminal_gives_each_pairs_bound_and_its_true_runs(flags, only_related_leaks):
    outcome = cortec("audit", *flags)
    assert {name: (bound > 1, runs) for name, (bound, runs) in each_pair(outcome).items()} == {
        name: (name == "related", f"{only_related_leaks[name]:,}")
        for name in ("flat", "weighted", "related", "nested", "vectors")
    }
    assert outcome.status == 1


@pytest.mark.usefixtures("only_related_leaks")
def test_the_pairs_share_the_chance_of_a_false_alarm():
    result = json.loads(cortec("audit", "--runs", 100, "--json").stdout)
    # Five pairs have two rates each. All 80 scored runs are hits, and none is a false positive.
    rate = ((1 - result["confidence"]) / 10) ** (1 / 80)
    assert result["epsilon_lower_bound"] == pytest.approx(np.log(rate / (1 - rate)))


@pytest.mark.slow
@pytest.mark.parametrize("method", ["linked", "paper"])
@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
def test_a_planted_fault_exceeds_the_claim(fault, method, monkeypatch):
    monkeypatch.setattr(samplers, "noisy_counts", fault)
    assert not run_audit(Settings(Budget.of(1), method), 2_000, [flat()]).passed


@pytest.mark.slow
def test_each_pair_with_amounts_catches_a_reach_of_one(monkeypatch):
    """The person stands out by hundreds of scales. At this epsilon, 45 hits of 80 are enough."""
    monkeypatch.setattr(Amount, "reach", lambda *_: 1)
    outcome = cortec("audit", "--epsilon", 0.5, "--runs", 100, "--json")
    bounds = {name: bound for name, (bound, _) in each_pair(outcome).items()}
    assert bounds["flat"] <= 0.5 < min(bounds["weighted"], bounds["related"], bounds["nested"])
    assert outcome.status == 1


@pytest.mark.slow
def test_the_discovery_pair_catches_a_person_whose_rows_all_count(monkeypatch):
    settings = Settings(Budget.of(1, 1e-6))
    assert run_audit(settings, 1_000, [discovery()]).passed
    monkeypatch.setattr(frequencies, "first_rows", lambda rows, _: [np.arange(len(rows.people))])
    assert not run_audit(settings, 1_000, [discovery()]).passed


def test_a_score_that_parts_the_pilot_by_luck_gives_way_to_one_that_always_does():
    lucky = np.append(np.linspace(0.1, 1, 20), np.full(80, -1.0))
    with_ = np.column_stack([lucky, np.ones(100)])
    assert lower_bound(-with_, with_) > 1


def test_a_delta_excuses_events_that_rare():
    without, with_ = np.zeros((2, 50_000))
    with_[::25] = 1
    assert lower_bound(without, with_, 0.05) == 0 < 2 < lower_bound(without, with_)


@pytest.mark.slow
@pytest.mark.parametrize(("purpose", "delta"), [("link", 0), ("detail", 1e-6)])
def test_a_round_that_draws_too_little_noise_exceeds_the_claim(purpose, delta, monkeypatch):
    honest = Meter.tables

    def leaking(self, queries):
        with monkeypatch.context() as patch:
            if queries[0].purpose == purpose:
                patch.setattr(samplers, "noisy_counts", lambda _, exact: exact)
            return honest(self, queries)

    monkeypatch.setattr(Meter, "tables", leaking)
    with joblib.parallel_config("sequential"):
        with_links, *_ = pairs_for("linked", links=True)
        assert not run_audit(Settings(Budget.of(1, delta)), 100, [with_links]).passed


@pytest.mark.slow
def test_the_default_audit_finds_at_least_half_of_the_claim():
    outcome = cortec("audit", "--epsilon", 1, "--json")
    result = json.loads(outcome.stdout)
    assert 0.5 < result["epsilon_lower_bound"] <= 1
    assert set(each_pair(outcome)) == {"flat", "weighted", "related", "nested", "vectors"}
    assert "Releasing both tables" in outcome.stderr


@pytest.mark.slow
@pytest.mark.parametrize("clipping", [True, False])
def test_a_vector_sum_that_is_not_clipped_exceeds_the_claim(clipping, monkeypatch):
    """The norm is set so low that the person's score is far longer."""
    monkeypatch.setattr("cortec.curator.methods.analyses._best_norm", lambda *_: (0.1, 1.0))
    if not clipping:
        monkeypatch.setattr(Clipping, "clipped", lambda _, rows: rows.astype(np.int64))
    with joblib.parallel_config("sequential"):
        assert run_audit(Settings(Budget.of(1)), 100, [vectors()]).passed == clipping
