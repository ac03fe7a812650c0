"""Tables to which a row adds a bounded whole number, from the counter to `verify`."""

import json
from fractions import Fraction

import numpy as np
import pytest

import cortec
from cortec.curator.count import tally
from cortec.curator.count.memory import CodedCounter
from cortec.curator.gate.meter import Meter, Query
from cortec.privacy.allowance import Allowance
from cortec.privacy.budget import Budget
from cortec.release.contents import ChosenWorkload
from cortec.release.guarantee import guarantee_for
from cortec.release.model import FORMAT_VERSION, Release, as_json, contents
from cortec.schema.amount import ONE, Amount
from cortec.schema.axis import Axis
from cortec.schema.model import layout
from tests.curator.test_replay import EPSILON, TABLE, replay, with_person
from tests.small import axes_of, small_schema

SCHEMA = small_schema(2, target=None, positive=None)
AGE, SEX, ROLE = axes_of(SCHEMA, "age", "sex", "role")
PRODUCT = Amount.of((AGE, SEX), np.outer([-50, -20, 0, 1, 10, 30], [1, 3]))
HEAVIEST = (0, 1, 1, 1, 1)


def with_a_sum(codes, delta=0.0):
    """A release that spends all but a sliver on one sum."""
    meter = Meter(CodedCounter(codes), layout(SCHEMA), Allowance.of(Budget.of(EPSILON, delta), 2))
    plain = [("total", ()), *(("histogram", (axis,)) for axis in layout(SCHEMA).axes)]
    meter.tables([Query(*table, Fraction(1, 600)) for table in plain])
    meter.tables([Query("sum", (ROLE,), meter.left, amount=PRODUCT)])
    rho = meter.allowance.total if delta else None
    return Release(
        format_version=FORMAT_VERSION,
        method="linked",
        guarantee=guarantee_for(SCHEMA, Budget.of(EPSILON, delta), rho),
        schema=SCHEMA,
        workload=ChosenWorkload(floor=1, cohort_axes=(), cohorts=(), levels=(), links=()),
        mechanisms=tuple(meter.mechanisms),
    )


@pytest.mark.parametrize("plain_rows", [0, 10**6])
def test_each_row_adds_its_amount(plain_rows, monkeypatch):
    monkeypatch.setattr(tally, "_FEW_ROWS", plain_rows)
    added = np.array([-50, -20, 0, 1, 10, 30])[TABLE[0]] * np.array([1, 3])[TABLE[1]]
    sums, rows, total = CodedCounter(TABLE).count([(ROLE,), (ROLE,), ()], [PRODUCT, ONE, PRODUCT])
    assert sums.tolist() == [added[TABLE[2] == role].sum() for role in range(4)]
    assert rows.tolist() == np.bincount(TABLE[2]).tolist()
    assert total == added.sum()


@pytest.mark.parametrize("values", [(1,), (0, 0), (0.5, 1), (1, 10**6 + 1), (-(10**6) - 1, 1)])
def test_an_amount_is_a_bounded_whole_number_for_each_cell(values):
    with pytest.raises(ValueError, match="an amount"):
        Amount((SEX,), values)


def test_a_total_spread_over_a_persons_rows_reaches_only_that_total():
    rows = Axis(9, (0, 1, 2), ("1", "2", "3 to 6"), "rows")
    by_bin = {9: (1, 2, 6)}
    assert Amount((rows,), (60, 30, 10)).reach(6, by_bin) == 60
    assert Amount((rows,), (60, 30, 20)).reach(6, by_bin) == 120
    assert Amount((rows,), (60, 30, 10)).reach(6, {}) == 360
    merged = Axis(9, (0, 1, 1), ("1", "2 to 6"), "rows")
    assert Amount.of((SEX, merged), np.array([[1, 1], [60, -30]])).reach(6, by_bin) == 180


@pytest.mark.parametrize("delta", [0.0, 1e-9])
def test_a_person_of_the_largest_amount_uses_the_budget_and_no_more(delta):
    neighbour = with_person(TABLE, HEAVIEST, HEAVIEST)
    assert replay(lambda codes: with_a_sum(codes, delta), TABLE, neighbour, delta=delta) > 0.99


def test_a_bound_planted_too_low_is_caught(monkeypatch):
    monkeypatch.setattr(Amount, "reach", lambda self, rows, _: rows * max(self.values))
    with pytest.raises(AssertionError, match="over the budget"):
        replay(with_a_sum, TABLE, with_person(TABLE, HEAVIEST, HEAVIEST))


def test_verify_reads_the_bound_off_the_stored_amount():
    document = json.loads(as_json(with_a_sum(TABLE)))
    held = contents(Release.model_validate(document))
    assert held.released[None][-1].amount == PRODUCT
    assert all(table.purpose != "sum" for table in held.tables)
    document["mechanisms"][-1]["amount"]["values"][2] = 151
    (problem,) = cortec.verify(Release.model_validate(document)).problems
    assert "allows for 300 units a person, not 302" in problem
