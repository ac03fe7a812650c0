"""How the tables of a public data set join: which holds the people, and by what keys."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cortec.curator.draft.document import Key
from cortec.curator.draft.public.seen import Sampled
from cortec.curator.draft.request import choose_columns, spelling_in
from cortec.curator.draft.values import IDENTIFYING
from cortec.errors import CortecError, quoted
from cortec.tables.arrays import to_numpy
from cortec.tables.cells import identifiers, one_key
from cortec.tables.read.raw import RawTable

_UNIQUE = 0.95  # a key is distinct in at least this share of the rows, which allows a few repeats
# For a join to be possible, and to be sure, these shares of the keys beneath must be found above.
_KNOWN, _NEARLY_ALL = 0.5, 0.98


@dataclass(frozen=True, eq=False)
class Head:
    """A public table's first rows, as identifiers."""

    table: RawTable
    cells: dict[str, pa.Array]

    @classmethod
    def of(cls, table: RawTable) -> "Head":
        names = choose_columns(table).columns
        sampled = Sampled(table)
        for _ in sampled.batches(names):
            if not sampled.whole:
                break
        if not sampled.rows:
            raise CortecError(f"{table.name} has no rows. Check that it is the right table.")
        cells = {n: pa.concat_arrays([identifiers(b[n]) for b in sampled.kept]) for n in names}
        return cls(table, cells)

    def key(self, columns: Key) -> pa.Array:
        return one_key([self.cells[name] for name in columns])

    def numbered(self, columns: Key) -> NDArray[np.intp]:
        return to_numpy(self.key(columns).dictionary_encode().indices).astype(np.intp)

    def distinct(self, columns: Key) -> float:
        return len(self.key(columns).unique()) / len(self.cells[columns[0]])


@dataclass(frozen=True)
class Join:
    above: Key
    beneath: Key
    known: float
    """The share of the keys beneath that the table above has."""


@dataclass(frozen=True)
class Joins:
    people: str
    person: Key
    keys: dict[str, Join]
    """For each table beneath that holds the people's key, how it joins the people."""
    parents: dict[str, tuple[str, Join]]
    """For each table that lies beneath another such table, that parent and how it joins it."""


def joins_of(heads: Mapping[str, Head], people: str | None, person: str | None) -> Joins:
    """Unless the table of `people` is named, it is the one that accounts best for all others."""
    found = [_beneath(heads, name, person) for name in heads if people in (None, name)]
    joins, lost, _ = min(found, key=lambda one: (len(one[1]), -one[2]))
    if lost:
        raise CortecError(
            f"No column of {quoted(lost[0])} holds the people's keys, or those of a table beneath "
            "them. Give it their name, and name it with --person. Tables nest at most three levels "
            "deep, and one that several people share, as a many-to-many list, is not supported."
        )
    return joins


def _beneath(
    heads: Mapping[str, Head], people: str, person: str | None
) -> tuple[Joins, list[str], float]:
    """The joins if `people` is the top table, the tables that do not join, and a score."""
    top, others = heads[people], [name for name in heads if name != people]
    named = None if person is None else spelling_in(top.cells, person)
    if person is not None and named is None:
        return Joins(people, (), {}, {}), list(heads), 0.0
    tried = {name: join for name in others if (join := _join(top, heads[name], named))}
    # The tables must agree on who a person is, and the fullest key tells people apart best.
    key = max((join.above for join in tried.values()), key=len, default=())
    direct = {name: join for name, join in tried.items() if join.above == key}
    parents: dict[str, tuple[str, Join]] = {}
    for name in others:
        for parent in (other for other in direct if other != name and other not in parents):
            taken = name in parents or any(name == above for above, _ in parents.values())
            join = None if taken else _join_by_name(heads[parent], heads[name], None)
            more = set(join.above) - set(direct[parent].beneath) if join else set()
            # Two tables of the same people may share a date, say, and still lie side by side.
            sure = join and join.known >= _NEARLY_ALL and all(map(IDENTIFYING.search, more))
            if join and more and (sure or name not in direct or direct[name].known < join.known):
                parents[name] = parent, join
    lost = [name for name in others if name not in direct and name not in parents]
    return Joins(people, key, direct, parents), lost, sum(join.known for join in direct.values())


def _join(above: Head, beneath: Head, named: str | None) -> Join | None:
    """Join by shared column names, or else by values. The key must include any column `named`."""
    if join := _join_by_name(above, beneath, named):
        return join
    singles = [named] if named else [n for n in above.cells if above.distinct((n,)) >= _UNIQUE]
    found = (_tried(above, beneath, (a,), (b,)) for a in singles for b in beneath.cells)
    # Any small numbers match some serial keys, so the column with the most distinct values wins.
    known = (join for join in found if join.known >= _KNOWN)
    return max(known, key=lambda join: join.known * beneath.distinct(join.beneath), default=None)


def _join_by_name(above: Head, beneath: Head, named: str | None) -> Join | None:
    """The key of shared columns that is most nearly unique above, and among those the shortest."""
    shared = {name: same for name in above.cells if (same := spelling_in(beneath.cells, name))}
    if named and named not in shared:
        return None
    # In one long table that is given as both, every column is shared.
    others = [] if list(above.cells) == list(beneath.cells) else sorted(shared.keys() - {named})
    others = sorted(others, key=lambda name: -above.distinct((name,)))[:8]
    lists = ({named, *more} for size in range(3) for more in combinations(others, size))
    keys = filter(None, (tuple(name for name in shared if name in names) for names in lists))
    found = [_tried(above, beneath, key, tuple(shared[name] for name in key)) for key in keys]
    # A named key is taken as it is: `check` will say if its values do not match.
    fits = [
        join
        for join in found
        if join.above == (named,)
        or (join.known >= _KNOWN and above.distinct(join.above) >= _UNIQUE)
    ]
    best = max((join.known for join in fits), default=0)
    good = (join for join in fits if join.known >= _NEARLY_ALL * best)
    return max(good, key=lambda join: (above.distinct(join.above), -len(join.above)), default=None)


def _tried(above: Head, beneath: Head, a: Key, b: Key) -> Join:
    found = pc.is_in(beneath.key(b).unique(), above.key(a).unique())
    return Join(a, b, float(to_numpy(found).mean()))
