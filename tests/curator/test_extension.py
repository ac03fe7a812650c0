"""Spending more on an earlier release. `test_replay.py` shows that it stays within its cost."""

import json
import shutil
import sqlite3
from contextlib import closing
from functools import partial
from itertools import combinations

import numpy as np
import pytest

import cortec
from cortec import limits
from cortec.api.clinic import clinic_schema
from cortec.curator.ledger import Ledger
from cortec.release.model import as_json, contents
from tests.command import cortec as command
from tests.invented import family, family_keys, survey, survey_schema
from tests.populations import category
from tests.seeded import seeded_noise
from tests.test_stored_files import STORED

RNG = np.random.default_rng(0)
ROWS = survey(4_000).drop(columns="w").assign(height=RNG.integers(150, 200, 4_000))
HEIGHT = {"type": "integer", "edges": [150, 170, 185, 200]}


def schema(**keys):
    found = survey_schema().model_dump(exclude_defaults=True, exclude={"weight"})
    return found | {"columns": found["columns"] | {"height": HEIGHT}} | keys


def spent():
    (account,) = cortec.ledger()
    return account.epsilon, account.delta


@pytest.mark.parametrize(("delta", "whole"), [(0, 2), (1e-6, 1.45)])
def test_the_new_file_holds_the_old_and_states_the_whole(delta, whole, tmp_path):
    old = cortec.release(ROWS, schema(), epsilon=1, delta=delta, output=tmp_path / "old.json")
    new = cortec.release(ROWS, schema(), epsilon=1, extend=tmp_path / "old.json")
    assert new.mechanisms[: len(old.mechanisms)] == old.mechanisms
    assert (checked := cortec.verify(new)).valid
    assert (checked.epsilon, checked.delta) == (pytest.approx(whole, abs=0.01), delta)
    assert cortec.plan(schema(), epsilon=1, extend=old).epsilon == new.guarantee.epsilon
    assert spent() == (2, 2 * delta)
    assert (before := cortec.verify(tmp_path / "old.json")).valid
    assert new.extends == (before.sha256,)
    assert before.sha256 in cortec.review(new)
    document = json.loads(as_json(new))
    document["guarantee"] = json.loads(as_json(old))["guarantee"]
    assert not cortec.verify(cortec.Release.model_validate(document)).valid


def test_a_step_goes_to_what_the_new_workload_names_and_keeps_what_the_old_named():
    first, second = "poor ~ rents + age", "height ~ age + rents"
    with seeded_noise():
        old = cortec.release(ROWS, schema(workload={"analyses": [first]}), epsilon=1)
        new = cortec.release(ROWS, schema(workload={"analyses": [second]}), epsilon=2, extend=old)
    assert new.table_schema.workload.analyses == (first, second)
    added = [one.function for one in new.mechanisms[len(old.mechanisms) :] if one.kind == "vector"]
    assert {own.formula for own in added if own.purpose == "score"} == {second}
    assert cortec.verify(new).valid
    before, after = (cortec.estimate(own, regress=[first, second]) for own in (old, new))
    assert after.measured.all()
    assert (after.standard_error < before.standard_error).all()


@pytest.mark.slow
def test_every_step_up_to_the_limit_verifies_and_pools_its_sums():
    keys = schema(workload={"cohorts": ["rents"], "analyses": ["height ~ age"]})
    made = cortec.release(ROWS, keys, epsilon=0.5, delta=1e-9)
    for step in range(1, limits.MAX_STEPS):
        made = cortec.release(ROWS, keys if step % 2 else schema(), epsilon=0.5, extend=made)
        assert cortec.verify(made).problems == ()
    held = contents(made)
    edges = [
        [v for v in own if v.function.purpose == "edges"]
        for own in (held.vectors, held.measured(None).vectors)
    ]
    assert list(map(len, edges)) == [limits.MAX_STEPS, 1]
    assert edges[1][0].scale < 0.6 * min(one.scale for one in edges[0])
    assert len(cortec.decode(made, 50)) == 50
    with pytest.raises(cortec.CortecError, match="5 steps at most"):
        cortec.release(ROWS, keys, epsilon=0.5, extend=made)


def test_analyses_that_one_file_could_not_hold_together_are_refused_before_the_spend():
    columns = schema()["columns"] | {"site": category(100)}
    rows, small = (
        ROWS.assign(site=RNG.integers(100, size=len(ROWS))),
        combinations(list(columns)[:4], 2),
    )
    large = schema(columns=columns, workload={"analyses": ["height ~ site + age"]})
    many = [f"{a} ~ {b}" for pair in small for a, b in (pair, pair[::-1])]
    old = cortec.release(rows, schema(columns=columns, workload={"analyses": many[:9]}), epsilon=1)
    with pytest.raises(cortec.CortecError, match="too many terms"):
        cortec.release(rows, large, epsilon=1, extend=old)
    assert spent() == (1, 0)


@pytest.mark.parametrize("added", [0.02, 2, 8])
def test_a_step_of_any_size_keeps_what_was_known_inside_the_bins(added):
    rows = ROWS.assign(height=np.where(ROWS.index % 4 > 0, ROWS.height // 5 * 5, ROWS.height))
    with seeded_noise():
        old = cortec.release(rows, schema(), epsilon=2)
        new = cortec.release(rows, schema(), epsilon=added, extend=old)
    real, before, after = (
        np.bincount(own.height, minlength=201) / len(own)
        for own in (rows, cortec.decode(old, seed=0), cortec.decode(new, seed=0))
    )
    assert abs(after - real).sum() < (1.1 if added < 1 else 0.95) * abs(before - real).sum()


@pytest.mark.slow
def test_a_survey_and_related_tables_are_extended_too():
    named = family_keys()
    named["tables"]["visits"]["workload"] = {"tables": [["old", "ill"]]}
    jobs = [(survey(3_000), survey_schema(), survey_schema()), (family(800), family_keys(), named)]
    for data, before, after in jobs:
        old = cortec.release(data, before, epsilon=1)
        new = cortec.release(data, after, epsilon=1, extend=old)
        assert (cortec.verify(new).problems, new.guarantee.epsilon) == ((), 2)
        assert {m.table for m in new.mechanisms[len(old.mechanisms) :]} == {
            m.table for m in old.mechanisms
        }
        assert len(cortec.decode(new, 40)) in (40, 3)


def test_a_table_is_known_by_the_digest_that_format_1_gave_it():
    shutil.copy(STORED / "ledger.sqlite", Ledger.default().path)
    job = partial(cortec.release, STORED / "clinic.parquet", clinic_schema(), epsilon=1)
    with pytest.raises(cortec.CortecError, match="not those that the release"):
        job(extend=STORED / "linked.json")
    old = job()
    # The second stored spend was on this table, but by method paper, which cannot be extended.
    with closing(sqlite3.connect(Ledger.default().path)) as db, db:
        db.execute("UPDATE spends SET inputs = (SELECT inputs FROM spends WHERE id = 2)")
    assert cortec.verify(job(extend=old)).epsilon == pytest.approx(2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"data": ROWS[1:]}, "not those that the release"),
        ({"schema": schema(target="rents")}, 'differs in "target"'),
        ({"schema": schema(columns=dict(reversed(schema()["columns"].items())))}, '"columns"'),
        ({"schema": schema(privacy={"max_rows_per_person": 1, "account": "b"})}, "privacy.account"),
        ({"schema": schema(privacy={"max_rows_per_person": 1, "budget": 1.9})}, "would pass"),
        ({"schema": schema(workload={"cohorts": ["age"]})}, "other cohorts"),
        ({"schema": schema(workload={"analyses": ["height ~ age"] * 2})}, "one analysis twice"),
        ({"delta": 1e-6}, "has no delta"),
        ({"floor": 10}, "floor of 150"),
        ({"method": "paper"}, "Only method linked"),
    ],
)
def test_what_cannot_be_added_is_refused_before_the_spend(change, message):
    old = cortec.release(ROWS, schema(workload={"cohorts": ["rents"]}), epsilon=1)
    with pytest.raises(cortec.CortecError, match=message):
        cortec.release(**{"data": ROWS, "schema": schema(), "epsilon": 1, "extend": old} | change)
    assert spent() == (1, 0)


def test_a_release_that_this_ledger_did_not_pay_for_is_refused(tmp_path, monkeypatch):
    old = cortec.release(ROWS, schema(), epsilon=1)
    monkeypatch.setenv("CORTEC_HOME", str(tmp_path))
    with pytest.raises(cortec.CortecError, match="does not know the release"):
        cortec.release(ROWS, schema(), epsilon=1, extend=old)
    assert not cortec.ledger()


def test_the_command_plans_and_extends_and_the_order_of_rows_does_not_matter(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cortec.release(ROWS, schema(), epsilon=1, output="old.json")
    ROWS[::-1].to_csv("rows.csv", index=False)
    job = ("release", "rows.csv", "--schema", "old.json", "--epsilon", 0.5, "--extend", "old.json")
    assert "at epsilon 1.5" in command(*job, "--dry-run").stdout
    assert command(*job, "-o", "old.json").status == 2
    assert spent() == (1, 0)
    assert "epsilon 1.5 for each person" in command(*job, "-o", "new.json").stdout
    assert cortec.verify("old.json").sha256 in command("verify", "new.json").stdout
