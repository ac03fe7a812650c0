"""Clipping and summing, on seeded vectors, against Python's own exact integers."""

import math
from itertools import combinations

import numpy as np
import pytest

from cortec.curator.count.memory import CodedCounter
from cortec.curator.gate.vectors import ClippedSum
from cortec.limits import MAX_AMOUNT
from cortec.privacy.clipping import MAX_ENTRIES, MAX_NORM, MAX_ROWS, Clipping
from cortec.schema.amount import ONE, Amount

LARGEST = 2**19
WILD = [math.nan, math.inf, -math.inf, 1e308, -1e308, 2.0**63, 5e-324, -0.0, 0.5, -1.5, LARGEST]
KINDS = {"L1": (False, False), "L2": (True, False), "products": (True, True)}


def exact(vector, clipping):
    whole = [0 if math.isnan(x) else round(max(min(x, LARGEST), -LARGEST)) for x in vector]
    squared = sum(x * x for x in whole)
    size = math.isqrt(squared - 1) + 1 if clipping.euclidean and squared else sum(map(abs, whole))
    if size <= clipping.norm:
        return whole
    return [(1 if x > 0 else -1) * (abs(x) * clipping.norm // size) for x in whole]


def added(vector, clipping):
    whole = exact(vector, clipping)
    return [a * b for a, b in combinations(whole, 2)] if clipping.products else whole


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_sums_are_exact_and_no_row_moves_one_past_the_reach(kind):
    rng = np.random.default_rng(0)
    for _ in range(60):
        clipping = Clipping(int(rng.choice([1, 2, 7, 99, 707, MAX_NORM])), *kind)
        shape = rng.integers(2, 12), 20
        vectors = rng.normal(size=shape) * 10 ** rng.uniform(-1, 7, shape[1])
        vectors = np.where(rng.random(shape) < 0.05, rng.choice(WILD, shape), vectors)
        vectors[rng.random(shape) < 0.3] = 0
        amounts = rng.choice([1, -7, MAX_AMOUNT, -MAX_AMOUNT], shape[1])
        rows = [added(vector, clipping) for vector in vectors.T.tolist()]
        power = 2 if clipping.euclidean else 1
        assert all(sum(abs(x) ** power for x in row) <= clipping.reach**power for row in rows)
        expected = np.array(rows, object).T @ amounts.astype(object)
        assert clipping.summed(vectors, amounts).tolist() == expected.tolist()


def test_a_length_just_over_a_whole_number_is_rounded_up_at_every_size():
    clipping = Clipping(MAX_NORM, euclidean=True)
    for count, value in ((1, MAX_NORM), (1, LARGEST), (63**2, LARGEST), (MAX_ENTRIES - 1, 1e300)):
        vector = [value] * count + [1]
        assert clipping.clipped(np.array([vector]).T)[:, 0].tolist() == exact(vector, clipping)


def test_the_largest_products_of_the_most_rows_are_summed_exactly():
    clipping = Clipping(MAX_NORM, euclidean=True, products=True)
    amounts = np.append(np.full(MAX_ROWS - 1, MAX_AMOUNT - 1), 2)
    (total,) = clipping.summed(np.full((2, MAX_ROWS), 707.0), amounts).tolist()
    assert total == 707**2 * sum(amounts.tolist())


@pytest.mark.parametrize("sign", [1, -1])
def test_a_total_too_large_for_64_bits_is_clamped_and_never_wraps_round(sign):
    clipping, amount = Clipping(MAX_NORM, True, True), Amount((), (sign * MAX_AMOUNT,))
    clipped = ClippedSum(lambda codes: np.full((2, codes.shape[1]), 707), 2, clipping, amount)
    halves = CodedCounter(np.zeros((1, MAX_ROWS), np.uint8)).add_up(clipped)
    for times in (1, 500, 2_000, 10**9):
        expected = sign * min(707**2 * MAX_AMOUNT * MAX_ROWS * times, 2**62)
        assert clipped.total(lambda _, times=times: halves * times).tolist() == [expected]


def test_vectors_that_lie_the_other_way_round_are_refused():
    clipped = ClippedSum(lambda codes: np.ones((codes.shape[1], 2)), 2, Clipping(9, False), ONE)
    with pytest.raises(RuntimeError, match="one vector for each row"):
        clipped(np.zeros((1, 3), np.uint8))
