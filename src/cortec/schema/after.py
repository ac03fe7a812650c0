"""Columns that come `after` another, and are counted as the difference from it."""

from collections.abc import Mapping

from cortec.errors import quoted
from cortec.schema.base import UnknownNameError, in_order
from cortec.schema.column import Column


def followers(columns: Mapping[str, Column]) -> list[tuple[int, int]]:
    """The index of each column with `after`, and of the column that it follows, earliest first."""
    place = {name: index for index, name in enumerate(columns)}
    bases = {name: column.after for name, column in columns.items() if column.after is not None}
    for name, base in bases.items():
        if base not in columns:
            raise UnknownNameError(base, f"columns.{name}.after")
        if problem := _mismatch(columns[name], columns[base]):
            raise ValueError(f"columns.{name}.after: {quoted(base)} {problem}.")
    order = in_order({name: [base] for name, base in bases.items()}, "`after` goes", "before")
    return [(place[name], place[bases[name]]) for name in order if name in bases]


def root_of(name: str, columns: Mapping[str, Column]) -> Column:
    """The column that starts a chain of `after`. Only its edges are values, not differences."""
    while base := columns[name].after:
        name = base
    return columns[name]


def counted_as(column: Column) -> str:
    """Words for what the bins of a column with `after` measure. Empty for any other column."""
    unit = {"date": "days", "integer": "amount", "real": "amount"}.get(column.type, "time")
    return f"the {unit} by which it follows {column.after}" if column.after else ""


def _mismatch(column: Column, base: Column) -> str | None:
    if base.type != column.type and (base.type, column.type) != ("integer", "real"):
        return f"is of type {base.type}, and this column of type {column.type}"
    if base.special or base.ruler.packing:
        return "has `special` or packed codes, from which no difference can be taken"
    if base.each or base.summary:
        return "has `by` or a `summary`, from which no difference is taken. Use `at_least`"
    if base.nullable and not column.nullable:
        return "may be missing, and the difference with it. Set `nullable = true` here too"
    if base.places > column.places:
        return f"has {base.places} decimals, and this column fewer. Raise its `decimals`"
    return None
