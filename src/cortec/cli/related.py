"""The option `--related`."""

from typing import TYPE_CHECKING, Annotated

import typer

from cortec.cli.reading import MakeSource
from cortec.errors import CortecError

if TYPE_CHECKING:
    from cortec.tables.read.source import Source

Related = Annotated[
    list[str] | None,
    typer.Option(
        "--related", metavar="NAME=DATA", help="A table beneath the people. It can be repeated."
    ),
]


def sources(given: list[str] | None, source: MakeSource) -> "dict[str, Source]":
    found = {}
    for entry in given or ():
        name, _, data = (part.strip() for part in entry.partition("="))
        if not (name and data) or name in found:
            raise CortecError("--related takes NAME=DATA, once for each table.")
        found[name] = another(data, source)
    return found


def another(data: str, source: MakeSource) -> "Source":
    """The options for reading apply to it too, but for those that pick or name one table."""
    from dataclasses import replace

    return replace(source(data), columns=None, sheet=None, table=None, query=None)
