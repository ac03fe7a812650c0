"""What coding found in a table, and how the curator is told. None of it enters a release."""

from collections import Counter
from dataclasses import dataclass, field

from cortec.errors import CortecError, many, quoted
from cortec.progress import log
from cortec.tables.matching import Flag
from cortec.tables.numbers import Mark
from cortec.tables.read.header import listed

EXAMPLES = 5  # distinct values kept for each kind of problem in a column


@dataclass(frozen=True)
class Sighting:
    """One cell. `row` is None where rows have no order, and `file` is empty outside a folder."""

    column: str
    text: str
    row: int | None = None
    file: str = ""

    def where(self, table: str) -> str:
        return (self.file or table) + ("" if self.row is None else f", row {self.row:,}")


@dataclass
class Problem:
    """The cells of one column that fail in one way, with the first few distinct ones."""

    rows: int = 0
    examples: dict[str, Sighting] = field(default_factory=dict)


@dataclass(frozen=True)
class Strays:
    """The cells of one column that only `other` took, and the entries of `groups` that none met."""

    rows: int
    example: str
    idle: list[str]

    def __add__(self, later: "Strays") -> "Strays":
        still = set(later.idle)
        idle = [code for code in self.idle if code in still]
        return Strays(self.rows + later.rows, self.example or later.example, idle)


@dataclass
class Findings:
    """Findings from any number of batches. Its size does not grow with theirs."""

    rows: int = 0
    clamped: Counter[str] = field(default_factory=Counter)
    broken: Counter[tuple[str, str]] = field(default_factory=Counter)
    """The rows that break a rule between values, by the column and the rule's key."""
    problems: dict[tuple[str, Flag], Problem] = field(default_factory=dict)
    weights: Counter[tuple[float, str]] = field(default_factory=Counter)
    """The "rows" and the "sum" of a survey's weights, from each round number up to the next."""
    weight: str | None = None
    """Their column."""
    outcomes: Counter[int] = field(default_factory=Counter)
    """The rows in each bin of the target, where a limit on rows per person may change them."""
    marks: dict[Mark, Sighting] = field(default_factory=dict)
    strays: dict[str, Strays] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)
    """Messages about the table's header or its form."""

    def merge(self, later: "Findings") -> None:
        self.rows += later.rows
        self.clamped.update(later.clamped)
        self.broken.update(later.broken)
        self.weights.update(later.weights)
        self.outcomes.update(later.outcomes)
        self.weight = self.weight or later.weight
        self.faults += later.faults
        self.marks = later.marks | self.marks
        for column, strays in later.strays.items():
            self.strays[column] = self.strays[column] + strays if column in self.strays else strays
        for key, found in later.problems.items():
            problem = self.problems.setdefault(key, Problem())
            problem.rows += found.rows
            for text, sighting in found.examples.items():
                if len(problem.examples) < EXAMPLES:
                    problem.examples.setdefault(text, sighting)

    def report(self, table: str, *, strict: bool = True, may_be_empty: bool = False) -> None:
        """Raise one error that lists every problem, or else note what was clamped.

        Unless `strict`, cells outside the schema are let through, but never ambiguous ones.
        """
        if not self.rows and not self.faults:
            doubt = f"{table} has no rows. Check that it is the right table."
            if not may_be_empty:
                raise CortecError(doubt)
            log.warning("%s", doubt)
        messages = [*self.faults, *self.doubts(table)] + [
            _message(table, flag, problem)
            for (_, flag), problem in self.problems.items()
            if strict or flag in (Flag.AMBIGUOUS_DATE, Flag.UNREADABLE)
        ]
        if len(messages) > 1:
            messages.insert(0, f"{table} has {len(messages):,} problems.")
        if messages:
            raise CortecError("\n\n".join(messages))
        for column, count in self.clamped.items():
            fate = "outside its edges, counted in the nearest bin"
            if column == self.weight:
                fate = "over weight.max, which are clipped. `cortec check` shows what that loses"
            log.warning(f"{table}: column {quoted(column)} has {many(count, 'value')} {fate}.")
        warn_of_broken(table, self.broken)
        for column, strays in self.strays.items():
            if strays.rows and strays.idle:
                log.warning(
                    f"{table}: column {quoted(column)} has {many(strays.rows, 'row')} counted as "
                    f"`other`, such as {quoted(strays.example)}, while no row matches "
                    f"{listed(strays.idle)} in `groups`. Check those against the codebook."
                )

    def doubts(self, table: str) -> list[str]:
        """`1,234` passes only among decimal commas, and `1.234` anywhere but among them."""
        marks = self.marks
        doubted = marks.get(Mark.DOUBTFUL_POINT) if Mark.COMMA in marks else None
        if Mark.POINT in marks or Mark.COMMA not in marks:
            doubted = marks.get(Mark.DOUBTFUL_COMMA, doubted)
        if doubted is None:
            return []
        mark = "comma" if "," in doubted.text else "point"
        return [
            f"{doubted.where(table)}: column {quoted(doubted.column)} holds "
            f"{quoted(doubted.text)}, which is ambiguous: the {mark} may mark thousands or "
            'decimals.\nName the decimal mark, with --decimal "." or --decimal ",".'
        ]


def warn_of_broken(table: str, broken: Counter[tuple[str, str]]) -> None:
    for (column, key), count in (+broken).items():
        log.warning(
            f"{table}: column {quoted(column)} breaks its `{key}` in {many(count, 'row')}, as "
            "no synthetic row will. Correct those rows, or remove the rule."
        )


_WORDING = {
    Flag.EMPTY: (
        "is empty, which the schema does not allow",
        "Set {key}.nullable = true, or fill the cells.",
    ),
    Flag.UNDECLARED: (
        "holds {value}, which the schema does not declare",
        "Name a catch-all with {key}.other. Add a value to {key}.values only if it is public "
        "knowledge: declaring it because one person holds it publishes that fact. If it means "
        "that the value is missing, set {key}.nullable = true and list it in {key}.missing.",
    ),
    Flag.NOT_A_NUMBER: (
        "holds {value}, which is not a number",
        "If it means that the value is missing, set {key}.nullable = true and list it in "
        '{key}.missing, or set {key}.other = "" for all such cells. Otherwise correct it, leaving '
        "out any unit or % sign.",
    ),
    Flag.FRACTION: (
        "holds {value}, which is not a whole number",
        'Set {key}.type = "real", or correct it. If the mark is for thousands, name the decimal '
        "mark with --decimal.",
    ),
    Flag.NOT_A_DATE: (
        "holds {value}, which cannot be read as a date",
        'Give its spelling in {key}.format, such as "%d/%m/%Y", or write it as 2020-12-31 '
        "(a spreadsheet shows a date as a count of days until its cell is formatted as one). If it "
        "means that the date is missing, set {key}.nullable = true and list it in {key}.missing.",
    ),
    Flag.AMBIGUOUS_DATE: (
        "holds {value}, which is ambiguous: it may be more than one date",
        'Set {key}.format to "%d/%m/%Y" if the day comes first, or to "%m/%d/%Y" if the month '
        "does. A year needs four digits where the edges span over a century.",
    ),
    Flag.NOT_A_BOOLEAN: (
        "holds {value}, which is not true, false, yes, no, 1 or 0",
        'Set {key}.type = "category" and list its values. If it means that the value is missing, '
        "set {key}.nullable = true and list it in {key}.missing.",
    ),
    Flag.NOT_A_TIME: (
        "holds {value}, which cannot be read as a time of day",
        'Write it as 16:20, 16:20:05 or 4:20 pm. For 1620, set {key}.type = "integer" and '
        '{key}.format = "%H%M".',
    ),
    Flag.NOT_A_DURATION: (
        "holds {value}, which is not a duration, or is an ambiguous one",
        'Write it as seconds, 26:30:00 or 1 day 02:30:00. For 1:30, set {key}.format to "%H:%M" '
        'or "%M:%S".',
    ),
    Flag.NOT_A_WEIGHT: (
        "holds {value}, but a weight is a number, zero or more",
        "Correct it, or remove the row: weight.column names this column.",
    ),
    Flag.NO_ORDER: (
        "holds {value}, but must be a number or an unambiguous date to order rows by",
        "Correct it. Or declare the column, with its type and any `format`.",
    ),
    Flag.NO_PERSON: (
        "is empty or holds a word for missing, such as NA, but must say whose row this is",
        "Fill in the identifier or remove the row: the schema names this column as a key.",
    ),
    Flag.UNREADABLE: (
        "holds values of type {value} that are not text, numbers or dates",
        "Convert the column, or leave it out of the schema.",
    ),
}


def _message(table: str, flag: Flag, problem: Problem) -> str:
    first, *others = problem.examples.values()
    cause, remedy = _WORDING[flag]
    bare = first.column.isascii() and first.column.replace("-", "_").isidentifier()
    key = "columns." + (first.column if bare else quoted(first.column))
    message = f"{first.where(table)}: column {quoted(first.column)} "
    message += cause.format(value=quoted(first.text)) + "."
    if problem.rows > 1:
        message += f" {problem.rows:,} rows have this problem"
        also = ", ".join(
            quoted(other.text) + (f" (row {other.row:,})" if _beside(other, first) else "")
            for other in others
        )
        message += f", also with {also}." if also else "."
    return f"{message}\n{remedy.format(key=key)}"


def _beside(other: Sighting, first: Sighting) -> bool:
    return other.row is not None and other.file == first.file
