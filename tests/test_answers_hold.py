"""The second law: an answer marked `measured` is right. All noise here is seeded.

`python -m benchmarks.coverage` measures it with many more releases.
"""

import numpy as np
import pandas as pd
import pytest

import cortec
from benchmarks import coverage
from tests.populations import SHAPES
from tests.seeded import seeded_noise

FLAG = {"type": "boolean"}
RNG = np.random.default_rng


def flat(columns, **keys):
    return {"name": "t", "privacy": {"max_rows_per_person": 1}, "columns": columns, **keys}


def related(visits, columns, limit, **keys):
    people = pd.DataFrame(
        {"id": (ids := range(visits.id.max() + 1)), "old": np.array(ids) % 3 == 0}
    )
    table = {"person": "id", "max_rows_per_person": limit, "columns": columns, **keys}
    privacy = {"person": "id", "max_rows_per_person": 1}
    return {"t": people, "visits": visits}, flat(
        {"old": FLAG}, privacy=privacy, tables={"visits": table}
    )


def asked(data, schema, epsilon, **question):
    with seeded_noise():
        return cortec.estimate(cortec.release(data, schema, epsilon=epsilon), **question)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(len(SHAPES)))
def test_measured_answers_about_a_random_population_hold(seed):
    def trial(epsilon, noise):
        with seeded_noise(noise):
            return coverage.trial((seed, epsilon, 0))

    found = pd.concat(trial(epsilon, seed) for epsilon in (1, 4, 1_000)[: 2 + (seed < 3)])
    if found.measured.sum() < 30:  # the shares of one table miss together, and would decide alone
        found = pd.concat([found, *(trial(epsilon, seed + 1) for epsilon in (1, 4))])
    measured = found[found.measured]
    assert found[found.given].covered.mean() > 0.85
    if SHAPES[seed] != "weighted and related":  # whose tables beneath have no weighted sums
        assert len(measured) > len(found) / 10
        assert measured.covered.mean() > 0.87
        assert (abs(measured.estimate - measured.truth) <= 4 * measured.error + 1).all()


@pytest.mark.slow
@pytest.mark.parametrize("shape", ["flat", "weighted"])
def test_measured_answers_that_use_totals_hold(shape):
    with seeded_noise():
        keys = ((SHAPES.index(shape), epsilon, 0) for epsilon in (1, 4, 1_000))
        found = pd.concat([coverage.trial(key, totals=True) for key in keys])
    assert found.measured.mean() > 0.25
    assert found[found.measured].covered.mean() > 0.87


def test_an_interaction_that_was_never_counted_is_marked(monkeypatch):
    monkeypatch.setattr("cortec.curator.methods.candidates._MOST_TRIPLES", 0)
    a, b, chance = RNG(0).random((3, 20_000))
    rows = pd.DataFrame({"a": a < 0.5, "b": b < 0.5})
    rows["y"] = chance < np.where(rows.a ^ rows.b, 0.65, 0.35)
    schema = flat(dict.fromkeys("aby", FLAG), workload={"links": [[*"ab"], [*"ay"], [*"by"]]})
    last = asked(rows, schema, 4, regress="y ~ a*b").iloc[-1]
    assert (last.measured, last.note) == (False, "widened: a by b by y not counted together")
    assert last.high - last.low > 2


def test_a_weighted_share_holds_under_a_generous_largest_weight():
    old = RNG(0).random(20_000) < 0.3
    rows = pd.DataFrame({"old": old, "w": np.where(old, 23, 11)})
    schema = flat({"old": FLAG}, weight={"column": "w", "max": 9_999})
    share = asked(rows, schema, 1_000, share="old").iloc[1]
    assert share.low < rows.w[old].sum() / rows.w.sum() < share.high < share.low + 0.15


def test_only_the_answers_that_depend_on_values_past_an_edge_say_so():
    rows = pd.DataFrame({"pay": RNG(0).lognormal(11, 0.5, 8_000).round()})
    schema = flat({"pay": {"type": "integer", "edges": [50_000, 70_000, 100_000, 900_000]}})
    found = asked(rows, schema, 4, share="pay", mean="pay", quantile=[("pay", 0.1), "pay=0.6"])
    assert found.measured.tolist() == [False, True, True, False, False, True]
    assert "about 36% of pay lay below 50000" in found.note[4]
    assert found.low[4] < rows.pay.quantile(0.1) < found.high[4] == 50_000


def test_a_total_says_that_rows_past_the_limit_were_left_out():
    visits = pd.DataFrame({"id": np.repeat(range(2_000), [2, 5] * 1_000), "x": 1})
    columns = {"x": {"type": "integer", "edges": [0, 1, 1]}}
    (total,) = asked(*related(visits, columns, 3), 8, total="x").itertuples()
    assert not total.measured
    assert "had over 3 visits" in total.note
    assert total.low < len(visits) < total.high


def test_a_flat_table_allows_for_rows_of_one_person_that_are_alike():
    ill = np.repeat(RNG(0).random(300) < 0.5, 20)
    schema = flat({"ill": FLAG}, privacy={"max_rows_per_person": 20})
    share = asked(pd.DataFrame({"ill": ill}), schema, 100, share="ill").iloc[1]
    assert share.standard_error == pytest.approx(0.5 / 300**0.5, rel=0.1)
    assert "which rows are one person's" in share.note


@pytest.mark.parametrize(
    ("keys", "outcome", "modelled", "sign"),
    [
        ({"target": "y", "positive": "yes"}, "y", "yes", 1),
        ({}, "y", "no", -1),
        ({}, "C(y, Treatment('no'))", "yes", 1),
    ],
)
def test_a_regression_says_which_outcome_it_models(keys, outcome, modelled, sign):
    x, chance = RNG(0).random((2, 3_000))
    rows = pd.DataFrame({"x": x < 0.5, "y": np.where(chance < 0.2 + 0.5 * (x < 0.5), "yes", "no")})
    schema = flat({"x": FLAG, "y": {"type": "category", "values": ["yes", "no"]}}, **keys)
    effect = asked(rows, schema, 4, regress=f"{outcome} ~ x").iloc[1]
    assert effect.question == f"Logistic regression of y = {modelled} on x"
    assert effect.estimate == pytest.approx(sign * 2.23, abs=0.3)


@pytest.mark.slow
def test_long_histories_need_no_more_stand_in_rows_than_short_ones():
    from cortec.analyse.fitted import FittedTables

    visits = pd.DataFrame(
        {"id": np.repeat(range(300), 1_000), "x": RNG(0).integers(9, size=300_000)}
    )
    with seeded_noise():
        data, schema = related(visits, {"x": {"type": "integer", "edges": [0, 3, 8]}}, 1_000)
        release = cortec.release(data, schema, epsilon=50)
    assert len(FittedTables(release).of("visits").rows.mass) < 100_000
    (mean,) = cortec.estimate(release, mean="x").itertuples()
    assert mean.low < 4 < mean.high
