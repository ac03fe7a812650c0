"""Which of a codebook's tables to draft, and how their foreign keys put some beneath others."""

import re
from collections.abc import Container, Mapping
from dataclasses import dataclass, field, replace

from cortec import limits
from cortec.curator.draft.codebook.book import Codebook, Link
from cortec.curator.draft.codebook.entries import entry_of
from cortec.curator.draft.document import Beneath, Key
from cortec.curator.draft.request import warn_of_guessed_person
from cortec.errors import CortecError, quoted
from cortec.progress import log
from cortec.schema.keys import key_words
from cortec.tables.cells import folded
from cortec.tables.read.header import listed

_ROWS = 10  # of one person or parent, until the curator gives a limit


@dataclass(frozen=True)
class Tree:
    name: str | None
    """The top table's name, if the codebook describes several."""
    top: Codebook
    person: Key = ()
    """The top table's key, if tables lie beneath it."""
    beneath: dict[str, Codebook] = field(default_factory=dict)
    """Each keeps only its link to the people, if it has one, and then any link to its parent."""

    @property
    def plain_name(self) -> str | None:
        return _plain(self.name or "") if self.beneath else self.name

    def blocks(self, limit: int | None) -> list[list[str]]:
        """The draft of the tables beneath, each with this limit on rows if one is given."""
        blocks, parents = [], [book.links[-1] for book in self.beneath.values()]
        note = "" if limit else "Open: this limit is a guess. Rows over it are not used."
        for name, book in self.beneath.items():
            first, last = book.links[0], book.links[-1]
            table = Beneath(
                _plain(name),
                limit or _ROWS,
                person=first.columns if first.above == self.name else (),
                key=next((link.theirs for link in parents if link.above == name), ()),
            )
            if last.above != self.name:
                table = replace(table, parent=_plain(last.above), parent_key=last.columns)
            skipped = {"", *table.key_columns}
            entries = [entry_of(one) for one in book.variables if one.name not in skipped]
            wide = f"A table beneath may have {limits.MAX_RELATED_COLUMNS} columns."
            for over in [entry for entry in entries if entry.column][limits.MAX_RELATED_COLUMNS :]:
                entries[entries.index(over)] = replace(over, column=None, note=wide)
            blocks += table.blocks(entries, note)
        return blocks


def tree_of(books: Mapping[str, Codebook], table: str | None, person: str | None) -> Tree:
    """`table` is drafted alone. Otherwise `person` may say whose key names the people."""
    first = next(iter(books))
    if table is not None:
        found = (n for n, book in books.items() if table in (n, book.alias) or [*books] == [""])
        if (name := next(found, None)) is None:
            raise CortecError(f"--table: {books[first].name} describes {listed([*books])}.")
        for link in books[name].links if person is None else ():
            log.warning(
                f"Rows of {quoted(name)} point to {quoted(link.above)} by "
                f"{key_words(link.columns)}. If that identifies people, give it as --person."
            )
        return Tree(table, books[name])
    books = {name: replace(book, links=_sound(book, books)) for name, book in books.items()}
    keys = {(link.above, link.theirs) for book in books.values() for link in book.links}
    if not keys:
        tree = Tree(first if len(books) > 1 else None, books[first])
    else:
        tree = _related(books, *_people(books, keys, person))
    if others := [name for name in books if name not in (tree.name or first, *tree.beneath)]:
        log.warning(
            f"This is a draft of {quoted(tree.name)}. Left out, since no foreign key gives each of "
            f"their rows one owner there: {listed(others)}. Draft one alone with --table."
        )
    return tree


def _sound(book: Codebook, books: Mapping[str, Codebook]) -> tuple[Link, ...]:
    """The foreign keys whose columns are there, on both sides."""
    return tuple(
        link
        for link in book.links
        if link.above in books
        and 0 < len(link.columns) == len(link.theirs)
        and {*link.columns} <= {*book.header} - {""}
        and {*link.theirs} <= {*books[link.above].header} - {""}
    )


def _people(
    books: Mapping[str, Codebook], keys: set[tuple[str, Key]], person: str | None
) -> tuple[str, Key]:
    """The table of people and its key, among the `keys` to which foreign keys point."""
    fits = [(t, key) for t, key in keys if person is None or folded(person) in map(folded, key)]
    tops = [(t, key) for t, key in fits if not _links_to(books[t], dict(fits))]
    if len(tops) != 1:
        columns = sorted({name for _, names in keys for name in names})
        raise CortecError(
            f"Foreign keys point to {listed(columns)}. Name the one that identifies people with "
            "--person, or draft one table alone with --table."
        )
    if person is None:
        warn_of_guessed_person(tops[0][1], quoted(tops[0][0]))
    return tops[0]


def _related(books: Mapping[str, Codebook], people: str, person: Key) -> Tree:
    """The tables, one or two levels beneath the people, in which each row has one owner."""
    direct = {name: links for name, book in books.items() if (links := _links_to(book, [people]))}
    middle = [name for name in direct if not _links_to(books[name], direct)]
    # A table with two links to the people, such as a sender and a recipient, has no one owner.
    beneath = {n: replace(books[n], links=direct[n]) for n in middle if len(direct[n]) == 1}
    for name, book in books.items():
        links, parents = direct.get(name, ()), _links_to(book, middle)
        if name != people and len(links) <= 1 and len(parents) == 1 and parents[0].above in beneath:
            beneath[name] = replace(book, links=links + parents)
    # A coarser part of a key, such as a site, is worth releasing. The finest never is.
    variables = books[people].variables
    listing = {one.name for one in variables if one.codes and one.type == "category"}
    finest, hidden = min(reversed(person), key=listing.__contains__), set(person) - listing
    note = "It is a part of the key."
    variables = [replace(one, omitted=note) if one.name in hidden else one for one in variables]
    top = replace(books[people], variables=variables, person=finest)
    return Tree(people, top, person, beneath)


def _links_to(book: Codebook, tables: Container[str]) -> tuple[Link, ...]:
    return tuple(link for link in book.links if link.above in tables)


def _plain(name: str) -> str:
    """A table's name with only the characters that are safe in the name of a file."""
    return re.sub(r"^\W|[^\w -]", "_", name)[:100]
