"""A schema with tables beneath it, taken apart into the flat schemas and views that work on it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from cortec.schema.keys import columns_of
from cortec.schema.model import Schema, counted, gridded, layout
from cortec.schema.related import View


@dataclass(frozen=True)
class Table:
    schema: Schema
    """The table as a flat schema, for reading and writing. Its `person` lists all its key
    columns."""
    order: str | None = None
    beneath: bool = False
    """Whether it lies beneath the people, and so may have no rows at all."""
    person: tuple[str, ...] = ()
    """The columns of the person's key. A table with a `parent` need not have them."""
    key: tuple[str, ...] = ()
    """The columns that the tables beneath it point to."""
    parent: str | None = None
    parent_key: tuple[str, ...] = ()

    @property
    def added(self) -> list[str]:
        """What is written before its own columns: its keys, and any order that is not counted."""
        names = (*columns_of(self.schema.privacy.person), *filter(None, [self.order]))
        return [name for name in dict.fromkeys(names) if name not in self.schema.columns]


@dataclass(frozen=True)
class Views:
    tables: dict[str, Table]
    """The table of people, under the schema's name, and then each table after its parent."""
    people: Schema
    """The people's view."""
    beneath: dict[str, View]
    fine: bool = False
    """Whether the rows beneath are coded on their views' grids."""

    @property
    def weights(self) -> list[int]:
        """The people's share of the budget, and then each table's, up to a common factor.

        A row beneath gets more for each column, since it depends on its context as well.
        """
        # A declared summary holds what the curator cares most about in a table beneath.
        declared = self.tables[self.people.name].schema.columns.values()
        summaries = sum(column.summary is not None for column in declared)
        found = [8 * (len(counted(self.people)) + 1) + 100 * summaries]
        for view in self.beneath.values():
            columns = sum(view.layout.worth([view.layout.axes[place]]) for place in view.copied)
            found.append(10 * max(columns, 1) * (1 + view.limit.bit_length()))
        return found

    @property
    def ownerless(self) -> dict[str, str]:
        """Each table whose rows find their person only through its parent, with that parent."""
        return {n: own.parent for n, own in self.tables.items() if own.parent and not own.person}

    def on_grid(self, *, fine: bool = True) -> "Views":
        """With numbers coded on the grid: the people's, and if `fine` those beneath them too."""
        finer = {name: table for name, table in self.tables.items() if fine or not table.beneath}
        tables = self.tables | {n: replace(t, schema=gridded(t.schema)) for n, t in finer.items()}
        return replace(self, tables=tables, people=gridded(self.people), fine=fine)

    def with_person_in(self, names: Collection[str]) -> "Views":
        """The views for data in which these tables also have their parent's `person` columns."""
        tables = dict(self.tables)
        for name in names:
            own, person = tables[name], tables[self.ownerless[name]].person
            keys = tuple(dict.fromkeys((*person, *columns_of(own.schema.privacy.person))))
            privacy = own.schema.privacy.model_copy(update={"person": keys})
            schema = own.schema.model_copy(update={"privacy": privacy})
            vars(schema)["_layout"] = layout(own.schema)
            tables[name] = replace(own, schema=schema, person=person)
        return replace(self, tables=tables)


def views(schema: Schema) -> Views:
    own, people, flat, beneath = schema._parts
    person = columns_of(schema.privacy.person)
    tables = {schema.name: Table(own, person=person)}
    for name, table in ((name, schema.tables[name]) for name in beneath):
        person, key, link = map(columns_of, (table.person, table.key, table.parent_key))
        tables[name] = Table(flat[name], table.order, True, person, key, table.parent, link)
    return Views(tables, people, beneath)


def tables_of(schema: Schema) -> dict[str, Table]:
    """The tables of any schema. A flat schema has one."""
    if schema.tables:
        return views(schema).tables
    return {schema.name: Table(schema, person=columns_of(schema.privacy.person))}


def links_of(
    tables: Mapping[str, Table], name: str
) -> list[tuple[tuple[str, ...], str, tuple[str, ...]]]:
    """A table's foreign keys, each as its own columns, the table above, and that one's columns."""
    table, (top, people) = tables[name], next(iter(tables.items()))
    found = [(table.person, top, people.person)] * bool(table.beneath and table.person)
    if table.parent:
        found.append((table.parent_key, table.parent, tables[table.parent].key))
    return found


def released(schema: Schema) -> Schema:
    """The flat schema whose columns a release's main tables count."""
    return schema._parts[1] if schema.tables else schema
