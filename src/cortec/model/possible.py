"""Whether a schema can be decoded at all, which is known before any budget is spent."""

from cortec.model.junction import Model
from cortec.model.tree import Tree
from cortec.schema.axis import Axes
from cortec.schema.model import Schema, layout
from cortec.schema.resolve import Layout
from cortec.schema.views import released, views


def named_scopes(resolved: Layout) -> list[Axes]:
    """The columns that the schema's own workload ties together."""
    by_cohort = (
        [(*resolved.cohorts, axis) for axis in resolved.features] if resolved.cohorts else []
    )
    return [*by_cohort, *resolved.levels, *resolved.links]


def check_possible(schema: Schema) -> None:
    """Refuse rules that leave no row possible, and a workload too large to fit."""
    beneath = views(schema).beneath.values() if schema.tables else ()
    for resolved in (layout(released(schema)), *(view.layout for view in beneath)):
        Model(Tree(resolved, named_scopes(resolved)))
