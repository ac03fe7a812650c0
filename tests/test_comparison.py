"""The comparison with MST and AIM, and the README's chart. No peer is fitted here."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks import compare, peers
from benchmarks.trial import Split
from cortec import Schema


def split_of(edges=(0, 10, 20, 30), seed=0):
    columns = {
        "age": {"type": "integer", "edges": list(edges)},
        "ill": {"type": "category", "values": ["no", "yes"]},
    }
    keys = {"name": "t", "target": "ill", "privacy": {"max_rows_per_person": 1}}
    schema = Schema.from_dict(keys | {"columns": columns})
    age = np.arange(150, dtype=np.uint16) % 3
    return Split.of(schema, compare.at_bin_middles(schema, np.array([age, age // 2])), seed)


@pytest.fixture
def fits(tmp_path, monkeypatch):
    """The results that the next fits will give."""
    results = []
    monkeypatch.setattr(peers, "STORED", tmp_path)
    monkeypatch.setattr(peers, "_fit", lambda *_: results.pop())
    return results


def test_stored_rows_are_used_again_only_for_the_same_rows_bins_and_budget(fits):
    split = split_of()
    fits.append({"codes": split.test.codes, "seconds": 7})
    for _ in range(2):
        run = peers.peer_run(split, "AIM", 2, 1e-6, 60)
        assert (run.codes.tolist(), run.seconds) == (split.test.codes.tolist(), 7)
    for other, epsilon in ((split_of(seed=1), 2), (split_of((0, 5, 20, 30)), 2), (split, 1)):
        with pytest.raises(SystemExit, match="other rows, other bins or another budget"):
            peers.peer_run(other, "AIM", epsilon, 1e-6, 60)


def test_a_peer_that_was_stopped_is_shown_with_the_limit_that_stopped_it(fits):
    fits.append({"seconds": 1200})
    compare.peer_cells(split_of(), "AIM", 1200)
    assert compare.peer_cells(split_of(), "AIM", 60).endswith("did not finish in 1,200")


def test_the_scorer_tells_a_reversed_outcome_from_the_real_one():
    split = split_of()
    age, ill = split.train.codes
    assert compare.score(split, split.train.codes) == [0, 0, 0, 1]
    _, pairs, correlation, auc = compare.score(split, np.array([age, 1 - ill]))
    assert (pairs, auc) == (pytest.approx(1), 0)
    assert correlation == pytest.approx(2 * np.corrcoef(age, ill)[0, 1])


@pytest.mark.slow
def test_a_label_moves_off_the_line_that_would_cross_it():
    chart = pytest.importorskip("benchmarks.chart")
    scores = np.array([[0.0, 50, 50, 50, 100]])
    panel = chart.Panel("", "", float, [("peer", 1, 20)], ("real", 120))

    def shift(panel):
        return chart.picture([(panel, scores)]).axes[0].texts[0].xyann

    assert shift(panel)[1] == 0
    assert shift(replace(panel, peers=[("peer", 1, 50)]))[1] != 0
