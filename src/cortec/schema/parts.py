"""Checking that related tables form a tree, and building their views from the top down."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Protocol

from cortec import limits
from cortec.errors import many, quoted
from cortec.schema.analysis import parse_analysis
from cortec.schema.band import Band
from cortec.schema.base import located, require_distinct
from cortec.schema.column import Column
from cortec.schema.derived import Derived
from cortec.schema.implied import imply
from cortec.schema.keys import Condition, Workload, WorkloadBeneath, columns_of
from cortec.schema.related import View
from cortec.schema.resolve import Layout, misplaced
from cortec.schema.summaries import added, fitted
from cortec.schema.table import MANY_TO_MANY, RelatedTable

Tables = Mapping[str, RelatedTable]


class Declaring(Protocol):
    """The top level of a schema, or a table beneath."""

    columns: dict[str, Column]
    bands: dict[str, Band]
    derived: dict[str, Derived]
    forbid: tuple[dict[str, Condition], ...]

    @property
    def workload(self) -> Workload | WorkloadBeneath: ...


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
        with located(f"tables.{name}"):
            columns = with_added(name, table.columns, tables)[1]
            found[name] = view = View(name, table, columns, people, parent, earlier)
            imply(view, parent.layout if parent else people[1])
        view.layout.elsewhere = _elsewhere(tables, name, view.layout.named)
    people[1].elsewhere = _elsewhere(tables, None, people[1].named)
    return found


def _elsewhere(tables: Tables, here: str | None, known: Mapping[str, object]) -> dict[str, str]:
    return {
        key: name
        for name, table in reversed(list(tables.items()))
        for key in (*table.columns, *table.bands, *table.derived)
        if name != here and key not in known
    }


def check_places(top: Declaring, target: str | None, tables: Tables) -> None:
    """If a key names a column of another table, say so, and not that there is no such column."""
    for name, own in ((None, top), *tables.items()):
        above = tables.get(tables[name].parent or "") if name else None
        known = {**top.columns, **(above.columns if above else {}), **own.columns, **own.bands}
        homes = _elsewhere(tables, name, known | dict(own.derived))
        for key, named in (("target", None if name else target), *_named(own, [*known, *homes])):
            if named in homes:
                where = f"tables.{name}: " if name else ""
                raise ValueError(f"{where}{key}: {misplaced(named, homes[named])}")


def _named(own: Declaring, known: list[str]) -> Iterator[tuple[str, str | None]]:
    for name, column in own.columns.items():
        for key in ("after", "at_least", "at_most", "by"):
            yield f"columns.{name}.{key}", getattr(column, key)
    yield from ((f"bands.{name}", band.column) for name, band in own.bands.items())
    for number, rule in enumerate(own.forbid, 1):
        yield from ((f"forbid, rule {number}", name) for name in rule)
    listed = own.workload.model_dump(exclude_defaults=True, exclude={"analyses", "share"})
    for key, lists in listed.items():
        for entry in lists:
            yield from ((f"workload.{key}", name) for name in columns_of(entry))
    with suppress(ValueError):  # any other fault in a formula is reported where it is resolved
        for name, derived in own.derived.items():
            yield from ((f"derived.{name}", operand) for operand in derived.operands)
        for text in (getattr(one, "regress", str(one)) for one in own.workload.analyses):
            yield from (("workload.analyses", name) for name in parse_analysis(text, known).names)
