"""JSON laid out for a reader: a list of numbers or labels stays on one line."""

import json

_WIDTH = 100  # of a line that a reviewer can read without scrolling
_flat = json.JSONEncoder(ensure_ascii=False).encode


def readable_json(document: object) -> str:
    return _render(document, "") + "\n"


def _render(value: object, indent: str) -> str:
    inner = indent + "  "
    if isinstance(value, dict):
        ends, parts = "{}", [f"{_flat(key)}: {_render(v, inner)}" for key, v in value.items()]
    elif isinstance(value, list) and not _stays_on_a_line(value):
        ends, parts = "[]", [_render(item, inner) for item in value]
    else:
        return _flat(value)
    line = f"{ends[0]}{', '.join(parts)}{ends[1]}"
    if len(indent) + len(line) <= _WIDTH:
        return line
    return f"{ends[0]}\n{inner}" + f",\n{inner}".join(parts) + f"\n{indent}{ends[1]}"


def _stays_on_a_line(items: list[object]) -> bool:
    """Whether a list holds only plain values, or only lists of whole numbers."""
    return {dict, list}.isdisjoint(map(type, items)) or all(
        isinstance(item, list) and item and type(item[0]) is int for item in items
    )
