"""One column's public domain, cut into bins.

Bins are numbered from 0 in the order declared. A nullable column has one more bin, the last, for
missing values. Numbers and dates lie on a grid of whole *ticks* (units of the last decimal place,
or days since 1970), so that a value drawn inside a bin is written and read back into that bin.
"""

import math
from bisect import bisect_right
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import cached_property
from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from cortec.errors import quoted
from cortec.limits import MAX_BINS
from cortec.schema.base import Frozen, Text, Whole, require_distinct

MISSING_LABEL = "(missing)"
EPOCH = date(1970, 1, 1)
_MAX_TICK = 10**15  # fifteen digits survive the trip through a double
MAX_POWER = 100  # of ten, either way: the square of any value is still a double


def _as_edge(value: object) -> object:
    if isinstance(value, str):
        try:
            return date.fromisoformat(value)
        except ValueError:
            pass
    elif isinstance(value, int | float) and not isinstance(value, bool):
        if abs(value) <= 10.0**MAX_POWER:
            return value
    elif isinstance(value, date) and not isinstance(value, datetime):
        return value
    raise ValueError("an edge is a number within 1e100 of zero, or a date such as 2020-12-31.")


Edge = Annotated[int | float | date, BeforeValidator(_as_edge)]


def position(edge: int | float | date) -> float:
    """Where an edge lies on the number line. Dates count days from 1970."""
    return float((edge - EPOCH).days if isinstance(edge, date) else edge)


class Column(Frozen):
    type: Literal["category", "integer", "real", "date"]
    description: str = Field(default="", max_length=2_000)
    values: tuple[Text, ...] = Field(default=(), max_length=MAX_BINS)
    groups: dict[Text, tuple[Text, ...]] = Field(default_factory=dict)
    other: Text | None = None
    edges: tuple[Edge, ...] = Field(default=(), max_length=MAX_BINS + 1)
    decimals: Whole | None = Field(default=None, ge=-MAX_POWER, le=MAX_POWER)
    format: str | None = Field(default=None, max_length=100)
    nullable: bool = False
    missing: tuple[Text, ...] = ()

    @field_validator("type", mode="before")
    @classmethod
    def _check_type(cls, value: object) -> object:
        if value == "":
            raise ValueError('fill this in with "category", "integer", "real" or "date".')
        return value

    @field_validator("values", mode="before")
    @classmethod
    def _check_count(cls, values: object) -> object:
        if isinstance(values, list | tuple) and len(values) > MAX_BINS:
            raise ValueError(
                f"these are {len(values):,} categories, over the limit of {MAX_BINS:,}. Roll rare "
                "values up with `groups` or `other`, or leave the column out."
            )
        return values

    @model_validator(mode="after")
    def _check(self) -> Self:
        allowed = {
            "category": {"values", "groups", "other"},
            "integer": {"edges", "other"},
            "real": {"edges", "decimals", "other"},
            "date": {"edges", "format", "other"},
        }[self.type]
        for key in ("values", "groups", "other", "edges", "decimals", "format"):
            if key not in allowed and getattr(self, key) not in (None, (), {}):
                raise ValueError(f"a column of type {self.type} takes no `{key}`. Remove it.")
        if self.missing and not self.nullable:
            raise ValueError("`missing` needs `nullable = true`.")
        if self.type == "category":
            self._check_values()
        else:
            self._check_edges()
        return self

    def _check_values(self) -> None:
        if not self.values:
            raise ValueError("a category needs `values`: list every value that may occur.")
        if "" in self.values or (self.nullable and MISSING_LABEL in self.values):
            raise ValueError("empty cells are not a value. Set `nullable = true` for them.")
        require_distinct(self.values, "`values`")
        declared = set(self.values)
        for name in (*self.groups, *([] if self.other is None else [self.other])):
            if name not in declared:
                raise ValueError(f"{quoted(name)} is not one of the column's `values`. Add it.")
        inputs = [code for value, codes in self.groups.items() for code in set(codes) - {value}]
        require_distinct([*self.values, *inputs], "`values` with `groups`")
        if "" in inputs:
            raise ValueError("`groups` cannot take empty cells. Set `nullable = true` for them.")

    def _check_edges(self) -> None:
        if self.other is not None and (self.other or not self.nullable):
            raise ValueError(
                f'a column of type {self.type} takes no `other`, but for `other = ""` with '
                "`nullable = true`, which counts cells that cannot be read as missing."
            )
        if len(self.edges) < 2:
            raise ValueError("`edges` needs at least a lowest and a highest value.")
        if any(isinstance(edge, date) != (self.type == "date") for edge in self.edges):
            raise ValueError(
                "the edges of a date are ISO dates such as 2020-12-31, and all others are numbers."
            )
        if self.type == "integer" and not all(cut.is_integer() for cut in self.cuts):
            raise ValueError('the edges of an integer are whole numbers. Use type = "real".')
        if any(a >= b for a, b in pairwise(self.cuts[:-1])) or self.cuts[-2] > self.cuts[-1]:
            raise ValueError("`edges` must rise. Only the last two may be equal.")
        if max(abs(self.cuts[0]), abs(self.cuts[-1])) * 10**self.places > _MAX_TICK:
            remedy = "Lower `decimals`" if self.type == "real" else 'Use type = "real"'
            raise ValueError(f"values would need over 15 digits. {remedy}.")
        if any(low > high for low, high in self.spans):
            raise ValueError(
                f"a bin holds no number with {self.places} decimal places. "
                "Raise `decimals`, or widen the bin."
            )

    @cached_property
    def size(self) -> int:
        """The number of bins, the one for missing values included."""
        return (len(self.values) or len(self.edges) - 1) + self.nullable

    @cached_property
    def cuts(self) -> tuple[float, ...]:
        """The edges on the number line. Empty for a category."""
        return tuple(map(position, self.edges))

    @cached_property
    def places(self) -> int:
        """Decimal places in the output: as declared, or enough for 100 steps in every bin."""
        if self.type != "real" or self.decimals is not None:
            return self.decimals or 0
        narrowest = min((b - a for a, b in pairwise(self.cuts) if b > a), default=1.0)
        written = max(-int(Decimal(repr(cut)).as_tuple().exponent) for cut in self.cuts)
        room = 15 - math.ceil(math.log10(max(abs(self.cuts[0]), abs(self.cuts[-1])) or 1.0))
        return min(max(2 - math.floor(math.log10(narrowest)), written, 0), room, MAX_POWER)

    @cached_property
    def spans(self) -> tuple[tuple[int, int], ...]:
        """Each bin's lowest and highest tick, both included. Empty for a category."""
        scaled = [Decimal(repr(cut)).scaleb(self.places) for cut in self.cuts]
        lows = [math.ceil(cut) for cut in scaled[:-1]]
        highs = [low - 1 for low in lows[1:]] + [math.floor(cut) for cut in scaled[-1:]]
        return tuple(zip(lows, highs, strict=True))

    @cached_property
    def labels(self) -> tuple[str, ...]:
        named = self.values or tuple(self.range_label(b, b) for b in range(len(self.spans)))
        return named + (MISSING_LABEL,) * self.nullable

    def range_label(self, first: int, last: int) -> str:
        """A name for the run of bins from `first` to `last` of a number or a date."""
        low, high = self.spans[first][0], self.spans[last][1]
        if low == high:
            return self.spell(low)
        if self.type == "real" and last + 1 < len(self.spans):
            return f"{self.spell(low)} to under {self.spell(high + 1)}"
        return f"{self.spell(low)} to {self.spell(high)}"

    def edge(self, tick: int) -> int | float | date:
        if self.type == "date":
            return EPOCH + timedelta(days=tick)
        return float(Decimal(tick).scaleb(-self.places)) if self.type == "real" else tick

    def spell(self, tick: int) -> str:
        if self.type == "date":
            return (EPOCH + timedelta(days=tick)).isoformat()
        number = Decimal(tick).scaleb(-self.places).normalize()
        return f"{number:f}" if abs(number.adjusted()) <= 15 else f"{number:e}"

    def bin_of(self, number: float) -> int:
        """The bin of a point on the number line. Points outside the edges are clamped."""
        return bisect_right(self.cuts, number, 1, len(self.cuts) - 1) - 1
