"""Inference on the junction tree, against the whole joint table worked out by brute force."""

import itertools

import numpy as np
import pytest

from cortec.model.junction import Model
from cortec.model.pairs import pair_tables
from cortec.model.targets import Target, fit_proportionally
from cortec.model.tree import Tree
from cortec.schema.axis import regroup, shape_of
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


@pytest.mark.parametrize("seed", range(12))
def test_all_pairs_at_once_agree_with_brute_force(seed):
    model, table = random_model(seed)
    resolved = model.tree.layout
    pairs = list(itertools.permutations(resolved.features, 2))
    scopes = pairs + [(*pair, *resolved.outcome) for pair in pairs]
    for axes, found in zip(scopes, pair_tables(model, scopes), strict=True):
        np.testing.assert_allclose(found, table(axes), atol=1e-12)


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
