import numpy as np
import pandas as pd
import pytest

import cortec
from cortec.assess.wording import value_grids
from cortec.schema.model import layout

SCHEMA = {
    "name": "pay",
    "target": "pay",
    "privacy": {"max_rows_per_person": 1},
    "columns": {
        "sex": {"type": "category", "values": ["f", "m"]},
        "years": {"type": "integer", "edges": [0, 10, 20, 30, 40]},
        "age": {"type": "integer", "edges": [20, 30, 40, 50, 70]},
        "pay": {"type": "real", "edges": [0, 30, 45, 60, 400], "decimals": 1},
    },
}


def people(seed, gap=6, loose=0.0):
    rng = np.random.default_rng(seed)
    male, years = rng.integers(2, size=3_000), rng.integers(41, size=3_000)
    age = np.where(rng.random(3_000) < loose, rng.permutation(years), years) + 22
    pay = (20 + years + gap * (male - 0.5) + rng.normal(0, 3, 3_000)).round(1)
    return pd.DataFrame({"sex": np.where(male, "m", "f"), "years": years, "age": age, "pay": pay})


def scored(rows):
    return cortec.evaluate(rows, train=people(0), test=people(1), schema=SCHEMA)


def test_wrong_values_in_right_bins_show_in_every_new_measure():
    rows = people(2)
    rows.loc[rows.pay >= 60, "pay"] *= 3
    result = scored(rows)
    assert result.synthetic.tv2 < 0.04
    assert result.synthetic.regression.r_squared < 0 < 0.9 < result.real.regression.r_squared
    assert result.synthetic.told_apart > 0.53 > result.real.told_apart
    assert result.numbers[0].column == "pay"
    assert result.numbers[0].synthetic.mean == pytest.approx(rows.pay.mean())
    found = {one.columns: one.synthetic for one in result.correlations}
    assert found["years", "pay"] == pytest.approx(rows.years.corr(rows.pay))


@pytest.mark.slow
def test_a_vanished_gap_ranks_above_a_strong_link_that_faded():
    first, second, *_ = scored(people(2, gap=0, loose=0.2)).worst_pairs
    assert (first.columns, "age" in second.columns) == (("sex", "pay"), True)
    assert first.lost > 0.8 > 0.3 > second.lost


def test_each_kind_of_a_number_is_shown_on_its_own_scale():
    each = {"f": {"edges": [0, 10], "decimals": 1}, "m": {"edges": [100, 200]}}
    columns = {"sex": SCHEMA["columns"]["sex"], "pay": {"type": "real", "by": "sex", "each": each}}
    schema = cortec.Schema.from_dict(SCHEMA | {"columns": columns, "target": None})
    real = pd.DataFrame({"sex": ["f", "m"] * 5, "pay": [2.5, 150] * 5})
    result = cortec.evaluate(real.replace(150, 160), train=real, test=real, schema=schema)
    means = {line[0]: line[1] for line in value_grids(result, layout(schema))[0].lines}
    assert means == {"pay: f": "2.5 (2.5)", "pay: m": "160 (150)"}


@pytest.mark.filterwarnings("error::RuntimeWarning")  # as the difference has only one value
def test_a_number_counted_from_another_is_shown_as_their_difference():
    columns = SCHEMA["columns"] | {"age": {"type": "integer", "after": "years", "edges": [0, 50]}}
    schema, real = cortec.Schema.from_dict(SCHEMA | {"columns": columns}), people(0)[:20]
    result = cortec.evaluate(real, train=real, test=real, schema=schema)
    means = {line[0]: line[1] for line in value_grids(result, layout(schema))[0].lines}
    assert means["age - years"] == "22 (22)"
