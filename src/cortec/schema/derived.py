"""`[derived]` columns, which are worked out from others and never counted.

A formula is parsed, and its tree is walked here. It is never run as Python.
"""

import ast
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from cortec.errors import quoted
from cortec.schema.base import Frozen, Whole
from cortec.schema.column import Column
from cortec.schema.ruler import tidied

Numbers = NDArray[np.float64]

_TOKEN = re.compile(
    r"\s*(?:`(?P<quoted>[^`]+)`|(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?)"
    r"|(?P<name>[^\W\d][\w.]*)|(?P<sign>[-+*/()])|(?P<stray>\S))"
)
_OPERATIONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
_MOST_TOKENS = 200  # which also bounds the depth of the tree
_LARGEST_INTEGER = 2.0**53


@dataclass(frozen=True)
class Shape:
    """What is known of a result before any row is."""

    places: int | None
    """Its decimal places, or None after a division."""
    largest: float
    dates: int = 0
    """Dates added less dates subtracted: 1 for a date, and 0 for a number."""
    whole: bool = False

    @property
    def type(self) -> str:
        if self.dates:
            return "date"
        return "integer" if self.whole and self.largest < _LARGEST_INTEGER else "real"


class Derived(Frozen):
    formula: str = Field(max_length=10_000)
    decimals: Whole | None = Field(default=None, ge=0, le=15)
    description: str = Field(default="", max_length=2_000)

    @cached_property
    def _parsed(self) -> tuple[ast.expr, list[str | float]]:
        """The tree, in which each column or number is a constant: its place in the list."""
        leaves: list[str | float] = []
        words = []
        for token in _TOKEN.finditer(self.formula):
            if token["stray"]:
                raise ValueError(
                    f"a formula has + - * /, brackets, numbers and columns, not "
                    f"{quoted(token['stray'])}. Put a name with other signs in `backticks`."
                )
            words.append(token["sign"] or str(len(leaves)))
            if not token["sign"]:
                leaves.append(token["quoted"] or token["name"] or float(token["number"]))
        if len(words) > _MOST_TOKENS:
            raise ValueError(f"the formula has over {_MOST_TOKENS} parts. Split it in two.")
        try:
            tree = ast.parse(" ".join(words), mode="eval").body
        except SyntaxError:
            tree = ast.Tuple([])
        if any(isinstance(node, ast.Tuple | ast.Call | ast.Starred) for node in ast.walk(tree)):
            raise ValueError("the formula does not read as arithmetic. Check its signs.")
        return tree, leaves

    @property
    def operands(self) -> list[str]:
        return [leaf for leaf in self._parsed[1] if isinstance(leaf, str)]

    def shape(self, known: Mapping[str, Shape]) -> Shape:
        tree, leaves = self._parsed
        found = _shape(tree, [known[x] if isinstance(x, str) else _constant(x) for x in leaves])
        if found.dates not in (0, 1) or not self.operands:
            raise ValueError("it must give a number or a date, from at least one column.")
        if self.decimals is None or found.dates:
            return found
        return Shape(self.decimals, found.largest)

    def values(self, numbers: Mapping[str, Numbers], shape: Shape) -> Numbers:
        """NaN where an operand is missing or special, and after a division by zero."""
        tree, leaves = self._parsed
        with np.errstate(all="ignore"):
            found = _value(tree, [numbers[x] if isinstance(x, str) else x for x in leaves])
            places = 0 if shape.dates else shape.places
            exact = places is not None and 0 <= places <= 15
            return np.round(found, places or 0) + 0.0 if exact else tidied(found, found)


def shapes(columns: Mapping[str, Column], derived: Mapping[str, Derived]) -> dict[str, Shape]:
    """The shape of each derived column, in an order in which they can be worked out."""
    known = {name: _of_column(name, columns) for name, c in columns.items() if _is_operand(c)}
    needs, name = {}, ""
    try:
        for name, one in derived.items():
            for operand in set(one.operands) - known.keys() - derived.keys():
                raise ValueError(f"there is no number or date {quoted(operand)} in the schema.")
            needs[name] = set(one.operands) & derived.keys()
        order = list(TopologicalSorter(needs).static_order())
        for name in order:
            known[name] = derived[name].shape(known)
    except CycleError as error:
        circle = " needs ".join(map(quoted, error.args[1]))
        raise ValueError(f"derived: the formulas go in a circle: {circle}.") from None
    except ValueError as error:
        raise ValueError(f"derived.{name}: {error}") from None
    return {name: known[name] for name in order}


def _is_operand(column: Column) -> bool:
    return column.type in ("integer", "real", "date")


def _of_column(name: str, columns: Mapping[str, Column]) -> Shape:
    column = columns[name]
    scales = [kind.column for kind in column.kinds] or [column]
    largest, places = max(abs(c) for own in scales for c in own.cuts), max(s.places for s in scales)
    if column.after:
        largest += _of_column(column.after, columns).largest
    return Shape(places, largest, int(column.type == "date"), column.type != "real")


def _constant(number: float) -> Shape:
    places = 0 if number.is_integer() else len(np.format_float_positional(number).split(".")[1])
    return Shape(places, abs(number), whole=not places)


def _shape(node: Any, leaves: list[Shape]) -> Shape:
    if isinstance(node, ast.Constant):
        return leaves[int(str(node.value))]
    if isinstance(node, ast.UnaryOp):
        a, b, kind = _constant(0.0), _shape(node.operand, leaves), node.op
    else:
        a, b, kind = _shape(node.left, leaves), _shape(node.right, leaves), node.op
    places = [] if a.places is None or b.places is None else [a.places, b.places]
    whole = a.whole and b.whole
    if not isinstance(kind, ast.Mult | ast.Div):
        dates = a.dates + (b.dates if isinstance(kind, ast.Add | ast.UAdd) else -b.dates)
        return Shape(max(places, default=None), a.largest + b.largest, dates, whole)
    if a.dates or b.dates:
        raise ValueError("a date cannot be multiplied or divided. Subtract another date first.")
    if isinstance(kind, ast.Mult):
        return Shape(sum(places) if places else None, a.largest * b.largest, 0, whole)
    if not b.largest:
        raise ValueError("it divides by zero in every row.")
    return Shape(None, np.inf)


def _value(node: Any, leaves: list[Numbers | float]) -> Numbers:
    if isinstance(node, ast.Constant):
        return np.asarray(leaves[int(str(node.value))])
    if isinstance(node, ast.UnaryOp):
        return _value(node.operand, leaves) * (-1 if isinstance(node.op, ast.USub) else 1)
    found = _OPERATIONS[type(node.op)](_value(node.left, leaves), _value(node.right, leaves))
    return np.where(np.isfinite(found), found, np.nan)
