"""Inference on the junction tree, against the whole joint table worked out by brute force."""

import itertools

import numpy as np
import pytest

from cortec.model.tree.cliques import Tree
from cortec.model.tree.conditional import Conditional, Factor
from cortec.model.tree.junction import Model
from cortec.model.tree.proportional import Target, fit_proportionally
from cortec.schema.axis import cell_count, regroup, shape_of
from cortec.schema.cells import row_cells
from cortec.schema.model import layout
from tests.small import RULES, axes_of, distance, shares, small_schema


def random_model(seed):
    """A model with random loops and coarse views, and its joint table over every row."""
    rng = np.random.default_rng(seed)
    no_target = {"target": None, "positive": None} if seed % 3 == 0 else {}
    resolved = layout(small_schema(forbid=RULES, **no_target))
    rows = np.indices(shape_of(resolved.axes)).reshape(len(resolved.axes), -1)

    def view(axis):
        groups = np.array_split(rng.permutation(axis.size), rng.integers(2, axis.size + 1))
        return regroup(axis, resolved.columns[axis.column], [group.tolist() for group in groups])

    scopes = [(axis,) for axis in resolved.axes] + [
        tuple(view(resolved.axes[c]) for c in sorted(rng.permutation(5)[: rng.integers(2, 4)]))
        for _ in range(seed % 6)
    ]
    model = Model(Tree(resolved, scopes))
    joint = 1.0 - ((rows[2] < 2) & (rows[1] != rows[2]))
    for scope in scopes:
        factor = rng.gamma(1, size=shape_of(scope))
        model.scale(model.view(scope), factor.ravel())
        joint = joint * factor[tuple(np.array(a.group_of)[rows[a.column]] for a in scope)]

    def table(axes):
        cells = np.zeros(shape_of(axes))
        np.add.at(cells, tuple(np.array(a.group_of)[rows[a.column]] for a in axes), joint)
        return cells / joint.sum()

    return model, table


@pytest.mark.parametrize("seed", range(12))
def test_every_table_agrees_with_brute_force(seed):
    model, table = random_model(seed)
    for size in (1, 2, 3):
        for axes in itertools.combinations(model.tree.layout.axes, size):
            np.testing.assert_allclose(model.table(axes), table(axes), atol=1e-12)


@pytest.mark.parametrize("seed", [0, 3, 9, 15, 21])
def test_rows_drawn_given_a_context_follow_brute_force_in_pairs(seed):
    model, table = random_model(seed)
    axes, rng = model.layout.axes, np.random.default_rng(seed)
    scopes = [scope for scope in model.tree.scopes if rng.random() < 0.7]
    lines = np.arange(60_000) % 2
    factors = [Factor(own, rng.gamma(1, size=(2, cell_count(own))), lines) for own in scopes]
    context = np.zeros((len(axes), len(lines)), np.uint16)
    codes, possible = Conditional(model, scopes).draw(context, factors, 2, rng)
    assert possible.all()
    every = np.indices(shape_of(axes)).reshape(len(axes), -1)
    for line in range(2):
        tilts = [own.values[line][row_cells(every, own.drawn)] for own in factors]
        joint = table(axes) * np.prod(tilts, axis=0).reshape(shape_of(axes))
        drawn = codes[:, np.repeat(lines, 2) == line]
        for pair in itertools.combinations(axes, 2):
            exact = joint.sum(axis=tuple(set(range(len(axes))) - {own.column for own in pair}))
            assert distance(shares(drawn, pair), exact / exact.sum()) < 0.012


def test_a_context_that_allows_no_row_is_told_apart():
    model, _ = random_model(3)
    _, sex, role, *_ = model.layout.axes
    # The rules forbid a man who is a wife, which is all that the second context allows.
    men = Factor((sex,), np.array([[1.0, 1], [0, 1]]), np.arange(2))
    wives = Factor((role,), np.array([[1.0, 0, 0, 0]]), np.zeros(2, np.intp))
    codes, possible = Conditional(model, [(sex,), (role,)]).draw(
        np.zeros((5, 2), np.uint16), [men, wives], 1, np.random.default_rng(0)
    )
    assert possible.tolist() == [True, False]
    assert codes[1:3, 0].tolist() == [0, 0]


@pytest.mark.parametrize("seed", range(6))
def test_sampled_rows_follow_the_model_in_pairs_and_break_no_rule(seed):
    model, table = random_model(seed)
    codes = model.sample(40_000, np.random.default_rng(seed))
    for axes in itertools.combinations(model.tree.layout.axes, 2):
        assert distance(shares(codes, axes), table(axes)) < 0.012
    assert not ((codes[2] < 2) & (codes[1] != codes[2])).any()


def test_controlled_rounding_leaves_the_first_clique_within_a_row_or_two():
    model, table = random_model(4)
    codes, axes = model.sample(5_000, np.random.default_rng(0)), model.tree.cliques[0].axes
    assert 5_000 * np.abs(shares(codes, axes) - table(axes)).max() < 2


def test_proportional_fitting_matches_tables_that_form_a_loop():
    _, table = random_model(5)
    schema = small_schema(forbid=RULES)
    loop = [("age", "sex"), ("sex", "spend"), ("role", "spend"), ("stage", "role")]
    scopes = [axes_of(schema, *names) for names in loop]
    model = Model(Tree(layout(schema), scopes))
    fit_proportionally(model, [Target(model.view(s), table(s).ravel()) for s in scopes], 200)
    assert max(distance(model.table(s), table(s)) for s in scopes) < 1e-3
