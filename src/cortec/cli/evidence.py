"""What `evaluate` and `attack` share: their three tables, and how their results are printed."""

import shutil
import textwrap
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from cortec.assess.wording import Grid

SyntheticRows = Annotated[
    str, typer.Argument(metavar="ROWS", help="Synthetic rows, from any generator.")
]
Train = Annotated[
    str, typer.Option("--train", metavar="TABLE", help="The real rows that ROWS were made from.")
]
Test = Annotated[
    str, typer.Option("--test", metavar="TABLE", help="Real rows that the generator never saw.")
]
SampleSeed = Annotated[
    int, typer.Option("--seed", min=0, help="Chooses the samples. One seed gives one result.")
]

_WIDEST = 88  # longer lines of prose are hard to read


def print_grids(*grids: "Grid") -> None:
    """Tables with the same number of columns, lined up with one another."""
    shown = [[grid.header, *grid.lines] for grid in grids if grid.lines]
    columns = zip(*(line for lines in shown for line in lines), strict=True)
    widths = [max(map(len, column)) for column in columns]
    for lines in shown:
        for number, (name, *cells) in enumerate(lines):
            padded = [name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]
            typer.secho("   ".join(padded).rstrip(), bold=number == 0)
        print()


def print_table(lines: list[list[str]], words: int) -> None:
    """The first line is the header, and the first columns hold words."""
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for number, line in enumerate(lines):
        cells = (
            cell.ljust(width) if place < words else cell.rjust(width)
            for place, (cell, width) in enumerate(zip(line, widths, strict=True))
        )
        typer.secho("   ".join(cells).rstrip(), bold=number == 0)


def print_notes(notes: Iterable[str]) -> None:
    width = min(shutil.get_terminal_size().columns, _WIDEST)
    for note in notes:
        print(textwrap.fill(note, width, break_on_hyphens=False))
