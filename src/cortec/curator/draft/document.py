"""A drafted schema as commented TOML. No name or value can break out of its string or comment."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from cortec.schema.band import Band
from cortec.schema.column import Column
from cortec.schema.derived import Derived
from cortec.schema.document import WIDTH, joined, key, pairs, string
from cortec.schema.keys import Condition, Range
from cortec.schema.model import Origin

Key = tuple[str, ...]
"""The columns whose values together identify a person or a row."""

MOST_ROWS = 30  # that a drafted limit lets a person or a parent keep
NO_ORDER = '# order = "COLUMN"  # to keep how each row follows the last'
_SECTIONS: dict[type, str] = {Column: "columns", Derived: "derived", Band: "bands"}


@dataclass(frozen=True)
class Subject:
    """What the curator has said about the table."""

    name: str
    target: str | None
    person: str | Key | None
    max_rows_per_person: int | None
    weight: tuple[str, ...] = ()
    """The lines of a [weight] block."""

    def weighted(self, column: str | None, most: float | None = None) -> "Subject":
        """With a [weight] block, if a column is named. With no `most`, its `max` is left open."""
        if not column:
            return self
        note = comment(
            "Larger weights are clipped, and the noise grows with this. A few times the mean "
            "will do."
        )
        limit = "# max = 500  # required" if most is None else f"max = {most:g}"
        return replace(self, weight=("[weight]", f"column = {string(column)}", *note, limit))


@dataclass(frozen=True)
class Forbid:
    """A combination that cannot occur. Pass users' text in `note` through `string` first."""

    when: Mapping[str, Condition]
    note: str = ""


@dataclass(frozen=True)
class Entry:
    """One column of the table. With no `column` or `rule` it is left out, and `note` says why."""

    name: str
    column: Column | None
    note: str = ""
    positive: str | None = None
    """The value that would count as the event, were this column the target."""
    rule: Derived | Band | None = None
    """Set if it is worked out from other columns, in which case it is not counted."""
    open: dict[str, object] | None = None
    """For a column that the curator must complete, the keys that are known so far."""
    forbid: tuple[Forbid, ...] = ()
    """Written after the column, unless that is left out."""


@dataclass(frozen=True)
class Beneath:
    """A table beneath the people. The fields after `limit` are the keys of its [tables.NAME]."""

    name: str
    limit: int
    """The most rows that count for each person or, with a `parent`, for each row of that."""
    person: Key = ()
    parent: str | None = None
    parent_key: Key = ()
    key: Key = ()
    order: str | None = None
    unique: Key = ()
    forbid: tuple[Forbid, ...] = ()

    @property
    def key_columns(self) -> set[str]:
        return {*self.person, *self.parent_key, *self.key}

    def blocks(self, entries: Iterable[Entry], limit_note: str = "") -> list[list[str]]:
        path = f"tables.{key(self.name)}"
        joins = {name: getattr(self, name) for name in ("person", "parent", "parent_key", "key")}
        lines = [
            f"[{path}]",
            *pairs((name, key_value(value)) for name, value in joins.items() if value),
            *comment(limit_note),
            f"max_rows_per_{'parent' if self.parent else 'person'} = {self.limit}",
        ]
        if self.order or self.unique:
            lines += comment("Guessed from the rows. Correct or remove what does not always hold.")
            lines += pairs(p for p in (("order", self.order), ("unique", self.unique)) if p[1])
        if not self.order:
            lines.append(NO_ORDER)
        rules = (forbid_block(rule, f"{path}.") for rule in self.forbid)
        return [lines, *rules, *column_blocks(entries, f"{path}.")]


def key_value(columns: str | Key) -> str | Key:
    """A key of one column is written as that column's name, and not as a list."""
    return columns[0] if len(columns) == 1 else columns


def document(
    preface: str,
    subject: Subject,
    origin: Origin | None,
    entries: Sequence[Entry],
    more: Iterable[list[str]] = (),
) -> str:
    """The whole draft. A block is a list of lines, and `more` has those that follow the columns."""
    target = next((e for e in entries if e.name == subject.target and e.column), None)
    blocks = [
        comment(preface),
        opening(subject.name, *((target.name, target.positive) if target else (None, None))),
        privacy(subject),
    ]
    if origin:
        blocks.append(["[origin]", *pairs(origin.model_dump(exclude_defaults=True).items())])
    kept = [entry for entry in entries if entry.column or entry.rule]
    # Synthetic rows list their columns by section, unless `output` restores the table's order.
    sections = [list(_SECTIONS).index(type(entry.column or entry.rule)) for entry in kept]
    if not subject.weight and sections != sorted(sections):
        blocks[1] += pairs([("output", tuple(entry.name.strip() for entry in kept))])
    weight = [subject.weight] if subject.weight else []
    return joined([*blocks, *weight, *column_blocks(entries), *more])


def left_out(entries: Iterable[Entry]) -> list[str]:
    return [entry.name for entry in entries if not (entry.column or entry.rule)]


def column_blocks(entries: Iterable[Entry], path: str = "") -> list[list[str]]:
    blocks = []
    for entry in entries:
        if (declared := entry.column or entry.rule) is None:
            blocks.append(comment(f"Left out: {string(entry.name)}. {entry.note}"))
            if entry.open:
                lines = (heading(entry.name, f"{path}columns"), *pairs(entry.open.items()))
                blocks[-1] += (f"# {line}" for line in lines)
        else:
            keys = declared.model_dump(exclude_defaults=True)
            if keys.get("type") == "boolean":
                del keys["values"]
            top = heading(entry.name, path + _SECTIONS[type(declared)])
            blocks.append([top, *comment(entry.note), *pairs(keys.items())])
            blocks += (forbid_block(rule, path) for rule in entry.forbid)
    return blocks


def forbid_block(rule: Forbid, path: str = "") -> list[str]:
    lines = [f"[[{path}forbid]]", *comment(rule.note)]
    for name, items in rule.when.items():
        written = tuple(
            i.model_dump(exclude_none=True) if isinstance(i, Range) else i for i in items
        )
        one_range = len(items) == 1 and isinstance(items[0], Range)
        lines += pairs([(key(name.strip()), written[0] if one_range else written)])
    return lines


def opening(name: str, target: str | None, positive: str | None) -> list[str]:
    lines = [
        *comment(
            "The name goes into each release, and names these people's account in the ledger: "
            "give every schema about the same people the same one."
        ),
        f"name = {string(name)}",
        '# description = "What one row is, and where the table comes from."',
    ]
    if target is None:
        return [*lines, '# target = "COLUMN"  # the outcome that analysts will predict']
    event = '# positive = "VALUE"' if positive is None else f"positive = {string(positive)}"
    return [
        *lines,
        f"target = {string(target.strip())}",
        f"{event}  # the class whose rate is reported",
    ]


def privacy(subject: Subject) -> list[str]:
    person, limit = subject.person, subject.max_rows_per_person
    if person is None:
        lines = [
            "# Nothing enforces the limit below until the column that identifies people is named.",
            '# person = "COLUMN"',
        ]
    else:
        lines = pairs([("person", key_value(person))])
        lines[-1] += "  # never released; rows over the limit are not used"
    if limit is None:
        lines.append("# max_rows_per_person = 1  # required: the most rows that one person has")
    else:
        lines.append(f"max_rows_per_person = {limit}")
    return ["[privacy]", *lines, "# budget = 3.0  # a cap on epsilon over all runs"]


def heading(name: str, section: str) -> str:
    return f"[{section}.{key(name.strip())}]"


def comment(text: str) -> list[str]:
    """`text` as comment lines. Pass users' text through `string` first."""
    return [
        f"# {line}".rstrip()
        for paragraph in text.splitlines()
        for line in textwrap.wrap(paragraph, WIDTH - 2, break_on_hyphens=False) or [""]
    ]
