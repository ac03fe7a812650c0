"""Results on standard output: as JSON, as tables and as wrapped sentences."""

import dataclasses
import json
import shutil
import textwrap
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import typer

from cortec.errors import quoted

if TYPE_CHECKING:
    from cortec.assess.wording import Grid

_WIDEST = 88  # longer lines of prose are hard to read


def plain(text: str, limit: int = 2_000) -> str:
    """Users' text without quotation marks, and with no character that steers a terminal."""
    return quoted(text, limit)[1:-1]


def print_json(result: object) -> None:
    print(json.dumps(result, indent=2, allow_nan=False, default=dataclasses.asdict))


def print_tables(*tables: Sequence[Sequence[str]], words: int = 1) -> None:
    """Tables that line up with one another. Each starts with its header.

    The first `words` columns are set to the left, and the others, which hold figures, to the right.
    """
    columns = zip(*(line for lines in tables for line in lines), strict=True)
    widths = [max(map(len, column)) for column in columns]
    for number, lines in enumerate(tables):
        print(end="\n" * bool(number))
        for row, line in enumerate(lines):
            cells = [*map(str.ljust, line, widths[:words])]
            cells += map(str.rjust, line[words:], widths[words:])
            typer.secho("   ".join(cells).rstrip(), bold=row == 0)


def print_grids(*grids: "Grid") -> None:
    if tables := [[grid.header, *grid.lines] for grid in grids if grid.lines]:
        print_tables(*tables)
        print()


def print_notes(notes: Iterable[str]) -> None:
    width = min(shutil.get_terminal_size().columns, _WIDEST)
    for note in notes:
        print(textwrap.fill(note, width, break_on_hyphens=False))
