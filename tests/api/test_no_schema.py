"""A run that discovers its schema. The noise is seeded."""

import json
import tomllib

import numpy as np
import pandas as pd
import pytest

import cortec
from cortec.curator.ledger import Ledger, Payer
from cortec.curator.purchase import Purchase
from cortec.errors import CortecError
from tests.command import cortec as command
from tests.seeded import seeded_noise

BUDGET = {"epsilon": 3, "delta": 1e-9}
ROWS = 3_000


@pytest.fixture(autouse=True)
def _seeded():
    with seeded_noise():
        yield


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def loans(rng):
    return pd.DataFrame(
        {
            "note": [f"note {n}" for n in range(ROWS)],
            "term": rng.choice([36, 60], ROWS),
            "income": rng.lognormal(11, 0.6, ROWS).astype(int),
            "late": rng.choice(["no", "yes"], ROWS, p=[0.93, 0.07]),
        }
    )


def spent():
    [account] = Ledger.default().accounts()
    return account.epsilon, account.delta


def test_one_call_on_a_frame_gives_rows_like_the_real_ones(loans, tmp_path):
    done = cortec.run(loans, **BUDGET, target="late", output=tmp_path)
    rows = cortec.decode(done.release, seed=0)
    assert rows.notna().all().all()
    assert (set(rows.term), set(rows.late)) == ({36, 60}, {"no", "yes"})
    assert (rows.term.dtype.kind, rows.income.dtype.kind) == ("i", "i")
    assert rows.income.mean() == pytest.approx(loans.income.mean(), rel=0.04)
    assert rows.income.value_counts(normalize=True).max() < 0.02
    checked = cortec.verify(done.release)
    assert (checked.valid, checked.epsilon, checked.delta) == (True, pytest.approx(3), 1e-9)
    assert spent() == (3, 1e-9)


def test_the_command_says_what_it_left_out_and_is_free_the_second_time(loans, tmp_path):
    loans.to_csv(data := tmp_path / "loans.csv", index=False)
    words = ("run", data, "--epsilon", 3, "--delta", 1e-9, "-o", tmp_path / "out")
    first = command(*words)
    assert 'schema.toml: "note"' in first.stderr
    assert "only declared" in first.stderr
    assert "reused" in command(*words).stdout
    assert "not discovered with this --target" in command(*words, "--target", "late").stderr
    (tmp_path / "out" / "release.json").unlink()
    assert "no release left" in command(*words).stderr
    assert spent() == (3, 1e-9)


def test_a_run_that_stops_after_discovery_goes_on_with_no_new_spend(loans, tmp_path, monkeypatch):
    def full(*_):
        raise CortecError("The disk is full. No budget was spent.")

    with monkeypatch.context() as patch:
        patch.setattr(
            Purchase,
            "_buy",
            lambda own, *more, buy=Purchase._buy: (full if own.prepaid else buy)(own, *more),
        )
        with pytest.raises(CortecError, match=r"full\.\nDiscovery is done"):
            cortec.run(loans[["term"]], **BUDGET, output=tmp_path)
    schema = tmp_path / "schema.toml"
    schema.write_text(schema.read_text().replace("# budget = 3.0", "budget = 3.5"))
    assert cortec.verify(cortec.run(loans[["term"]], **BUDGET, output=tmp_path).release)
    assert Ledger.default().accounts()[0].budget == 3.5
    assert spent() == (3, 1e-9)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"delta": 0}, "or else a --delta"),
        ({"method": "paper"}, "takes method linked"),
        ({"weight": "note"}, "must be a number from 0 up"),
        ({"related": {"more": pd.DataFrame({"a": [1]})}}, "needs --person"),
        ({"related": {"more": pd.DataFrame({"a": [1]})}, "person": "note"}, 'no column "note"'),
        ({"schema": {}, "target": "late"}, "for a run with no schema"),
        ({"epsilon": 3.5}, "would pass its budget"),
    ],
)
def test_a_mistake_spends_nothing(loans, tmp_path, settings, message):
    Ledger.default().set_caps(Payer("table", budget=3))
    with pytest.raises(CortecError, match=message):
        cortec.run(loans, **BUDGET | settings, output=tmp_path / "out")
    assert spent() == (0, 0)
    assert not (tmp_path / "out").exists()


def test_a_key_of_two_people_stops_discovery_before_the_charge(tmp_path):
    tables = {
        "people": pd.DataFrame({"id": [1, 2], "old": 0}),
        "visits": pd.DataFrame({"id": [1, 2], "visit_id": 7, "ill": 0}),
        "drugs": pd.DataFrame({"visit_id": [7], "drug": "a"}),
    }
    with pytest.raises(CortecError, match="belongs to several people"):
        cortec.run(tables, **BUDGET, person="id", output=tmp_path)
    assert Ledger.default().accounts() == ()


def test_a_largest_weight_and_a_limit_on_rows_are_discovered(rng):
    people = pd.DataFrame({"id": range(ROWS), "old": 0, "w": rng.uniform(100, 500, ROWS)})
    visits = pd.DataFrame({"id": np.repeat(people.id, rng.integers(1, 7, ROWS)), "ill": "no"})
    schema = cortec.init(people, person="id", weight="w", related={"v": visits}, **BUDGET).schema
    assert 450 <= schema.weight.max <= 600
    assert schema.tables["v"].max_rows_per_person == 6


def test_noise_does_not_push_a_discovered_limit_far_past_the_rows(rng):
    people = pd.DataFrame({"id": range(ROWS), "old": 0})
    visits = pd.DataFrame({"id": np.repeat(people.id, rng.geometric(0.45, ROWS)), "ill": "no"})
    settings = {"person": "id", "related": {"v": visits}, "epsilon": 0.4, "delta": 1e-9}
    drafts = (cortec.init(people, name=f"try{n}", **settings) for n in range(8))
    limits = [draft.schema.tables["v"].max_rows_per_person for draft in drafts]
    assert 5 <= min(limits) <= max(limits) <= 12  # the 99th percentile is 8


def test_later_spends_and_edits_are_priced_with_the_discovery(loans, tmp_path):
    table = loans[["term"]]
    path = cortec.run(table, **BUDGET, output=tmp_path).release
    more = cortec.release(table, path, epsilon=1, extend=path)
    assert 3 < cortec.verify(more).epsilon == pytest.approx(more.guarantee.epsilon)
    assert (cortec.verify(more).valid, more.guarantee.delta) == (True, 1e-9)
    fresh = cortec.release(table, tmp_path / "schema.toml", **BUDGET).guarantee
    assert (fresh.epsilon, fresh.delta, fresh.discovery_rho) == (4.8, 2e-9, None)
    assert spent() == (7, pytest.approx(3e-9))
    stored = json.loads(path.read_text())
    for edit in (
        {"discovery_rho": 1e-6},
        {"discovery_rho": None},
        {"epsilon": 2.9},
    ):
        edited = stored | {"guarantee": stored["guarantee"] | edit}
        (tmp_path / "edited.json").write_text(json.dumps(edited))
        assert not cortec.verify(tmp_path / "edited.json")


def test_stray_and_placeholder_dates_do_not_stop_a_run(rng, tmp_path):
    days = (np.datetime64("2020-01-01") + rng.integers(0, 731, ROWS)).astype(str)
    table = pd.DataFrame({"seen": ["01/02/2020", *days, *["0001-01-01"] * 600]})
    seen = pd.read_csv(
        cortec.run(table, **BUDGET, output=tmp_path).synthetic, skip_blank_lines=False
    ).seen
    assert seen.isna().mean() == pytest.approx(1 / 6, abs=0.02)
    assert seen.dropna().between("2020", "2022").mean() > 0.97


def test_a_discovered_column_needs_the_origin_that_states_its_cost(loans):
    keys = tomllib.loads(cortec.init(loans, only=["late"], **BUDGET).text)
    del keys["origin"]
    with pytest.raises(CortecError, match="must state what that cost"):
        cortec.Schema.from_dict(keys)


def test_a_bad_weight_in_a_row_that_discovery_does_not_count_is_refused_too():
    table = pd.DataFrame({"id": 1, "old": range(500), "w": [None, *[5] * 499]})
    with pytest.raises(CortecError, match="from 0 up in every row"):
        cortec.init(table, person="id", weight="w", **BUDGET)
