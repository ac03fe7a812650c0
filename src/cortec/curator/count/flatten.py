"""From people and the rows beneath them to the rows of each view.

Everything here is done to one person at a time, from their own rows and the schema:

- Of several rows with one key in the table of people, the limit on rows keeps one. Of a person's
  rows with one `key` in a table beneath, the first in order stays.
- A row whose parent is not there, or is not kept, is left out. A parent is only ever looked for
  among the rows of the same person.
- With `order`, a parent keeps its first rows. Rows that tie are shuffled by a hash of the person
  and the row, and without `order` all of its rows tie.
- Summaries are worked out from the rows that are kept. A parent who had more is marked as past the
  top edge of their number of rows.

So removing a person removes one row from the people's view and at most `reach` rows from each other
view, and changes no other row. All the rows of one parent hold the same number of rows.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cortec.curator.count.counter import Census
from cortec.curator.count.hashing import Hashes, mix, row_hashes, text_hashes
from cortec.curator.count.past import mark_summaries
from cortec.curator.count.people import Owned, first_rows, place_in_run
from cortec.curator.count.tagging import Tagging
from cortec.schema.grid import bins_at, spans_of
from cortec.schema.kin import Kin, beside, with_context, with_summaries
from cortec.schema.model import layout
from cortec.schema.partition import Index
from cortec.schema.past import Sides, packed, unpacked
from cortec.schema.related import View
from cortec.schema.ruler import Numbers
from cortec.schema.views import Views
from cortec.tables.arrays import from_numpy, to_numpy
from cortec.tables.code.coding import Codes


@dataclass(frozen=True)
class Flat:
    """The rows of one view."""

    codes: Codes
    person: Index
    """For each row, its person's place in the people's view."""
    parent: Index
    """And its parent's place in that one's view."""
    source: Index
    """And its own place among the rows that were given."""
    census: Census
    values: dict[int, Numbers]
    """Of its summaries, among others."""
    past: Codes
    """Which values lay past an edge, as `schema/past.py` packs that."""

    @property
    def lines(self) -> Codes:
        """As the rows are counted."""
        return np.vstack([self.codes, self.past])


def width_of(views: Views, name: str) -> int:
    """How many lines of a view are bins."""
    if (view := views.beneath.get(name)) is None:
        return len(layout(views.people).columns)
    # Format 2 had no summaries of the tables beside, and the ledger holds its digests.
    return len(view.layout.columns) if views.fine else view.own[-1] + 1


def flattened(rows: Owned, views: Views) -> dict[str, Flat]:
    """Each view's rows. `rows` are tagged, and hold all that there is about their people."""
    reader = _Reader(rows, views)
    for each in views.beneath.values():
        reader.add(each)
    kin = with_context(views.beneath, with_summaries(views.beneath, reader.kin))
    mark_summaries(views.beneath, kin, reader.past, reader.cut)
    found = {}
    for name, own in kin.items():
        view, broken = views.beneath.get(name or ""), Counter[tuple[str, str]]()
        for bound in (bound for bound in own.layout.bounds if bound.key):
            broken[own.layout.names[bound.column], bound.key] = int(bound.broken(own.values).sum())
        codes = own.codes
        if view and view.unique:
            names = ", ".join(own.layout.names[place] for place in view.unique)
            broken[names, "unique"] = int(own.repeats(view).sum())
        if view and views.fine:
            for place, bins in beside(view, kin).items():
                codes[place] = bins[own.parent]
        elif view:
            codes = codes[: width_of(views, view.name)]
        past = packed(own.layout, reader.past[name], len(own.person))
        census = replace(reader.censuses[name], broken=broken)
        found[name or views.people.name] = Flat(
            codes, own.person, own.parent, reader.sources[name], census, own.values, past
        )
    return found


class _Reader:
    """The rows of each table that count, each parent's together and in order."""

    def __init__(self, rows: Owned, views: Views) -> None:
        self._rows, self._views, self._tags = rows, views, Tagging(views)
        name, resolved = views.people.name, layout(views.people)
        places = self._tags.places(rows, name)
        top = rows.take(places)
        kept, census = _one_row_each(
            self._tags.content(top, name), self._tags.past(top, name), top.people
        )
        top, everyone = top.take(kept), np.arange(len(kept))
        codes = np.zeros((len(resolved.columns), len(kept)), np.uint16)
        own = [resolved.names.index(column) for column in layout(views.tables[name].schema).names]
        codes[own], self._people = self._tags.bins(top, name), top.people
        self.kin: dict[str | None, Kin] = {
            None: Kin(resolved, codes, self._tags.values(top, name), everyone, everyone)
        }
        self.sources: dict[str | None, Index] = {None: places[kept]}
        self.censuses: dict[str | None, Census] = {None: census}
        self.past: dict[str | None, dict[int, Sides]] = {None: self._sides(top, name, own)}
        self.cut: dict[str, NDArray[np.bool_]] = {}
        """For each table beneath, which parents had more rows than its limit."""
        self._keys: dict[str, pa.Array] = {}
        """Of a table with a `key`: those of its kept rows, and then those of the rest."""

    def add(self, view: View) -> None:
        name, tags, above = view.name, self._tags, self.kin[view.owner]
        places = tags.places(self._rows, name)
        rows, parents = self._rows.take(places), len(above.person)
        parent = person = to_numpy(pc.index_in(rows.people, self._people), -1).astype(np.intp)
        salt = np.zeros(len(person), np.uint64)
        if view.parent:
            keys = _within(person, tags.parent_key(rows, name))
            parent = to_numpy(pc.index_in(keys, self._keys[view.parent.name]), -1).astype(np.intp)
            # Or else a person's parents would all shuffle the same rows the same way.
            turn = np.append(place_in_run(above.person), 0)[parent.clip(-1, parents)]
            salt = mix(turn.astype(np.uint64))
        order = self._in_order(rows, name, parent, salt)
        order = order[(parent[order] >= 0) & (parent[order] < parents)]
        repeats = 0
        if keyed := bool(self._views.tables[name].key):
            keys = _within(person[order], tags.key(rows, name)[order])
            firsts = to_numpy(pc.index_in(keys, keys)) == np.arange(len(order))
            order, repeats = order[firsts], int((~firsts).sum())
        sizes = np.bincount(parent[order], minlength=parents)
        kept, self.cut[name] = place_in_run(parent[order]) < view.limit, sizes > view.limit
        if keyed:
            every = np.append(order[kept], order[~kept])
            self._keys[name] = _within(person[every], tags.key(rows, name)[every])
        over, orphans = int(self.cut[name].sum()), int((parent < 0).sum())
        self.censuses[name] = Census(int((sizes > 0).sum()), over, orphans, repeats=repeats)
        self.sources[name] = places[order := order[kept]]
        self.kin[name] = self._coded(view, rows := rows.take(order), person[order], parent[order])
        self.past[name] = self._sides(rows, name, view.written)

    def _sides(self, rows: Owned, name: str, places: Sequence[int]) -> dict[int, Sides]:
        """`places` are those of the table's columns in its view."""
        read = unpacked(layout(self._views.tables[name].schema), self._tags.past(rows, name))
        return {places[index]: sides for index, sides in read.items()}

    def _coded(self, view: View, rows: Owned, person: Index, parent: Index) -> Kin:
        coding, name = view.grid if self._views.fine else view.layout, view.name
        codes = np.zeros((len(coding.columns), len(person)), np.uint16)
        codes[list(view.written)] = self._tags.bins(rows, name)
        values = {view.own[i]: own for i, own in self._tags.values(rows, name).items()}
        if view.timed:
            column, gaps = coding.columns[view.time], coding.columns[view.gap]
            times, spans = self._tags.order(rows), spans_of(column)
            values.setdefault(view.time, times)
            ticks = column.ruler.ticks_to(times).clip(spans[0][0], spans[-1][1])
            later = bins_at(gaps, ticks - np.roll(ticks, 1))
            codes[view.gap] = np.where(place_in_run(parent) > 0, later, gaps.size - 1)
        return Kin(coding, codes, values, person, parent)

    def _in_order(self, rows: Owned, name: str, parent: Index, salt: Hashes) -> Index:
        """The rows' places when sorted. Their own contents settle every tie."""
        if not len(parent):
            return np.zeros(0, np.intp)
        own, keys = self._tags.bins(rows, name), self._tags.order(rows)
        contents = (*self._tags.past(rows, name), *self._tags.content(rows, name)[::-1])
        order = np.lexsort((*contents, keys, parent))
        own, keys, parent = own[:, order], keys[order], parent[order]
        # Each copy of a row has a hash of its own, as in `people.py`.
        copy = place_in_run(parent, keys, *own).astype(np.uint64)
        # The hash takes a tie's place and not its key, which may be a rank among everyone's keys.
        tie = place_in_run(parent) - place_in_run(parent, keys)
        which = mix(mix(tie.astype(np.uint64)) ^ copy)
        hashes = mix((text_hashes(rows.people) ^ salt)[order] ^ row_hashes(own) ^ which)
        return order[np.lexsort((hashes, keys, parent))]


def _within(person: Index, keys: Hashes) -> pa.Array:
    """Keys that can only ever match within one person, whatever their hashes."""
    pairs = np.column_stack([person.astype(np.uint64), keys])
    return pa.Array.from_buffers(pa.binary(16), len(pairs), [None, pa.py_buffer(pairs.tobytes())])


def _one_row_each(content: Codes, past: Codes, people: pa.LargeStringArray) -> tuple[Index, Census]:
    if not len(people):
        return np.zeros(0, np.intp), Census()
    kept, census = first_rows(Owned(np.vstack([content, past]), people), 1, len(content))
    person = to_numpy(pc.index_in(people, people.take(from_numpy(kept))))
    differs = (content != content.take(kept[person], axis=1)).any(axis=0)
    return kept, replace(census, conflicts=len(np.unique(person[differs])))
