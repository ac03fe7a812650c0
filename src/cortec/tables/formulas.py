"""Keeping text from running as a formula when a spreadsheet opens a CSV file."""

import re
from collections.abc import Container

# Some spreadsheets also take the full-width forms of the four signs.
_SIGNS = "=+@\uff1d\uff0b\uff0d\uff20-"
RISKY = rf"^\s*[{_SIGNS}]"
NUMERAL = r"^\s*[+-]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][+-]?[0-9]+)?\s*$"


def defused(text: str, taken: Container[str] = ()) -> str:
    """The text behind an apostrophe, if a spreadsheet would run it. Never one of `taken`."""
    if not re.match(RISKY, text) or re.match(NUMERAL, text):
        return text
    text = "'" + text
    while text in taken:
        text = "'" + text
    return text
