"""Drawing rows from stored releases, so that every figure here is repeatable."""

import itertools
import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import cortec
from cortec.decode.rows import MOST_SELECTED, draw_codes
from cortec.decode.select import select
from cortec.model.fit import fit_release
from cortec.model.values.shapes import tilts
from cortec.schema.column import Column
from cortec.tables.code.rows import read_rows
from tests.small import axes_of, distance, shares

STORED = Path(__file__).parents[1] / "fixtures" / "format-1"


@cache
def fitted(name):
    release = cortec.Release.load(STORED / f"{name}.json")
    return release, fit_release(release)


def drawn(name, n, *, selecting=True):
    batches = draw_codes(*fitted(name), n, np.random.default_rng(0), selecting=selecting)
    return np.hstack(list(batches))


def mean_distance(name, codes, order):
    model = fitted(name)[1]
    tables = itertools.combinations(model.layout.axes, order)
    return np.mean([distance(shares(codes, axes), model.table(axes)) for axes in tables])


@pytest.mark.parametrize("name", ["linked", "paper"])
@pytest.mark.parametrize("n", [1, 2, 37, MOST_SELECTED + 1])
def test_there_are_exactly_n_rows_inside_the_schema_and_none_breaks_a_rule(name, n):
    release = fitted(name)[0]
    rows = cortec.decode(release, n, seed=n)
    assert list(rows.columns) == list(release.table_schema.columns)
    assert read_rows(rows, release.table_schema).codes.shape[1] == n
    assert not ((rows.sex == "male") & (rows.ward == "maternity")).any()


def test_selection_removes_most_of_the_sampling_error_in_pairs():
    plain, selected = (drawn("linked", 1_000, selecting=on) for on in (False, True))
    assert mean_distance("linked", selected, 2) < 0.4 * mean_distance("linked", plain, 2)
    assert mean_distance("linked", selected, 1) < 0.002


def test_selection_mends_a_skewed_pool_with_whole_rows_each_used_once():
    release, model = fitted("paper")
    rng = np.random.default_rng(0)
    pool = model.sample(4_000, rng)
    pool = pool[:, (pool[1] == 0) | (rng.random(4_000) < 0.4)]
    chosen = select(release, model, pool, 500, rng)
    assert len(set(chosen)) == 500
    assert mean_distance("paper", pool, 1) > 0.02
    assert mean_distance("paper", pool[:, chosen], 1) < 0.005


def test_where_is_exact_and_its_default_size_is_the_groups():
    release, model = fitted("linked")
    rows = cortec.decode(release, seed=0, where={"Ward": ["Maternity", "surgery"], "nights": 1})
    assert set(rows.ward) == {"maternity", "surgery"}
    assert set(rows.nights) == {1}
    ward, nights, age = axes_of(release.table_schema, "ward", "nights", "age")
    group = model.table((ward, nights, age))[2:, 0].sum(axis=0)
    assert len(rows) == pytest.approx(20_000 * group.sum(), rel=0.02)
    codes = read_rows(rows, release.table_schema).codes
    assert distance(shares(codes, (age,)), group / group.sum()) < 0.02


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ({"sex": "male", "ward": "maternity"}, "leave that group empty"),
        ({"colour": "red"}, 'no column or band "colour"'),
        ({"sex": "x"}, 'Choose from "female", "male"'),
        ({"age": 33}, 'whole bins: 33 is in "30 to 39"'),
    ],
)
def test_a_group_that_cannot_be_drawn_is_explained(where, message):
    with pytest.raises(cortec.CortecError, match=message):
        cortec.decode(fitted("linked")[0], 10, where=where)


def test_a_wide_last_bin_decays_so_that_amounts_stay_honest():
    rows = cortec.decode(fitted("linked")[0], 100_000, seed=0)
    # In the invented table, stays of 14 to 60 nights average 19; an even draw would give 37.
    assert 16 < rows.nights[rows.nights >= 14].mean() < 22


def test_tilts_recover_an_exponential_and_ignore_a_heap_at_zero():
    column = Column(type="integer", edges=[0, 1, 100, 200, 400, 5_000])
    mass = -np.diff(np.exp(-np.array([1, 100, 200, 400, 5_001]) / 150))
    widths = np.array([99, 100, 200, 4_601])
    np.testing.assert_allclose(tilts(column, np.append(50, mass))[1:], -widths / 150, rtol=0.15)


def test_a_wide_bin_beyond_a_heap_decays_from_the_bins_on_the_other_side():
    balance = Column(type="integer", edges=[-10_000, 0, 1, 500, 1_500])
    assert tilts(balance, np.array([0.1, 0.1, 0.5, 0.3]))[0] > 20


def test_an_edited_release_gets_a_warning_and_a_vast_one_is_not_drawn_unasked(caplog):
    document = json.loads((STORED / "paper.json").read_text())
    document["guarantee"]["epsilon"] = 1.0
    for table in document["mechanisms"]:
        table["counts"] = [count * 10**5 for count in table["counts"]]
    with pytest.raises(cortec.CortecError, match="may not fit in memory"):
        cortec.decode(cortec.Release.model_validate(document))
    assert "rejects this release" in caplog.text
