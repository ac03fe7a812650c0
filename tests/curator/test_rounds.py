"""What details, whole columns and crossings keep, from a table to rows.

At this epsilon the noise on a count is under one row, and each margin is hundreds of rows. So a
false alarm has a chance far under 1e-6.
"""

import json

import numpy as np
import pandas as pd
import pytest

import cortec
from benchmarks.ablations import SWITCHES
from cortec.release.model import as_json
from tests.seeded import seeded_noise
from tests.tangled import TWO, tangled, tangled_schema

REAL = tangled()
RULE = {"a": "1", "region": "region 0"}


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CORTEC_HOME", str(tmp_path_factory.mktemp("home")))
        return cortec.release(REAL, tangled_schema(), epsilon=200)


def parity_kept(rows):
    return ((rows.a != rows.b) == (rows.parity == "1")).mean()


def in_their_region(rows):
    return (rows.town.map(dict(zip(REAL.town, REAL.region, strict=True))) == rows.region).mean()


@pytest.mark.parametrize("n", [500, None, 130_000])
def test_a_decode_of_any_size_keeps_what_was_measured(release, n):
    rows = cortec.decode(release, n, seed=0).astype({"town": str, "region": str})
    assert parity_kept(rows) > 0.97
    assert in_their_region(rows) > 0.99
    assert (rows.hours == 40).mean() == pytest.approx(0.307, abs=0.05)
    assert rows.hours.corr(rows.pay) > 0.97


def test_a_group_keeps_it_too(release):
    rows = cortec.decode(release, 2_000, seed=0, where={"a": 1, "region": "region 2"})
    assert (set(rows.a), set(rows.region)) == ({"1"}, {"region 2"})
    assert parity_kept(rows) > 0.97


def test_no_edit_of_a_row_breaks_a_rule():
    allowed = REAL[(REAL.a != 1) | (REAL.region != "region 0")]
    made = cortec.release(allowed, tangled_schema(forbid=[RULE]), epsilon=200)
    rows = cortec.decode(made, 70_000, seed=0)
    assert parity_kept(rows) > 0.97
    assert not ((rows.a == "1") & (rows.region == "region 0")).any()


def test_a_named_table_is_kept_where_the_rounds_would_not_find_it():
    named = tangled_schema(workload={"tables": [["a", "b", "parity"]]})
    with seeded_noise(), SWITCHES["triples"].applied():
        made, blind = (cortec.release(REAL, own, epsilon=0.02) for own in (named, tangled_schema()))
    assert parity_kept(cortec.decode(blind, 2_000, seed=0)) < 0.6
    assert parity_kept(cortec.decode(made, 2_000, seed=0)) > 0.9
    with pytest.raises(cortec.CortecError, match="measures no links"):
        cortec.release(REAL, named, epsilon=1, method="paper")


def test_every_round_is_in_the_file_and_on_the_page(release):
    assert cortec.verify(release).problems == ()
    page = cortec.review(release)
    assert all(name in page for name in ("Inside the bins", "Wider tables", "Linked columns"))
    document = json.loads(as_json(release))
    for purpose in ("detail", "crossing"):
        fewer = [one for one in document["mechanisms"] if one.get("purpose") != purpose]
        assert not cortec.verify(cortec.Release.model_validate(document | {"mechanisms": fewer}))


@pytest.mark.parametrize("ticks", [[0, 60, 30], [0, 45], [-5, 0, 30, 60], [0, 30, 60, 500]])
def test_cuts_that_do_not_fit_the_declared_bins_are_refused(release, ticks, tmp_path):
    document = json.loads(as_json(release))
    detail = next(one for one in document["mechanisms"] if one.get("purpose") == "detail")
    detail["axes"][0]["ticks"] = ticks
    (tmp_path / "edited.json").write_text(json.dumps(document))
    with pytest.raises(cortec.CortecError, match="must rise, and cut the bins"):
        cortec.Release.load(tmp_path / "edited.json")


def test_the_plan_and_the_run_say_when_a_delta_would_cut_the_noise(caplog):
    wide = tangled_schema(columns={f"c{n}": TWO for n in range(40)})
    assert "--delta 1e-09" in cortec.plan(wide, epsilon=1).advice
    assert cortec.plan(wide, epsilon=1, delta=1e-9).advice is None
    assert cortec.plan(tangled_schema(), epsilon=50, rows=10).advice is None
    with caplog.at_level("INFO", "cortec"):
        cortec.release(REAL.assign(**dict.fromkeys(wide.columns, 1)), wide, epsilon=1)
    assert "--delta 1e-09" in caplog.text


def test_an_outcome_that_varies_inside_a_declared_bin_is_kept():
    """The one link worth choosing leads by thousands of rows, and the noise is tens."""
    rng = np.random.default_rng(0)
    code = rng.integers(1_000, size=20_000)
    real = pd.DataFrame({"code": code, "half": code // 500, "y": (code % 500 >= 250).astype(int)})
    columns = {
        "code": {"type": "integer", "edges": [0, 500, 999]},
        "half": {"type": "category", "values": ["0", "1"]},
        "y": {"type": "category", "values": ["0", "1"]},
    }
    keys = {"name": "codes", "target": "y", "privacy": {"max_rows_per_person": 1}}
    rows = cortec.decode(cortec.release(real, keys | {"columns": columns}, epsilon=2), seed=0)
    assert ((rows.code % 500 >= 250) == (rows.y == "1")).mean() > 0.85
