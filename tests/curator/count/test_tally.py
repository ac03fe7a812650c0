from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cortec.curator.count import folding, memory, tally
from cortec.curator.count.memory import CodedCounter, SpilledCounter
from cortec.curator.count.packing import blocks_for
from cortec.curator.count.spill import Spill
from cortec.schema.amount import Amount
from cortec.schema.axis import Axis, cell_count, shape_of


def axis(column, bins, places=None):
    places = places or bins
    return Axis(column, tuple(b % places for b in range(bins)), ("",) * places, "")


def random_codes(sizes, rows):
    rng = np.random.default_rng(0)
    return np.array(
        [rng.integers(size, size=rows) for size in sizes], np.min_scalar_type(max(sizes) - 1)
    )


def assert_counted(counts, codes, tables, added=1):
    for found, axes in zip(counts, tables, strict=True):
        expected = np.zeros((1, *shape_of(axes)), np.int64)
        places = [np.array(axis.group_of)[codes[axis.column]] for axis in axes]
        np.add.at(expected, (np.zeros(codes.shape[1], int), *places), added)
        np.testing.assert_array_equal(found, expected[0], strict=True)


@st.composite
def requests(draw):
    sizes = draw(st.lists(st.sampled_from([1, 2, 3, 4, 16, 256, 300]), min_size=1, max_size=7))
    views = [axis(i, n, places) for i, n in enumerate(sizes) for places in (n, min(n, 2))]
    table = st.lists(st.sampled_from(views), max_size=4).map(tuple)
    outcome = draw(st.sampled_from([(), (views[-1],)]))
    tables = [(*axes, *outcome) for axes in draw(st.lists(table, max_size=12))]
    return sizes, [axes for axes in tables if cell_count(axes) <= 100_000]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(requests(), st.booleans())
def test_packed_and_plain_counts_match_counting_row_by_row(request, packed):
    sizes, tables = request
    codes = random_codes(sizes, 2_000)
    with pytest.MonkeyPatch.context() as patch:
        if packed:
            patch.setattr(tally, "_FEW_ROWS", 0)
            patch.setattr(tally, "_ROWS_A_CELL", 1)
            patch.setattr(tally, "_SLICE", 700)
        assert_counted(CodedCounter(codes).count(tables), codes, tables)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(requests(), st.booleans(), st.booleans(), st.sampled_from([30, 2**20]))
def test_folding_equal_rows_changes_no_count(request, weighted, compiled, held):
    """The first chunks repeat a few rows and fold well. The last ones mostly do not."""
    sizes, tables = request
    codes = random_codes(sizes, 1_000)
    codes = np.hstack([codes[:, np.arange(3_000) * 7 % 40], codes])
    by = axis(0, sizes[0], min(sizes[0], 3))
    amount = Amount((by,), (5, -1_000_000, 0)[: by.size])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tally, "_FEW_ROWS", 0)
        patch.setattr(tally, "_FOLDING_BLOCKS", 0)
        patch.setattr(tally, "_COMPILED_INCREMENTS", -1 if compiled else 10**9)
        patch.setattr(folding, "_SLICE", 300)
        patch.setattr(folding, "_MOST_HELD", held)
        chunks = np.array_split(codes, 8, axis=1)
        counts = tally.tally(chunks, tables, [amount] * len(tables) * weighted, 4_000, 2)
    assert_counted(counts, codes, tables, amount.by_row(codes) if weighted else 1)


@pytest.mark.parametrize("sizes", [[256] * 7 + [255], [256] * 8, [256] * 9])
def test_rows_are_told_apart_up_to_the_widest_key_and_past_it(sizes, monkeypatch):
    monkeypatch.setattr(tally, "_FEW_ROWS", 0)
    monkeypatch.setattr(tally, "_FOLDING_BLOCKS", 0)
    codes = np.tile(random_codes(sizes, 500), 4)
    tables = [(axis(*column),) for column in enumerate(sizes)]
    assert_counted(CodedCounter(codes).count(tables), codes, tables)


def test_the_compiled_kernel_gives_the_same_counts(monkeypatch):
    monkeypatch.setattr(tally, "_COMPILED_INCREMENTS", 0)
    monkeypatch.setattr(tally, "_add", None)
    sizes = [3, 4, 5, 6, 7, 2]
    codes, axes = random_codes(sizes, 60_000), [axis(*column) for column in enumerate(sizes)]
    tables = [(*pair, axes[-1]) for pair in combinations(axes[:-1], 2)]
    assert_counted(CodedCounter(codes).count(tables), codes, tables)


def test_a_few_blocks_serve_all_pairs_by_outcome():
    sizes = [10, 9, 6, 16, 8, 7, 15, 6, 5, 2, 7, 6, 7, 42, 2]
    blocks = blocks_for([(*pair, 14) for pair in combinations(range(14), 2)], sizes, 2**17)
    assert len(blocks) <= 15
    assert max(np.prod(block.shape) for block in blocks) <= 2**17


@pytest.mark.parametrize("room", [0, 3_000, 10**9])
def test_codes_that_spill_to_disk_count_the_same(room, monkeypatch):
    monkeypatch.setattr(memory, "CHUNK_BYTES", 1_000)
    codes, tables = random_codes([300, 3], 5_000), [(axis(1, 3), axis(0, 300)), ()]
    with Spill(room) as spill:
        counter = SpilledCounter(np.array_split(codes, 23, axis=1), spill)
        assert_counted(counter.count(tables), codes, tables)
        assert counter.fingerprint == CodedCounter(codes).fingerprint


def test_the_fingerprint_follows_the_rows_and_not_their_order():
    codes = random_codes([5, 5], 500)
    fingerprint = CodedCounter(codes).fingerprint
    assert CodedCounter(codes[:, ::-1].astype(np.uint16)).fingerprint == fingerprint
    repaired = np.array([codes[0], np.roll(codes[1], 1)])
    for other in (codes[:, 1:], codes[::-1], repaired):
        assert CodedCounter(other).fingerprint != fingerprint


def test_fingerprints_in_existing_ledgers_stay_valid():
    codes = np.array([[0, 1, 2], [3, 0, 1]], np.uint8)
    assert CodedCounter(codes).fingerprint[:16] == "bd1158f1249b6482"
