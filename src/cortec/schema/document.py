"""Writing a schema's keys as TOML. No name or value can break out of its string."""

import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import date, time
from typing import Any

WIDTH = 100  # of a line, so that a schema reads in an editor without wrapping

_NAMED = ("columns", "bands", "derived", "tables")  # whose entries each get a heading


def as_toml(keys: Mapping[str, Any]) -> str:
    return joined(block for block in _blocks(keys, "") if block)


def _blocks(keys: Mapping[str, Any], path: str) -> Iterator[list[str]]:
    below = {k: v for k, v in keys.items() if isinstance(v, dict) and (k in _NAMED or not path)}
    own = pairs((name, value) for name, value in keys.items() if name not in below)
    yield [f"[{path[:-1]}]", *own] if path else own
    for section, content in below.items():
        if section not in _NAMED:
            yield [f"[{section}]", *pairs(content.items())]
            continue
        for name, entry in content.items():
            yield from _blocks(entry, f"{path}{section}.{key(name)}.")


def key(name: str) -> str:
    return name if re.fullmatch("[A-Za-z0-9_-]+", name) else string(name)


def string(text: str) -> str:
    """A TOML string in which every character that does not print is spelled out."""
    plain = text.replace("\\", "\\\\").replace('"', '\\"')
    if not plain.isprintable():
        plain = "".join(c if c.isprintable() else _escape(ord(c)) for c in plain)
    return f'"{plain}"'


def joined(blocks: Iterable[Iterable[str]]) -> str:
    return "\n\n".join("\n".join(block) for block in blocks) + "\n"


def pairs(items: Iterable[tuple[str, object]]) -> list[str]:
    lines = []
    for name, value in items:
        whole = f"{name} = {_inline(value)}"
        if len(whole) > WIDTH and isinstance(value, dict):
            lines += pairs((f"{name}.{key(inner)}", own) for inner, own in value.items())
        elif len(whole) > WIDTH and isinstance(value, tuple):
            lines += [f"{name} = [", *_filled(map(_inline, value)), "]"]
        else:
            lines.append(whole)
    return lines


def _escape(point: int) -> str:
    return f"\\u{point:04X}" if point <= 0xFFFF else f"\\U{point:08X}"


def _filled(parts: Iterable[str]) -> list[str]:
    lines: list[str] = []
    for part in parts:
        if not lines or len(lines[-1]) + len(part) + 2 > WIDTH:
            lines.append("   ")
        lines[-1] += f" {part},"
    return lines


def _inline(value: object) -> str:
    if isinstance(value, str):
        return string(value)
    if isinstance(value, tuple):
        return f"[{', '.join(map(_inline, value))}]"
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{key(k)} = {_inline(v)}' for k, v in value.items())} }}"
    if isinstance(value, bool):
        return str(value).lower()
    return value.isoformat() if isinstance(value, date | time) else repr(value)
