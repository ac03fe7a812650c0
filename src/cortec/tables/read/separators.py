"""Which delimiter separates the cells of a text file.

As in `top.py`, the rows below the header may get a table refused, but never change how it is read.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, islice

from cortec.errors import CortecError, quoted
from cortec.limits import MAX_FILE_COLUMNS
from cortec.schema.model import Schema
from cortec.tables.read.grid import filled, filled_width, spans
from cortec.tables.read.header import named_in, wanted_columns
from cortec.tables.read.records import as_rows, quotes_enclose_cells, records
from cortec.tables.read.source import Source
from cortec.tables.read.top import TOP_ROWS, Rows, header_row, headerless_width, read_top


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
        # Earlier lines are titles, which `read_top` judges. The rivals split the same line.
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
    widths = {delimiter: headerless_width(row, source, schema) for delimiter, row in usual.items()}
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
