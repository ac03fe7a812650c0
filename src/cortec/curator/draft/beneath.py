"""Drafting a table of people with tables beneath it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cortec import limits
from cortec.curator.draft.document import Entry, column_blocks, comment
from cortec.curator.draft.names import Choice, choose_columns
from cortec.curator.draft.public import infer_columns
from cortec.curator.draft.sample import Sampled
from cortec.curator.draft.skeleton import open_blocks
from cortec.errors import CortecError, quoted
from cortec.schema.document import joined, key, string
from cortec.tables.arrays import to_numpy
from cortec.tables.cells import as_text, folded, identifiers
from cortec.tables.read.raw import RawTable

_ORDERING = re.compile(r"(?i)year|date|time|day|seq|visit|wave|encounter|num$")
_COVERED = 0.99  # of the people, by a drafted limit on rows
_MOST_ROWS = 30


@dataclass(frozen=True, eq=False)
class _Head:
    """A public table's first rows, as text."""

    cells: dict[str, pa.Array]

    @classmethod
    def of(cls, table: RawTable, names: Sequence[str]) -> "_Head":
        sampled = Sampled(table)
        for _ in sampled.batches(names):
            if not sampled.whole:
                break
        if not sampled.kept:
            raise CortecError(f"{table.name} has no rows. Check that it is the right table.")
        return cls(
            {name: pa.concat_arrays([as_text(b[name]) for b in sampled.kept]) for name in names}
        )

    def constant(self, name: str, person: str) -> bool:
        pairs = pa.table({"a": self.cells[person], "b": self.cells[name]}).group_by(["a", "b"])
        return len(pairs.aggregate([])) == len(self.cells[person].unique())


def of_people(table: RawTable, choice: Choice) -> Choice:
    """Without the columns that vary within a person, as they do in a long table."""
    assert choice.person is not None
    head = _Head.of(table, [*choice.columns, choice.person])
    columns = tuple(name for name in choice.columns if head.constant(name, choice.person))
    if not columns or choice.target not in (None, *columns):
        raise CortecError(
            f"{table.name} needs a column, and any target, that is constant for a person."
        )
    return replace(choice, columns=columns)


def beneath_text(
    people: RawTable,
    top: Choice,
    tables: Mapping[str, RawTable],
    limit: int | None,
    decimal: str | None,
    *,
    public: bool,
) -> str:
    assert top.person is not None
    blocks: list[list[str]] = []
    for name, table in tables.items():
        names = choose_columns(table, target=None, person=None, only=None).columns
        person = next((own for own in names if folded(own) == folded(top.person)), None)
        path, order, most = f"tables.{key(name)}", None, limit
        if list(table.header) == list(people.header):
            names = tuple(own for own in names if not public or own not in top.columns)
        if public:
            head = _Head.of(table, names)
            person = person or _key(
                head, _Head.of(people, [top.person]).cells[top.person], table.name
            )
            sizes = np.bincount(to_numpy(head.cells[person].dictionary_encode().indices))
            most = limit or min(int(np.quantile(sizes, _COVERED, method="higher")), _MOST_ROWS)
            others = tuple(own for own in names if own != person)[: limits.MAX_RELATED_COLUMNS]
            entries = infer_columns(
                table, Choice(others, _order(others), person), decimal, outcome=False
            )
            order = _usable_order(entries)
            columns = column_blocks(entries, f"{path}.")
        else:
            columns = open_blocks([own for own in names if own != person], f"{path}.")
        lines = [
            f"[{path}]",
            f"person = {string(person or '')}  # holds the people's key",
            f"max_rows_per_person = {most}" if most else "# max_rows_per_person = 10  # required",
            *comment("" if order is None else "A guess. Name another column, or remove this line."),
            f"order = {string(order)}"
            if order
            else '# order = "COLUMN"  # to keep how each row follows the last',
        ]
        blocks += [lines, *columns]
    return "\n" + joined(blocks)


def _key(head: _Head, keys: pa.Array, table: str) -> str:
    """The column that holds the most different keys of people, and next to nothing else."""
    known, found = identifiers(keys).unique(), {}
    for name, cells in head.cells.items():
        own = identifiers(cells).unique()
        if (held := int(to_numpy(pc.is_in(own, known)).sum())) >= 0.5 * len(own):
            found[name] = held
    if not found:
        raise CortecError(
            f"No column of {quoted(table)} holds the people's keys. Give it their name."
        )
    return max(found, key=found.__getitem__)


def _order(names: Sequence[str]) -> str | None:
    return next((name for name in names if _ORDERING.search(name)), None)


def _usable_order(entries: Sequence[Entry]) -> str | None:
    usable = [
        (e.name, c.type)
        for e in entries
        if (c := e.column) and c.spans and not (c.nullable or c.special or c.after)
    ]
    dated = (name for name, kind in usable if kind in ("date", "datetime"))
    return next(dated, None) or _order([name for name, _ in usable])
