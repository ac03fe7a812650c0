from collections import Counter

import numpy as np
import pyarrow as pa
import pytest

from cortec.curator.count import people
from cortec.curator.count.counter import Census
from cortec.curator.count.hashing import text_hashes
from cortec.curator.count.people import Owned, limited


def table(rows=1_500, owners=200):
    """The first column tells whose row it is, so that kept rows can be traced."""
    rng = np.random.default_rng(1)
    return np.array([rng.zipf(1.2, rows) % owners, *rng.integers(4, size=(2, rows))], np.uint8)


def keep(codes, limit, batches=1):
    parts = [
        Owned(part, pa.array([f"person {n}" for n in part[0]], pa.large_string()))
        for part in np.array_split(codes, batches, axis=1)
    ]
    shards = list(limited(parts, limit, threads=2))
    rows = Counter(tuple(row) for kept, _ in shards for row in kept.T.tolist())
    return rows, sum((census for _, census in shards), Census())


@pytest.fixture(params=["sound", "colliding"])
def _hashes(request, monkeypatch):
    if request.param == "colliding":
        monkeypatch.setattr(people, "text_hashes", lambda texts: np.zeros(len(texts), np.uint64))
        monkeypatch.setattr(people, "row_hashes", lambda codes: codes[1].astype(np.uint64) % 2)


@pytest.mark.usefixtures("_hashes")
@pytest.mark.parametrize("limit", [1, 3, 10_000])
def test_everyone_keeps_their_own_rows_up_to_the_limit(limit):
    codes = table()
    kept, census = keep(codes, limit)
    sizes = Counter(codes[0].tolist())
    assert kept <= Counter(map(tuple, codes.T.tolist()))
    assert Counter(row[0] for row in kept.elements()) == {
        p: min(n, limit) for p, n in sizes.items()
    }
    assert census == Census(len(sizes), sum(n > limit for n in sizes.values()))


@pytest.mark.usefixtures("_hashes")
def test_removing_people_changes_nobody_elses_rows():
    codes = table()
    everyone = keep(codes, 2)[0]
    for gone in ([1], [2], range(0, 200, 2)):
        others = keep(codes[:, ~np.isin(codes[0], gone)], 2)[0]
        assert others == {row: n for row, n in everyone.items() if row[0] not in gone}


@pytest.mark.usefixtures("_hashes")
@pytest.mark.parametrize("candidates", [1, 20, 10_000])
def test_order_batches_and_spilling_change_nothing(monkeypatch, candidates):
    monkeypatch.setattr(people, "_CANDIDATES", candidates)
    codes = table()
    expected = keep(codes, 2)
    monkeypatch.setattr(people, "_HELD_BYTES", 500)
    monkeypatch.setattr(people, "_MEMORY_BYTES", 0)
    assert keep(np.random.default_rng(2).permutation(codes, axis=1), 2, batches=9) == expected


def test_the_rows_kept_favour_no_bin():
    codes = np.array([np.repeat(np.arange(250), 4), np.tile(np.arange(4), 250)], np.uint8)
    assert min(Counter(row[1] for row in keep(codes, 1)[0]).values()) > 40


def test_a_value_is_kept_in_proportion_to_its_copies():
    codes = np.array([np.repeat(np.arange(250), 10), np.tile(np.arange(10) == 0, 250)], np.uint8)
    assert 10 < sum(row[1] for row in keep(codes, 1)[0]) < 40


def test_a_text_hashes_alike_wherever_it_stands_and_unlike_any_other():
    texts = ["", "a", "a\0", "é", *("x" * n + end for n in (6, 7, 8, 15, 16, 40) for end in "ab")]
    together = text_hashes(pa.array(["before", *texts], pa.large_string())[1:]).tolist()
    assert together == [text_hashes(pa.array([text], pa.large_string()))[0] for text in texts]
    assert len(set(together)) == len(texts)
