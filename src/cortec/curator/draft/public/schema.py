"""Drafting a whole schema from a public table, or from a folder of related ones."""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from cortec.curator.draft.document import document, left_out
from cortec.curator.draft.public.beneath import Family
from cortec.curator.draft.public.infer import each_column, heaviest_weight
from cortec.curator.draft.public.joins import Head, joins_of
from cortec.curator.draft.public.relations import add_rules
from cortec.curator.draft.request import Request, ready
from cortec.errors import CortecError, quoted
from cortec.schema.model import Origin
from cortec.tables.read.related import tables_in

_PUBLIC = """\
Drafted by `cortec init --public`, which read these types, values and edges straight off a table. \
No guarantee covers them, and each release publishes them: that table must be public, or a \
stand-in that holds nobody from the private one."""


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
    return document(_PUBLIC, subject, Origin(source="public"), entries, beneath), left_out(entries)
