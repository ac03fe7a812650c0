"""A schema with tables beneath it, taken apart into the flat schemas and views that work on it."""

from dataclasses import dataclass, replace

from cortec.schema.model import Schema, counted, gridded
from cortec.schema.related import View


@dataclass(frozen=True)
class Table:
    schema: Schema
    """The table alone, as it is read and written."""
    order: str | None = None
    beneath: bool = False
    """Whether it lies beneath the people, and so may have no rows at all."""


@dataclass(frozen=True)
class Views:
    tables: dict[str, Table]
    """The table of people, under the schema's name, and then those beneath it."""
    people: Schema
    """The people's view."""
    beneath: dict[str, View]
    fine: bool = False
    """Whether the rows beneath are coded on their views' grids."""

    @property
    def weights(self) -> list[int]:
        """How the budget is shared. A row beneath has more to be tied to than a person has."""

        beneath = (
            10 * max(len(own.copied), 1) * (1 + own.limit.bit_length())
            for own in self.beneath.values()
        )
        return [8 * (len(counted(self.people)) + 1), *beneath]

    def on_grid(self, *, fine: bool = True) -> "Views":
        """With numbers coded on the grid: the people's, and if `fine` those beneath them too."""
        tables = {
            name: replace(table, schema=gridded(table.schema))
            if fine or not table.beneath
            else table
            for name, table in self.tables.items()
        }
        return replace(self, tables=tables, people=gridded(self.people), fine=fine)


def views(schema: Schema) -> Views:
    own, people, flat, beneath = schema._parts
    tables = {name: Table(flat[name], table.order, True) for name, table in schema.tables.items()}
    return Views({schema.name: Table(own)} | tables, people, beneath)


def released(schema: Schema) -> Schema:
    """The flat schema whose columns a release's main tables count."""
    return schema._parts[1] if schema.tables else schema
