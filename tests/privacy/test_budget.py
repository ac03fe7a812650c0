from fractions import Fraction

import pytest

from cortec import CortecError
from cortec.privacy.budget import Budget, compose


def test_decimal_budgets_add_exactly():
    assert Budget.of(0.1, 1e-9) + Budget.of(0.2, 2e-9) == Budget.of(0.3, 3e-9)


def test_costs_add_within_a_part_and_the_dearest_part_counts():
    costs = [(None, 1), ("a", 2), ("b", 4), ("a", 3), (None, 10)]
    assert compose((part, Fraction(cost)) for part, cost in costs) == 16


@pytest.mark.parametrize("delta", [-1e-9, 0.5, 1, float("nan")])
def test_a_delta_that_protects_nobody_is_refused(delta):
    with pytest.raises(CortecError, match="delta must"):
        Budget.of(1, delta)
