"""The options `--prior` and `--totals`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from cortec.cli.reading import MakeSource
from cortec.cli.related import another

if TYPE_CHECKING:
    from cortec.tables.read.source import Source

Prior = Annotated[
    str | None,
    typer.Option(
        metavar="ROWS",
        help="Public rows to learn from. The synthetic rows are only as private as these.",
    ),
]
Totals = Annotated[
    str | None,
    typer.Option(metavar="FILE", help="Agree with these totals: some columns, and `total`."),
]


def totals_beside(data: str, source: MakeSource) -> "Source":
    """Where the options for reading are those of another table. Totals always have a header."""
    return replace(another(data, source), header=True)
