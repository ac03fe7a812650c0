"""A drafted schema as commented TOML. No name or value can break out of its string or comment."""

import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date

from cortec.schema.column import Column
from cortec.schema.model import Origin

_WIDTH = 100  # of a line, so that a draft reads in an editor without wrapping


@dataclass(frozen=True)
class Subject:
    """What the curator has said about the table."""

    name: str
    target: str | None
    person: str | None
    max_rows_per_person: int | None


@dataclass(frozen=True)
class Entry:
    """One column of the table. Without a `column` it is left out, and `note` says why."""

    name: str
    column: Column | None
    note: str = ""
    positive: str | None = None
    """The value that would count as the event, were this column the target."""


def document(preface: str, subject: Subject, origin: Origin, entries: Sequence[Entry]) -> str:
    target = next((e for e in entries if e.name == subject.target and e.column), None)
    blocks = [
        comment(preface),
        opening(subject.name, *((target.name, target.positive) if target else (None, None))),
        privacy(subject),
        ["[origin]", *_pairs(origin.model_dump(exclude_defaults=True).items())],
    ]
    for entry in entries:
        if entry.column is None:
            blocks.append(comment(f"Left out: {string(entry.name)}. {entry.note}"))
        else:
            keys = _pairs(entry.column.model_dump(exclude_defaults=True).items())
            blocks.append([heading(entry.name), *comment(entry.note), *keys])
    return joined(blocks)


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
        lines = [f"person = {string(person)}  # never released; rows over the limit are not used"]
    if limit is None:
        lines.append("# max_rows_per_person = 1  # required: the most rows that one person has")
    else:
        lines.append(f"max_rows_per_person = {limit}")
    return ["[privacy]", *lines, "# budget = 3.0  # a cap on epsilon over all runs"]


def heading(name: str) -> str:
    name = name.strip()
    return f"[columns.{name if re.fullmatch('[A-Za-z0-9_-]+', name) else string(name)}]"


def comment(text: str) -> list[str]:
    """`text` as comment lines. Pass users' text through `string` first."""
    return [
        f"# {line}".rstrip()
        for paragraph in text.splitlines()
        for line in textwrap.wrap(paragraph, _WIDTH - 2, break_on_hyphens=False) or [""]
    ]


def string(text: str) -> str:
    """A TOML string in which every character that does not print is spelled out."""
    plain = text.replace("\\", "\\\\").replace('"', '\\"')
    return '"' + "".join(c if c.isprintable() else _escape(ord(c)) for c in plain) + '"'


def joined(blocks: Iterable[Sequence[str]]) -> str:
    return "\n\n".join("\n".join(block) for block in blocks) + "\n"


def _escape(point: int) -> str:
    return f"\\u{point:04X}" if point <= 0xFFFF else f"\\U{point:08X}"


def _pairs(items: Iterable[tuple[str, object]]) -> list[str]:
    lines = []
    for key, value in items:
        if not isinstance(value, tuple):
            lines.append(f"{key} = {_scalar(value)}")
            continue
        parts = [_scalar(item) for item in value]
        whole = f"{key} = [{', '.join(parts)}]"
        lines += [whole] if len(whole) <= _WIDTH else [f"{key} = [", *_filled(parts), "]"]
    return lines


def _filled(parts: Iterable[str]) -> list[str]:
    lines: list[str] = []
    for part in parts:
        if not lines or len(lines[-1]) + len(part) + 2 > _WIDTH:
            lines.append("   ")
        lines[-1] += f" {part},"
    return lines


def _scalar(value: object) -> str:
    if isinstance(value, str):
        return string(value)
    if isinstance(value, bool):
        return str(value).lower()
    return value.isoformat() if isinstance(value, date) else repr(value)
