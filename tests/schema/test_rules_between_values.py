import re
from datetime import date

import numpy as np
import pandas as pd
import pytest

import cortec

A = {"type": "integer", "edges": [0, 5, 10]}
DAY = {"type": "date", "edges": [date(2020, 1, 1), date(2020, 12, 31)]}


def schema(columns=(), **keys):
    columns = {"a": A, "b": A, "day": DAY} | dict(columns)
    return {"name": "t", "privacy": {"max_rows_per_person": 1}, "columns": columns} | keys


def formulas(**named):
    return {"derived": {name: {"formula": text} for name, text in named.items()}}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (schema({"a": A | {"after": "b"}, "b": A | {"after": "a"}}), "goes in a circle"),
        (schema({"a": A | {"after": "a"}}), "goes in a circle"),
        (schema({"a": A | {"after": "z"}}), 'no column "z"'),
        (schema({"a": A | {"after": "day"}}), "is of type date"),
        (schema({"a": A | {"after": "b"}, "b": A | {"nullable": True}}), "may be missing"),
        (schema({"a": A | {"after": "b", "edges": [-1, 5]}}), "start at 0"),
        (schema({"c": DAY | {"after": "day"}}), "the days or seconds between"),
        (schema({"a": A | {"step": 20}}), "keeps to any `step`"),
        (schema({"a": A | {"step": 0.5}}), "at most 0 decimals"),
        (schema({"a": A | {"step": 0}}), "above zero"),
        (schema({"a": A | {"edges": [0, 1, 9], "special": [0]}}), "is not `special`"),
        (schema(**formulas(x="y + a", y="x")), "go in a circle"),
        (schema(**formulas(x="a + z")), 'no number or date "z"'),
        (schema(**formulas(x="__import__('os')")), "a formula has + - * /"),
        (schema(**formulas(x="a(b)")), "does not read as arithmetic"),
        (schema(**formulas(x="a ** b")), "does not read as arithmetic"),
        (schema(**formulas(x="")), "does not read as arithmetic"),
        (schema(**formulas(x="(" * 500 + "a" + ")" * 500)), "over 200 parts"),
        (schema(**formulas(x="a / 0")), "divides by zero"),
        (schema(**formulas(x="day + day")), "a number or a date"),
        (schema(**formulas(A="b + 1")), "twice"),
        (schema(output=["a"]), "each written column once"),
    ],
)
def test_an_impossible_rule_is_refused_before_the_table_is_read(keys, message):
    with pytest.raises(cortec.CortecError, match=re.escape(message)):
        cortec.release("absent.csv", keys, epsilon=1)


def table(rows=2_000):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "a": rng.integers(11, size=rows),
            "b": rng.integers(11, size=rows),
            "day": date(2020, 3, 1),
        }
    )


def test_a_missing_or_special_operand_or_a_division_by_zero_gives_a_missing_value():
    keys = schema({"a": A | {"special": [7]}}, **formulas(r="-a / b", due="day + 2 * b", c="r * b"))
    rows = cortec.decode(cortec.release(table(), keys, epsilon=100), seed=0)
    assert (rows.r.isna() == ((rows.a == 7) | (rows.b == 0))).all()
    assert np.allclose(rows.c.dropna(), -rows.a[rows.c.notna()])
    assert ((rows.due - rows.day).dt.days == 2 * rows.b).all()


def test_a_special_code_inside_a_range_comes_only_from_its_own_bin():
    real = table().replace({"a": {7: 6}})
    rows = cortec.decode(cortec.release(real, schema({"a": A | {"special": [7]}}), epsilon=1e4))
    assert (rows.a == 7).mean() < 0.002


def test_check_counts_the_rows_that_break_each_rule():
    real = table().assign(c=lambda t: (t.a + t.b).where(t.index >= 3, 99))
    keys = schema({"a": A | {"step": 2}, "b": A | {"after": "a"}}, **formulas(c="a + b", d="a"))
    assert {(b.column, b.key): b.rows for b in cortec.check(real, keys).broken} == {
        ("a", "step"): (real.a % 2).sum(),
        ("b", "after"): (real.b < real.a).sum(),
        ("c", "formula"): 3,
    }


def test_a_split_keeps_the_real_values_of_a_follower():
    real = table().assign(b=lambda t: t.a + t.b)
    both = pd.concat(cortec.split(real, schema({"b": A | {"after": "a"}})))
    assert sorted(zip(both.a, both.b, strict=True)) == sorted(zip(real.a, real.b, strict=True))


def test_a_category_of_true_and_false_stays_one():
    keys = schema({"a": {"type": "category", "values": [True, False]}})
    rows = cortec.decode(cortec.release(table().assign(a=lambda t: t.a > 4), keys, epsilon=9))
    assert set(rows.a) == {"true", "false"}


def test_a_duration_is_not_read_as_a_number():
    with pytest.raises(cortec.CortecError, match='"0 days 00:00:05", which is not a number'):
        cortec.check(table().assign(a=pd.Timedelta(seconds=5)), schema())


@pytest.mark.parametrize(
    ("keys", "spellings"),
    [
        (
            {"type": "time", "edges": ["00:00", "16:20", "16:21", "23:59"]},
            ["16:20", "4:20 p.m.", "16.20", "16:20:30.5+02:00"],
        ),
        (
            {"type": "duration", "edges": [0, 95_400, 95_401, 1e6]},
            ["26:30:00", "1 day, 2:30:00", "P1DT2H30M", "95400"],
        ),
        ({"type": "duration", "edges": [0, 90, 91, 1e6], "format": "%M:%S"}, ["1:30", "0:01:30"]),
        (
            {
                "type": "datetime",
                "edges": ["2020-01-01", "2020-03-13 16:20", "2020-03-13 16:21", "2021-01-01"],
            },
            ["2020-03-13T16:20:00Z", "13/03/2020 4:20 PM"],
        ),
    ],
)
def test_each_spelling_of_a_time_falls_in_the_same_bin(keys, spellings):
    checked = cortec.check(pd.DataFrame({"a": spellings}), schema() | {"columns": {"a": keys}})
    assert list(checked.columns["a"].counts.values()) == [0, len(spellings), 0]


def test_groups_take_ranges_and_prefixes_of_codes():
    groups = {
        "heart": [{"from": 390, "to": 459}, "785"],
        "sugar": [{"prefix": "E11"}, {"from": "O24", "to": "O25"}],
    }
    column = {
        "type": "category",
        "values": ["heart", "sugar", "rest"],
        "groups": groups,
        "other": "rest",
    }
    cells = pd.DataFrame({"a": ["390", "459.9", "785", "e11.9", "O25.1", "460", "4000", "E1"]})
    counts = cortec.check(cells, schema() | {"columns": {"a": column}}).columns["a"].counts
    assert counts == {"heart": 3, "sugar": 2, "rest": 3}


def test_numpy_numbers_are_edges_and_ranges_are_groups():
    keys = schema(
        {
            "a": A | {"edges": np.array([0, 3, 6, 10])},
            "b": {"type": "real", "edges": [np.int8(0), np.float32(0.1), 10]},
        }
    )
    release = cortec.release(table(), keys, epsilon=100)
    assert release.table_schema.columns["b"].edges == (0, 0.1, 10)
    for wanted in (range(3, 6), slice(3, 6), {"min": 3, "max": 5}, {"above": 2, "below": 6}):
        assert set(cortec.decode(release, 300, where={"a": wanted}).a) == {3, 4, 5}
    with pytest.raises(cortec.CortecError, match='cuts "3 to 5"'):
        cortec.decode(release, where={"a": {"min": 4}})
