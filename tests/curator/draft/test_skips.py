import tomllib
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest

import cortec
from cortec.curator.draft.public import skips
from cortec.model.tree.cliques import Tree
from cortec.schema.model import layout

ROWS = 3_000


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def drafted(columns, **settings):
    """The schema, and its rules as they are written. No row of the table may break one."""
    table = pd.DataFrame(columns)
    draft = cortec.init(table, public=True, **settings)
    assert not any(rule.rows for rule in cortec.check(table, draft.schema).rules)
    return draft.schema, tomllib.loads(draft.text).get("forbid", [])


def asked(rng, of, answers=("no", "yes"), blank=None):
    return np.where(of, rng.choice(answers, len(of)), blank)


def test_a_question_that_starts_at_an_age_gets_two_rules_and_an_edge(rng):
    age = rng.integers(0, 80, ROWS)
    schema, rules = drafted({"age": age, "works": asked(rng, age >= 17)})
    assert rules == [
        {"age": {"below": 17}, "works": ["no", "yes"]},
        {"age": {"min": 17}, "works": [""]},
    ]
    assert set(schema.columns["age"].edges) - set(
        drafted({"age": age})[0].columns["age"].edges
    ) == {17}


def test_a_question_may_stop_too_and_go_unanswered(rng):
    age = rng.integers(0, 80, ROWS)
    answered = (age >= 15) & (age < 47) & (rng.random(ROWS) < 0.7)
    _, rules = drafted({"age": age, "pregnant": asked(rng, answered, blank="N")})
    assert rules == [{"age": [{"below": 15}, {"min": 47}], "pregnant": ["no", "yes"]}]


@pytest.mark.parametrize(
    ("scale", "start"),
    [
        (lambda n: date(2020, 1, 1) + timedelta(int(n)), date(2020, 1, 8)),
        (lambda n: np.float32(n / 10), 0.7),
        (lambda n: int(n) * 250, 1_750),
    ],
    ids=["date", "float32", "step"],
)
def test_a_start_is_found_on_any_scale(rng, scale, start):
    ticks = rng.integers(0, 60, ROWS)
    _, rules = drafted({"x": np.array([*map(scale, ticks)]), "q": asked(rng, ticks >= 7)})
    assert rules[0]["x"] == {"below": start}


def test_a_later_date_is_filled_only_where_its_event_happened(rng):
    born = pd.Timestamp(2000, 1, 1) + pd.to_timedelta(rng.integers(0, 3_000, ROWS), "D")
    dead = rng.random(ROWS) < 0.4
    died = (born + pd.to_timedelta(rng.integers(0, 300, ROWS), "D")).where(dead)
    schema, rules = drafted({"born": born.date, "dead": dead, "died": died.date})
    assert schema.columns["died"].after == "born"
    assert len(rules) == 2
    assert {"dead": ["true"], "died": [""]} in rules


def test_what_other_rules_imply_is_not_said_again(rng):
    smokes = rng.random(ROWS) < 0.4
    _, rules = drafted({"smokes": smokes} | {f"q{n}": asked(rng, smokes) for n in range(5)})
    assert len(rules) == 10
    assert all("smokes" in rule for rule in rules)


def test_columns_that_only_go_together_get_no_rule_and_no_edge(rng):
    size = rng.normal(size=ROWS)
    columns = {
        "height": (170 + 10 * size).round(),
        "weight": (70 + 10 * size + rng.normal(0, 3, ROWS)).round(1),
        "tall": size + rng.logistic(0, 0.5, ROWS) > 0,
        "town": rng.choice(list("abcdefghij"), ROWS, p=0.5 ** np.minimum(np.arange(1, 11), 9)),
        "job": rng.choice(list("abcdefghij"), ROWS, p=0.5 ** np.minimum(np.arange(1, 11), 9)),
    }
    schema, rules = drafted(columns)
    assert rules == []
    assert schema.columns["height"] == drafted({"height": columns["height"]})[0].columns["height"]


def test_corners_that_are_empty_among_many_related_scales_get_no_rule(rng):
    mood = rng.normal(size=1_500)
    items = (
        np.digitize(mood + rng.normal(0, 0.6, 1_500), [-1.4, -0.5, 0.5, 1.4]) for _ in range(20)
    )
    assert drafted({f"q{n}": item for n, item in enumerate(items)})[1] == []


def test_one_real_row_is_enough_to_keep_a_combination_possible(rng):
    smokes = rng.random(ROWS) < 0.4
    brand = asked(rng, smokes, ["own"])
    brand[np.argmin(smokes)] = "own"
    assert drafted({"smokes": smokes, "brand": brand})[1] == [{"smokes": ["true"], "brand": [""]}]


def test_the_target_keeps_its_classes(rng):
    age = rng.integers(0, 80, ROWS)
    schema, _ = drafted({"age": age, "works": asked(rng, age >= 17)}, target="age")
    assert 17 not in schema.columns["age"].edges


def test_rules_that_tie_every_pair_leave_room_in_the_model(rng, monkeypatch):
    choice = rng.integers(0, 8, ROWS)
    ticked = {f"is{n}": choice == n for n in range(8)}
    assert Tree(layout(drafted(ticked)[0]), ()).cells >= 2**8
    monkeypatch.setattr(skips, "_MOST_CELLS", 100)
    schema, rules = drafted(ticked)
    assert rules
    assert Tree(layout(schema), ()).cells < 2**7


def test_a_count_with_a_code_for_missing_takes_values_that_the_public_table_lacks(rng):
    children = np.minimum(rng.geometric(0.45, ROWS) - 1, 9).astype(str)
    schema, _ = drafted({"children": np.where(rng.random(ROWS) < 0.1, "N", children)})
    assert cortec.check(pd.DataFrame({"children": ["11", "N", "0"]}), schema).rows_counted == 3
    grades = rng.choice(["K", *map(str, range(1, 13))], ROWS)
    assert "K" in drafted({"grade": grades})[0].columns["grade"].values


def test_a_table_beneath_gets_its_rules(rng):
    operated = rng.random(ROWS) < 0.4
    people = pd.DataFrame({"id": range(1_000), "sex": rng.choice(["f", "m"], 1_000)})
    visits = pd.DataFrame(
        {"id": rng.integers(0, 1_000, ROWS), "operated": operated, "healed": asked(rng, operated)}
    )
    draft = cortec.init(people, public=True, person="id", related={"visits": visits})
    assert {"operated": ("true",), "healed": ("",)} in draft.schema.tables["visits"].forbid


def test_a_summary_keeps_no_rule_from_when_it_was_read(rng):
    visits = pd.DataFrame({"id": rng.integers(0, 1_000, ROWS), "cost": rng.integers(1, 30, ROWS)})
    people = pd.DataFrame({"id": range(1_000)})
    people["total"] = visits.groupby("id").cost.sum().reindex(people.id, fill_value=0)
    people["appealed"] = asked(rng, people.total >= 37)
    schema = cortec.init(people, public=True, person="id", related={"visits": visits}).schema
    assert schema.columns["total"].summary
    assert schema.forbid == ()
