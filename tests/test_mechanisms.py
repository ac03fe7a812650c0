"""One test for each mechanism of the rounds and the fit, on a table that needs it.

Each is shown to fail with its mechanism switched off, by the switches of the table of ablations.
All noise here is seeded.
"""

import numpy as np
import pandas as pd
import pytest

import cortec
from benchmarks.ablations import SWITCHES
from cortec.model.context.thinning import thinned
from cortec.model.denoise.prior import Prior
from cortec.model.fit import fit
from cortec.model.prior.trust import weighed
from cortec.release.measurement import Measured, Measurement
from cortec.schema.model import layout
from tests.populations import category
from tests.seeded import seeded_noise
from tests.small import distance, shares

CHECKS = {}


def needs(mechanism):
    def register(test):
        CHECKS[mechanism] = test
        return test

    return register


def number(*edges):
    return {"type": "integer", "edges": list(edges)}


def flat(columns, **keys):
    if any("discovered" in column for column in columns.values()):
        keys["origin"] = {"source": "private", "epsilon": 1}
    return {"name": "t", "privacy": {"max_rows_per_person": 1}, "columns": columns, **keys}


def released(data, keys, epsilon, seed=0):
    with seeded_noise(seed):
        return cortec.release(
            pd.DataFrame(data) if "t" not in data else data, keys, epsilon=epsilon
        )


def rows_of(data, keys, epsilon, seed=0):
    return cortec.decode(released(data, keys, epsilon, seed), seed=0).astype(float)


def beneath(visits, columns, limit, epsilon, seed=0, **keys):
    """The decoded visits, with whether each one's person is old. Every second person is."""
    people = pd.DataFrame({"id": range(visits["id"].max() + 1)}).assign(old=lambda x: x.id % 2)
    table = {"person": "id", "max_rows_per_person": limit, "columns": columns, **keys}
    privacy = {"person": "id", "max_rows_per_person": 1}
    schema = flat({"old": category(2)}, privacy=privacy, tables={"visits": table})
    data = {"t": people, "visits": pd.DataFrame(visits)}
    made = cortec.decode(released(data, schema, epsilon), seed=seed)
    return made["visits"].merge(made["t"]).astype(float)


def fitted(truth, scales, seed=0, column=category):
    """The model of a table of counts, from its margins and itself at these two scales of noise."""
    own = layout(
        cortec.Schema.from_dict(flat({f"c{n}": column(s) for n, s in enumerate(truth.shape)}))
    )
    rng, whole = np.random.default_rng(seed), Measurement(own.axes, truth.ravel(), truth.ravel())
    exact = [(whole.summed((axis,)), scales[0]) for axis in own.axes] + [(whole, scales[1])]
    tables = [
        Measurement(
            one.axes, rng.laplace(one.counts, scale), np.full(len(one.counts), 2.0 * scale**2)
        )
        for one, scale in exact
    ]
    return fit(Measured(own, tables, laplace=True))


def mean_table(truth, scales, **keys):
    models = [fitted(truth, scales, seed, **keys) for seed in range(6)]
    return np.array([truth.sum() * model.table(model.layout.axes) for model in models])


def error(truth, scales, **keys):
    return np.abs(mean_table(truth, scales, **keys) - truth).sum() / 12 / truth.sum()


def in_order(size):
    return number(*range(size), size - 1)


@needs("shrinking")
def test_noise_in_a_table_of_unrelated_columns_is_mostly_removed():
    assert error(np.full((12, 12), 40.0), (1, 20)) < 0.06


@needs("smoother")
def test_a_trend_is_found_under_noise_that_hides_each_cell():
    place = np.linspace(-1, 1, 12)
    assert error(40 * np.exp(1.5 * np.outer(place, place)), (1, 30), column=in_order) < 0.1


@needs("settle")
def test_a_town_stays_in_its_region():
    truth = 200.0 * (np.arange(30)[:, None] % 5 == np.arange(5))
    assert mean_table(truth, (1, 8))[:, truth == 0].sum() / 6 / truth.sum() < 0.002


@needs("guided sums")
def test_a_link_that_is_mostly_empty_sharpens_its_columns():
    truth = np.diag(5_000 * np.random.default_rng(0).dirichlet(np.full(10, 4)))
    assert np.abs(mean_table(truth, (60, 12)).sum(axis=2) - truth.sum(axis=1)).mean() < 25


@needs("shared total")
def test_the_common_value_of_a_column_tells_how_many_rows_have_the_other():
    own = layout(cortec.Schema.from_dict(flat({f"c{n}": category(2) for n in range(100)})))
    noisy = np.random.default_rng(0).normal([500, 9_500], 50, (100, 2))
    tables = [
        Measurement((axis,), counts, np.full(2, 50.0**2))
        for axis, counts in zip(own.axes, noisy, strict=True)
    ]
    model = fit(Measured(own, tables, laplace=False))
    found = np.array([10_000 * model.table((axis,))[0] for axis in own.axes])
    assert np.abs(found - 500).mean() < 0.85 * np.abs(noisy[:, 0] - 500).mean()


@needs("rare values")
def test_several_rare_values_together_keep_their_rows():
    truth = np.array([15, 84, 42, 59, 128, 19, 27_000.0])
    value = mean_table(truth, (60, 60))[:, :-1].sum(axis=1).mean()
    assert value == pytest.approx(truth[:-1].sum(), rel=0.25)


@needs("slopes")
def test_a_long_tail_thins_out_inside_a_wide_bin():
    cost = np.random.default_rng(0).exponential(100, 2_000).round()
    value = rows_of(
        {"cost": cost}, flat({"cost": number(0, 50, 100, 200, 3_000)}), 0.15
    ).cost.mean()
    assert value < 150


@needs("long tails")
def test_a_tail_that_no_one_cell_shows_is_kept():
    cost = np.random.default_rng(0).lognormal(5.3, 1.2, 10_000).round().clip(0, 5_000)
    rows = rows_of({"cost": cost}, flat({"cost": number(0, 100, 500, 5_000)}), 0.5)
    assert (rows.cost > 2_000).mean() == pytest.approx((cost > 2_000).mean(), rel=0.35)


@needs("details")
def test_a_heap_inside_a_bin_is_kept():
    rng = np.random.default_rng(0)
    hours = np.where(rng.random(5_000) < 0.3, 40, rng.integers(100, size=5_000))
    value = (
        rows_of({"hours": hours}, flat({"hours": number(0, 30, 60, 99)}), 2).hours == 40
    ).mean()
    assert value == pytest.approx(0.307, abs=0.03)


@needs("coupling")
def test_numbers_that_move_together_do_so_inside_their_bins():
    model = fitted(np.eye(4) * 1_000, (0.1, 0.1), column=lambda _: number(0, 100, 200, 300, 399))
    rng = np.random.default_rng(0)
    ticks = model.with_values(model.sample(2_000, rng), rng).ticks
    assert np.corrcoef(ticks[0] % 100, ticks[1] % 100)[0, 1] > 0.3


@needs("balance")
def test_a_small_draw_has_little_sampling_error_in_pairs_that_no_table_holds():
    own = layout(cortec.Schema.from_dict(flat({f"c{n}": category(5) for n in range(4)})))
    tables = [Measurement((axis,), np.full(5, 1_000.0), np.ones(5)) for axis in own.axes]
    codes = fit(Measured(own, tables, laplace=True)).sample(
        500, np.random.default_rng(0), balanced=True
    )
    assert distance(shares(codes, own.axes[:2]), np.full((5, 5), 0.04)) < 0.03


def with_a_crossing(truth, held, crossing):
    own = layout(
        cortec.Schema.from_dict(flat({f"c{n}": category(s) for n, s in enumerate(truth.shape)}))
    )
    whole = Measurement(own.axes, truth.ravel(), np.full(truth.size, 0.01), purpose="crossing")
    tables = [whole.summed(tuple(own.axes[n] for n in places)) for places in (*held, crossing)]
    tables[:-1] = [Measurement(one.axes, one.counts, one.variance) for one in tables[:-1]]
    model = fit(Measured(own, tables, laplace=True))
    return distance(model.table(tables[-1].axes).ravel(), tables[-1].counts / truth.sum())


@needs("crossings")
def test_a_table_outside_the_tree_is_fitted():
    a, b, c = np.indices((2, 2, 2))
    assert with_a_crossing(1_000.0 * (a ^ b == c), [(0,), (1,), (2,)], (0, 1, 2)) < 0.03


@needs("swaps")
def test_two_pairs_of_twins_are_brought_together():
    """No column can change without its twin."""
    a, b, c, d = np.indices((3, 3, 3, 3))
    value = with_a_crossing(
        1_000.0 * (a == b) * (c == d) * (1 + 5 * (a == c)), [(0, 1), (2, 3)], (0, 2)
    )
    assert value < 0.15


@needs("retries")
def test_each_row_finds_its_one_right_value_among_forty():
    assert with_a_crossing(100.0 * np.eye(40), [(0,), (1,)], (0, 1)) < 0.25


@needs("weighted sums")
def test_weights_that_differ_inside_one_class_reach_the_rows():
    old = np.arange(6_000) % 2
    keys = flat({"old": category(2)}, weight={"column": "w", "max": 9_999})
    value = rows_of({"old": old, "w": 10 + 20 * old}, keys, 1_000).old.mean()
    assert value == pytest.approx(0.75, abs=0.02)


@needs("noise of draws")
def test_draws_differ_by_as_much_as_the_noise():
    release = released({"a": np.arange(2_000) % 2}, flat({"a": category(2)}), 0.02)
    value = np.std([(rows.a == "1").mean() for rows in cortec.decode(release, draws=12, seed=0)])
    assert value > 0.01


@needs("chosen links")
def test_a_row_beneath_follows_its_person():
    who = np.arange(2_000)
    made = beneath({"id": who, "ward": who % 2}, {"ward": category(2)}, 1, 4)
    assert (made.ward == made.old).mean() > 0.95


def lasting(epsilon):
    """How often a doctor, whom each person keeps, is the same as at the visit before."""
    who = np.repeat(np.arange(1_500), 4)
    doctor = np.random.default_rng(0).integers(4, size=1_500)[who]
    made = beneath({"id": who, "doctor": doctor}, {"doctor": category(4)}, 4, epsilon)
    return (made.groupby("id").doctor.diff().dropna() == 0).mean()


@needs("tilts")
def test_a_row_beneath_follows_the_row_before():
    assert lasting(4) > 0.9


@needs("standing links")
def test_it_does_so_where_a_choice_would_be_blind():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("cortec.curator.methods.chooser.candidates", lambda *_: [])
        value = lasting(4)
    assert value > 0.9


@needs("last turns")
def test_values_that_persist_keep_their_shares():
    rng, real = np.random.default_rng(1), {}
    who = np.repeat(np.arange(1_500), rng.integers(1, 7, 1_500))
    for name in "abc":
        stays, own = rng.random(len(who)) < 0.97, rng.choice(4, 1_500, p=[0.7, 0.15, 0.1, 0.05])
        real[name] = np.where(stays, own[who], rng.integers(4, size=len(who)))
    made = beneath({"id": who, **real}, dict.fromkeys(real, category(4)), 6, 30)
    gaps = [
        distance(np.bincount(made[name].astype(int)) / len(made), np.bincount(own) / len(own))
        for name, own in real.items()
    ]
    assert np.mean(gaps) < 0.009


@needs("thinning")
def test_histories_have_little_sampling_error():
    who, (a, b) = (
        np.repeat(np.arange(1_000), 3),
        np.random.default_rng(0).integers(6, size=(2, 3_000)),
    )
    made = [
        beneath({"id": who, "a": a, "b": b}, dict.fromkeys("ab", category(6)), 3, 30, seed)
        for seed in (0, 1)
    ]
    tables = [pd.crosstab(rows.a, rows.b, normalize=True).to_numpy() for rows in made]
    assert distance(*tables) < 0.03


def test_thinned_histories_are_as_steady_as_the_rest():
    """Choosing by the size of the error would favour histories that spread over many cells."""
    rng, history = np.random.default_rng(0), np.repeat(np.arange(8 * 2_000), 6)
    steady, (first, others) = rng.random(8 * 2_000) < 0.5, rng.integers(5, size=(2, len(history)))
    codes = np.where(steady[history], first[6 * history], others).astype(np.uint16)[None]
    (axis,) = layout(cortec.Schema.from_dict(flat({"a": category(5)}))).axes
    kept = thinned(codes, history, [(axis,)], 3, rng)
    assert (kept // 8).tolist() == list(range(2_000))
    assert steady[kept].mean() == pytest.approx(0.5, abs=0.035)


@needs("room for later rows")
def test_visits_do_not_pile_up_at_the_end_of_the_year():
    rng = np.random.default_rng(0)
    who = np.repeat(np.arange(600), rng.integers(1, 13, 600))
    visits = {"id": who, "day": rng.integers(365, size=len(who))}
    made = beneath(visits, {"day": number(0, 182, 364)}, 12, 3, order="day")
    assert (made.day == 364).mean() < 0.011


def two_tables(tables, table, epsilon, people=None, **columns):
    """The release of people with these tables beneath, each of which has the keys `table`."""
    size = max(rows["id"].max() for rows in tables.values()) + 1
    top = pd.DataFrame({"id": range(size), "old": np.arange(size) % 2, **(people or {})})
    keys = flat({"old": category(2), **columns}, privacy={"person": "id", "max_rows_per_person": 1})
    keys["tables"] = {name: {"person": "id", "max_rows_per_person": 3, **table} for name in tables}
    return released(
        {"t": top} | {name: pd.DataFrame(own) for name, own in tables.items()}, keys, epsilon
    )


@needs("tables beside")
def test_tables_side_by_side_agree_on_a_fact_that_both_hold():
    rng, tables = np.random.default_rng(0), {}
    fact = rng.integers(2, size=3_000)
    for name in ("notes", "claims"):
        who = np.repeat(range(3_000), rng.integers(1, 4, 3_000))
        tables[name] = {"id": who, "fact": fact[who]}
    made = cortec.decode(two_tables(tables, {"columns": {"fact": category(2)}}, 12), seed=0)
    values = pd.concat([made[name] for name in tables]).groupby("id").fact.nunique()
    assert (values == 1).mean() > 0.95


def first_costs(epsilon):
    """The old have a dear first visit, and their other visits are like anyone's."""
    rng, who = np.random.default_rng(0), np.repeat(range(2_000), 3)
    turn = np.arange(len(who)) % 3
    cost = np.where(turn, rng.integers(100, size=len(who)), 50 * (who % 2) + 7)
    first = number(0, 50, 99) | {"nullable": True, "summary": {"table": "visits", "first": "cost"}}
    table = {"order": "turn", "columns": {"cost": number(0, 50, 99)}}
    people = {"tall": rng.integers(2, size=2_000)}
    visits = {"visits": {"id": who, "turn": turn, "cost": cost}}
    return two_tables(visits, table, epsilon, people, first=first, tall=category(2))


@needs("steering")
def test_rows_are_drawn_to_their_summary_and_not_the_other_way_round():
    people = cortec.decode(first_costs(8), seed=0)["t"].astype(float)
    assert (people["first"] == 50 * people.old + 7).mean() > 0.8


@needs("pairs first")
def test_beside_a_summary_the_first_choices_are_among_pairs_of_declared_columns():
    first = next(one for one in first_costs(8).mechanisms if one.kind == "choice")
    assert first.candidates == 3


@needs("counted contexts")
def test_a_context_that_the_people_have_wrong_is_not_chosen_again_and_again():
    rng, who = np.random.default_rng(0), np.repeat(range(2_000), 2)
    visits = {"id": who} | {name: rng.integers(4, size=len(who)) for name in "abcd"}
    table = {"columns": dict.fromkeys("abcd", category(4))}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("cortec.schema.views.Views.weights", [1, 999])  # so the people are all noise
        site = {"site": np.minimum(rng.geometric(0.5, 2_000), 5)}
        made = two_tables({"visits": visits}, table, 10, site, site=category(6)).mechanisms
    chosen = [{a.column for a in one.chosen} for one in made if one.kind == "choice" and one.table]
    assert np.mean(["site" in own for own in chosen[len(chosen) // 2 :]]) < 0.3


@needs("worth of kinds")
def test_a_column_of_four_kinds_has_less_noise_than_one_of_as_many_bins():
    rng = np.random.default_rng(0)
    kind = rng.integers(4, size=2_000)
    each = {str(own): {"edges": [0, 5, 9]} for own in range(4)}
    columns = {"value": {"type": "integer", "by": "kind", "each": each}, "other": category(8)}
    rows = {"kind": kind, "value": rng.integers(10, size=2_000), "other": kind * 2}
    made = released(rows, flat(columns | {"kind": category(4)}), 1).mechanisms
    value, other, _ = (one.scale for one in made if getattr(one, "purpose", "") == "histogram")
    assert value < other / 2


@needs("moments")
def test_a_factor_that_twenty_columns_share_is_kept_in_every_pair():
    rng = np.random.default_rng(0)
    latent = rng.normal(size=(3_000, 1)) + 1.5 * rng.normal(size=(3_000, 20))
    real = pd.DataFrame(np.digitize(latent, [-2, -1, 0, 1, 2])).add_prefix("c")
    with seeded_noise():
        release = cortec.release(
            real, flat(dict.fromkeys(real, in_order(6))), epsilon=2, delta=1e-6
        )
    for n in (500, 3_000, 50_000):  # far under the size of the population, and far over it
        gaps = cortec.decode(release, n=n, seed=0).astype(float).corr() - real.corr()
        assert (gaps.to_numpy() ** 2).mean() ** 0.5 < 0.06


@needs("counts past the edges")
def test_a_quantile_among_clamped_values_is_marked():
    columns = {"x": {"type": "integer", "edges": [20, 50, 99]}}
    release = released({"x": np.arange(3_000) % 100}, flat(columns), 4)
    assert "lay below 20" in cortec.estimate(release, quantile="x=0.1").note[0]


@needs("named scores")
def test_rows_reflect_a_named_effect_that_no_table_holds():
    """Nearly all of the budget goes to the analysis, so the tables are too noisy to show it."""
    rng = np.random.default_rng(0)
    x = rng.integers(100, size=(6, 2_000))
    rows = {f"x{n}": own for n, own in enumerate(x)} | {
        "y": (x[0] + x[1]) // 8 + rng.integers(75, size=2_000)
    }
    columns = {name: {"type": "integer", "edges": [0, 20, 40, 60, 80, 99]} for name in rows}
    keys = flat(columns, workload={"analyses": ["y ~ x0 + x1"], "share": 0.9})
    made = cortec.decode(released(rows, keys, 2), seed=0)
    slopes = np.linalg.lstsq(
        made[["x0", "x1"]].assign(one=1).to_numpy(float), made.y.to_numpy(float)
    )[0][:2]
    assert np.allclose(slopes, 0.125, atol=0.05)


@needs("triples")
def test_an_effect_that_no_pair_shows_is_kept():
    a, b = np.random.default_rng(0).integers(2, size=(2, 3_000))
    made = rows_of({"a": a, "b": b, "c": a ^ b}, flat(dict.fromkeys("abc", category(2))), 2)
    assert ((made.a != made.b) == made.c).mean() > 0.95


@needs("finer bins")
def test_a_link_tells_the_halves_of_a_bin_apart():
    code = np.random.default_rng(0).integers(1_000, size=8_000)
    keys = flat({"code": number(0, 500, 999), "late": category(2)})
    made = rows_of({"code": code, "late": 1 * (code % 500 >= 250)}, keys, 4)
    assert ((made.code % 500 >= 250) == made.late).mean() > 0.85


@needs("whole columns")
def test_each_of_a_hundred_towns_is_linked():
    town = np.random.default_rng(0).integers(100, size=10_000)
    made = rows_of(
        {"town": town, "side": town % 2}, flat({"town": category(100), "side": category(2)}), 4
    )
    assert (made.town % 2 == made.side).mean() > 0.97


@needs("incidental tables")
def test_choices_beneath_go_first_to_a_rows_own_columns_and_its_persons():
    """Column c follows the row before a little more closely than b follows a."""
    rng, who = np.random.default_rng(0), np.repeat(np.arange(800), 3)
    people = pd.DataFrame({"id": range(800), "old": np.arange(800) % 2})
    a, b, c = rng.integers(4, size=(3, len(who)))
    b, c = (
        np.where(rng.random(len(who)) < 0.3, a, b),
        np.where(rng.random(len(who)) < 0.55, np.roll(a, 1), c),
    )
    visits = pd.DataFrame({"id": who, "turn": np.arange(len(who)), "a": a, "b": b, "c": c})
    table = {"person": "id", "max_rows_per_person": 3, "columns": dict.fromkeys("abc", category(4))}
    privacy = {"person": "id", "max_rows_per_person": 1}
    keys = flat({"old": category(2)}, privacy=privacy, tables={"visits": table})
    keys["tables"]["visits"]["order"] = "turn"
    made = released({"t": people, "visits": visits}, keys, 6).mechanisms
    first = next(one.chosen for one in made if one.kind == "choice" and one.table)
    assert [axis.column for axis in first] == ["a", "b"]


def with_prior(truth, prior, measured, scale=1.0):
    """The axes, a prior of these counts, and noisy sums of the truth over the `measured` axes."""
    columns = {f"c{n}": category(size) for n, size in enumerate(truth.shape)}
    own, rng = layout(cortec.Schema.from_dict(flat(columns))), np.random.default_rng(0)
    whole = Measurement(own.axes, truth.ravel(), truth.ravel())
    exact = (whole.summed(tuple(own.axes[n] for n in some)) for some in measured)
    tables = [
        Measurement(one.axes, rng.normal(one.counts, scale), np.full(len(one.counts), scale**2))
        for one in exact
    ]
    cells = np.repeat(np.arange(prior.size), prior.ravel())
    rows = Prior.of(own, np.array(np.unravel_index(cells, prior.shape), np.uint16))
    known = Measured(own, tables, laplace=False)
    return own.axes, weighed(rows, known, ""), known


def tied(table):
    """With one more column, which mostly copies the first, so that a release can check a prior."""
    copies = (np.eye(len(table)) * 6 + 1).reshape(len(table), *[1] * (table.ndim - 1), -1)
    return (table[..., None] * copies).astype(int)


@needs("borrowed pairs")
def test_a_pair_that_was_not_measured_comes_from_the_prior():
    truth = tied(np.array([[300, 100], [100, 300]]))
    other = truth * np.array([1, 3])[:, None, None]
    axes, prior, known = with_prior(truth, other, [(0,), (1,), (2,), (0, 2)])
    found = fit(known, prior=prior).table(axes[:2])
    # The release alone is off by 0.25. A borrowed table is not taken as exact, so a little stays.
    assert distance(found, truth.sum(axis=2) / truth.sum()) < 0.06


def test_only_a_near_prior_can_weaken_a_pair_that_the_model_overstates():
    a, b, c = 2 * np.indices((2, 2, 2)) - 1
    truth = (1_000 * np.exp(a * c + b * c - 0.5 * a * b)).astype(int)
    pair, measured = truth.sum(axis=2) / truth.sum(), [(0,), (1,), (2,), (0, 2), (1, 2)]
    axes, prior, known = with_prior(truth, truth, measured)
    alone, given = (distance(fit(known, prior=own).table(axes[:2]), pair) for own in (None, prior))
    assert given < alone / 2
    # Half of these rows are made up column by column, though all histograms match.
    assert with_prior(truth, (truth + int(truth.mean())) // 2, measured)[1].near == 0


@needs("borrowed triples")
def test_an_effect_of_three_columns_comes_from_a_near_prior():
    truth = tied(np.where(np.indices((2, 2, 2)).sum(axis=0) % 2, 150, 50))
    axes, prior, known = with_prior(truth, truth, [(0,), (1,), (2,), (3,), (0, 3)])
    found = fit(known, prior=prior).table(axes[:3])
    assert distance(found, truth.sum(axis=3) / truth.sum()) < 0.05


@needs("nudged prior")
def test_what_one_table_shows_reaches_the_priors_other_columns():
    truth = tied(np.array([100, 100]))
    axes, prior, _ = with_prior(truth, tied(np.array([105, 95])), [(0,)])
    assert prior.table(axes[1:]) == pytest.approx(truth.sum(axis=0), abs=3)


def with_counts(truth, counts, noise, other=None):
    """The mean error and the last bin, of a column whose schema has these counts of discovery."""

    def column(size):
        found = {"counts": counts, "noise": noise}
        return category(size) | {"discovered": found, "other": other or str(size - 1)}

    found = mean_table(np.array(truth, float), (100, 100), column=column)
    return np.abs(found - truth).mean(), found[:, -1]


@needs("spare bins")
def test_a_spare_bin_has_rows_only_if_the_release_finds_some():
    assert with_counts([900, 600, 0], [880, 640, 30], 60)[1].max() < 0.01
    assert with_counts([900, 600, 700], [880, 640, 30], 60)[1].min() > 400
    assert with_counts([900, 600, 90], [880, 640, 30], 60, other="0")[1].min() > 1


@needs("discovered counts")
def test_the_counts_of_discovery_sharpen_a_histogram_unless_they_are_of_other_rows():
    truth = [900, 500, 700, 1_200, 400, 800]
    assert with_counts(truth, truth, 10)[0] < 40
    assert with_counts(truth, truth[::-1], 10)[0] < 90


def test_every_mechanism_has_its_test():
    assert CHECKS.keys() == SWITCHES.keys()


@pytest.mark.slow
@pytest.mark.parametrize("mechanism", SWITCHES)
def test_each_test_fails_without_its_mechanism(mechanism):
    with SWITCHES[mechanism].applied(), pytest.raises(AssertionError):
        CHECKS[mechanism]()
