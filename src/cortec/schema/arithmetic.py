"""Arithmetic on columns. It is parsed, and its tree is walked here. It is never run as Python."""

import ast
import operator
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from cortec.errors import quoted
from cortec.schema.ruler import Numbers

NAME = r"`[^`]+`|[^\W\d][\w.]*"

_TOKEN = re.compile(
    r"\s*(?:(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?)"
    rf"|(?P<name>{NAME})|(?P<sign>\*\*|[-+*/()^])|(?P<stray>\S))"
)
_MOST_TOKENS = 200  # which also bounds the depth of the tree


# A row's part in a vector sum must not depend on its position. NumPy's `log` and `exp` may round
# differently from one position to the next, so these use SciPy, which takes one number at a time.
def log(numbers: Any) -> Any:
    from scipy.special import xlogy

    return xlogy(1.0, numbers)


def exp(numbers: Any) -> Any:
    from scipy.special import inv_boxcox

    return inv_boxcox(numbers, 0.0)


def _power(base: Any, power: Any) -> Any:
    sign = np.where(power % 2 == 0, 1, np.where(power % 2 == 1, -1, np.nan))
    return np.where(base < 0, sign, 1) * exp(power * log(np.abs(base)))


FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    "I": operator.pos,
    "log": log,
    "log2": lambda numbers: log(numbers) / log(2),
    "log10": lambda numbers: log(numbers) / log(10),
    "log1p": lambda numbers: log(1 + numbers),
    "sqrt": np.sqrt,
}
_OPERATIONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: _power,
}


class Arithmetic:
    def __init__(self, text: str, functions: Mapping[str, object] = FUNCTIONS) -> None:
        """With no `functions`, powers are refused too. Raises ValueError, worded for the user."""
        self.leaves: list[str | float] = []
        """The columns and numbers. In the tree, each is a constant: its place in this list."""
        words = []
        for token in _TOKEN.finditer(text):
            if stray := token["stray"] or (not functions and token["sign"] == "^" and "^"):
                raise ValueError(
                    f"a formula has + - * /, brackets, numbers and columns, not "
                    f"{quoted(stray)}. Put a name with other signs in `backticks`."
                )
            if token["name"] in functions and text[token.end() :].lstrip().startswith("("):
                words.append(token["name"])
            elif token["sign"]:
                words.append(token["sign"].replace("^", "**"))
            else:
                words.append(str(len(self.leaves)))
                self.leaves.append(token["name"].strip("`") if token["name"] else float(token[0]))
        if len(words) > _MOST_TOKENS:
            raise ValueError(f"the formula has over {_MOST_TOKENS} parts. Split it in two.")
        try:
            self.tree = ast.parse(" ".join(words), mode="eval").body
        except SyntaxError:
            self.tree = ast.Tuple([])
        if any(_is_odd(node, bool(functions)) for node in ast.walk(self.tree)):
            raise ValueError("the formula does not read as arithmetic. Check its signs.")

    @property
    def operands(self) -> list[str]:
        return [leaf for leaf in self.leaves if isinstance(leaf, str)]

    def values(self, numbers: Mapping[str, Numbers]) -> Numbers:
        """NaN where an operand is, and where a step has no finite result."""
        with np.errstate(all="ignore"):
            return _value(self.tree, [numbers[x] if isinstance(x, str) else x for x in self.leaves])


def _is_odd(node: ast.AST, powers: bool) -> bool:
    if isinstance(node, ast.Call):
        return not (isinstance(node.func, ast.Name) and len(node.args) == 1)
    return isinstance(node, ast.Tuple | ast.Starred) or (isinstance(node, ast.Pow) and not powers)


def _value(node: Any, leaves: list[Numbers | float]) -> Numbers:
    if isinstance(node, ast.Constant):
        return np.asarray(leaves[int(str(node.value))])
    if isinstance(node, ast.UnaryOp):
        return _value(node.operand, leaves) * (-1 if isinstance(node.op, ast.USub) else 1)
    if isinstance(node, ast.Call):
        found = FUNCTIONS[ast.unparse(node.func)](_value(node.args[0], leaves))
    else:
        found = _OPERATIONS[type(node.op)](_value(node.left, leaves), _value(node.right, leaves))
    return np.where(np.isfinite(found), found, np.nan)
