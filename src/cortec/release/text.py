"""JSON laid out for a reader: a list of numbers or labels stays on one line."""

import json

_WIDTH = 100  # of a line that a reviewer can read without scrolling


def readable_json(document: object) -> str:
    return _render(document, "") + "\n"


def _render(value: object, indent: str) -> str:
    flat = json.dumps(value, ensure_ascii=False)
    if len(indent) + len(flat) <= _WIDTH:
        return flat
    inner = indent + "  "
    if isinstance(value, dict):
        lines = [f"{inner}{_render(key, '')}: {_render(v, inner)}" for key, v in value.items()]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
        if all(isinstance(item, list) and item and type(item[0]) is int for item in value):
            return flat
        return "[\n" + ",\n".join(inner + _render(item, inner) for item in value) + f"\n{indent}]"
    return flat
