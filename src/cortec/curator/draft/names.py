"""Which of a table's columns to draft, decided from its header alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from cortec.errors import CortecError, quoted
from cortec.progress import log
from cortec.tables.cells import folded
from cortec.tables.numbers import parse_number
from cortec.tables.read.header import listed, locate

# A REDCap export with one of these has several rows a record, whose identifier is its first column.
_REDCAP_REPEATS = {"redcap_event_name", "redcap_repeat_instrument", "redcap_repeat_instance"}


@dataclass(frozen=True)
class Choice:
    """Columns as the header spells them. The target is among `columns`, and the person is not."""

    columns: tuple[str, ...]
    target: str | None
    person: str | None
    weight: str | None = None


class Header(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def header(self) -> Sequence[str]: ...


def choose_columns(
    table: Header,
    *,
    target: str | None,
    person: str | None,
    only: Sequence[str] | None,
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


def _spelling(table: Header, name: str, flag: str) -> str:
    name = str(name)
    if not name.strip() or folded(name) not in map(folded, table.header):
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
