"""No formula of a schema or a release runs code, or takes long to read."""

import pandas as pd
import pytest

import cortec

NUMBER = {"type": "integer", "edges": [0, 1, 2, 3, 3]}


def schema(analysis, *names, **more):
    return {
        "name": "t",
        "privacy": {"max_rows_per_person": 1},
        "columns": dict.fromkeys(("y", "x", *names), NUMBER),
        "workload": {"analyses": [analysis]},
    } | more


def test_a_name_cannot_break_out_of_its_quotes(capsys):
    code = "+print('ran') #\\"
    with pytest.raises(cortec.CortecError, match="not a formula"):
        cortec.plan(schema(f"y ~ x - `a\\` - `{code}`\n)", "a\\", code), epsilon=1, rows=1_000)
    assert "ran" not in capsys.readouterr().out


def test_any_name_is_only_a_name():
    names = ["a\\", "+print('ran') #\\", "{b}:c", "Intercept", "1"]
    formula = "y ~ " + " + ".join(f"`{name}`" for name in names)
    rows = pd.DataFrame(
        {name: [n // 4**k % 4 for n in range(4**7)] for k, name in enumerate(("y", "x", *names))}
    )
    release = cortec.release(rows, schema(formula, *names), epsilon=1)
    assert len(cortec.estimate(release, regress=formula)) == 1 + len(names)


GROUPS = [[f"{letter}{n}" for n in range(7)] for letter in "abcd"]
REFUSED = {
    "one outcome": schema("y ~ 10:x"),
    "over 200 terms": schema(
        "y ~ " + ":".join(f"({'+'.join(own)})" for own in GROUPS), *(n for g in GROUPS for n in g)
    ),
    "must have two values": schema("Surv(t, y) ~ x", "t"),
    "two values. Declare": schema({"regress": "y ~ x", "family": "logistic"}),
    "can be negative": schema(
        {"regress": "y ~ x", "family": "poisson"},
        columns={"x": NUMBER, "y": {"type": "integer", "edges": [-5, 0, 5]}},
    ),
}


@pytest.mark.parametrize("words", REFUSED)
def test_an_analysis_that_cannot_be_measured_is_refused_with_the_schema(words):
    with pytest.raises(cortec.CortecError, match=words):
        cortec.Schema.from_dict(REFUSED[words])


def test_a_long_chain_of_derived_columns_is_walked_once():
    names = ["x", *(f"d{n}" for n in range(40))]
    derived = {name: {"formula": f"{names[n]} - {names[n]}"} for n, name in enumerate(names[1:])}
    keys = schema("Surv(d39, y) ~ z", derived=derived)
    keys["columns"] |= {"y": {"type": "category", "values": ["no", "yes"]}, "z": NUMBER}
    assert cortec.Schema.from_dict(keys).workload.analyses == ("Surv(d39, y) ~ z",)
