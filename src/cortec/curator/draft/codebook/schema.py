"""Drafting a whole schema from a codebook."""

from dataclasses import replace

from cortec.curator.draft.codebook.hidden import entries_of, waiting_rules
from cortec.curator.draft.codebook.reading import read_codebook
from cortec.curator.draft.codebook.tree import tree_of
from cortec.curator.draft.document import document, left_out
from cortec.curator.draft.request import Request, ready
from cortec.errors import quoted
from cortec.progress import log
from cortec.schema.model import Origin

_CODEBOOK = """\
Drafted by `cortec init --codebook`. Edges are guesses from each range, and what the codebook \
leaves open is marked "Open". Delete what must not leave."""

_LABELS = """\
No guarantee covers the schema, and each release publishes it. Keep only the values and ranges \
that were fixed in advance, and name an `other` for the rest."""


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
    return document(preface, subject, origin, entries, more), left_out(entries)
