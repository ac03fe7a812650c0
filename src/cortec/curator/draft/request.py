"""What the curator asks to have drafted. It is checked against a table's header, never its rows."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from cortec import limits
from cortec.curator.draft.document import Key, Subject
from cortec.errors import CortecError, quoted
from cortec.progress import log
from cortec.schema.keys import key_words
from cortec.tables.cells import folded
from cortec.tables.numbers import parse_number
from cortec.tables.read.header import listed, locate
from cortec.tables.read.opening import open_table
from cortec.tables.read.raw import RawTable
from cortec.tables.read.source import Data, Identified, Source, as_source

# A REDCap export with one of these has several rows a record, whose identifier is its first column.
_REDCAP_REPEATS = {"redcap_event_name", "redcap_repeat_instrument", "redcap_repeat_instance"}


@dataclass(frozen=True)
class Request:
    """A table or a codebook, with the settings that `cortec.init` documents."""

    data: Data
    related: Mapping[str, Data]
    target: str | None
    person: str | None
    limit: int | None
    """The most rows of one person: in the `related` tables if there are any, or else in `data`."""
    weight: str | None
    only: Sequence[str] | None = None
    name: str | None = None

    def __post_init__(self) -> None:
        most = limits.MAX_ROWS_PER_PERSON
        if self.limit is not None and not (type(self.limit) is int and 1 <= self.limit <= most):
            raise CortecError(
                f"--max-rows-per-person is a whole number from 1 to {most:,}, not {self.limit}."
            )

    @property
    def source(self) -> Source:
        return as_source(self.data)

    def open(self, data: Data, stack: ExitStack, *, public: bool = False) -> RawTable:
        """Open one of the tables. It stays open until `stack` is closed."""
        # In a public table nobody's privacy hangs on a doubtful quote, so a warning will do.
        source = replace(as_source(data), multiline=True) if public else as_source(data)
        person = "" if self.person is None else str(self.person)
        return stack.enter_context(open_table(Identified(**vars(source), person=person)))

    def choose(self, table: "Header") -> "Choice":
        return choose_columns(table, self.target, self.person, self.only, self.weight)

    def subject(self, choice: "Choice") -> Subject:
        name = (_name_of(self.source) if self.name is None else self.name).strip()
        if not 0 < len(name) <= 200 or not name.isprintable():
            raise CortecError(f"{quoted(name)} cannot name a schema. Give a short one with --name.")
        return Subject(name, choice.target, choice.person, 1 if self.related else self.limit)


@dataclass(frozen=True)
class Choice:
    """Columns as the header spells them. The target is among `columns`, and the person is not."""

    columns: tuple[str, ...]
    target: str | None
    person: str | None
    weight: str | None


class Header(Protocol):
    """A table or a codebook."""

    @property
    def name(self) -> str: ...

    @property
    def header(self) -> Sequence[str]: ...


def choose_columns(
    table: Header,
    target: str | None = None,
    person: str | None = None,
    only: Sequence[str] | None = None,
    weight: str | None = None,
) -> Choice:
    named = [name for name in table.header if name.strip()]
    if len(named) < len(table.header):
        log.info("Columns with no name in the header are left out.")
    if numerals := [name for name in named if parse_number(name.strip()) is not None]:
        log.warning(
            f"The header of {table.name} holds numbers: {listed(numerals)}. If it is really "
            "someone's row, delete the draft, and name the columns with --no-header --columns."
        )
    if target is not None:
        target = _spelling(table, target, "--target")
    if person is None and _REDCAP_REPEATS & set(map(folded, named[1:])):
        person = named[0]
        log.info(f"{table.name} is a REDCap export, so {quoted(person)} is taken to name people.")
    if person is not None:
        person = _spelling(table, person, "--person")
        if person == target:
            raise CortecError(f"{quoted(person)} cannot be both --target and --person.")
    if only is not None:
        wanted = [only] if isinstance(only, str | int) else only
        chosen = {target, *(_spelling(table, name, "--only") for name in wanted)}
        named = [name for name in named if name in chosen]
    weight = None if weight is None else _spelling(table, weight, "--weight")
    columns = tuple(name for name in named if name not in (person, weight))
    if not columns:
        raise CortecError(f"{table.name} has no named column to draft. Check its header.")
    _check_distinct(columns if person is None else (*columns, person), table.name)
    return Choice(columns, target, person, weight)


def ready(subject: Subject, choice: Choice) -> Subject:
    """Refuse a table that is too wide for a schema, and give the row limit its default."""
    if len(choice.columns) > limits.MAX_COLUMNS:
        raise CortecError(
            f"The table has {len(choice.columns):,} columns, over the limit of "
            f"{limits.MAX_COLUMNS} for a schema. Choose some with --only."
        )
    if subject.max_rows_per_person is not None:
        return subject
    if subject.person is None:
        log.info(
            "Each row is taken to be a different person. If people have several, give --person "
            "and --max-rows-per-person."
        )
    else:
        log.warning("One row of each person counts. To use more, give --max-rows-per-person.")
    return replace(subject, max_rows_per_person=1)


def warn_of_guessed_person(key: Key, table: str) -> None:
    log.warning(
        f"A person is taken to be one {key_words(key)} of {table}. Epsilon will be for each of "
        "those, so check that this is whom you mean to protect, or give --person."
    )


def spelling_in(header: Iterable[str], name: str) -> str | None:
    """The header's spelling of a column's name, or None if it has no such column."""
    return next((column for column in header if folded(column) == folded(name)), None)


def _name_of(source: Source) -> str:
    """The table's name without its folder. Nothing of a URL is used, as it may hold a password."""
    if source.table is not None:
        return source.table
    if source.query is not None or not isinstance(source.data, str | os.PathLike):
        return "table"
    path = Path(os.path.abspath(source.data))
    plain = [part for part in path.parts[1:] if not re.search(r"[*?]", part)]
    return (plain[-1].split(".")[0].strip() if plain else "") or "table"


def _spelling(table: Header, name: str, flag: str) -> str:
    name = str(name)
    if not name.strip() or spelling_in(table.header, name) is None:
        raise CortecError(
            f"{flag}: {table.name} has no column {quoted(name)}. Its header reads "
            f"{listed(table.header)}."
        )
    return locate(table.header, [name.strip()], table.name)[0]


def _check_distinct(names: Sequence[str], table: str) -> None:
    seen: set[str] = set()
    for name in names:
        if folded(name) in seen:
            raise CortecError(
                f"{table} has a duplicate header: two columns are named {quoted(name)}, if letter "
                "case does not count. Rename one, or name every column in order with --columns."
            )
        if len(name) > 1_000:
            raise CortecError(
                f"{table}: the column name {quoted(name)} has over 1,000 characters. Shorten it, "
                "or pass --delimiter if several names have run together."
            )
        seen.add(folded(name))
