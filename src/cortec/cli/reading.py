"""The options of every command that reads a table.

@reads_tables
def command(data: Table, ..., *, source: MakeSource) -> None:
    check(source(data), ...)
"""

import functools
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from cortec.cli.groups import grouped
from cortec.cli.options import option
from cortec.errors import CortecError

if TYPE_CHECKING:
    from cortec.files import PathLike
    from cortec.tables.read.source import Source

# Text and not a Path, which would mangle a URL.
Table = Annotated[
    str,
    typer.Argument(metavar="DATA", help="A table: a file, a folder, a glob or a PostgreSQL URL."),
]
MakeSource = Callable[["PathLike"], "Source"]
Decimal = Annotated[str | None, option("MARK", 'The decimal mark, "." or ",", to settle 1,234.')]

_OTHER_OPTIONS = r"--(encoding|delimiter|no-header|columns|multiline|sheet|query)\b"


def _reading(
    *,
    encoding: Annotated[
        str | None, option("NAME", "If not UTF-8: windows-1252, utf-16 and so on.")
    ] = None,
    delimiter: Annotated[
        str | None, option("CHAR", "The character between cells, if it is unusual.")
    ] = None,
    decimal: Decimal = None,
    no_header: Annotated[
        bool, typer.Option("--no-header", help="The table has no row of column names.")
    ] = False,
    columns: Annotated[
        str | None, option("A,B,...", "Name every column, in place of the header.")
    ] = None,
    multiline: Annotated[
        bool, typer.Option("--multiline", help="Lines in a quoted cell are never rows.")
    ] = False,
    sheet: Annotated[str | None, option("NAME", "The sheet of a workbook.")] = None,
    table: Annotated[str | None, option("NAME", "The table of a database or a codebook.")] = None,
    query: Annotated[str | None, option("SQL", "A query, in place of --table.")] = None,
) -> MakeSource:
    import csv

    from cortec.tables.read.source import Source

    names = columns and next(csv.reader(columns.splitlines(), skipinitialspace=True))
    return functools.partial(
        Source,
        encoding=encoding,
        delimiter="\t" if delimiter in ("tab", r"\t") else delimiter,
        decimal=decimal,
        header=not no_header,
        columns=[name.strip() for name in names] if names else None,
        multiline=multiline,
        sheet=sheet,
        table=table,
        query=query,
    )


reads_tables = grouped("source", _reading)
"""Gives a command the options for reading. Its `source` parameter applies them to a path."""


@contextmanager
def without_reading_options() -> Iterator[None]:
    """For a command that reads one small table, and has only --decimal among those options.

    The reader's advice to pass another of them gives way to advice that can be followed.
    """
    try:
        yield
    except CortecError as error:
        sentences = re.split(r"(?<=\.)\s+", str(error))
        kept = [sentence for sentence in sentences if not re.search(_OTHER_OPTIONS, sentence)]
        if kept == sentences:
            raise
        plain = "Give the table as a plain CSV file in UTF-8, under one line of distinct names."
        raise CortecError(" ".join([*kept, plain])) from None
