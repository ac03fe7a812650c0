from itertools import pairwise

import numpy as np
import pytest

import cortec
from cortec.curator.methods.plan import check_feasible
from cortec.curator.methods.stages import Step, stages
from cortec.curator.settings import Settings
from cortec.errors import CortecError
from cortec.privacy.allowance import Allowance
from cortec.privacy.budget import Budget
from cortec.schema.model import gridded, layout
from cortec.schema.views import views
from tests.invented import family_schema, survey_schema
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


def fifteen(cohorts=None):
    columns = {f"c{n}": COLUMNS[name] for n, name in enumerate([*COLUMNS] * 3)}
    site = {"site": {"type": "category", "values": [str(n) for n in range(cohorts or 2)]}}
    workload = {"cohorts": ["site"]} if cohorts else None
    return small_schema(columns=columns | site, bands=None, target="c4", workload=workload)


GRIDS = [
    *(layout(gridded(own)) for own in (small_schema(), fifteen(), fifteen(9), survey_schema())),
    views(family_schema()).beneath["visits"].grid,
]


@pytest.mark.parametrize("budget", [(0.1,), (2,), (2, 1e-6), (50,)], ids=str)
def test_no_planned_noise_moves_by_a_tenth_for_one_more_row(budget):
    """Each step of a fifth in the rows is halved down to the row with most of its change."""
    allowance = Allowance.of(Budget.of(*budget), 1)

    def change(grid, fewer, more):
        first, second = (stages(grid, allowance, rows) for rows in (fewer, more))
        noise = [
            [allowance.deviation(own[step].each) for own in (first, second)]
            for step in first.keys() & second.keys() - {Step.CHOICES}
        ]
        return np.abs(np.diff(np.log(noise))).max()

    sizes = np.unique(np.geomspace(1, 3e6, 80).astype(int)).tolist()
    for grid in GRIDS:
        for low, high in pairwise(sizes):
            while high - low > 1 and change(grid, low, high) > np.log(1.1):
                middle = (low + high) // 2
                halves = (low, middle), (middle, high)
                low, high = max(halves, key=lambda half: change(grid, *half))
            assert change(grid, low, high) <= np.log(1.1), (grid.names, low)


def test_no_planned_noise_moves_for_one_more_cohort():
    noise = [
        [step.noise for step in cortec.plan(fifteen(n), epsilon=2, rows=10**6).steps]
        for n in (2, 3, 11, 12, 50, 51, 499, 500)
    ]
    assert np.array(noise[1::2]) == pytest.approx(np.array(noise[::2]), rel=0.1)
