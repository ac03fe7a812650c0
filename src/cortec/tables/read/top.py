"""The top of a text file or a sheet: which row is the header, and what separates the cells.

The rows below the header are private. They may get a table refused, but must not choose between
two ways to read it, or one person could change how everyone else is read.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, islice

from cortec.errors import CortecError, quoted
from cortec.limits import MAX_FILE_COLUMNS
from cortec.schema.model import Schema
from cortec.tables.numbers import parse_number
from cortec.tables.read.grid import Shape, filled, filled_width, spans
from cortec.tables.read.header import check_width, column_names, named_in, wanted_columns
from cortec.tables.read.records import as_rows, quotes_enclose_cells, records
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
        names = column_names(None, _width(rows, source, schema), source.columns, schema, table)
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


@dataclass(frozen=True)
class Split:
    """A file's first rows as one delimiter splits them."""

    delimiter: str
    rows: Rows
    written: Sequence[str]
    """The text of each row."""
    stuck: bool
    """Whether the rows end at a quote that does not close."""

    @classmethod
    def of(cls, text: str, delimiter: str) -> "Split":
        first = list(islice(records(text, delimiter), TOP_ROWS))
        rows = [[cell or "" for cell in row[: MAX_FILE_COLUMNS + 1]] for row, _ in first]
        written = [row for _, row in first]
        stuck = len(first) < TOP_ROWS and sum(map(len, written)) < len(text)
        return cls(delimiter, rows, written, stuck)

    @cached_property
    def starts(self) -> list[int]:
        """How many lines stand above each row, and then how many there are in all."""
        return list(accumulate((row.count("\n") for row in self.written), initial=0))


@dataclass(frozen=True)
class Layout:
    """One way to read a text file: a delimiter, and the row that is then the header."""

    split: Split
    place: int
    given: Sequence[str] | None

    @property
    def header(self) -> Sequence[str]:
        return self.split.rows[self.place]

    @property
    def line(self) -> int:
        return self.split.starts[self.place]

    @property
    def rank(self) -> tuple[int, bool, bool, bool, int]:
        """How likely the layout is, by the text of its header alone.

        A wrong delimiter cuts through quoted names. That leaves quotes inside cells, or opens one
        that runs on into the rows.
        """
        written = self.split.written[self.place]
        return (
            -self.line,
            filled_width(self.header) > 1,
            written.count("\n") == 1,
            quotes_enclose_cells(written, self.split.delimiter),
            len(self.header),
        )

    @property
    def possible(self) -> bool:
        """Whether the header has several cells, or as many as there are given names."""
        if self.given:  # give or take R's column of row names
            return filled_width(self.header) <= len(self.given) <= len(self.header) + 1
        return filled_width(self.header) > 1

    def suits_most_rows(self) -> bool:
        below = filter(filled, self.split.rows[self.place + 1 :])
        verdicts = [spans(row, self.given or self.header) for row in below]
        return _most(verdicts + [False] * self.split.stuck)

    def suits_any(self, lines: Iterable[str]) -> bool:
        """Whether any of the file's lines below the header could be a row."""
        names, delimiter = self.given or self.header, self.split.delimiter
        fewest = filled_width(names) - 1
        return any(
            filled(row) and spans(row, names)
            for line in islice(lines, self.split.starts[self.place + 1], None)
            if line.count(delimiter) >= fewest
            for row in as_rows(line, delimiter, len(names))
        )


def choose_delimiter(
    splits: Sequence[Split],
    lines: Callable[[], Iterable[str]],
    source: Source,
    schema: Schema | None,
    table: str,
) -> Split:
    """The split that the header shows. `lines` reads the whole file, which is seldom needed."""
    closed = [split for split in splits if split.rows]
    if len(splits) == 1 or not closed:
        return splits[0]
    # A first row whose quote never closes is an error, unless another delimiter makes sense of it.
    unclosed = next((split for split in splits if not split.rows), None)
    if not source.header:
        tops = {split.delimiter: split.rows for split in closed}
        chosen = closed[list(tops).index(_without_header(tops, source, schema, table))]
        return chosen if len(chosen.rows[0]) > 1 else unclosed or chosen
    layouts = _ranked(Layout(s, header_row(s.rows, source, schema), source.columns) for s in closed)
    if schema and not source.columns:
        named = [named_in(layout.header, wanted_columns(schema)) for layout in layouts]
        if any(named):
            return layouts[named.index(max(named))].split
    best = _by_width(layouts, closed, lines, table)
    return best.split if best.line == 0 and len(best.header) > 1 else unclosed or best.split


def _ranked(layouts: Iterable[Layout]) -> list[Layout]:
    """The likeliest first. Ties keep the order of their delimiters."""
    return sorted(layouts, key=lambda layout: layout.rank, reverse=True)


def _by_width(
    layouts: Sequence[Layout],
    splits: Sequence[Split],
    lines: Callable[[], Iterable[str]],
    table: str,
) -> Layout:
    """The likeliest layout that suits the rows, when no names point to one.

    A likelier one is passed over only if it suits no line of the file. Otherwise the file might
    be read that way once somebody's rows were taken out.
    """
    possible = [layout for layout in layouts if layout.possible]
    suited = [layout for layout in possible if layout.suits_most_rows()]
    if not suited:
        # One odd row must not turn a table under a title into a single column of whole lines.
        for layout in possible if len(layouts[0].header) == 1 and not layouts[0].given else ():
            if _most([len(row) > 1 for row in layout.split.rows if filled(row)]):
                raise CortecError(
                    f"The rows of {table} differ in their number of cells. Correct the odd ones, "
                    "or name the separator with --delimiter."
                )
        return (possible if layouts[0].given and possible else layouts)[0]
    best, *others = suited
    if not best.given:
        # Earlier lines are titles, which `_check_unaided` judges. The rivals split the same line.
        level = (split for split in splits if best.line in split.starts[:-1])
        possible = _ranked(Layout(split, split.starts.index(best.line), None) for split in level)
    likelier = possible[: possible.index(best)]
    rivals = [other for other in others if other.rank == best.rank and len(best.header) > 1]
    if rivals := rivals or [layout for layout in likelier if layout.suits_any(lines())]:
        delimiters = (quoted(layout.split.delimiter) for layout in (best, *rivals))
        raise CortecError(
            f"The cells of {table} may be separated by {' or '.join(delimiters)}. Name the right "
            "one with --delimiter, and delete any title above the header."
        )
    return best


def _without_header(
    tops: Mapping[str, Rows], source: Source, schema: Schema | None, table: str
) -> str:
    """The one delimiter that suits most rows.

    If the table reads, its delimiter suits every row. So it is still in the running when any of
    them are taken out, and then it is chosen again or the table is refused.
    """
    tops = {delimiter: list(filter(filled, rows)) for delimiter, rows in tops.items()}
    usual = {d: sorted(rows, key=len)[len(rows) // 2 :][:1] for d, rows in tops.items()}
    widths = {delimiter: _width(row, source, schema) for delimiter, row in usual.items()}
    even = [
        delimiter
        for delimiter, width in widths.items()
        if width > 1 and _most([filled_width(row) <= width <= len(row) for row in tops[delimiter]])
    ]
    if len(even) < 2:
        return even[0] if even else max(widths, key=widths.__getitem__)
    fitting = []
    for delimiter in even:
        with suppress(CortecError):
            shape = read_top(usual[delimiter], source, schema, table)[0]
            fitting += [delimiter] * _most(list(map(shape.fits, tops[delimiter])))
    if len(fitting) != 1:
        raise CortecError(
            f"{table} has no header, and its cells may be separated by "
            f"{' or '.join(map(quoted, even))}. Name the right one with --delimiter."
        )
    return fitting[0]


def _most(verdicts: Sequence[bool]) -> bool:
    return 2 * sum(verdicts) >= len(verdicts)


def _width(rows: Rows, source: Source, schema: Schema | None) -> int:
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
