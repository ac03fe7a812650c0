import logging

import pyarrow as pa
import pytest

import cortec

SCHEMA = cortec.Schema.from_dict(
    {
        "name": "visits",
        "target": "back",
        "privacy": {"person": "id", "max_rows_per_person": 1},
        "columns": {"back": {"type": "category", "values": ["no", "yes"]}},
    }
)


def visits(**again):
    """1,000 people of whom 100 came back, and further rows of one person with each outcome."""
    rows = [(f"p{n}", "yes" if n < 100 else "no") for n in range(1_000)]
    rows += [("p0", "yes")] * again.get("yes", 0) + [("p999", "no")] * again.get("no", 0)
    return pa.Table.from_pylist([{"id": person, "back": back} for person, back in rows])


def warnings(caplog):
    return " ".join(r.getMessage() for r in caplog.records if r.levelno == logging.WARNING)


@pytest.mark.parametrize(
    ("again", "many", "shifted"),
    [({"yes": 50}, True, True), ({"yes": 50, "no": 450}, True, False), ({"no": 20}, False, False)],
)
def test_check_warns_of_many_rows_left_out_or_of_a_shifted_rate(again, many, shifted, caplog):
    cortec.check(visits(**again), SCHEMA)
    assert ("only the rows kept" in warnings(caplog)) == many
    assert ("of all rows" in warnings(caplog)) == shifted


def test_the_warning_comes_before_the_spend(caplog):
    caplog.set_level(logging.INFO, "cortec")
    cortec.release(visits(yes=50), SCHEMA, epsilon=1, method="paper")
    warning = '"back" is "yes" in 14.29% of all rows, but in 10.00% of those kept'
    assert caplog.text.index(warning) < caplog.text.index("Spent epsilon 1")
