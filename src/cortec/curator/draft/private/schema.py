"""Drafting a whole schema by private discovery: what is asked, what it costs, and its text."""

import tomllib
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain

from cortec import limits
from cortec.curator.draft.document import MOST_ROWS, Beneath, Entry, column_blocks, document
from cortec.curator.draft.private.entries import entry_of, upper_end
from cortec.curator.draft.private.rounds import discover
from cortec.curator.draft.private.search import Search
from cortec.curator.draft.request import Request, choose_columns, ready, spelling_in
from cortec.curator.draft.values import IDENTIFYING
from cortec.curator.gate.door import PrivateColumns, Undeclared
from cortec.curator.gate.questions import VALUE_DRAWS, Questions
from cortec.curator.ledger import Ledger, Payer
from cortec.curator.purchase import Purchase, digest
from cortec.errors import CortecError, quoted
from cortec.files import PathLike
from cortec.privacy.budget import Budget
from cortec.privacy.threshold import MIN_DELTA_PER_ROW
from cortec.progress import log
from cortec.schema.column import Column
from cortec.schema.model import Origin, Schema
from cortec.tables.read.raw import RawTable

_PREFACE = """\
Drafted by private discovery. What that spent, and whom it protected, stand under [origin]: leave \
that block as it is. The cost counts in each release made with this schema.

Noise hides what only a few rows hold, so every column allows for it: cells may be empty, each \
category has an `other`, and outer bins are wide. `discovered` holds each bin's noisy count, by \
which a spare bin gets no rows unless a release finds some. You may change anything from public \
knowledge, but nothing from a look at the private rows."""

_NOT_SOUGHT = (
    "Discovery finds no rules among columns, such as one date that follows another, or a value "
    "whose scale another column sets. The rows may break those unless a schema declares them."
)
_LOST = "No column of this table, or of the one above it, stands out from the noise."
_ROOM = 30_000  # bytes that are set aside for the draft, for each column
_ANY_COLUMN = Column(type="boolean")


class Discovery:
    """The discovery of a table and any tables beneath it. Until `buy`, only headers are read."""

    def __init__(self, request: Request, stack: ExitStack, budget: Budget) -> None:
        table = request.open(request.data, stack)
        related = {name: request.open(data, stack) for name, data in request.related.items()}
        self._choice = choice = request.choose(table)
        self._subject = ready(request.subject(choice), choice)
        self._budget, self._limit, self._decimal = budget, request.limit, request.source.decimal
        self._people = Undeclared(table, choice.columns, choice.person, choice.weight)
        self._beneath = _tables_beneath(self._people, related)
        self._tables = [self._people, *(table for _, table in self._beneath)]

    def buy(self, output: PathLike | None, ahead: Budget | None) -> tuple[str, list[str]]:
        """The draft, which also goes to `output`, and the columns that it leaves out.

        `ahead` is the cost of a release that is to follow, and is charged at the same time.
        """
        choice, subject, tables = self._choice, self._subject, self._tables
        limit = 1 if choice.person else subject.max_rows_per_person or 1
        private = PrivateColumns(tables, self._decimal, limit)
        if self._budget.delta < (least := 2 * VALUE_DRAWS * MIN_DELTA_PER_ROW * private.reach):
            raise CortecError(
                f"--delta is too small to be priced for these columns and this row limit. Choose "
                f"{10 * least:.0e} or more. No budget was spent."
            )
        # A trial draft with made-up columns shows before the charge if any name is unusable.
        blanks = [[Entry(name, _ANY_COLUMN) for name in table.columns] for table in tables]
        Schema.from_dict(tomllib.loads(self._text(blanks, [1] * len(tables))))

        # If delivery fails, the same request finds its result by this digest, with no new charge.
        below = [(keys, table.columns) for keys, table in self._beneath]
        more = filter(None, (choice.weight, below, below and self._limit, ahead))
        request = digest(repr((subject, choice.columns, self._decimal, *more)))
        room = _ROOM * sum(1 + len(table.columns) for table in tables)
        ledger, payer = Ledger.default(), Payer(subject.name)
        purchase = Purchase(ledger, payer, self._budget, "init", request, room, output, ahead=ahead)
        text = private.buy(purchase, self._ask)

        drafted = tomllib.loads(text)
        left_out = [n for n in choice.columns if n.strip() not in drafted.get("columns", ())]
        for keys, columns in below:
            kept = drafted.get("tables", {}).get(keys.name, {}).get("columns", ())
            left_out += (f"{keys.name}.{name}" for name in columns if name.strip() not in kept)
        return text, left_out

    def _ask(self, asked: Sequence[Sequence[Questions]]) -> str:
        """The draft, from noisy answers about each column of each table.

        One more column may follow a table's own: the people's weight, or the number of rows that
        each person or parent has beneath. Of that, only the upper end is wanted.
        """
        searches, ends, target = [], [], self._choice.target
        for table, each in zip(self._tables, asked, strict=True):
            top = table is self._people
            searches.append(
                [
                    Search(name, questions, self._decimal, target=top and name == target)
                    for name, questions in zip(table.columns, each, strict=False)
                ]
            )
            wanted = table.weight if top else not self._limit
            ends.append(Search("", each[len(table.columns)], self._decimal) if wanted else None)
        discover([*chain(*searches), *filter(None, ends)])
        entries = [[*map(entry_of, each)] for each in searches]
        for entry in chain(*entries):
            if entry.column and entry.note:
                log.warning(f"Column {quoted(entry.name)}: {entry.note}")
        log.info(_NOT_SOUGHT)
        if any(entry.name == target and not entry.column for entry in entries[0]):
            log.warning(
                f"The target {quoted(target)} was lost in the noise, so the schema names none. "
                "Declare it from a codebook."
            )
        return self._text(entries, [upper_end(end) if end else None for end in ends])

    def _text(self, entries: Sequence[list[Entry]], ends: Sequence[float | None]) -> str:
        """`ends` has the largest weight, and then the limit on rows of each table beneath."""
        origin = Origin(
            source="private",
            epsilon=float(self._budget.epsilon),
            delta=float(self._budget.delta),
            person=self._choice.person,
            max_rows_per_person=self._subject.max_rows_per_person,
        )
        blocks, lost = [], set()
        for (keys, _), found, rows in zip(self._beneath, entries[1:], ends[1:], strict=True):
            if keys.parent in lost or not any(entry.column for entry in found):
                lost.add(keys.name)
                blocks += column_blocks([Entry(keys.name, None, _LOST)])
            else:
                limit = self._limit or int(min(rows or 1, MOST_ROWS))
                blocks += replace(keys, limit=limit).blocks(found)
        subject = self._subject.weighted(self._choice.weight, ends[0])
        return document(_PREFACE, subject, origin, entries[0], blocks)


def _tables_beneath(
    people: Undeclared, related: Mapping[str, RawTable]
) -> list[tuple[Beneath, Undeclared]]:
    """The keys of each related table and what to read of it, judged from the headers alone.

    A table that lacks the person's column lies beneath the one whose key it holds.
    """
    headers = {name: choose_columns(table).columns for name, table in related.items()}
    found = {name: spelling_in(header, people.key or "") for name, header in headers.items()}
    persons = {name: column for name, column in found.items() if column}
    keys = {name: Beneath(name, 1, person=(column,)) for name, column in persons.items()}
    parent_keys = set()
    for name in (name for name in related if name not in persons):
        links = [
            (parent, column, theirs)
            for parent in persons
            for column in filter(IDENTIFYING.search, headers[name])
            if (theirs := spelling_in(headers[parent], column))
        ]
        if len(links) != 1:
            raise CortecError(
                f"{related[name].name} has no column {quoted(people.key)}, nor one key "
                "named like visit_id that a table beneath the people has too. Give it either."
            )
        parent, column, theirs = links[0]
        keys[name] = Beneath(name, 1, parent=parent, parent_key=(column,))
        keys[parent] = replace(keys[parent], key=(theirs,))
        parent_keys.add((parent, theirs))
    tables = []
    for name, beneath in keys.items():
        table, (link,) = related[name], beneath.parent_key or beneath.person
        # One long table may be given as both, with the people's columns named by --only.
        long = tuple(table.header) == tuple(people.table.header)
        taken = {link, *((*people.columns, people.weight) if long else ())}
        columns = [c for c in headers[name] if c not in taken and (name, c) not in parent_keys]
        if not 0 < len(columns) <= limits.MAX_RELATED_COLUMNS:
            raise CortecError(
                f"A table beneath has from 1 to {limits.MAX_RELATED_COLUMNS} columns of its "
                f"own, and {table.name} has {len(columns):,}."
            )
        above = (related[beneath.parent], persons[beneath.parent]) if beneath.parent else None
        tables.append((beneath, Undeclared(table, columns, link, above=above)))
    return tables
