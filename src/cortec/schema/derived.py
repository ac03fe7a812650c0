"""`[derived]` columns, which are worked out from others and never counted."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import Field

from cortec.schema.arithmetic import Arithmetic
from cortec.schema.base import Frozen, UnknownNameError, Whole, in_order, located
from cortec.schema.column import Column
from cortec.schema.ruler import Numbers, tidied

_LARGEST_INTEGER = 2.0**53
_OPERANDS = ("integer", "real", "date")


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
    def _parsed(self) -> Arithmetic:
        return Arithmetic(self.formula, functions={})

    @property
    def operands(self) -> list[str]:
        return self._parsed.operands

    def shape(self, known: Mapping[str, Shape]) -> Shape:
        tree, leaves = self._parsed.tree, self._parsed.leaves
        found = _shape(tree, [known[x] if isinstance(x, str) else _constant(x) for x in leaves])
        if found.dates not in (0, 1) or not self.operands:
            raise ValueError("it must give a number or a date, from at least one column.")
        if self.decimals is None or found.dates:
            return found
        return Shape(self.decimals, found.largest)

    def values(self, numbers: Mapping[str, Numbers], shape: Shape) -> Numbers:
        """NaN where an operand is missing or special, and after a division by zero."""
        found = self._parsed.values(numbers)
        with np.errstate(all="ignore"):
            places = 0 if shape.dates else shape.places
            exact = places is not None and 0 <= places <= 15
            return np.round(found, places or 0) + 0.0 if exact else tidied(found, found)


def shapes(columns: Mapping[str, Column], derived: Mapping[str, Derived]) -> dict[str, Shape]:
    """The shape of each derived column, in an order in which they can be worked out."""
    known = {name: _of_column(name, columns) for name, c in columns.items() if c.type in _OPERANDS}
    needs = {}
    for name, one in derived.items():
        with located(f"derived.{name}"):
            for operand in set(one.operands) - known.keys() - derived.keys():
                raise UnknownNameError(operand, "", "there is no number or date {} in the schema.")
        needs[name] = set(one.operands) & derived.keys()
    order = in_order(needs, "derived: the formulas go", "needs")
    for name in order:
        with located(f"derived.{name}"):
            known[name] = derived[name].shape(known)
    return {name: known[name] for name in order}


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
