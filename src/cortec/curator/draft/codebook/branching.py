"""Parsing REDCap's branching logic, such as `[sex] = "0" and [age] >= 15`. It is never run."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise

from cortec.curator.draft.codebook.redcap import box_name

_LONGEST, _DEEPEST = 4_000, 20  # characters and brackets of one field's logic
_COMMENT = re.compile(r"^[ \t]*(#|//).*", re.MULTILINE)
_TOKEN = re.compile(r"""(?s)"[^"]*"|'[^']*'|\[[^\[\]]*\]|[\w.]+|[<>!=]+|/[/*]|&&|\|\||\S""")
_COMPARISON = re.compile(
    r"""\[(\w+)(?:\(([^()]+)\))?\] (<>|!=|[<>=]=?) ("[^"]*"|'[^']*'|(?:- )?[0-9.]+)"""
)
_SIGNS = {"==": "=", "!=": "<>"}


@dataclass(frozen=True)
class Comparison:
    name: str
    sign: str
    value: str
    is_text: bool


@dataclass(frozen=True)
class Joined:
    either: bool
    parts: list["Logic"]


Logic = Comparison | Joined | None
"""None stands for a part that is not understood, such as a function."""


def parse(text: str) -> Logic:
    tokens = _TOKEN.findall(_COMMENT.sub("", text)) if len(text) <= _LONGEST else []
    depths = _depths(tokens)
    if not tokens or depths[-1] or min(depths) < 0 or max(depths) > _DEEPEST:
        return None
    return None if {"'", '"', "#", "//", "/*"} & set(tokens) else _expression(tokens)


def _depths(tokens: list[str]) -> list[int]:
    """How many brackets are open after each token."""
    return list(accumulate((token == "(") - (token == ")") for token in tokens))


def _expression(tokens: list[str]) -> Logic:
    depths = _depths(tokens)
    for words in (("or", "||"), ("and", "&&")):  # the one that binds least comes first
        cuts = [i for i, token in enumerate(tokens) if token.lower() in words and not depths[i]]
        if cuts:
            ends = pairwise([-1, *cuts, len(tokens)])
            return Joined("or" in words, [_expression(tokens[a + 1 : b]) for a, b in ends])
    if tokens[1:] and all(depths[:-1]):
        return _expression(tokens[1:-1])
    if (found := _COMPARISON.fullmatch(" ".join(tokens))) is None:
        return None
    name, code, sign, value = found.groups()
    is_text = value[0] in "'\""
    value = value[1:-1].strip() if is_text else value.replace(" ", "")
    return Comparison(
        box_name(name, code) if code else name, _SIGNS.get(sign, sign), value, is_text
    )


def comparisons(logic: Logic) -> Iterator[Comparison]:
    if isinstance(logic, Joined):
        yield from (test for part in logic.parts for test in comparisons(part))
    elif logic:
        yield logic
