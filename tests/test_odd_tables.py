"""Odd tables go from `init --public` through `run`, or are refused with the column's name."""

import csv

import numpy as np
import pytest

from tests.command import cortec

ROWS = 1_200
RNG = np.random.default_rng(0)
OUTCOME = RNG.choice(["yes", "no"], ROWS)
WARD = RNG.choice(["north", "south", "east"], ROWS)
AGE = RNG.integers(18, 90, ROWS)

TABLES = {
    "four rows": {"age": [31, 45, 52, 78], "ward": [*"abca"], "y": ["yes", "no", "no", "yes"]},
    "one row": {"age": [31], "y": ["yes"]},
    "only the target": {"y": OUTCOME},
    "only categories": {"ward": WARD, "shift": WARD[::-1], "y": OUTCOME},
    "only numbers": {"age": AGE, "dose": RNG.normal(size=ROWS), "y": RNG.normal(size=ROWS)},
    "constant columns": {"site": ["A"] * ROWS, "year": [2020] * ROWS, "age": AGE, "y": OUTCOME},
    "two dates": {"seen": RNG.choice(["2020-01-01", "2023-06-30"], ROWS), "y": OUTCOME},
    "one class": {"age": AGE, "ward": WARD, "y": ["no"] * ROWS},
    "a class of one": {"age": AGE, "ward": WARD, "y": [*OUTCOME[1:], "maybe"]},
    "a target with gaps": {"age": AGE, "y": np.where(AGE > 80, "", OUTCOME)},
    "names that are code": {"select": AGE, 'a"b': WARD, "a.b c": AGE[::-1], "y": OUTCOME},
}


@pytest.fixture
def through(tmp_path):
    def steps(columns, epsilon=2, mode=("--public",)):
        """The outcome of the first command that fails, or else of `run` with the columns made."""
        data, schema = tmp_path / "table.csv", tmp_path / "schema.toml"
        with data.open("w", newline="") as file:
            csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
        outcome = cortec("init", data, "--target", "y", *mode, "-o", schema)
        if outcome.status == 0:
            flags = ("--epsilon", epsilon, "-n", 500, "-o", tmp_path)
            outcome = cortec("run", data, "--schema", schema, *flags)
        if outcome.status:
            return outcome, None
        with (tmp_path / "synthetic.csv").open(newline="", encoding="utf-8-sig") as file:
            return outcome, {name: cells for name, *cells in zip(*csv.reader(file), strict=True)}

    return steps


@pytest.mark.parametrize("shape", TABLES)
def test_an_odd_table_runs_with_all_its_columns(through, shape):
    outcome, made = through(TABLES[shape])
    assert outcome.status == 0, outcome.stderr
    assert list(made) == list(TABLES[shape])
    assert len(made["y"]) == 500


@pytest.mark.parametrize("shape", ["two dates", "names that are code"])
def test_an_odd_table_runs_after_private_discovery(through, shape):
    outcome, made = through(TABLES[shape], mode=("--epsilon", 1_000, "--delta", 1e-9))
    assert outcome.status == 0, outcome.stderr
    assert list(made) == list(TABLES[shape])


def test_a_constant_stays_constant(through):
    _, made = through(TABLES["constant columns"])
    assert (set(made["site"]), set(made["year"])) == ({"A"}, {"2020"})


def test_a_column_of_two_dates_keeps_to_them(through):
    _, made = through(TABLES["two dates"], epsilon=1_000)
    assert set(made["seen"]) == {"2020-01-01", "2023-06-30"}


def test_an_all_missing_column_is_left_out_by_name(through, tmp_path):
    _, made = through({"blank": ["", "NA"] * (ROWS // 2), "age": AGE, "y": OUTCOME})
    assert list(made) == ["age", "y"]
    assert '"blank". Every cell is empty' in (tmp_path / "schema.toml").read_text()


def test_an_all_missing_target_is_refused_with_its_name_and_the_reason(through):
    outcome, _ = through({"age": AGE, "y": [""] * ROWS})
    assert outcome.status == 2
    assert 'Column "y": Every cell is empty' in outcome.stderr


@pytest.mark.slow
def test_a_value_and_its_date_stay_missing_together(through):
    # At this budget the noise on a cell is under one row, against the 25 rows allowed to part.
    rng = np.random.default_rng(1)
    untested = rng.random(ROWS) < 0.4
    days = (np.datetime64("2020-01-01") + rng.integers(0, 700, ROWS)).astype(str)
    results = rng.normal(6, 1, ROWS).round(1).astype(str)
    columns = {"result": np.where(untested, "", results), "on": np.where(untested, "", days)}
    _, made = through(columns | {"age": AGE, "ward": WARD, "y": OUTCOME}, epsilon=100)
    no_result, no_date = (np.array(made[name]) == "" for name in columns)
    assert (no_result == no_date).mean() >= 0.95
    assert no_result.mean() == pytest.approx(untested.mean(), abs=0.12)
