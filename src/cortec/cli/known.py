"""The options `--prior` and `--totals`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from cortec.cli.reading import MakeSource
from cortec.cli.related import another
from cortec.errors import CortecError

if TYPE_CHECKING:
    from cortec.tables.read.source import Source

Prior = Annotated[
    list[str] | None,
    typer.Option(
        metavar="ROWS",
        help="Public rows to learn from. The synthetic rows are only as private as these.",
    ),
]
Totals = Annotated[
    list[str] | None,
    typer.Option(metavar="FILE", help="Agree with these totals: some columns, and `total`."),
]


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


def totals_beside(data: str, source: MakeSource) -> "Source":
    """Where the options for reading are those of another table. Totals always have a header."""
    return replace(another(data, source), header=True)
