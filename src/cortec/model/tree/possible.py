"""Whether a schema can be decoded at all, which is known before any budget is spent."""

from copy import copy

from cortec.model.tree.cliques import Tree
from cortec.model.tree.junction import Model
from cortec.schema.axis import Axes
from cortec.schema.bounds import bounded
from cortec.schema.model import Schema, layout
from cortec.schema.resolve import Layout
from cortec.schema.views import released, views


def named_scopes(resolved: Layout) -> list[Axes]:
    """The columns that the schema's own workload ties together."""
    by_cohort = (
        [(*resolved.cohorts, axis) for axis in resolved.features] if resolved.cohorts else []
    )
    # Given a context, rows are drawn from the tree alone, so it must hold every named table.
    held = resolved.tables if resolved.context else ()
    return [*by_cohort, *resolved.levels, *resolved.links, *held]


def check_possible(schema: Schema) -> None:
    """Refuse rules that leave no row possible, and a workload too large to fit."""
    beneath = views(schema).beneath.values() if schema.tables else ()
    for resolved in (layout(released(schema)), *(view.layout for view in beneath)):
        Model(Tree(resolved, named_scopes(resolved)))
    for view in beneath:  # the rules must leave a first row possible in some context, too
        whole = copy(view.layout)
        whole.context, whole.features = frozenset(), whole.axes
        whole.forbid([{view.position: set(range(1, whole.axes[view.position].size))}])
        whole.bind(b for b in whole.bounds if not any(whole.columns[i].after for i in bounded([b])))
        Model(Tree(whole, []))
