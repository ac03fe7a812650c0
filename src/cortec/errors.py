"""The one error that users are meant to see."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError

_PROBLEMS_SHOWN = 8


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
        reason = {
            "extra_forbidden": "this key is unknown. Check its spelling, or remove it.",
            "missing": "this key is required.",
        }.get(problem["type"], problem["msg"].removeprefix("Value error, "))
        lines.append(f"{key}: {reason}" if key else reason)
    if error.error_count() > _PROBLEMS_SHOWN:
        lines.append(f"and {error.error_count() - _PROBLEMS_SHOWN:,} more.")
    return lines[0] if len(lines) == 1 else "\n  " + "\n  ".join(lines)
