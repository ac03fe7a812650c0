"""Checking that related tables form a tree, and building their views from the top down."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager

from cortec import limits
from cortec.errors import many, quoted
from cortec.schema.base import UnknownNameError, located, require_distinct
from cortec.schema.column import Column
from cortec.schema.implied import imply
from cortec.schema.keys import columns_of
from cortec.schema.related import View
from cortec.schema.resolve import Layout, misplaced
from cortec.schema.summaries import added, fitted
from cortec.schema.table import MANY_TO_MANY, RelatedTable

Tables = Mapping[str, RelatedTable]


def check_tree(tables: Tables, person: tuple[str, ...]) -> None:
    for name, table in tables.items():
        with located(f"tables.{name}"):
            _check_width("person", columns_of(table.person), person)
            if table.parent is None:
                continue
            if table.parent not in tables:
                raise ValueError(
                    f"parent: there is no {quoted(table.parent)} under `tables`. A table directly "
                    "beneath the people takes `person` in place of a `parent`."
                )
            if (parent := tables[table.parent]).parent is not None:
                raise ValueError(
                    f"it lies beneath {quoted(table.parent)}, which lies beneath "
                    f"{quoted(parent.parent)}. Tables nest at most three levels deep, with the "
                    "people. Give it a parent that is higher up."
                )
            if parent.key is None:
                raise ValueError(f"its parent {quoted(table.parent)} needs a `key`.")
            _check_width("parent_key", columns_of(table.parent_key), columns_of(parent.key))
            if table.limit * parent.limit > limits.MAX_NESTED_ROWS:
                raise ValueError(
                    f"a person could have {table.limit * parent.limit:,} rows here, over the "
                    f"limit of {limits.MAX_NESTED_ROWS:,}. Lower a limit on rows."
                )


def _check_width(key: str, own: tuple[str, ...], above: tuple[str, ...]) -> None:
    if own and len(own) != len(above):
        raise ValueError(
            f"`{key}` has {many(len(own), 'column')}, and the key that it points to has "
            f"{len(above)}. {MANY_TO_MANY if len(own) > len(above) else ''}".strip()
        )


def with_added(
    name: str | None, declared: Mapping[str, Column], tables: Tables
) -> tuple[dict[str, Column], dict[str, Column]]:
    """The declared columns of a table, and the same with its added summaries, such as the number of
    rows beneath. The people's `name` is None."""
    own = dict(declared)
    for key, column in declared.items():
        if summary := column.summary:
            if summary.table not in tables or name not in (None, tables[summary.table].parent):
                raise ValueError(
                    f"columns.{key}.summary: there is no {quoted(summary.table)} beneath here."
                )
            own[key] = fitted(key, column, tables[summary.table])
    more = [
        item
        for child, table in tables.items()
        for item in (added(child, table, own).items() if table.parent == name else ())
    ]
    require_distinct([*own, *(key for key, _ in more)], "`columns` with the counts of rows")
    return own, own | dict(more)


def views_of(tables: Tables, people: tuple[str, Layout]) -> dict[str, View]:
    """The view of each table, with parents before the tables beneath them."""
    found: dict[str, View] = {}
    for name in sorted(tables, key=lambda name: tables[name].parent is not None):
        table, parent = tables[name], found.get(tables[name].parent or "")
        earlier = [view for view in found.values() if view.parent is parent]
        above = parent.layout if parent else people[1]
        known = (*above.names, *table.columns, *table.bands, *table.derived)
        with located(f"tables.{name}"), placing_names(tables, name, known):
            columns = with_added(name, table.columns, tables)[1]
            found[name] = view = View(name, table, columns, people, parent, earlier)
            imply(view, above)
        view.layout.elsewhere = _elsewhere(tables, name, view.layout.named)
    people[1].elsewhere = _elsewhere(tables, None, people[1].named)
    return found


def _elsewhere(tables: Tables, here: str | None, known: Collection[str]) -> dict[str, str]:
    return {
        key: name
        for name, table in reversed(list(tables.items()))
        for key in (*table.columns, *table.bands, *table.derived)
        if name != here and key not in known
    }


@contextmanager
def placing_names(tables: Tables, here: str | None, known: Collection[str]) -> Iterator[None]:
    """Give the true reason if a key of the table `here` names a column of one it cannot see."""
    try:
        yield
    except UnknownNameError as error:
        if (home := _elsewhere(tables, here, known).get(error.name)) is None:
            raise
        raise ValueError(str(error).replace(error.reason, misplaced(error.name, home))) from None
