"""Checking that a schema can be decoded at all, before any budget is spent."""

from copy import copy

from cortec.model.tree.cliques import Tree
from cortec.model.tree.junction import Model
from cortec.schema.axis import Axes
from cortec.schema.bounds import bounded
from cortec.schema.model import Schema, layout
from cortec.schema.resolve import Layout
from cortec.schema.views import released, views


def named_scopes(resolved: Layout) -> list[Axes]:
    """The marginals that the schema's workload requires the junction tree to hold."""
    by_cohort = (
        [(*resolved.cohorts, axis) for axis in resolved.features] if resolved.cohorts else []
    )
    # Child rows are drawn from the tree alone, so it must hold their named tables too.
    tables = resolved.tables if resolved.context else ()
    return [*by_cohort, *resolved.levels, *resolved.links, *tables]


def check_possible(schema: Schema) -> None:
    """Refuse rules that leave no row possible, and a workload too large to fit."""
    # Building a `Model` raises in both cases.
    beneath = views(schema).beneath.values() if schema.tables else ()
    for resolved in (layout(released(schema)), *(view.layout for view in beneath)):
        Model(Tree(resolved, named_scopes(resolved)))
    for view in beneath:  # some context must also allow a first row
        whole = copy(view.layout)
        whole.context, whole.features = frozenset(), whole.axes
        whole.forbid([{view.position: set(range(1, whole.axes[view.position].size))}])
        whole.bind(b for b in whole.bounds if not any(whole.columns[i].after for i in bounded([b])))
        Model(Tree(whole, []))
