"""The options that name tables, and those that say how to read them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from cortec.cli.options import flag, option
from cortec.errors import CortecError

if TYPE_CHECKING:
    from cortec.files import PathLike
    from cortec.tables.read.source import Source

# Text and not a Path, which would mangle a URL.
Table = Annotated[
    str,
    typer.Argument(metavar="DATA", help="A table: a file, a folder, a glob or a PostgreSQL URL."),
]
Decimal = Annotated[str | None, option("MARK", 'The decimal mark, "." or ",", to settle 1,234.')]
_Several = list[str] | None
Related = Annotated[
    _Several, option("NAME=DATA", "A table beneath the people. It can be repeated.")
]
Prior = Annotated[
    _Several,
    option("ROWS", "Public rows to learn from. The synthetic rows are only as private as these."),
]
Totals = Annotated[_Several, option("FILE", "Agree with these totals: some columns, and `total`.")]


class Reading(NamedTuple):
    encoding: Annotated[
        str | None, option("NAME", "If not UTF-8: windows-1252, utf-16 and so on.")
    ] = None
    delimiter: Annotated[
        str | None, option("CHAR", "The character between cells, if it is unusual.")
    ] = None
    decimal: Decimal = None
    no_header: Annotated[bool, flag("--no-header", "The table has no row of column names.")] = False
    columns: Annotated[
        str | None, option("A,B,...", "Name every column, in place of the header.")
    ] = None
    multiline: Annotated[bool, flag("--multiline", "Lines in a quoted cell are never rows.")] = (
        False
    )
    sheet: Annotated[str | None, option("NAME", "The sheet of a workbook.")] = None
    table: Annotated[str | None, option("NAME", "The table of a database or a codebook.")] = None
    query: Annotated[str | None, option("SQL", "A query, in place of --table.")] = None

    def __call__(self, data: "PathLike") -> "Source":
        """The table at this path, to be read with these options."""
        import csv

        from cortec.tables.read.source import Source

        given = self._asdict()
        names = next(csv.reader((self.columns or "").splitlines(), skipinitialspace=True), [])
        given["columns"] = [name.strip() for name in names] or None
        given["header"] = not given.pop("no_header")
        if self.delimiter in ("tab", r"\t"):
            given["delimiter"] = "\t"
        return Source(data, **given)

    def another(self, data: str) -> "Source":
        """A further table, which takes every option but those that pick or name one table."""
        return replace(self(data), columns=None, sheet=None, table=None, query=None)

    def totals(self, data: str) -> "Source":
        """Totals that are read beside another table. They always have a header."""
        return replace(self.another(data), header=True)

    def related(self, given: Related) -> "dict[str, Source]":
        found = {}
        for entry in given or ():
            name, _, data = (part.strip() for part in entry.partition("="))
            if not (name and data) or name in found:
                raise CortecError("--related takes NAME=DATA, once for each table.")
            found[name] = self.another(data)
        return found


def once(prior: Prior, totals: Totals) -> tuple[str | None, str | None]:
    """They are parsed as lists only so that a second file cannot silently replace the first."""
    if prior and prior[1:]:
        raise CortecError("Give --prior once. A folder or a glob of files is read as one table.")
    if totals and totals[1:]:
        raise CortecError(
            "Give --totals once. One file can hold several margins, with an empty cell where a "
            "total is of every value."
        )
    return prior[0] if prior else None, totals[0] if totals else None


@contextmanager
def without_reading_options() -> Iterator[None]:
    """For a command that reads one small table, and lacks the options for reading.

    The reader's advice to pass one of them gives way to advice that can be followed.
    """
    try:
        yield
    except CortecError as error:
        sentences = re.split(r"(?<=\.)\s+", str(error))
        absent = r"--(encoding|delimiter|no-header|columns|multiline|sheet|query)\b"
        kept = [sentence for sentence in sentences if not re.search(absent, sentence)]
        if kept == sentences:
            raise
        plain = "Give the table as a plain CSV file in UTF-8, under one line of distinct names."
        raise CortecError(" ".join([*kept, plain])) from None
