"""Related tables in memory, and one flat row for each person that sums them up."""

from collections.abc import Iterator, Mapping
from itertools import product

import numpy as np
import pyarrow as pa

from cortec.curator.count.flatten import flattened
from cortec.curator.count.people import Owned, joined
from cortec.curator.count.tagging import Tagging
from cortec.errors import CortecError
from cortec.model.numeric import Floats
from cortec.progress import log
from cortec.schema.cells import Places
from cortec.schema.column import Column
from cortec.schema.grid import bins_at, doubling, whole_numbers
from cortec.schema.model import Schema, counted, layout
from cortec.schema.related import View
from cortec.schema.summaries import or_none, rows_name
from cortec.schema.views import Table, Views
from cortec.tables.arrays import from_numpy
from cortec.tables.code.coding import Coded, coded_batches
from cortec.tables.code.rows import Rows
from cortec.tables.read.related import as_headed
from cortec.tables.read.source import Data
from cortec.tables.write.typed import batch_of

Weighted = tuple[Places, Floats]
"""Rows, and the weight of each."""


class Linked:
    """All of one source's tables in memory, within their limits on rows."""

    def __init__(self, tables: Mapping[str, Data], views: Views) -> None:
        self._views = views = as_headed(views, tables)
        width, numbers = max(len(counted(table.schema)) for table in views.tables.values()), []

        def fitting(name: str, table: Table) -> Iterator[Coded]:
            outside = 0
            for coded in coded_batches(
                tables[name],
                table.schema,
                strict=False,
                numbers=True,
                order=table.order,
                may_be_empty=table.beneath,
            ):
                outside += int(coded.outside.sum())
                own = np.asarray((coded := coded.inside()).numbers)
                numbers.append(np.pad(own, [(0, width - len(own)), (0, 0)]))
                yield coded
            if outside:
                log.warning(f"Rows of {name} outside the schema, which are left out: {outside:,}.")

        tags, claims = Tagging(views), list[Owned]()
        parts = [
            rows
            for name, table in views.tables.items()
            for rows in tags.owned(name, fitting(name, table), claims)
        ]
        self._rows, self._numbers = joined(parts), np.hstack(numbers)
        self.flat = flattened(self._rows, views)
        if not len(self.flat[top := views.people.name].person):
            raise CortecError(f"No row of {views.people.name} fits the schema. Run `cortec check`.")
        weight, source = layout(views.tables[top].schema).weight, self.flat[top].source
        self.weights = np.ones(len(source)) if weight is None else self._numbers[weight, source]
        """Each person's."""

    def weighted(self, name: str) -> Weighted:
        """The rows of one view, each with its person's weight."""
        return self.flat[name].codes, self.weights[self.flat[name].person]

    def rows(self, name: str) -> Rows:
        """The rows of one view, with their own numbers and those of the rows above them."""
        views, flat = self._views, self.flat[name]
        numbers, view = np.full(flat.codes.shape, np.nan), views.beneath.get(name)
        for index, values in flat.values.items():
            numbers[index] = values
        written = view.written if view else range(len(views.tables[name].schema.columns))
        for place, index in enumerate(written):
            numbers[index] = self._counted(name, place, index)
        if view:
            above = self.rows(view.owner or views.people.name).numbers
            numbers[list(view.above)] = above[list(view.sources)][:, flat.parent]
        return Rows(flat.codes, numbers, None, 0, self.weights[flat.person])

    def profiles(self, schema: Schema) -> pa.Table:
        """A row for each person, under `profile_schema`."""
        views, top = self._views, self.flat[self._views.people.name]
        width = len(views.tables[views.people.name].schema.columns)
        codes = [*top.codes[:width]]
        numbers = [self._counted(views.people.name, place, place) for place in range(width)]
        for name, view in views.beneath.items():
            flat = self.flat[name]
            sizes = np.bincount(flat.person, minlength=len(top.person))
            codes.append(bins_at(_size_column(view), sizes).astype(np.uint16))
            numbers.append(sizes.astype(np.float64))
            for ends in (np.cumsum(sizes) - sizes, np.cumsum(sizes) - 1)[: 1 + (view.reach > 1)]:
                for place, index in enumerate(view.written):
                    none = or_none(view.layout.columns[index]).size - 1
                    rows = np.where(sizes > 0, ends, len(flat.person))
                    codes.append(np.append(flat.codes[index], none)[rows])
                    numbers.append(np.append(self._counted(name, place, index), np.nan)[rows])
        if schema.weight:
            codes.append(top.codes[-1])
            numbers.append(self.weights)
        ranged = {i: numbers[i] for i, own in enumerate(layout(schema).columns) if own.spans}
        batch = batch_of(schema, np.array(codes, np.uint16), ranged)
        people = self._rows.people.take(from_numpy(top.source))
        return pa.table(batch.append_column(schema.privacy.person, people))

    def _counted(self, name: str, place: int, index: int) -> Floats:
        """The numbers of a table's column at `place`, which stands at `index` in its view."""
        flat, columns = self.flat[name], list(self._views.tables[name].schema.columns.values())
        worked = columns[place].summary is not None and index in flat.values
        return flat.values[index] if worked else self._numbers[place, flat.source]


def profile_schema(views: Views) -> Schema:
    """A person's columns and, of each table, their number of rows, their first and their last."""
    own = views.tables[views.people.name]
    columns = {n: c.model_copy(update={"summary": None}) for n, c in own.schema.columns.items()}
    for name, view in views.beneath.items():
        columns[rows_name(name)] = _size_column(view)
        for end, index in product(("first", "last")[: 1 + (view.reach > 1)], view.written):
            column, row = view.layout.columns[index], f"{name}, {end} row: "
            by = column.by and row + column.by
            columns[row + view.layout.names[index]] = or_none(column, by=by)
    keys = own.schema.model_dump(exclude_defaults=True) | {"columns": columns, "output": ()}
    privacy = own.schema.privacy.model_dump() | {"person": own.added[0]}
    return Schema.from_dict(keys | {"privacy": privacy})


def _size_column(view: View) -> Column:
    if view.parent:
        return whole_numbers(doubling(0, view.reach))
    return view.layout.columns[view.rows].model_copy(update={"summary": None})
