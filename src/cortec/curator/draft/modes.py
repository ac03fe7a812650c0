"""Drafting a whole schema from what is public: a table's values, or a codebook."""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from cortec.curator.draft.beneath import Family
from cortec.curator.draft.codebook.logic import entries_of, waiting_rules
from cortec.curator.draft.codebook.reading import read_codebook
from cortec.curator.draft.codebook.tree import tree_of
from cortec.curator.draft.document import Entry, document
from cortec.curator.draft.joins import Head, joins_of
from cortec.curator.draft.public import each_column, heaviest_weight
from cortec.curator.draft.relations import add_rules
from cortec.curator.draft.request import Request, ready
from cortec.errors import CortecError, quoted
from cortec.progress import log
from cortec.schema.model import Origin
from cortec.tables.read.related import tables_in

_PUBLIC = """\
Drafted by `cortec init --public`, which read these types, values and edges straight off a table. \
No guarantee covers them, and each release publishes them: that table must be public, or a \
stand-in that holds nobody from the private one."""

_CODEBOOK = """\
Drafted by `cortec init --codebook`. Edges are guesses from each range, and what the codebook \
leaves open is marked "Open". Delete what must not leave."""

_LABELS = """\
No guarantee covers the schema, and each release publishes it. Keep only the values and ranges \
that were fixed in advance, and name an `other` for the rest."""


def from_public(request: Request, stack: ExitStack) -> tuple[str, list[str]]:
    """The draft of a table or of a folder of related ones, and the columns that it leaves out."""
    opened = partial(request.open, stack=stack, public=True)
    folder = {} if request.related else tables_in(request.source)
    heads = {name: Head.of(opened(data)) for name, data in (request.related or folder).items()}
    joins = joins_of(heads, None, request.person) if folder else None
    if joins:
        request = replace(request, data=folder[joins.people], related=folder)
    table = heads[joins.people].table if joins else opened(request.data)
    choice, decimal = request.choose(table), request.source.decimal
    most = heaviest_weight(table, choice.weight, decimal) if choice.weight else None
    subject = request.subject(choice).weighted(choice.weight, most)
    if heads:
        if joins is None:
            heads = {"": Head.of(table)} | heads
            joins = joins_of(heads, "", choice.person)
        family = Family(heads, joins, choice, decimal, request.limit)
        drafted, beneath = family.people, family.blocks()
        choice = replace(choice, columns=tuple(drafted.entries))
        subject = ready(replace(subject, person=joins.person), choice)
    else:
        subject, beneath = ready(subject, choice), []
        drafted = each_column(table, choice.columns, decimal, choice.target)
        add_rules(drafted, choice.target)
    entries = [*drafted.entries.values()]
    unusable = all(entry.column is None for entry in entries)
    for entry in entries:
        if entry.column is None and (unusable or entry.name == choice.target):
            cause = "has no column to release" if unusable else "cannot have this target"
            raise CortecError(f"{table.name} {cause}. Column {quoted(entry.name)}: {entry.note}")
    return document(_PUBLIC, subject, Origin(source="public"), entries, beneath), _left_out(entries)


def from_codebook(request: Request) -> tuple[str, list[str]]:
    """The draft, and the columns that it leaves out."""
    tree = tree_of(read_codebook(request.source), request.source.table, request.person)
    book = tree.top
    request = replace(
        request,
        data=replace(request.source, table=tree.plain_name),
        person=request.person or book.person,
        weight=request.weight or book.weight,
    )
    choice = request.choose(book)
    most = next((one.high for one in book.variables if one.name == choice.weight), None)
    subject = request.subject(choice).weighted(choice.weight, most)
    if tree.beneath:
        person = tree.person if len(tree.person) > 1 else subject.person
        subject = replace(subject, person=person, max_rows_per_person=1)
    subject = ready(subject, choice)
    entries = entries_of([one for one in book.variables if one.name in choice.columns])
    if any(entry.name == choice.target and entry.column is None for entry in entries):
        log.warning(f"The target {quoted(choice.target)} is open. Complete it, and then name it.")
    preface, origin = _CODEBOOK, None
    if book.from_rows:
        log.warning("%s may be no public codebook. %s %s", book.name, book.from_rows, _LABELS)
        preface += f"\n\nThe codebook may not be public. {book.from_rows} {_LABELS}"
        origin = Origin(source="labels")
    more = [*waiting_rules(entries), *tree.blocks(request.limit)]
    return document(preface, subject, origin, entries, more), _left_out(entries)


def _left_out(entries: list[Entry]) -> list[str]:
    return [entry.name for entry in entries if not (entry.column or entry.rule)]
