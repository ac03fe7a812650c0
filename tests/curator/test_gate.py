"""The gate holds against a method that is wrong."""

from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest

from cortec.curator.gate.purse import Purse
from cortec.curator.gate.scores import Scoreboard, scores
from cortec.privacy.allowance import Allowance
from cortec.release.noisy import Part
from cortec.schema.model import layout
from tests.invented import survey_schema

AXES = layout(survey_schema()).axes[:1]
COUNTS = np.array([3, 5])


def test_a_refused_negative_share_adds_no_budget():
    purse = Purse(Allowance(Fraction(1), False, 1))
    with pytest.raises(RuntimeError, match="not positive"):
        purse.counts(COUNTS, Fraction(-99))
    assert purse.left == 1


def test_a_part_cannot_hold_a_cell_twice_by_counting_from_the_end():
    purse = Purse(Allowance(Fraction(1), False, 1))
    with pytest.raises(RuntimeError, match="overlap"):
        purse.counts(COUNTS, Fraction(1), Part("twice", AXES, (1, -1)))


@pytest.mark.parametrize("wild", [-(2**63), 2**63 - 1])
@pytest.mark.parametrize("term", range(2))
def test_a_row_moves_a_score_by_one_whatever_the_model_says(wild, term):
    public = [np.array([0, 5]), np.array([0, 0])]
    public[term][0] = wild  # what casting a NaN or an infinity gives
    board = Scoreboard([AXES], *public)
    found = [int(scores(board, {AXES: np.array([count, 5])})[0]) for count in range(4)]
    assert max(abs(a - b) for a, b in pairwise(found)) <= 1
