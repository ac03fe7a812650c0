"""Rows of any related table in one shape, so that one stream can carry them all, person by person.

A row is a list of 16-bit words: its table's number, its order, its bins, and then hashes of its
keys, any exact values that a summary or a rule needs, and which of its values lay past an edge.

A table beneath another may lack the person's column. Its rows are first dealt by their parent's
key, beside a claim from each parent, and so learn their person. A key that two people claim would
let one person's rows reach the other's, so it stops the job.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cortec.curator.count.hashing import Hashes, text_hashes
from cortec.curator.count.people import Owned, joined
from cortec.errors import CortecError
from cortec.schema.bounds import bounded
from cortec.schema.keys import key_words
from cortec.schema.model import counted, layout
from cortec.schema.numbers import values_of
from cortec.schema.past import line_count
from cortec.schema.ruler import Numbers
from cortec.schema.views import Views
from cortec.tables.arrays import text_scalar, to_numpy
from cortec.tables.cells import one_key
from cortec.tables.code.coding import Coded, Codes

_BINS = 5  # before a row's bins stand its table's number, and its order as four words


class Tagging:
    def __init__(self, views: Views) -> None:
        self._views, self.names = views, list(views.tables)
        self.valued = {name: _valued(views, name) for name in self.names}
        """For each table, the places among its columns of those whose exact values travel."""
        self._ends = {n: _BINS + len(counted(own.schema)) for n, own in views.tables.items()}
        self._stops = {
            n: self._ends[n] + 4 * (bool(own.key) + bool(own.parent_key) + len(self.valued[n]))
            for n, own in views.tables.items()
        }
        self._lengths = {
            n: self._stops[n] + line_count(layout(own.schema)) for n, own in views.tables.items()
        }

    def tagged(self, coded: Coded, name: str) -> Iterator[Owned]:
        """A batch's rows, and then any claims. Those with `owners` are still dealt by a key."""
        table, size = self._views.tables[name], coded.codes.shape[1]
        keys = [_key(coded, own) for own in (table.key, table.parent_key) if own]
        more = [*map(text_hashes, keys)]
        if self.valued[name]:
            read = dict(enumerate(np.asarray(coded.numbers)))
            values = values_of(layout(table.schema), coded.codes, read)
            # Equal values must have equal words: there is one NaN, and one zero.
            own = (
                np.where(np.isnan(values[i]), np.nan, values[i] + 0.0) for i in self.valued[name]
            )
            more += (each.view(np.uint64) for each in own)
        order = np.zeros(size) if coded.order is None else coded.order + 0.0
        words = [np.full((1, size), self.names.index(name)), _words(order), coded.codes]
        codes = np.zeros((max(self._lengths.values()), size), np.uint16)
        filled = np.vstack(
            [*words, *map(_words, more), coded.past], dtype=np.uint16, casting="unsafe"
        )
        codes[: len(filled)] = filled
        if name in self._views.ownerless:
            nobody = pa.repeat(text_scalar(""), size).cast(pa.large_string())
            yield Owned(codes, _marked(self._views.ownerless[name], keys[-1]), nobody)
            return
        yield Owned(codes, people := _key(coded, table.person))
        if name in self._views.ownerless.values():
            yield Owned(codes, _marked(name, keys[0]), people)

    def with_people(self, rows: Owned) -> Owned:
        """The rows that lacked a person, from all the rows and claims of some keys."""
        assert rows.owners is not None
        claimed = to_numpy(pc.binary_length(rows.owners)) > 0
        claims, found = (rows.take(np.flatnonzero(own)) for own in (claimed, ~claimed))
        assert claims.owners is not None
        first = claims.owners.take(pc.index_in(claims.people, claims.people))
        if (shared := to_numpy(pc.not_equal(first, claims.owners))).any():
            raise shared_key(self._views, self.names[claims.codes[0, shared].min()])
        people = claims.owners.take(pc.index_in(found.people, claims.people))
        # No identifier starts with a space, as a marked key does. So an orphan stays nobody's.
        return Owned(found.codes, pc.coalesce(people, found.people))

    def owned(self, name: str, batches: Iterable[Coded], claims: list[Owned]) -> Iterator[Owned]:
        """A table's rows in order, each with its person. All `claims` are held in memory."""
        parts = []
        for coded in batches:
            rows, *more = self.tagged(coded, name)
            claims += more
            if rows.owners is None:
                yield rows
            else:
                parts.append(rows)
        if parts:
            yield self.with_people(joined([*claims, *parts]))

    def places(self, rows: Owned, name: str) -> NDArray[np.intp]:
        return np.flatnonzero(rows.codes[0] == self.names.index(name))

    def bins(self, rows: Owned, name: str) -> Codes:
        return rows.codes[_BINS : self._ends[name]]

    def content(self, rows: Owned, name: str) -> Codes:
        """The bins, the keys and the exact values."""
        return rows.codes[_BINS : self._stops[name]]

    def past(self, rows: Owned, name: str) -> Codes:
        return rows.codes[self._stops[name] : self._lengths[name]]

    def order(self, rows: Owned) -> Numbers:
        return _word(rows.codes, 1).view("<f8")

    def key(self, rows: Owned, name: str) -> Hashes:
        return _word(rows.codes, self._ends[name])

    def parent_key(self, rows: Owned, name: str) -> Hashes:
        return _word(rows.codes, self._ends[name] + 4 * bool(self._views.tables[name].key))

    def values(self, rows: Owned, name: str) -> dict[int, Numbers]:
        start = self._stops[name] - 4 * len(self.valued[name])
        places = enumerate(self.valued[name])
        return {own: _word(rows.codes, start + 4 * n).view("<f8") for n, own in places}


def shared_key(views: Views, parent: str) -> CortecError:
    table = views.tables[parent]
    lacking = " and ".join(name for name, own in views.ownerless.items() if own == parent)
    return CortecError(
        f"{parent}: a value of the key {key_words(table.key)} belongs to several people, so the "
        f"rows of {lacking} would have no one owner, as in a many-to-many table. Add "
        f"{key_words(table.person)} to {lacking}, or make the key unique. No budget was spent."
    )


def _valued(views: Views, name: str) -> list[int]:
    """The numbers that a limit, `unique` or a declared summary reads, in any view."""
    own = views.beneath.get(name)
    places = set(bounded([b for b in layout(views.people).bounds if b.key]) if own is None else ())
    for view in views.beneath.values():
        sources = (s.source for s in view.summaries if s.place != view.start)
        needed = {*bounded([b for b in view.layout.bounds if b.key]), *view.unique, *sources}
        homes = (view.home(place) for place in needed if place is not None)
        places.update(place for home, place in homes if home is own)
    start, columns = own.own[0] if own else 0, list(views.tables[name].schema.columns.values())
    mine = (place - start for place in sorted(places))
    return [i for i in mine if i < len(columns) and columns[i].spans and not columns[i].summary]


def _key(coded: Coded, columns: Sequence[str]) -> pa.LargeStringArray:
    return one_key([coded.keys[name] for name in columns]).cast(pa.large_string())


def _marked(table: str, keys: pa.LargeStringArray) -> pa.LargeStringArray:
    """The keys of two tables must not meet. A table's name has no colon."""
    mark, nothing = (text_scalar(own).cast(pa.large_string()) for own in (f" {table}:", ""))
    return pc.binary_join_element_wise(mark, keys, nothing)


def _words(numbers: NDArray[np.generic]) -> NDArray[np.uint16]:
    return np.ascontiguousarray(numbers).view("<u2").reshape(-1, 4).T


def _word(codes: Codes, start: int) -> Hashes:
    return np.ascontiguousarray(codes[start : start + 4].T, "<u2").view("<u8").ravel()
