"""The top of a text file or a sheet: which row is the header, and what it names.

The rows below the header are private. They may get a table refused, but must not choose between
two ways to read it, or one person could change how everyone else is read.
"""

from collections.abc import Sequence

from cortec.errors import CortecError
from cortec.schema.model import Schema
from cortec.tables.numbers import parse_number
from cortec.tables.read.grid import Shape, filled, filled_width
from cortec.tables.read.header import check_width, column_names, named_in, wanted_columns
from cortec.tables.read.source import Source

TOP_ROWS = 100  # the header is among a file's first rows: titles are far shorter
_TITLE_CELLS = 2  # the most that a title fills: a label and its value

Rows = Sequence[Sequence[str]]


def header_row(rows: Rows, source: Source, schema: Schema | None) -> int:
    """The first row that names all of the schema's columns, or else the first that is no title."""
    if source.columns:
        # A search for names that the header does not use would find someone's cell.
        title = min(_TITLE_CELLS, len(source.columns) // 3)
        return next((i for i, row in enumerate(rows) if filled(row) > title), 0)
    wanted = wanted_columns(schema) if schema else ()
    named = [named_in(row, wanted) for row in rows]
    if any(named):
        return named.index(max(named))  # if that is not all, the table is refused for the rest
    sizes = [min(filled(row), _TITLE_CELLS + 1) for row in rows]
    first = sizes.index(max(sizes))
    unnamed_index = (
        i
        for i, row in enumerate(rows[:first])
        if filled(row) == filled(rows[first]) - 1 > 0 and not row[0].strip()
    )
    return next(unnamed_index, first)


def read_top(rows: Rows, source: Source, schema: Schema | None, table: str) -> tuple[Shape, int]:
    """From a file's first rows: its columns, and how many rows precede its data."""
    check_width(max(map(len, rows), default=0), table)
    if not any(map(filled, rows)):
        raise CortecError(f"{table} is empty. Check that it was saved in full.")
    if not source.header:
        names = column_names(
            None, headerless_width(rows, source, schema), source.columns, schema, table
        )
        return Shape(names, schema, source.decimal), 0
    place = header_row(rows, source, schema)
    header, below = rows[place], list(filter(filled, rows[place + 1 :]))
    if schema is None and source.columns is None:
        _check_unaided(rows, place, table)
    width = len(header)
    # R leaves the column of row names out of the header, and some writers end it in a separator.
    if source.columns and len(source.columns) in (filled_width(header), *map(len, below[:1])):
        width = len(source.columns)
    shape = Shape(
        column_names(header, width, source.columns, schema, table), schema, source.decimal
    )
    # What passed for a title may be a header with few names, and this row the first person's.
    if (
        source.columns
        and any(map(filled, rows[:place]))
        and named_in(header, shape.header) < width
        and (shape.fits(header) if schema else _is_record(header, below))
    ):
        raise CortecError(
            f"{table}: row {place + 1} may be the header or a record. Delete what stands above "
            "the first record, and pass --no-header."
        )
    return shape, place + 1


def headerless_width(rows: Rows, source: Source, schema: Schema | None) -> int:
    """How many columns a table without a header has."""
    first = next(filter(filled, rows), [""])
    expected = len(source.columns or (schema.columns if schema else first))
    return expected if filled_width(first) <= expected <= len(first) else len(first)


def _check_unaided(rows: Rows, place: int, table: str) -> None:
    """Refuse a header that no schema vouches for, if any row casts doubt on it.

    Its cells would be published as names, and the rows above it dropped.
    """
    above = [i for i in range(place) if filled(rows[i])]
    below = [i for i in range(place + 1, len(rows)) if filled(rows[i])]
    # A title may be the header of a narrow table, and our header a row with notes beside it.
    narrow = max((filled(rows[i]) + (not rows[i][0].strip()) for i in above), default=0)
    unsure = len(above) > len(below) or any(filled(rows[i]) <= narrow for i in below)
    rivals = above[:1] if unsure else []
    # Or our header may be a long title: a header leaves under a third of its columns unnamed.
    named = filled(rows[place]) + (not rows[place][0].strip())
    rivals += [i for i in below if 2 * filled(rows[i]) >= 3 * named]
    if rivals:
        first, second = sorted((place + 1, rivals[0] + 1))
        raise CortecError(
            f"{table}: the header may be row {first} or row {second}. Delete what stands above "
            "the header, or beside or under the table, or name the columns with --columns."
        )
    if _is_record(rows[place], [rows[i] for i in below]):
        raise CortecError(
            f"{table} seems to have no header: row {place + 1} looks like the rows below it. Pass "
            "--no-header. If that row is the header, name the columns with --columns."
        )


def _is_record(header: Sequence[str], below: Rows) -> bool:
    """Whether a first row holds someone's values, which must not become a schema's names."""
    cells = [cell.strip() for cell in header]
    numbers = [number for number in map(parse_number, cells) if number is not None]
    rising = len(numbers) > 1 and numbers == sorted(set(numbers))  # years, or 0, 1, 2
    if numbers and not (rising and all(number.is_integer() for number in numbers)):
        alike = sum(
            (parse_number(a) is None) == (parse_number(b.strip()) is None)
            for a, b in zip(cells, below[0] if below else [], strict=False)
        )
        if alike > 0.9 * len(cells):  # one cell in ten may be a word for missing
            return True
    words = {i: cell for i, cell in enumerate(cells) if cell and parse_number(cell) is None}
    recurring = sum(any(i < len(r) and r[i].strip() == w for r in below) for i, w in words.items())
    return 2 * recurring > len(words)
