"""What each method releases. Margins are wide enough for a false-alarm rate under 1e-6."""

import itertools
from fractions import Fraction

import numpy as np
import pytest

import cortec
from cortec.curator.count.memory import CodedCounter
from cortec.curator.gate.meter import Meter, Query
from cortec.curator.methods.stages import Step, stages
from cortec.model.fit import fit_release
from cortec.privacy.allowance import Allowance
from cortec.privacy.budget import Budget
from cortec.release.model import contents
from cortec.release.noisy import REMAINDER, cell_names
from cortec.release.rates import LevelCounts
from cortec.schema.model import layout
from tests.small import NAMED, axes_of, distance, release_of, shares, small_codes, small_schema

CODES = small_codes(6_000)
FEW_OLD = CODES[:, (CODES[0] < 5) | (np.arange(6_000) % 4 == 0)]


def test_paper_spends_what_algorithm_1_says():
    release = release_of(CODES, small_schema(workload=NAMED), 2.0, method="paper")
    scales = {table.purpose: table.noise.scale for table in contents(release).tables}
    marginal, level = 0.8 * 1.96 / 5, 0.2 * 1.96 / 2
    assert scales == pytest.approx(
        {
            "gate": 1 / 0.04,
            "balance": 1 / marginal,
            "histogram": 1 / marginal,
            "level_sizes": 2 / level,
            "level_positives": 2 / level,
        }
    )


def lost_cells(held):
    kept = {cell for part in held.cohorts for cell in part.cells}
    return [name for cell, name in enumerate(cell_names(held.cohort_axes)) if cell not in kept]


def test_paper_names_each_cohort_lost_to_the_floor_and_pools_a_small_class(caplog):
    release = release_of(FEW_OLD, small_schema(workload=NAMED), 200, method="paper")
    held = contents(release)
    assert lost_cells(held) == ["stage = old; sex = f", "stage = old; sex = m"]
    assert all(name in caplog.text for name in lost_cells(held))
    widths = {t.part.name: len(t.axes) for t in held.tables if t.purpose == "histogram"}
    assert widths["stage = young; sex = f"] == 1
    assert widths["stage = mid; sex = f"] == 2


def test_the_auto_configurator_makes_cohorts_that_clear_the_floor():
    held = contents(release_of(CODES, small_schema(), 200, method="paper"))
    assert [axis.name for axis in held.cohort_axes] == ["role"]
    assert (len(held.cohorts), lost_cells(held)) == (3, [])
    assert held.levels[0][0].name == "age"
    assert all(a == b[:-1] for a, b in itertools.pairwise(held.levels))


@pytest.mark.parametrize("method", ["linked", "paper"])
def test_named_levels_come_out_as_class_counts_and_hold_in_the_model(method):
    schema = small_schema(workload=NAMED)
    release = release_of(FEW_OLD, schema, 200, method=method)
    level = axes_of(schema, "stage", "role")
    true = shares(FEW_OLD, (*level, *layout(schema).outcome))
    seen = LevelCounts.released(contents(release), level).counts.reshape(true.shape)
    np.testing.assert_allclose(seen, true * FEW_OLD.shape[1], atol=6)
    assert distance(fit_release(release).table((*level, *layout(schema).outcome)), true) < 0.01


def test_linked_merges_small_cohorts_so_that_nobody_vanishes_and_keeps_named_links():
    schema = small_schema(workload=NAMED | {"links": [["spend", "sex"]]})
    release = release_of(FEW_OLD, schema, 200)
    held, model = contents(release), fit_release(release)
    assert (held.cohorts[-1].name, held.cohorts[-1].cells) == (REMAINDER, (4, 5))
    assert axes_of(schema, "sex", "spend", "ill") in held.links
    within = axes_of(schema, "stage", "sex", "spend", "ill")
    assert distance(model.table(within), shares(FEW_OLD, within)) < 0.01
    old = axes_of(schema, "stage")
    assert model.table(old)[2] == pytest.approx(shares(FEW_OLD, old)[2], rel=0.2)


@pytest.mark.parametrize("delta", [0.0, 1e-9])
@pytest.mark.parametrize("keys", [{}, {"target": None, "positive": None}], ids=["target", "none"])
def test_linked_finds_that_husbands_are_men_where_paper_cannot(keys, delta):
    schema = small_schema(workload={"cohorts": [], "levels": [[]]} if not keys else {}, **keys)
    pair = axes_of(schema, "sex", "role")
    wives_who_are_men = {
        method: fit_release(release_of(CODES, schema, 20, delta, method)).table(pair)[1, 0]
        for method in ("linked", "paper")
    }
    assert wives_who_are_men["linked"] < 0.01 < 0.05 < wives_who_are_men["paper"]


def test_more_rows_or_more_budget_buy_more_links():
    resolved = layout(small_schema())

    def links(epsilon, rows):
        return stages(resolved, Allowance.of(Budget.of(epsilon), 1), rows)[Step.LINKS].count

    assert 1 == links(0.1, 20) < links(1, 3_000) < links(10, 3_000)
    assert links(10, 3_000) == pytest.approx(links(1, 30_000), rel=0.02)


def test_a_column_with_hundreds_of_values_is_linked_whole():
    rng = np.random.default_rng(0)
    code = np.minimum(rng.zipf(1.4, 30_000) - 1, 699)
    codes = np.array([code, code % 2, rng.integers(2, size=30_000)], dtype=np.uint16)
    two = {"type": "category", "values": ["no", "yes"]}
    wide = {"type": "category", "values": [f"code {i}" for i in range(700)]}
    schema = small_schema(columns={"code": wide, "odd": two, "ill": two}, bands=None)
    release = release_of(codes, schema, 20)
    assert max(a.size for link in contents(release).links for a in link) > 32
    rows = cortec.decode(release, 5_000, seed=0)
    assert rows.code.nunique() > 100
    assert (rows.odd[rows.code == "code 1"] == "yes").mean() > 0.95


@pytest.mark.parametrize("method", ["linked", "paper"])
@pytest.mark.parametrize("epsilon", [1e-6, 1e6])
@pytest.mark.parametrize("names", [["ill"], ["sex", "ill"], ["age", "sex", "role", "spend", "ill"]])
def test_the_ends_of_the_range_still_verify_and_decode(names, epsilon, method):
    whole = layout(small_schema())
    columns = {name: whole.columns[whole.names.index(name)].model_dump() for name in names}
    codes = CODES[[whole.names.index(name) for name in names], :300]
    release = release_of(codes, small_schema(columns=columns, bands=None), epsilon, method=method)
    assert cortec.verify(release).problems == ()
    assert len(cortec.decode(release, 30)) == 30


def test_a_workload_too_large_to_store_or_fit_is_refused_before_the_table_is_read():
    wide = {f"c{i}": {"type": "integer", "edges": list(range(101))} for i in range(100)}
    ring = [[f"c{a}", f"c{b}"] for a, b in itertools.combinations(range(4), 2)]
    cohorts = {"cohorts": ["c0"]}
    for workload, message in ((cohorts, "counts, over the limit"), ({"links": ring}, "cells")):
        schema = small_schema(
            columns=wide, bands=None, target=None, positive=None, workload=workload
        )
        with pytest.raises(cortec.CortecError, match=message):
            cortec.release("absent.csv", schema, epsilon=1)


def test_a_method_cannot_spend_past_its_allowance():
    meter = Meter(CodedCounter(CODES), layout(small_schema()), Allowance.of(Budget.of(1), 1))
    meter.tables([Query("total", (), Fraction(2, 3))])
    with pytest.raises(RuntimeError, match="more than its budget"):
        meter.tables([Query("total", (), Fraction(1, 2))])
    assert len(meter.mechanisms) == 1


def test_links_are_not_chosen_if_their_labels_would_make_the_release_too_large(monkeypatch):
    assert contents(release_of(CODES, small_schema(), 20)).links
    monkeypatch.setattr("cortec.limits.MAX_RELEASE_BYTES", 1_000)
    release = release_of(CODES, small_schema(), 20)
    assert not contents(release).links
    assert cortec.verify(release).valid
