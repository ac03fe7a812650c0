"""The one error that users are meant to see."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError

_PROBLEMS_SHOWN = 8
_PLAINLY = {
    "extra_forbidden": "this key is unknown. Check its spelling, or remove it.",
    "missing": "this key is required.",
    "too_long": "this has more entries than the limit of {max_length:,}. Remove or merge some.",
    "too_short": "this has too few entries. Give at least {min_length:,}.",
    "string_too_long": "this text is over the limit of {max_length:,} characters. Shorten it.",
    "string_too_short": "this text is empty. Fill it in.",
    "less_than_equal": "this is over the limit of {le:,}. Lower it.",
}


class CortecError(ValueError):
    """A mistake in the input or the settings. The message says what, where and how to mend it."""


def quoted(text: object, limit: int = 60) -> str:
    """Quote users' text for a message: short, and with no character that steers a terminal."""
    full = str(text)
    shown = "".join(c if c.isprintable() else repr(c)[1:-1] for c in full[:limit])
    return f'"{shown}{"..." if len(full) > limit else ""}"'


def many(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def explain(error: "ValidationError") -> str:
    """One line for each key that failed validation."""
    lines = []
    for problem in error.errors(include_url=False, include_input=False)[:_PROBLEMS_SHOWN]:
        key = ".".join(quoted(part)[1:-1] for part in problem["loc"])
        reason = problem["msg"].removeprefix("Value error, ")
        if problem["type"] in _PLAINLY:
            reason = _PLAINLY[problem["type"]].format(**problem.get("ctx", {}))
        lines.append(f"{key}: {reason}" if key else reason)
    if error.error_count() > _PROBLEMS_SHOWN:
        lines.append(f"and {error.error_count() - _PROBLEMS_SHOWN:,} more.")
    return lines[0] if len(lines) == 1 else "\n  " + "\n  ".join(lines)
