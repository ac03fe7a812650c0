"""Private discovery. Budgets here are so large that no assertion fails by chance (under 1e-9)."""

from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest

import cortec
from cortec.curator.count.frequencies import read_frequencies
from cortec.curator.count.undeclared import ColumnCounter
from cortec.curator.gate.purse import Purse
from cortec.curator.gate.questions import Questions
from cortec.curator.ledger import Ledger, Payer
from cortec.errors import CortecError
from cortec.privacy import noise as samplers
from cortec.privacy.allowance import Allowance
from cortec.privacy.budget import Budget
from cortec.tables.code.rows import read_rows
from cortec.tables.read.opening import open_table

ROWS = 2_000
AMPLE = {"epsilon": 10_000, "delta": 1e-9}


def visits(*extra):
    """A row each for many people, then `extra` rows."""
    rng = np.random.default_rng(0)
    days = np.datetime64("2020-01-01") + rng.integers(0, 731, ROWS)
    columns = {
        "who": range(ROWS),
        "ward": rng.choice(["north", "south", "NA"], ROWS),
        "age": rng.integers(18, 90, ROWS),
        "cost": np.where(rng.random(ROWS) < 0.4, 0, rng.lognormal(6, 1, ROWS).round(2)),
        "seen": [f"{day:%d/%m/%Y}" for day in days.tolist()],
        "note": [f"note {n}" for n in range(ROWS)],
        "died": rng.integers(0, 2, ROWS),
    }
    return pa.table(
        {
            name: [*map(str, cells), *(row[i] for row in extra)]
            for i, (name, cells) in enumerate(columns.items())
        }
    )


def test_types_values_and_edges_are_found():
    draft = cortec.init(visits(), target="died", person="who", **AMPLE)
    ward, age, cost, seen, died = draft.schema.columns.values()
    assert ward.values == ("north", "south", "other")
    assert (age.decimals, age.edges[0], age.edges[-1]) in [(0, 18, 89), (0, 18, 90)]
    assert 6 <= len(age.spans) <= 10
    assert (cost.decimals, cost.labels[0]) == (2, "0")
    assert (seen.format, seen.edges[0].year, seen.edges[-1].year) == ("%d/%m/%Y", 2020, 2021)
    assert (died.labels[:2], draft.schema.positive) == (("0", "1"), "1")
    assert draft.left_out == ("note",)


class Tape:
    """Stands between discovery and the noise: it records answers, or replays those of `earlier`."""

    def __init__(self, monkeypatch, table, earlier=None, **settings):
        self.calls = []
        answers = earlier and iter(earlier.calls)

        def through(draw):
            def call(noise, counts):
                answer = next(answers)[2] if answers else draw(noise, counts)
                self.calls.append((noise, counts, answer))
                return answer

            return call

        with monkeypatch.context() as patch:
            for name in ("noisy_counts", "noisy_keys"):
                patch.setattr(samplers, name, through(getattr(samplers, name)))
            self.text = cortec.init(table, epsilon=40, delta=1e-6, **settings).text

    def loss(self, other):
        """What the difference between the two tables cost, from the noise that was used."""
        epsilon, delta = Fraction(0), 0.0
        for (noise, ours, _), (same, theirs, _) in zip(self.calls, other.calls, strict=True):
            assert noise == same
            if isinstance(ours, dict):
                moved = sum(abs(ours.get(key, 0) - theirs.get(key, 0)) for key in ours | theirs)
                scale = noise.noise.scale
                for key in ours.keys() ^ theirs.keys():
                    short = noise.least - (ours | theirs)[key]
                    delta += np.exp(-short / scale) / (1 + np.exp(-1 / scale))
            else:
                moved, scale = int(np.abs(ours - theirs).sum()), noise.scale
            epsilon += moved / Fraction(scale)
        return epsilon, delta


ODD_ROWS = [
    ("odd", "secret", "17.5", "1e300", "1066-10-14", "x" * 5_000, ""),
    ("odd", "", "-4", "n/a", "", "\0", "2"),
    ("odd", "NORTH", "inf", "0.00001", "9999-12-31", "", "null"),
]


@pytest.mark.parametrize("rows", [ODD_ROWS, ODD_ROWS * 30, [ODD_ROWS[0]] * 3])
def test_replay_on_a_neighbour_gives_the_same_schema_within_the_budget(monkeypatch, rows):
    settings = {"person": "who", "max_rows_per_person": 3, "target": "died"}
    without = Tape(monkeypatch, visits(), **settings)
    neighbour = Tape(monkeypatch, visits(*rows), without, **settings)
    assert neighbour.text == without.text
    epsilon, delta = without.loss(neighbour)
    assert 20 < epsilon <= 40
    assert 0 < delta <= 1e-6


def test_the_replay_catches_a_person_over_a_limit_that_is_not_enforced(monkeypatch):
    without = Tape(monkeypatch, visits(), max_rows_per_person=3)
    neighbour = Tape(monkeypatch, visits(*ODD_ROWS * 2), without, max_rows_per_person=3)
    assert without.loss(neighbour)[0] > 40


def test_the_rows_that_count_do_not_depend_on_their_order(monkeypatch):
    rows = [(str(n % 7), f"w{n}", str(n), "0", "", "", "1") for n in range(70)]
    table, settings = visits(*rows), {"person": "who", "max_rows_per_person": 2}
    forwards = Tape(monkeypatch, table, **settings)
    shuffled = table.take(np.random.default_rng(1).permutation(len(table)))
    assert forwards.loss(Tape(monkeypatch, shuffled, forwards, **settings)) == (0, 0)


def test_rare_oddities_that_discovery_cannot_see_still_fit():
    settings = {"person": "who", "max_rows_per_person": 3}
    schema = cortec.init(visits(), **settings, **AMPLE).schema
    read_rows(visits(*ODD_ROWS), schema)


def test_the_ledger_is_charged_before_any_noise(monkeypatch, tmp_path):
    def crash(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(samplers, "noisy_counts", crash)
    with pytest.raises(KeyboardInterrupt):
        cortec.init(visits(), epsilon=1, delta=1e-9, name="ward", output=tmp_path / "s.toml")
    [account] = Ledger.default().accounts()
    assert (account.name, account.epsilon, account.delta) == ("ward", 1, 1e-9)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"person": "who"}, '"who" has empty cells'),
        ({"target": "nope"}, 'no column "nope"'),
        ({"delta": 1e-20}, "too small to be priced"),
        ({"output": __file__}, "already exists"),
    ],
)
def test_a_mistake_spends_nothing(settings, message):
    with pytest.raises(CortecError, match=message):
        cortec.init(visits([""] * 7), **{"epsilon": 1, "delta": 1e-9} | settings)
    assert Ledger.default().accounts() == ()


def test_the_cap_of_the_account_holds():
    Ledger.default().set_caps(Payer("table", budget=0.5))
    with pytest.raises(CortecError, match="would pass its budget"):
        cortec.init(visits(), epsilon=1, delta=1e-9)


def test_a_table_lost_in_the_noise_still_gets_its_file(tmp_path, caplog):
    table = pa.table({"ward": ["north", "south"]})
    draft = cortec.init(table, target="ward", epsilon=1e-6, delta=1e-9, output=tmp_path / "s.toml")
    assert (tmp_path / "s.toml").read_text() == draft.text
    assert "north" not in draft.text
    assert "A value needs about" in caplog.text


def test_no_question_can_be_asked_beyond_what_was_paid():
    with open_table(visits()) as table:
        [tally] = read_frequencies(table, ["age"], None)
    column = Questions(
        ColumnCounter(tally), Purse(Allowance.of(Budget.of(1), 1), Fraction(1, 10**9))
    )
    column.kinds()
    column.values()
    for again in (column.kinds, column.values, lambda: column.numbers([0, 50, 99], 0)):
        with pytest.raises(RuntimeError, match="more than its budget"):
            again()


def test_words_too_few_for_one_answer_show_in_all_together(monkeypatch):
    monkeypatch.setattr(samplers, "noisy_counts", lambda noise, counts: counts)
    table = pa.table({"diagnosis": [str(n % 900) for n in range(ROWS)] + ["V57"] * 20})
    draft = cortec.init(table, epsilon=1, delta=1e-9)
    assert "words or codes among its numbers" in draft.text


def test_a_rare_word_among_numbers_or_dates_counts_as_missing(monkeypatch):
    monkeypatch.setattr(samplers, "noisy_counts", lambda noise, counts: counts)
    table = visits(("odd", "north", "refused", "1", "unsure", "", "0"))
    schema = cortec.init(table, only=["age", "seen"], epsilon=4, delta=1e-9).schema
    columns = cortec.check(table, schema).columns
    assert [columns[name].counts["(missing)"] for name in ("age", "seen")] == [1, 1]
