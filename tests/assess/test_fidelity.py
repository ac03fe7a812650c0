from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cortec.assess.fidelity import MOST_TRIPLES, column_sets, total_variation


def counted_by_hand(real, synthetic, order):
    gaps = []
    for columns in combinations(range(len(real)), order):
        a, b = (
            Counter(zip(*codes[list(columns)].tolist(), strict=True)) for codes in (real, synthetic)
        )
        gaps.append(sum(abs(a[cell] / a.total() - b[cell] / b.total()) for cell in a | b) / 2)
    return sum(gaps) / len(gaps)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    sizes=st.lists(st.sampled_from([1, 2, 7, 256, 5_000]), min_size=3, max_size=5),
    lengths=st.tuples(st.integers(1, 80), st.integers(1, 80)),
    order=st.integers(1, 3),
)
def test_total_variation_agrees_with_counting_tuples(sizes, lengths, order):
    rng = np.random.default_rng(lengths)
    kind = np.min_scalar_type(max(sizes) - 1)
    # The top bins, where a narrow integer type would overflow, and few of them, so that rows meet.
    real, synthetic = (
        np.array([rng.integers(max(size - 3, 0), size, rows) for size in sizes], kind)
        for rows in lengths
    )
    expected = counted_by_hand(real, synthetic, order)
    assert total_variation(real, synthetic, sizes, order) == pytest.approx(expected, abs=1e-12)


def test_a_broken_link_shows_in_pairs_and_not_in_columns():
    real = np.array([[0, 1], [0, 1]], np.uint8)
    crossed = np.array([[0, 1], [1, 0]], np.uint8)
    assert [total_variation(real, crossed, [2, 2], order) for order in (1, 2)] == [0, 1]


def test_wide_tables_score_all_pairs_and_one_fixed_sample_of_triples():
    assert len(column_sets(300, 2)) == 44_850
    assert len(column_sets(23, 3)) == 1_771
    triples = column_sets(300, 3)
    assert len(set(triples)) == MOST_TRIPLES
    assert triples == column_sets(300, 3)
    assert {column for triple in triples for column in triple} == set(range(300))
