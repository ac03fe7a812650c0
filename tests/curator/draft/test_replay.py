"""Given the same noisy answers, a neighbour gives the same files, within the stated cost."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import cortec
from cortec.curator.count import frequencies
from cortec.curator.gate import door
from cortec.privacy import noise as samplers
from cortec.privacy.budget import Budget
from cortec.privacy.mechanisms import epsilon_of
from cortec.privacy.threshold import rho_beside_thresholds
from cortec.release.model import as_json
from tests.curator.draft.test_discover import ODD_ROWS, visits

BUDGET = {"epsilon": 8, "delta": 1e-6}


class Tape:
    """Stands between a job and the noise: it records answers, or replays those of `earlier`."""

    def __init__(self, job, earlier=None):
        self.calls = []
        answers = earlier and iter(earlier.calls)

        def through(draw):
            def call(noise, counts):
                answer = next(answers)[2] if answers else draw(noise, counts)
                self.calls.append((noise, counts, answer))
                return answer

            return call

        with pytest.MonkeyPatch.context() as patch:
            for name in ("noisy_counts", "noisy_keys", "noisy_max"):
                patch.setattr(samplers, name, through(getattr(samplers, name)))
            self.result = job()


def replay(job, table, neighbour):
    """Returns the part of the whole rho that the two tables' difference used."""
    first = Tape(lambda: job(table))
    second = Tape(lambda: job(neighbour), first)
    assert first.result == second.result
    rho, used, delta = Fraction(0), Fraction(0), 0.0
    for (price, ours, _), (same, theirs, _) in zip(first.calls, second.calls, strict=True):
        assert price == same
        noise = getattr(price, "noise", price)
        if isinstance(ours, dict):
            change = np.array([ours.get(key, 0) - theirs.get(key, 0) for key in ours | theirs])
            reach = noise.sensitivity
            delta += reach * norm.sf(price.least - reach - 1, scale=noise.scale)
        else:
            change = (ours - theirs).ravel()
        squares = [int(moved) ** 2 for moved in change] or [0]
        moved = max(squares) if noise.distribution == "gumbel" else sum(squares)
        assert moved <= noise.sensitivity**2, "past its sensitivity"
        rho, used = rho + noise.cost, used + noise.cost * moved / noise.sensitivity**2
    assert delta <= BUDGET["delta"] / 2
    assert epsilon_of(rho, Fraction(1, 2 * 10**6)) <= BUDGET["epsilon"], "over the budget"
    return used / rho


def drafting(**settings):
    return lambda table: cortec.init(table, **BUDGET, **settings).text


@pytest.fixture
def running(tmp_path_factory):
    def job(**settings):
        def files(table):
            folder = tmp_path_factory.mktemp("run")
            cortec.run(table, **BUDGET, **settings, output=folder, n=10)
            return [(folder / name).read_text() for name in ("schema.toml", "release.json")]

        return files

    return job


@pytest.mark.parametrize("rows", [ODD_ROWS, ODD_ROWS * 30, [ODD_ROWS[0]] * 3])
def test_a_person_with_any_rows_gives_the_same_schema_within_the_budget(rows):
    job = drafting(person="who", max_rows_per_person=3, target="died")
    assert replay(job, visits(), visits(*rows)) > 0.1


def test_a_person_within_a_declared_limit_stays_within_the_budget():
    assert replay(drafting(max_rows_per_person=3), visits(), visits(*[ODD_ROWS[0]] * 3)) > 0.1


def test_a_person_over_a_limit_that_is_not_enforced_is_caught():
    with pytest.raises(AssertionError, match="past its sensitivity"):
        replay(drafting(max_rows_per_person=3), visits(), visits(*[ODD_ROWS[0]] * 4))


def test_the_rows_that_count_do_not_depend_on_their_order():
    table = visits(*((str(n % 7), f"w{n}", str(n), "0", "", "", "1") for n in range(70)))
    shuffled = table.take(np.random.default_rng(1).permutation(len(table)))
    assert replay(drafting(person="who", max_rows_per_person=2), table, shuffled) == 0


def small(*rows):
    return visits(*rows).select(["who", "ward", "cost"])


def test_a_run_with_no_schema_stays_within_one_budget(running):
    job = running(person="who", max_rows_per_person=2)
    assert replay(job, small(), small(*ODD_ROWS * 2)) > 0.03


@pytest.mark.slow
def test_a_run_with_no_schema_and_its_extension_stay_within_the_stated_whole(tmp_path_factory):
    """The extension adds the rho that takes a run at epsilon 6 to the whole budget."""
    first, whole = Budget.of(6, BUDGET["delta"]), Budget.of(**BUDGET)
    rho = rho_beside_thresholds(whole) - rho_beside_thresholds(first)
    added = float(epsilon_of(rho, whole.delta)) - 1e-9

    def job(table):
        settings = {"person": "who", "max_rows_per_person": 2, "delta": BUDGET["delta"], "n": 10}
        old = cortec.run(table, epsilon=6, output=tmp_path_factory.mktemp("run"), **settings)
        new = cortec.release(table, old.release, epsilon=added, extend=old.release)
        assert new.guarantee.epsilon == pytest.approx(BUDGET["epsilon"])
        assert new.guarantee.delta == BUDGET["delta"]
        assert cortec.verify(new).problems == ()
        return as_json(new)

    assert replay(job, small(), small(*ODD_ROWS * 2)) > 0.03


def test_a_release_that_spends_the_whole_budget_after_discovery_is_caught(running, monkeypatch):
    monkeypatch.setattr(door, "rho_left", lambda _, whole: door.rho_beside_thresholds(whole))
    with pytest.raises(AssertionError, match="over the budget"):
        replay(running(), small().drop_columns("who"), small(ODD_ROWS[0]).drop_columns("who"))


def family(heavy):
    """Weighted people, their visits and each visit's drugs. Person 0 is extreme in all three."""
    keys = np.arange(0 if heavy else 1, 900)
    stays = np.concatenate([np.arange(-40, 0)] * heavy + [keys[keys > 0]])
    drugs = np.repeat(stays, np.where(stays < 0, 30, 2))
    return {
        "people": pd.DataFrame({"id": keys, "old": keys % 2, "w": np.where(keys, 5, 10**6)}),
        "visits": pd.DataFrame({"id": stays.clip(0), "visit_id": stays, "ill": stays % 3}),
        "drugs": pd.DataFrame({"visit_id": drugs, "drug": np.where(drugs < 0, "rare", "usual")}),
    }


def test_a_weighted_person_with_rows_at_three_levels_stays_within_one_budget(running):
    assert replay(running(person="id", weight="w"), family(False), family(True)) > 0.03


def test_rows_that_are_limited_by_parent_and_not_by_person_are_caught(monkeypatch):
    def job(tables):
        related = {name: tables[name] for name in ("visits", "drugs")}
        return drafting(person="id", related=related)(tables["people"])

    monkeypatch.setattr(frequencies.Owners, "of", lambda _, keys: keys)
    with pytest.raises(AssertionError, match="past its sensitivity"):
        replay(job, family(False), family(True))
