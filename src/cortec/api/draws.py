"""Reading the file of estimates and variances that `cortec combine` is given."""

import math
from collections.abc import Iterator

from cortec.errors import CortecError, quoted
from cortec.tables.cells import as_text
from cortec.tables.numbers import parse_number
from cortec.tables.read.header import listed, search
from cortec.tables.read.opening import open_table
from cortec.tables.read.raw import RawTable, pieces
from cortec.tables.read.source import Source

_COLUMNS = ("draw", "term", "estimate", "variance")


def read_draws(file: str) -> tuple[list[dict[str, float]], list[dict[str, float]]]:
    """Each draw's estimates and variances by term, from a table with a line for each pair."""
    estimates: dict[str, dict[str, float]] = {}
    variances: dict[str, dict[str, float]] = {}
    with open_table(Source(file)) as table:
        for where, (draw, term, *cells) in _lines(table):
            if not (draw and term):
                raise CortecError(f"{where}: its {'term' if draw else 'draw'} is empty. Name it.")
            if term in estimates.get(draw, ()):
                raise CortecError(
                    f"{where}: draw {quoted(draw)} has the term {quoted(term)} twice. Keep one "
                    "line for each draw and term."
                )
            for name, cell, into in zip(_COLUMNS[2:], cells, (estimates, variances), strict=True):
                number = parse_number(cell) if cell else None
                if number is None or not math.isfinite(number):
                    raise CortecError(
                        f"{where}: the {name} {quoted(cell)} is not a number. Correct it, or leave "
                        f"{quoted(term)} out of every draw."
                    )
                if number < 0 and into is variances:
                    raise CortecError(f"{where}: a variance cannot be negative. Check its column.")
                into.setdefault(draw, {})[term] = number
    if len(estimates) < 2:
        raise CortecError(
            f"{table.name} has {'only one draw' if estimates else 'no rows'}. Analyse two or more "
            "tables from `cortec decode --draws 10`, and give each its own `draw`."
        )
    terms = dict.fromkeys(term for own in estimates.values() for term in own)
    for draw, own in estimates.items():
        if absent := [term for term in terms if term not in own]:
            raise CortecError(
                f"{table.name}: draw {quoted(draw)} lacks {listed(absent)}, which another draw "
                "has. Fit the same terms to every draw."
            )
    return list(estimates.values()), list(variances.values())


def _lines(table: RawTable) -> Iterator[tuple[str, list[str]]]:
    """Each row's place, for messages, with its four cells."""
    found, faults = search(table.header, _COLUMNS, table.name)
    if faults:
        raise CortecError(
            f"{table.name} needs one column named {listed([n for n in _COLUMNS if n not in found])}"
            f". Its header reads {listed(table.header)}. Give draw, term, estimate and variance, "
            "which is a standard error squared."
        )
    for piece in pieces(table, list(found.values())):
        columns = (as_text(cells).to_pylist() for cells in piece.batch.columns)
        for row, *cells in zip(piece.rows, *columns, strict=True):
            yield f"{piece.file or table.name}, row {row:,}", cells
