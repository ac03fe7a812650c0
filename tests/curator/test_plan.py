import pytest

from cortec.curator.methods.plan import check_feasible
from cortec.curator.settings import Settings
from cortec.errors import CortecError
from cortec.privacy.budget import Budget
from tests.small import COLUMNS, small_schema


def test_a_budget_that_opendp_cannot_convert_is_refused_before_the_charge():
    check_feasible(small_schema(), Settings(Budget.of(1e4, 1e-9)))
    with pytest.raises(CortecError, match="With a delta"):
        check_feasible(small_schema(), Settings(Budget.of(1e6, 1e-9)))


def test_the_name_of_a_cohort_counts_towards_the_size_of_each_of_its_tables():
    wordy = {"type": "category", "values": [letter * 900 for letter in "ab"]}
    rule = {f"rule{n}": wordy for n in range(7)}
    others = {f"sex{n}": COLUMNS["sex"] for n in range(40)}
    schema = small_schema(columns=COLUMNS | rule | others, workload={"cohorts": list(rule)})
    with pytest.raises(CortecError, match="bytes"):
        check_feasible(schema, Settings(Budget.of(1)))
