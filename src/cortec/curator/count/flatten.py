"""From people and the rows beneath them to the rows of each view.

Everything here is done to one person at a time, from their own rows and the schema:

- Of several rows with one key in the table of people, the limit on rows keeps one.
- A row beneath whose key is not among the people is left out.
- With `order`, a person keeps their first rows. Rows that tie are shuffled by a hash of the person
  and the row, and without `order` all of their rows tie.

So removing a person removes one row from the people's view and at most the limit from each other
view, and changes no other row. All of a person's rows in a view hold the same number of rows.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cortec.curator.count.counter import Joining
from cortec.curator.count.hashing import mix, row_hashes, text_hashes
from cortec.curator.count.people import Owned, first_rows, place_in_run
from cortec.schema.cells import Places, narrow_cells
from cortec.schema.column import Column
from cortec.schema.model import counted, layout
from cortec.schema.related import View, bins_at
from cortec.schema.resolve import Layout
from cortec.schema.views import Views
from cortec.tables.arrays import to_numpy
from cortec.tables.code.coding import Coded, Codes

Ints = NDArray[np.int64]

_BINS = 5  # before a row's bins stand its table's number, and its order as four 16-bit words


@dataclass(frozen=True)
class Flat:
    """The rows of one view."""

    codes: Codes
    person: Ints
    """For each row, its person's place in the people's view."""
    source: NDArray[np.intp]
    """For each row, its place among those that were given."""
    joining: Joining


def tagged(coded: Coded, name: str, views: Views) -> Owned:
    """A batch of any table, in the one shape of all: its number, its order, and its bins."""
    owned, width = Owned.of(coded), max(len(counted(t.schema)) for t in views.tables.values())
    codes = np.zeros((_BINS + width, len(owned.people)), np.uint16)
    codes[0] = list(views.tables).index(name)
    if coded.order is not None:
        codes[1:_BINS] = np.ascontiguousarray(coded.order + 0.0, "<f8").view("<u2").reshape(-1, 4).T
    codes[_BINS : _BINS + len(coded.codes)] = coded.codes
    return Owned(codes, owned.people)


def flattened(rows: Owned, views: Views) -> dict[str, Flat]:
    """Each view's rows. `rows` are `tagged`, and hold all that there is about their people."""
    resolved, places = layout(views.people), {}
    for number, name in enumerate(views.tables):
        places[name] = np.flatnonzero(rows.codes[0] == number)
    name = views.people.name
    top, own = rows.take(places[name]), layout(views.tables[name].schema).names
    top = Owned(top.codes[_BINS : _BINS + len(own)], top.people)
    kept, joining = _one_row_each(top)
    codes = np.zeros((len(resolved.columns), len(kept)), np.uint16)
    codes[[resolved.names.index(column) for column in own]] = top.codes[:, kept]
    people = top.take(kept).people
    histories = {
        n: _History(view, rows.take(places[n]), people) for n, view in views.beneath.items()
    }
    for history in histories.values():
        history.summarise(codes, resolved)
    declared = resolved.declared_bins(codes)
    found = {name: Flat(codes, np.arange(len(kept)), places[name][kept], joining)}
    return found | {n: one.flat(declared, places[n], views.fine) for n, one in histories.items()}


class _History:
    """The rows of one table that count, each person's together and in order."""

    def __init__(self, view: View, rows: Owned, people: pa.LargeStringArray) -> None:
        self.view = view
        person = to_numpy(pc.index_in(rows.people, people), -1).astype(np.int64)
        order, position = _in_order(rows, person, view)
        kept = (position < view.limit) & (person[order] >= 0)
        self.position, self.person = position[kept], person[order[kept]]
        self.source = order[kept]
        self.own = rows.codes[_BINS : _BINS + len(view.own)].take(self.source, axis=1)
        if view.clock:
            self.ticks = _ticks(view.layout.columns[view.clock.column], _keys(rows)[self.source])
        sizes = np.bincount(person[person >= 0], minlength=len(people))
        self.sizes = np.minimum(sizes, view.limit)
        self.joining = Joining(
            int((sizes > 0).sum()), int((sizes > view.limit).sum()), int((person < 0).sum())
        )

    def summarise(self, people: Codes, resolved: Layout) -> None:
        view, first = self.view, self.position == 0
        people[view.rows] = bins_at(resolved.columns[view.rows], self.sizes)
        if clock := view.clock:
            people[clock.start] = resolved.columns[clock.start].size - 1
            starts = bins_at(resolved.columns[clock.start], self.ticks[first])
            people[clock.start, self.person[first]] = starts

    def flat(self, people: Places, source: NDArray[np.intp], fine: bool) -> Flat:
        view, columns = self.view, self.view.layout.columns
        first, here = self.position == 0, np.arange(len(self.position))
        codes = np.zeros((len(columns), len(here)), np.uint16)
        codes[: len(people)] = people.take(self.person, axis=1)
        codes[view.own[0] :] = self.own
        codes[view.position] = bins_at(columns[view.position], self.position + 1)
        after = self.sizes[self.person] - self.position - 1
        codes[view.remaining] = bins_at(columns[view.remaining], after)
        if clock := view.clock:
            gaps = bins_at(columns[clock.gap], self.ticks - self.ticks[here - 1])
            codes[clock.gap] = np.where(first, columns[clock.gap].size - 1, gaps)
        coding = view.grid if fine else view.layout
        for column, *copies in view.copies:
            declared = narrow_cells(codes, coding.over((view.layout.axes[column],)))
            for copy, back in zip(copies, (np.ones_like(here), self.position), strict=True):
                if copy is not None:
                    none = np.uint16(columns[copy].size - 1)
                    codes[copy] = np.where(first, none, declared[here - back])
        return Flat(codes, self.person, source[self.source], self.joining)


def _one_row_each(rows: Owned) -> tuple[NDArray[np.intp], Joining]:
    if not len(rows.people):
        return np.zeros(0, np.intp), Joining()
    kept, census = first_rows(rows, 1)
    people = rows.take(kept)
    person = to_numpy(pc.index_in(rows.people, people.people))
    differs = (rows.codes != people.codes.take(person, axis=1)).any(axis=0)
    return kept, Joining(
        census.people, census.over_limit, conflicts=len(np.unique(person[differs]))
    )


def _in_order(rows: Owned, person: Ints, view: View) -> tuple[NDArray[np.intp], Ints]:
    """The rows' places when sorted, and then each one's position among its person's."""
    if not len(person):
        return np.zeros(0, np.intp), person
    own, keys = rows.codes[_BINS : _BINS + len(view.own)], _keys(rows)
    order = np.lexsort((*own[::-1], keys, person))
    own, keys, person = own[:, order], keys[order], person[order]
    # Each copy of a row has a hash of its own, as in `people.py`.
    copy = place_in_run(person, keys, *own).astype(np.uint64)
    # The hash takes a tie's place and not its key, which may be a rank among everyone's keys.
    place = place_in_run(person)
    which = mix(mix((place - place_in_run(person, keys)).astype(np.uint64)) ^ copy)
    hashes = mix(text_hashes(rows.people)[order] ^ row_hashes(own) ^ which)
    return order[np.lexsort((hashes, keys, person))], place


def _keys(rows: Owned) -> NDArray[np.float64]:
    return np.ascontiguousarray(rows.codes[1:_BINS].T, "<u2").view("<f8").ravel()


def _ticks(column: Column, numbers: NDArray[np.float64]) -> Ints:
    if column.values:
        return numbers.astype(np.int64)
    distinct, places = np.unique(numbers.clip(column.cuts[0], column.cuts[-1]), return_inverse=True)
    ticks = np.array([column.ruler.tick_to(number) for number in distinct.tolist()], np.int64)
    return np.maximum(ticks, column.spans[0][0])[places]
