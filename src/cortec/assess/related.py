"""Judging related tables: four measures for each table beneath, and a flat row for each person."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
import pyarrow as pa

from cortec.assess.fidelity import distances
from cortec.curator.count.flatten import Flat, flattened, tagged
from cortec.curator.count.people import joined
from cortec.errors import CortecError
from cortec.progress import log
from cortec.schema.model import Schema, layout
from cortec.schema.related import View, or_none
from cortec.schema.views import Views
from cortec.tables.arrays import from_numpy
from cortec.tables.code.coding import coded_batches
from cortec.tables.read.source import Data
from cortec.tables.write.typed import batch_of


@dataclass(frozen=True)
class Measures:
    """Mean total variation from the training rows. None where one has no meaning."""

    rows_per_person: float
    pairs_in_a_row: float | None
    person_by_row: float | None
    by_previous: float | None
    """Of each column by its own value in the row before."""


@dataclass(frozen=True)
class RelatedScores:
    table: str
    synthetic: Measures
    test: Measures
    """The held-out people, which shows what sampling alone costs at their number."""


class Linked:
    """All of one source's tables in memory, within their limits on rows."""

    def __init__(self, tables: Mapping[str, Data], views: Views) -> None:
        self._views, parts, numbers = views, [], []
        width = max(len(table.schema.columns) for table in views.tables.values())
        for name, table in views.tables.items():
            outside = 0
            for coded in coded_batches(
                tables[name],
                table.schema,
                strict=False,
                numbers=True,
                order=table.order,
                may_be_empty=table.beneath,
            ):
                fitting = np.flatnonzero(~coded.outside)
                parts.append(tagged(coded, name, views).take(fitting))
                own = np.asarray(coded.numbers)[:, fitting]
                numbers.append(np.pad(own, [(0, width - len(own)), (0, 0)]))
                outside += len(coded.outside) - len(fitting)
            if outside:
                log.warning(f"Rows of {name} outside the schema, which are left out: {outside:,}.")
        self._rows, self._numbers = joined(parts), np.hstack(numbers)
        self.flat = flattened(self._rows, views)
        if not len(self.flat[views.people.name].person):
            raise CortecError(f"No row of {views.people.name} fits the schema. Run `cortec check`.")

    def profiles(self, schema: Schema) -> pa.Table:
        """A row for each person, under `profile_schema`."""
        views, top = self._views, self.flat[self._views.people.name]
        width = len(views.tables[views.people.name].schema.columns)
        codes, numbers = [*top.codes[:width]], [*self._numbers[:width, top.source]]
        for name, view in views.beneath.items():
            flat = self.flat[name]
            sizes = np.bincount(flat.person, minlength=len(top.person))
            codes.append(top.codes[view.rows])
            numbers.append(sizes.astype(np.float64))
            for ends in (np.cumsum(sizes) - sizes, np.cumsum(sizes) - 1)[: 1 + (view.limit > 1)]:
                for place, index in enumerate(view.own):
                    none = or_none(view.layout.columns[index]).size - 1
                    rows = np.where(sizes > 0, ends, len(flat.person))
                    codes.append(np.append(flat.codes[index], none)[rows])
                    numbers.append(np.append(self._numbers[place, flat.source], np.nan)[rows])
        ranged = {i: numbers[i] for i, own in enumerate(layout(schema).columns) if own.spans}
        batch = batch_of(schema, np.array(codes, np.uint16), ranged)
        people = self._rows.people.take(from_numpy(top.source))
        return pa.table(batch.append_column(schema.privacy.person, people))


def profile_schema(views: Views) -> Schema:
    """A person's columns and, of each table, their number of rows, their first and their last."""
    own = views.tables[views.people.name].schema
    columns = dict(own.columns)
    for name, view in views.beneath.items():
        columns[view.layout.names[view.rows]] = view.layout.columns[view.rows]
        for end, index in product(("first", "last")[: 1 + (view.limit > 1)], view.own):
            columns[f"{name}, {end} row: {view.layout.names[index]}"] = or_none(
                view.layout.columns[index]
            )
    return Schema.from_dict(
        own.model_dump(exclude_defaults=True) | {"columns": columns, "output": ()}
    )


def related_scores(
    views: Views, made: Linked, train: Linked, test: Linked
) -> tuple[RelatedScores, ...]:
    return tuple(
        RelatedScores(name, measures(views, name, train, made), measures(views, name, train, test))
        for name in views.beneath
    )


def measures(views: Views, name: str, real: Linked, made: Linked) -> Measures:
    view, people = views.beneath[name], views.people.name
    sizes = [axis.size for axis in view.layout.axes]
    first, second = (own.flat[name] for own in (real, made))

    def mean(
        tables: list[np.ndarray], sizes: list[int], sets: list[tuple[int, ...]]
    ) -> float | None:
        if not sets or not tables[0].shape[1]:
            return None
        return (
            float(distances(tables[0], tables[1], sizes, sets).mean())
            if tables[1].shape[1]
            else 1.0
        )

    person = range(len(views.tables[people].schema.columns))
    rows, width = [first.codes, second.codes], len(view.own)
    return Measures(
        mean([own.flat[people].codes for own in (real, made)], sizes, [(view.rows,)]) or 0.0,
        mean(rows, sizes, list(combinations(view.own, 2))),
        mean(rows, sizes, list(product(person, view.own))),
        mean(
            [_neighbours(own, view) for own in (first, second)],
            sizes[-width:] * 2,
            [(c, c + width) for c in range(width)],
        ),
    )


def _neighbours(flat: Flat, view: View) -> np.ndarray:
    """Each row after a person's first, below the one before it."""
    later, own = np.flatnonzero(np.diff(flat.person) == 0) + 1, flat.codes[view.own[0] :]
    return np.vstack([own[:, later - 1], own[:, later]])
