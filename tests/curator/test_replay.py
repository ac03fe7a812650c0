"""Replay: given the same noisy answers, a neighbouring table must give the very same release.

So the table reaches the release through the noise calls alone, and the loss is the sum of what
those calls lose between the two tables. That sum could hide one call that loses too much beside
others that lose little, so each call's inputs must also lie within its stated sensitivity.
Each planted fault shows that the test can fail.
"""

import itertools
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest

import cortec
from cortec.curator.count.memory import CodedCounter
from cortec.curator.gate import door, meter
from cortec.curator.gate.meter import Meter
from cortec.curator.gate.purse import Purse
from cortec.privacy import mechanisms
from cortec.privacy import noise as samplers
from cortec.privacy.allowance import Allowance
from cortec.privacy.budget import Budget
from cortec.privacy.clipping import Clipping
from cortec.release.model import as_json
from cortec.release.vectors.edges import Edges
from cortec.schema.amount import ONE, Amount
from cortec.schema.model import layout
from cortec.schema.related import View
from cortec.schema.views import views
from tests import straying
from tests.invented import (
    BUSIEST,
    family,
    family_schema,
    regulars,
    regulars_schema,
    survey,
    survey_schema,
    without,
)
from tests.records import records, records_keys, records_schema, without_patient
from tests.small import NAMED, RULES, moments_of, release_of, small_codes, small_schema
from tests.tangled import tangled, tangled_schema

EPSILON = 2.0


def replay(make, table, neighbour, *, delta=0.0):
    """Release `table`, replay its noise on `neighbour`, and give the share of the budget lost."""
    calls = []
    real = {name: getattr(samplers, name) for name in ("noisy_counts", "noisy_max")}

    def recording(name):
        def call(noise, values):
            calls.append((name, noise, values.copy(), real[name](noise, values)))
            return calls[-1][-1]

        return call

    changes = []

    def replaying(name):
        def call(noise, values):
            assert len(changes) < len(calls), "the neighbour made more calls"
            was, noise_was, values_was, answer = calls[len(changes)]
            assert (name, noise, values.shape) == (was, noise_was, values_was.shape), "other calls"
            assert values.dtype == np.int64
            changes.append((values - values_was).ravel().tolist())
            return answer

        return call

    releases = []
    for wrap, rows in ((recording, table), (replaying, neighbour)):
        with pytest.MonkeyPatch.context() as patch:
            for name in real:
                patch.setattr(samplers, name, wrap(name))
            releases.append(make(rows))
    assert as_json(releases[0]) == as_json(releases[1]), "the releases differ"
    assert len(changes) == len(calls)
    listed = [mechanism.noise for mechanism in releases[0].mechanisms]
    assert listed == [noise for _, noise, _, _ in calls], "the list is not what ran"
    budget = mechanisms.rho_within(Budget.of(EPSILON, delta)) if delta else Fraction(EPSILON)
    loss = sum(map(_loss, listed, changes))
    assert loss <= budget, "the loss is over the budget"
    # This follows the sum, so that a fault which it reports is one that the sum lets pass.
    for number, (noise, change) in enumerate(zip(listed, changes, strict=True), 1):
        assert _within(noise, change), f"mechanism {number} moved past its sensitivity"
    # This comes last, because whether it sees a planted fault depends on the noise.
    assert cortec.verify(releases[0]).problems == ()
    return float(loss / budget)


def _within(noise, change):
    """Whether the change is at most the sensitivity, in the norm that prices this noise."""
    if noise.distribution == "discrete_laplace":
        return sum(map(abs, change)) <= noise.sensitivity
    if noise.distribution == "discrete_gaussian":
        return sum(step * step for step in change) <= noise.sensitivity**2
    return max(map(abs, change)) <= noise.sensitivity


def _loss(noise, change):
    scale, widest = Fraction(noise.scale), max(map(abs, change))
    return {
        "discrete_laplace": sum(map(abs, change)) / scale,
        "exponential": 2 * widest / scale,
        "discrete_gaussian": sum(step * step for step in change) / (2 * scale**2),
        "gumbel": (2 * widest / scale) ** 2 / 8,
    }[noise.distribution]


def with_person(codes, *rows):
    return np.hstack([codes, np.array(rows, dtype=codes.dtype).T])


TABLE = small_codes(3_000)
COMMON, ODD = (1, 0, 0, 1, 1), (5, 0, 1, 3, 2)
SCHEMAS = {
    "automatic": {},
    "named": {"workload": NAMED},
    "rules": {"forbid": RULES},
    "no target": {"target": None, "positive": None},
}


@pytest.mark.parametrize("delta", [0.0, 1e-9])
@pytest.mark.parametrize("method", ["linked", "paper"])
@pytest.mark.parametrize("keys", SCHEMAS.values(), ids=SCHEMAS)
def test_a_neighbour_gives_the_same_release_within_the_budget(keys, method, delta):
    schema = small_schema(**keys)

    def make(codes):
        return release_of(codes, schema, EPSILON, delta, method)

    # A common row is in every table, so the sum must come close to the budget as well.
    assert replay(make, TABLE, with_person(TABLE, COMMON), delta=delta) > 0.7
    replay(make, with_person(TABLE, ODD), TABLE, delta=delta)


@pytest.mark.parametrize("delta", [0.0, 1e-9])
@pytest.mark.parametrize("method", ["linked", "paper"])
@pytest.mark.parametrize("rows", [[COMMON] * 3, [COMMON, ODD, (3, 1, 1, 0, 0)]])
def test_a_person_with_three_rows_stays_within_the_budget(rows, method, delta):
    links = {"links": [["stage", "spend"]]} if method == "linked" else {}
    schema = small_schema(3, workload=NAMED | links)

    def make(codes):
        return release_of(codes, schema, EPSILON, delta, method)

    replay(make, TABLE, with_person(TABLE, *rows), delta=delta)


@pytest.mark.parametrize("method", ["linked", "paper"])
def test_a_whole_person_over_the_limit_is_a_neighbour_from_file_to_release(method):
    schema = cortec.Schema.from_dict(
        {
            "name": "visits",
            "target": "ill",
            "privacy": {"max_rows_per_person": 2, "person": "id"},
            "columns": {
                "day": {"type": "integer", "edges": [0, 25, 50, 75, 99]},
                "room": {"type": "integer", "edges": [0, 1, 2, 2]},
                "ill": {"type": "integer", "edges": [0, 1, 1]},
            },
        }
    )
    visit = np.arange(50_000)
    table = pa.table({"id": visit // 100, "day": visit % 100, "room": visit % 3, "ill": visit % 2})

    def make(rows):
        return cortec.release(rows, schema, epsilon=EPSILON, method=method)

    # The neighbour lacks the first person, so every other row also changes its position.
    assert replay(make, table, table.slice(100)) > 0.3


@pytest.mark.parametrize("delta", [0.0, 1e-9])
def test_details_and_crossings_stay_within_the_budget(delta, monkeypatch):
    monkeypatch.setattr("cortec.curator.methods.chooser._TREE_CELLS", 0)
    table, purposes = tangled(), set()
    schema = tangled_schema(workload={"tables": [["a", "hours", "region"]]})

    def make(rows):
        made = cortec.release(rows, schema, epsilon=EPSILON, delta=delta)
        purposes.update(getattr(one, "purpose", one.kind) for one in made.mechanisms)
        return made

    assert replay(make, table, table[1:], delta=delta) > 0.7
    assert {"detail", "choice", "link", "crossing"} <= purposes


def replay_extension(delta, table, neighbour, first, second):
    """Both steps, each through the ledger. With a delta, two rhos add up to the budget's."""
    step = EPSILON / 2
    if delta:
        rho = mechanisms.rho_within(Budget.of(EPSILON, delta)) / 2
        step = float(mechanisms.epsilon_of(rho, Fraction(delta))) - 1e-9

    def make(rows):
        old = cortec.release(rows, first, epsilon=step, delta=delta)
        new = cortec.release(rows, second, epsilon=step, extend=old)
        assert new.guarantee.epsilon == pytest.approx(EPSILON)
        return new

    return replay(make, table, neighbour, delta=delta)


@pytest.mark.parametrize("delta", [0.0, 1e-9])
def test_a_release_and_its_extension_together_stay_within_the_stated_whole(delta):
    table, named = tangled(), tangled_schema(workload={"tables": [["a", "hours", "region"]]})
    assert replay_extension(delta, table, table[1:], tangled_schema(), named) > 0.7


@pytest.mark.parametrize("delta", [0.0, pytest.param(1e-9, marks=pytest.mark.slow)])
def test_an_extended_survey_with_cohorts_and_analyses_stays_within_the_whole(delta):
    """The second step keeps the first's cohorts without a gate, and renumbers its analysis."""
    table, keys = survey(4_000), survey_schema().model_dump(exclude_defaults=True)
    table.loc[0, "w"] = 10**6
    first, second = (
        keys | {"workload": {"cohorts": ["rents"], "analyses": [analysis]}}
        for analysis in ("poor ~ age", "poor ~ age + rents")
    )
    assert replay_extension(delta, table, table[1:], first, second) > 0.3


@pytest.mark.parametrize("delta", [0.0, pytest.param(1e-9, marks=pytest.mark.slow)])
def test_extended_related_tables_stay_within_the_whole(delta):
    tables, schema = family(), family_schema()
    assert replay_extension(delta, tables, without(tables, BUSIEST), schema, schema) > 0.15


def test_an_extension_that_spends_the_whole_again_is_caught(monkeypatch):
    honest = door.metered
    steps = itertools.cycle([1, 2])

    def greedy(counters, schema, budget, joint):
        return honest(counters, schema, Budget(budget.epsilon * next(steps)))

    monkeypatch.setattr(door, "metered", greedy)
    table, schema = tangled(), tangled_schema()
    with pytest.raises(AssertionError, match="over the budget"):
        replay_extension(0.0, table, table[1:], schema, schema)


def family_release(delta):
    def make(tables):
        return cortec.release(tables, family_schema(), epsilon=EPSILON, delta=delta)

    return make


@pytest.mark.parametrize("delta", [0.0, 1e-9])
def test_a_person_with_the_most_rows_in_every_table_stays_within_the_budget(delta):
    tables = family()
    assert replay(family_release(delta), tables, without(tables, BUSIEST), delta=delta) > 0.15


def test_a_reach_that_is_too_low_is_caught(monkeypatch):
    """A row's own amount, as if the person had only one."""
    monkeypatch.setattr(Amount, "reach", lambda self, *_: max(min(self.values), 1))
    tables = family()
    with pytest.raises(AssertionError, match="over the budget"):
        replay(family_release(0), tables, without(tables, BUSIEST))


def replay_records(delta=0.0):
    tables = records(600)

    def make(rows):
        return cortec.release(rows, records_schema(), epsilon=EPSILON, delta=delta)

    return replay(make, tables, without_patient(tables, BUSIEST), delta=delta)


@pytest.mark.parametrize("delta", [0.0, pytest.param(1e-9, marks=pytest.mark.slow)])
def test_a_person_with_the_most_rows_at_three_levels_stays_within_the_budget(delta):
    assert replay_records(delta) > 0.15


@pytest.mark.slow
def test_a_person_of_two_columns_whose_stays_count_from_one_stays_within_the_budget():
    """Everyone has a stay 1, so the drugs find their stay within each person."""
    whole, keys = records(600), records_keys()
    for table in (keys["privacy"], *keys["tables"].values()):
        table["person"] = ["site", "n"]
    stays = whole["stays"].set_index("stay")
    turn = stays.groupby("id").cumcount() + 1

    def make(tables):
        drugs = tables["drugs"]
        tables = tables | {
            "stays": tables["stays"].assign(stay=tables["stays"].stay.map(turn)),
            "drugs": drugs.assign(id=drugs.stay.map(stays.id), stay=drugs.stay.map(turn)),
        }
        keyed = {
            name: rows.assign(site=rows.id % 3, n=rows.id // 3).drop(columns="id")
            for name, rows in tables.items()
        }
        return cortec.release(keyed, keys, epsilon=EPSILON)

    assert replay(make, whole, without_patient(whole, BUSIEST)) > 0.15


@pytest.mark.parametrize("level", [0, 1])
@pytest.mark.slow
def test_a_reach_that_forgets_one_of_two_levels_is_caught(level, monkeypatch):
    """As if a person had only one stay, or a stay only one drug."""
    honest = Amount.reach

    def forgetful(self, rows, rows_by_bin):
        if len(rows_by_bin) == 2:
            column = list(rows_by_bin)[level]
            rows_by_bin = rows_by_bin | {column: np.minimum(rows_by_bin[column], 1).tolist()}
        return honest(self, rows, rows_by_bin)

    monkeypatch.setattr(Amount, "reach", forgetful)
    with pytest.raises(AssertionError, match=r"over the budget|past its sensitivity"):
        replay_records()


# Under a limit of 45, the numbers of rows from 25 to 30 share a bin, and so do those from 39 to 44.
BOTTOM, TOP, LAST_TOP, LIMIT = 25, 30, 44, 45
SLOW = pytest.mark.slow


def replay_regular(visits, delta=0.0):
    """Replay without one person who has this many visits, and give the release."""
    table, made = regulars(visits), []

    def make(tables):
        made.append(cortec.release(tables, regulars_schema(), epsilon=EPSILON, delta=delta))
        return made[-1]

    replay(make, table, without(table, BUSIEST), delta=delta)
    return made[0]


def test_the_long_histories_lie_at_the_ends_of_shared_bins():
    view = views(regulars_schema()).beneath["visits"]
    spans = view.layout.columns[view.rows].spans
    assert {(BOTTOM, TOP), (39, LAST_TOP), (LIMIT, LIMIT)} <= set(spans)


@pytest.mark.parametrize("delta", [0.0, pytest.param(1e-9, marks=SLOW)])
@pytest.mark.parametrize(
    "visits", [LAST_TOP, *(pytest.param(n, marks=SLOW) for n in (BOTTOM, TOP, LIMIT, LIMIT + 25))]
)
def test_a_long_history_moves_no_mechanism_past_its_sensitivity(visits, delta):
    made = replay_regular(visits, delta)
    assert {one.kind for one in made.mechanisms if one.table == "visits"} >= {"table", "choice"}


@SLOW
def test_a_shared_bin_that_is_priced_at_its_bottom_is_caught(monkeypatch):
    def bottoms(view):
        return tuple(low for low, _ in view.layout.columns[view.rows].spans)

    monkeypatch.setattr(View, "rows_by_bin", property(bottoms, lambda *_: None), raising=False)
    with pytest.raises(AssertionError, match="over the budget"):
        replay_regular(LAST_TOP)


# A person at the bottom of a shared bin moves each input by less than its sensitivity. That leaves
# room in the sum for the next two faults, so the check of each mechanism must catch them.


@pytest.mark.parametrize("delta", [0.0, pytest.param(1e-9, marks=SLOW)])
def test_one_table_that_is_counted_twice_is_caught(delta, monkeypatch):
    honest, purses = Purse.counts, set()

    def doubling(self, exact, share, part, reach):
        if reach > 1_000 and self not in purses:
            purses.add(self)
            exact = 2 * exact
        return honest(self, exact, share, part, reach)

    monkeypatch.setattr(Purse, "counts", doubling)
    with pytest.raises(AssertionError, match="past its sensitivity"):
        replay_regular(BOTTOM, delta)


@SLOW
@pytest.mark.parametrize("delta", [0.0, 1e-9])
def test_a_score_that_moves_further_than_its_table_is_caught(delta, monkeypatch):
    honest = meter.scores

    def steep(board, exact):
        if board.amount == ONE:
            return honest(board, exact)
        return np.array([2 * exact[axes].sum() for axes in board.candidates])

    monkeypatch.setattr(meter, "scores", steep)
    with pytest.raises(AssertionError, match="past its sensitivity"):
        replay_regular(BOTTOM, delta)


@pytest.mark.parametrize("delta", [0.0, 1e-9])
@pytest.mark.parametrize("weight", [0, 10**6], ids=["lightest", "heaviest"])
def test_a_person_of_any_weight_stays_within_the_budget(weight, delta):
    table = survey(4_000)
    table.loc[0, "w"] = weight

    def make(rows):
        return cortec.release(rows, survey_schema(), epsilon=EPSILON, delta=delta)

    assert replay(make, table, table[1:], delta=delta) > 0.7


def make_named(codes):
    return release_of(codes, small_schema(workload=NAMED), EPSILON, method="paper")


def test_an_exact_count_in_a_gate_is_caught(monkeypatch):
    honest = Meter.tables

    def peeking(self, queries):
        tables = honest(self, queries)
        if queries[0].purpose != "gate":
            return tables
        return [replace(tables[0], counts=self._counter.count([queries[0].axes])[0])]

    monkeypatch.setattr(Meter, "tables", peeking)
    old_woman = (5, 0, 0, 1, 1)
    young = TABLE[:, TABLE[0] < 5]
    one_short = with_person(young, *[old_woman] * 149)
    with pytest.raises(AssertionError, match="other calls"):
        replay(make_named, one_short, with_person(one_short, old_woman))


def test_a_halved_scale_is_caught(monkeypatch):
    honest = mechanisms.calibrate

    def halved(*arguments):
        noise = honest(*arguments)
        return replace(noise, scale=noise.scale / 2)

    monkeypatch.setattr(mechanisms, "calibrate", halved)
    with pytest.raises(AssertionError, match="over the budget"):
        replay(make_named, TABLE, with_person(TABLE, COMMON))


def test_a_mechanism_left_off_the_list_is_caught(monkeypatch):
    honest = Meter._record

    def forgetful(self, query, noise, noisy):
        table = honest(self, query, noise, noisy)
        if query.purpose == "gate":
            self.mechanisms.pop()
        return table

    monkeypatch.setattr(Meter, "_record", forgetful)
    with pytest.raises(AssertionError, match="not what ran"):
        replay(make_named, TABLE, with_person(TABLE, COMMON))


def replay_straying(nested=False, delta=0.0):
    """The person is over every limit on rows, and each of their rows is past many edges."""
    if nested:
        schema, tables = records_schema(), straying.nested()
        for name, values in (("patients", {"followed": 401}), ("labs", {"day": -1, "value": 999})):
            tables[name].loc[tables[name].id == BUSIEST, list(values)] = list(values.values())
        neighbour = without_patient(tables, BUSIEST)
    else:
        schema, tables = straying.flat_schema(person=True), straying.flat()
        tables.loc[tables.who == 0, ["age", "start", "end", "value", "w"]] = 91, 6, 99, 999, 11
        assert (tables.who == 0).sum() > straying.LIMIT
        neighbour = tables[tables.who != 0]

    def make(rows):
        return cortec.release(rows, schema, epsilon=EPSILON, delta=delta)

    return replay(make, tables, neighbour, delta=delta)


@pytest.mark.parametrize("delta", [0.0, pytest.param(1e-9, marks=SLOW)])
@pytest.mark.parametrize("nested", [False, pytest.param(True, marks=SLOW)])
def test_a_person_past_many_edges_stays_within_the_budget(nested, delta):
    assert replay_straying(nested, delta) > 0.15


def unclipped(_, vectors):
    return np.nan_to_num(vectors).clip(-1e4, 1e4).astype(np.int64)


def priced_as_one_row(self, function, norm, share, amount=ONE, honest=Meter.vector):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Amount, "reach", lambda *_: 1)
        return honest(self, function, norm, share, amount)


VECTOR_FAULTS = {
    "no clipping": (Clipping, "clipped", unclipped),
    "priced as one row": (Meter, "vector", priced_as_one_row),
}


@SLOW
@pytest.mark.parametrize("delta", [0.0, 1e-9])
@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("fault", VECTOR_FAULTS.values(), ids=VECTOR_FAULTS)
def test_a_fault_in_the_counts_past_the_edges_is_caught(fault, nested, delta, monkeypatch):
    monkeypatch.setattr(*fault)
    with pytest.raises(AssertionError, match=r"over the budget|past its sensitivity"):
        replay_straying(nested, delta)


def wild(self, grid, codes):
    """Each row's own bins pick its numbers, of which few are fit to add up."""
    numbers = np.array([np.nan, np.inf, -np.inf, 1e308, -(2.0**63), 1e5, 0.5, 0, -3e9])
    return numbers[(codes[0] + 2 * codes[3] + np.arange(self.entries(grid))[:, None]) % 9]


def by_the_number_of_rows(self, grid, codes):
    """Not a function of one row: the extra person moves everyone's vector."""
    return np.full((self.entries(grid), codes.shape[1]), 20.0 * (codes.shape[1] % 2))


def replay_vector(function, delta, rows):
    """Spend a whole budget on one sum. Gives the share that a person with these rows loses."""
    grid, seen = layout(small_schema(3)), []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(samplers, "noisy_counts", lambda _, exact: exact)
        for codes in (TABLE, with_person(TABLE, *rows)):
            own = Meter(CodedCounter(codes), grid, Allowance.of(Budget.of(EPSILON, delta), 3))
            seen.append(own.vector(function(grid), 100, Fraction(1)))
    change = np.subtract(seen[1].sums, seen[0].sums).tolist()
    assert _within(seen[0].noise, change), "it moved past its sensitivity"
    assert seen[0].noise.cost <= own.allowance.total
    return float(_loss(seen[0].noise, change) / own.allowance.total)


@pytest.mark.parametrize(
    ("function", "vectors", "delta"),
    [
        (moments_of, None, 1e-9),
        (moments_of, wild, 1e-9),
        (Edges.of, wild, 0),
        (Edges.of, wild, 1e-9),
    ],
)
def test_no_function_of_a_row_moves_a_sum_past_its_sensitivity(
    function, vectors, delta, monkeypatch
):
    if vectors:
        monkeypatch.setattr(type(function(layout(small_schema()))), "vectors", vectors)
    assert replay_vector(function, delta, [COMMON] * 3) > 0.3
    replay_vector(function, delta, [COMMON, ODD, (3, 1, 1, 0, 0)])
    monkeypatch.setattr(Clipping, "clipped", unclipped)
    with pytest.raises(AssertionError, match="past its sensitivity"):
        replay_vector(function, delta, [COMMON] * 3)


def test_a_function_that_reads_other_rows_is_caught(monkeypatch):
    monkeypatch.setattr(Edges, "vectors", by_the_number_of_rows)
    with pytest.raises(AssertionError, match="past its sensitivity"):
        replay_vector(Edges.of, 0, [COMMON])


def replay_scores(analysis, delta, weight):
    """The person has two rows that no fit expects, so that their scores must be clipped."""
    x, chance, w = np.random.default_rng(0).random((3, 2_000))
    table = pa.table(
        {
            "x": [99, 99, *(100 * x**4).astype(int)],
            "ill": [1, 1, *(1 * (chance < 0.2 - 0.2 * x))],
            "day": [0, 0, *(100 * chance).astype(int)],
            "w": [9.0, 9.0, *(1 + w)],
        }
    )
    number = {"type": "integer", "edges": [0, 10, 50, 99]}
    schema = {
        "name": "t",
        "privacy": {"max_rows_per_person": 2},
        "columns": {"x": number, "day": number, "ill": {"type": "integer", "edges": [0, 1, 1]}},
        "workload": {"analyses": [analysis], "share": 0.9},
    } | ({"weight": {"column": "w", "max": 5}} if weight else {})

    def make(rows):
        return cortec.release(rows, schema, epsilon=EPSILON, delta=delta)

    return replay(make, table, table.slice(2), delta=delta)


@pytest.mark.parametrize(
    ("analysis", "delta", "weight"),
    [
        ("ill ~ x + log(day + 1)", 1e-9, False),
        pytest.param("ill ~ x + log(day + 1)", 0, True, marks=SLOW),
        pytest.param("Surv(day, ill) ~ x", 1e-9, True, marks=SLOW),
        pytest.param("Surv(day, ill) ~ x", 0, False, marks=SLOW),
    ],
)
def test_a_named_analysis_stays_within_the_budget(analysis, delta, weight):
    assert replay_scores(analysis, delta, weight) > 0.05


@SLOW
def test_a_score_that_is_not_clipped_is_caught(monkeypatch):
    monkeypatch.setattr(Clipping, "clipped", unclipped)
    with pytest.raises(AssertionError, match=r"over the budget|past its sensitivity"):
        replay_scores("ill ~ x", 1e-9, False)
