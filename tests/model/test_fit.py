"""The estimators, on tables whose noise comes from a seeded generator."""

import itertools

import numpy as np
import pytest

from cortec.errors import CortecError
from cortec.model.denoise.shrink import shrink
from cortec.model.fit import fit, fit_release
from cortec.model.tree.least_squares import fit_least_squares
from cortec.release.measurement import Measured, Measurement
from cortec.schema.model import layout
from tests.small import RULES, axes_of, distance, release_of, shares, small_codes, small_schema

ROWS = 5_000
CODES = small_codes(ROWS)
SCHEMA = small_schema()
HISTOGRAMS = [(name, "ill") for name in ("age", "sex", "role", "spend")]
LINKS = [("sex", "role"), ("age", "role", "ill"), ("age", "spend"), ("role", "spend")]


def noisy(names, scale, seed=0):
    rng, tables = np.random.default_rng(seed), []
    for axes in (axes_of(SCHEMA, *each) for each in names):
        counts = ROWS * shares(CODES, axes).ravel()
        noise = rng.laplace(0, scale, counts.shape)
        tables.append(Measurement(axes, counts + noise, np.full(counts.shape, 2 * scale**2)))
    return tables


def error(table_of, tables):
    return np.mean(
        [distance(table_of(table).ravel(), shares(CODES, table.axes).ravel()) for table in tables]
    )


@pytest.mark.parametrize(
    "fitted",
    [
        lambda tables: fit(Measured(layout(SCHEMA), tables, laplace=True)),
        lambda tables: fit_least_squares(layout(SCHEMA), tables, ROWS),
    ],
    ids=["linked", "least squares"],
)
def test_a_fit_is_exact_without_noise_and_beats_the_raw_counts_with_it(fitted):
    clean = noisy(HISTOGRAMS + LINKS, 0.01)
    model = fitted(clean)
    assert error(lambda table: model.table(table.axes), clean) < 2e-3
    rough = noisy(HISTOGRAMS + LINKS, 25)
    model = fitted(rough)
    raw = error(lambda table: np.maximum(table.counts, 0) / ROWS, rough)
    assert error(lambda table: model.table(table.axes), rough) < 0.85 * raw


def test_rules_hold_in_the_model_and_the_marginals_survive_them():
    tables = noisy(HISTOGRAMS, 1)
    model = fit(Measured(layout(small_schema(forbid=RULES)), tables, laplace=True))
    pair = model.table(axes_of(SCHEMA, "sex", "role"))
    assert pair[0, 1] == pair[1, 0] == 0
    assert error(lambda table: model.table(table.axes), tables) < 3e-3


def test_shrinking_keeps_the_empty_cells_of_a_sparse_table_near_zero():
    true = np.diag(np.linspace(200, 3_000, 15))
    seen = true + np.random.default_rng(0).laplace(0, 20, true.shape)
    implied = np.outer(true.sum(1), true.sum(0)) / true.sum()
    mean = shrink(seen.ravel(), np.full(true.size, 800.0), implied.ravel(), laplace=True).mean
    mean = mean.reshape(true.shape)
    assert mean[true == 0].sum() < 0.35 * np.maximum(seen, 0)[true == 0].sum()
    assert np.abs(mean - true)[true > 0].mean() < 30


@pytest.mark.slow
@pytest.mark.parametrize("links", [[], LINKS], ids=["histograms", "a loop of links"])
def test_the_least_squares_fit_agrees_with_private_pgm(links):
    """On the same noisy tables, every pair of columns agrees to 0.005 in total variation."""
    import jax

    jax.config.update("jax_enable_x64", True)
    import mbi

    tables, resolved = noisy(HISTOGRAMS + links, 15), layout(SCHEMA)
    theirs = mbi.estimation.MirrorDescent().estimate(
        mbi.Domain(resolved.names, [axis.size for axis in resolved.axes]),
        [
            mbi.LinearMeasurement(t.counts.ravel(), tuple(a.name for a in t.axes), 15 * 2**0.5)
            for t in tables
        ],
        known_total=ROWS,
        iters=5_000,
    )
    ours = fit_least_squares(resolved, tables, ROWS)
    gaps = [
        distance(
            ours.table(axes).ravel(), theirs.project([a.name for a in axes]).datavector() / ROWS
        )
        for axes in itertools.combinations(resolved.axes, 2)
    ]
    print("largest gap", max(gaps))
    assert max(gaps) < 0.005


def test_an_entry_that_lists_every_value_adds_nothing_to_its_rule():
    wide = small_schema(forbid=[{"sex": ["f", "m"], "role": ["child"]}])
    model = fit_release(release_of(small_codes(500), wide))
    assert model.table(axes_of(wide, "role"))[2] == 0


def test_a_rule_whose_band_and_column_share_no_value_is_refused():
    with pytest.raises(CortecError, match="share no value"):
        small_schema(forbid=[{"stage": ["old"], "age": {"below": 30}}])
