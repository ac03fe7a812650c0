"""One column's public domain, cut into bins.

Bins are numbered from 0: the values or ranges in the order declared, then one for each `special`
code, and last, in a nullable column, one for missing values. Numbers, dates and times lie on whole
ticks (see `ruler.py`), so that a value drawn inside a bin is written and read back into that bin.

With `by`, the bins depend on a category, as a result's do on the lab test. Each value of that
category is a *kind*. The kinds' ticks are laid end to end on one number line, so that the column is
counted and fitted like any other.
"""

import math
from bisect import bisect_right
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cached_property
from itertools import pairwise
from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from cortec.errors import quoted
from cortec.limits import MAX_BINS, MAX_CODE_RANGES, MAX_KINDS, MAX_SPECIAL
from cortec.schema.base import Frozen, Number, Text, Whole, located, require_distinct
from cortec.schema.codes import Groups, code_ranges, listed_codes
from cortec.schema.edge import DAY, EPOCH, MAX_POWER, MIDNIGHT, Edge, Point, position
from cortec.schema.keys import Discovered, Scale, Summary
from cortec.schema.ruler import PACKINGS, Ruler

MISSING_LABEL = "(missing)"
BOOLEANS = ("false", "true")
CLOCKS = ("time", "datetime", "duration")
"""The types that are measured in seconds."""

GROUPINGS = {".": "1.234,5", ",": "1,234.5"}
"""The `format` of a number, by the mark that its table puts between thousands."""

_MAX_TICK = 10**15  # fifteen digits survive the trip through a double
_CLEAR = 3.5  # standard deviations of noise, which an empty bin passes once in 4,000 discoveries
_RANGED = {"edges", "other", "after", "step", "at_least", "at_most"}
_KEYS = {
    "category": {"values", "groups", "other", "ordered", "legend"},
    "boolean": {"values", "legend"},
    "integer": _RANGED | {"special", "legend", "format", "by", "each"},
    "real": _RANGED | {"special", "legend", "decimals", "format", "by", "each"},
    "date": _RANGED | {"format"},
    "datetime": _RANGED | {"format"},
    "time": _RANGED,
    "duration": _RANGED | {"decimals", "format"},
}
_NOT_WITH_KINDS = ("edges", "step", "special", "format", "after", "at_least", "at_most", "summary")
_EDGES = {"date": (date,), "datetime": (datetime, date), "time": (time,)}


class Column(Frozen):
    type: Literal["category", "boolean", "integer", "real", "date", "time", "datetime", "duration"]
    description: str = Field(default="", max_length=2_000)
    values: tuple[Text, ...] = Field(default=(), max_length=MAX_BINS)
    ordered: bool = False
    groups: Groups = Field(default_factory=dict)
    other: Text | None = None
    after: Text | None = None
    edges: tuple[Edge, ...] = Field(default=(), max_length=MAX_BINS + 1)
    decimals: Whole | None = Field(default=None, ge=-MAX_POWER, le=MAX_POWER)
    step: Whole | Number | None = None
    special: tuple[Whole | Number, ...] = Field(default=(), max_length=MAX_SPECIAL)
    format: str | None = Field(default=None, max_length=100)
    nullable: bool = False
    missing: tuple[Text, ...] = ()
    legend: dict[Text, Text] = Field(default_factory=dict, alias="labels")
    at_least: Text | None = None
    at_most: Text | None = None
    by: Text | None = None
    each: dict[Text, Scale] = Field(default_factory=dict, max_length=MAX_KINDS)
    summary: Summary | None = None
    discovered: Discovered | None = None

    @model_validator(mode="before")
    @classmethod
    def _add_booleans(cls, keys: object) -> object:
        if isinstance(keys, dict) and keys.get("type") == "boolean":
            return {"values": BOOLEANS} | keys
        return keys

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
        for key in sorted(set().union(*_KEYS.values()) - _KEYS[self.type]):
            if (given := getattr(self, key)) is not False and given not in (None, (), {}):
                key = Column.model_fields[key].alias or key
                raise ValueError(f"a column of type {self.type} takes no `{key}`. Remove it.")
        if self.missing and not self.nullable:
            raise ValueError("`missing` needs `nullable = true`.")
        if self.type in ("category", "boolean"):
            self._check_values()
        else:
            self._check_keys()
            self._check_kinds() if self.by or self.each else self._check_edges()
        for code in self.legend.keys() - set(self.labels):
            raise ValueError(f"`labels` names {quoted(code)}, which is no value or bin here.")
        return self

    def _check_values(self) -> None:
        if not self.values:
            raise ValueError("a category needs `values`: list every value that may occur.")
        if self.type == "boolean" and self.values != BOOLEANS:
            raise ValueError("a boolean takes no `values`. Remove them, or use a category.")
        if "" in self.values or (self.nullable and MISSING_LABEL in self.values):
            raise ValueError("empty cells are not a value. Set `nullable = true` for them.")
        require_distinct(self.values, "`values`")
        declared = set(self.values)
        for name in (*self.groups, *([] if self.other is None else [self.other])):
            if name not in declared:
                raise ValueError(f"{quoted(name)} is not one of the column's `values`. Add it.")
        inputs = [code for code, value in dict.fromkeys(listed_codes(self.groups)) if code != value]
        require_distinct([*self.values, *inputs], "`values` with `groups`")
        if "" in inputs:
            raise ValueError("`groups` cannot take empty cells. Set `nullable = true` for them.")
        if len(code_ranges(self.groups)) > MAX_CODE_RANGES:
            raise ValueError(f"`groups` has over {MAX_CODE_RANGES:,} ranges and prefixes.")

    def _check_keys(self) -> None:
        if self.other is not None and (self.other or not self.nullable):
            raise ValueError(
                f'a column of type {self.type} takes no `other`, but for `other = ""` with '
                "`nullable = true`, which counts cells that cannot be read as missing."
            )
        packed = self.type in ("integer", "real") and self.format not in (None, *GROUPINGS.values())
        if packed and (not self.ruler.packing or self.step or self.after):
            raise ValueError(
                'the `format` of a number is "1.234,5" or "1,234.5". An integer with no `step` and '
                f"no `after` may also have {', '.join(PACKINGS)}."
            )
        if self.type == "duration" and (
            self.format not in (None, "%H:%M", "%M:%S") or not 0 <= self.places <= 6
        ):
            raise ValueError("a duration has 0 to 6 `decimals`, and `format` %H:%M or %M:%S.")
        if self.after and (self.at_least or self.at_most or self.summary):
            raise ValueError(
                "with `after` only a difference is counted, which takes no limit and no `summary`. "
                "Use `at_least` in place of `after`."
            )
        if self.after and self.special:
            raise ValueError("a difference has no `special` codes. List them under `missing`.")
        if self.step is not None and self.kind == "date":
            raise ValueError("a date takes a `step` only with `after`, as days between the two.")
        require_distinct(self.special, "`special`")

    def _check_kinds(self) -> None:
        if not (self.by and self.each):
            raise ValueError("`by` names a category, and `each` gives the edges for its values.")
        for key in _NOT_WITH_KINDS:
            if getattr(self, key):
                raise ValueError(f"with `by`, a column takes no `{key}`. Remove it.")
        if len(self.spans) > MAX_BINS or self.cuts[-1] > _MAX_TICK // 1_000:
            raise ValueError("the kinds have too many bins or digits. Lower their `decimals`.")

    def _check_edges(self) -> None:
        if len(self.edges) < 2:
            raise ValueError("`edges` needs at least a lowest and a highest value.")
        for edge in self.edges:
            self.position(edge)
        if self.type == "integer" and not all(cut.is_integer() for cut in self.cuts):
            raise ValueError('the edges of an integer are whole numbers. Use type = "real".')
        if any(a >= b for a, b in pairwise(self.cuts[:-1])) or self.cuts[-2] > self.cuts[-1]:
            raise ValueError("`edges` must rise. Only the last two may be equal.")
        if (self.after or self.ruler.packing) and self.cuts[0] < 0:
            raise ValueError("with `after` or a packed `format`, the edges start at 0 or above.")
        if max(map(abs, (*self.cuts, *self.special))) * 10**self.places > _MAX_TICK:
            remedy = "Lower `decimals`" if self.type == "real" else 'Use type = "real"'
            raise ValueError(f"values would need over 15 digits. {remedy}.")
        if any(_places_of(n) > self.places for n in (*self.special, self.step or 0) if n) or (
            self.step is not None and self.step <= 0
        ):
            raise ValueError(
                f"`step` is above zero, and it and `special` have at most {self.places} decimals."
            )
        if self.format == GROUPINGS["."] and self.places > 2:  # or 1.234 in the output is misread
            raise ValueError("with points between thousands, give at most 2 `decimals`.")
        taken = self.special_ticks
        if any(high - low < sum(low <= t <= high for t in taken) for low, high in self.spans):
            raise ValueError(
                f"a bin holds no number with {self.places} decimal places that keeps to any `step` "
                "and is not `special`. Raise `decimals`, or widen the bin."
            )

    @cached_property
    def kind(self) -> str:
        """The type of what is counted. With `after`, that is a difference."""
        differences = {"date": "integer", "time": "duration", "datetime": "duration"}
        return differences.get(self.type, self.type) if self.after else self.type

    @cached_property
    def kinds(self) -> tuple["Kind", ...]:
        found, free = [], 0
        for name, scale in self.each.items():
            keys = {"type": self.type, "decimals": self.decimals}
            with located(f"each.{name}"):
                own = Column.model_validate(keys | scale.model_dump(exclude_none=True))
            found.append(Kind(name, own, free - own.spans[0][0]))
            free = found[-1].shift + own.spans[-1][1] + 1
        return tuple(found)

    def kind_at(self, tick: int) -> "Kind":
        return next(k for k in reversed(self.kinds) if k.column.spans[0][0] + k.shift <= tick)

    def bins_of(self, kind: "Kind") -> range:
        low, high = (kind.column.spans[end][end] + kind.shift for end in (0, -1))
        return range(self.bin_of(low), self.bin_of(high) + 1)

    @cached_property
    def size(self) -> int:
        """The number of bins, those for special and missing values included."""
        return (len(self.values) or len(self.cuts) - 1) + len(self.special) + self.nullable

    @cached_property
    def spare(self) -> frozenset[int]:
        """The bins that may be empty: their counts from private discovery could be noise alone."""
        if not (found := self.discovered) or len(found.counts) != self.size:
            return frozenset()
        return frozenset(n for n, rows in enumerate(found.counts) if rows < _CLEAR * found.noise)

    @cached_property
    def cuts(self) -> tuple[float, ...]:
        """The edges on the number line. Empty for a category."""
        if self.each and not self.edges:
            spans = [np.add(kind.column.spans, kind.shift) for kind in self.kinds]
            return (*(float(low) for own in spans for low in own[:, 0]), float(spans[-1][-1, 1]))
        return tuple(map(self.position, self.edges))

    @cached_property
    def places(self) -> int:
        """Decimal places in the output: as declared, or enough for 100 steps in every bin."""
        if self.each:
            return 0
        if self.type != "real" or self.decimals is not None:
            return self.decimals or 0
        written = max(map(_places_of, (*self.special, *([self.step] if self.step else self.cuts))))
        if self.step:
            return max(written, 0)
        narrowest = min((b - a for a, b in pairwise(self.cuts) if b > a), default=1.0)
        written = max(written, *(-int(Decimal(repr(c)).as_tuple().exponent) for c in self.cuts))
        room = 15 - math.ceil(math.log10(max(abs(self.cuts[0]), abs(self.cuts[-1])) or 1.0))
        return min(max(2 - math.floor(math.log10(narrowest)), written, 0), room, MAX_POWER)

    @cached_property
    def ruler(self) -> Ruler:
        step = int(Decimal(repr(self.step)).scaleb(self.places)) if self.step else 1
        packing = self.format if self.type == "integer" and self.format in PACKINGS else None
        return Ruler(self.places, max(step, 1), packing, self.kind in CLOCKS)

    @cached_property
    def spans(self) -> tuple[tuple[int, int], ...]:
        """Each range's lowest and highest tick, both included. Empty for a category."""
        lows = [self.ruler.tick_from(cut) for cut in self.cuts[:-1]]
        highs = [low - 1 for low in lows[1:]] + [self.ruler.tick_to(c) for c in self.cuts[-1:]]
        return tuple(zip(lows, highs, strict=True))

    @cached_property
    def special_ticks(self) -> frozenset[int]:
        ticks = ((self.ruler.tick_from(code), self.ruler.tick_to(code)) for code in self.special)
        return frozenset(low for low, high in ticks if low == high)

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """The name of each bin."""
        named = self.values or tuple(self.range_label(b, b) for b in range(len(self.spans)))
        codes = tuple(_numeral(Decimal(repr(code))) for code in self.special)
        return named + codes + (MISSING_LABEL,) * self.nullable

    @cached_property
    def refinements(self) -> dict[tuple[int, ...], "Column"]:
        """The finer columns that `grid.refine` has made of this one. Their labels are slow."""
        return {}

    def range_label(self, first: int, last: int) -> str:
        """A name for the run of bins from `first` to `last` of a number or a date."""
        low, high = self.spans[first][0], self.spans[last][1]
        if low == high:
            return self.spell(low)
        if self.each:
            kind = self.kind_at(low).name
            return f"{self.spell(low)} to {self.spell(high).removeprefix(f'{kind}: ')}"
        if self.kind in ("real", *CLOCKS) and last + 1 < len(self.spans):
            return f"{self.spell(low)} to under {self.spell(high + 1)}"
        return f"{self.spell(low)} to {self.spell(high)}"

    def position(self, edge: Point) -> float:
        """Where an edge lies on this column's number line."""
        wanted = _EDGES.get(self.kind, (int, float))
        found = next(k for k in (datetime, date, time, float, int) if isinstance(edge, k))
        if found not in wanted:
            raise ValueError(
                f"{edge} is no edge of this column. Those of a date are ISO dates such as "
                "2020-12-31, and those of a time such as 08:30:00. All others are numbers: with "
                "`after` the days or seconds between, and of a duration its seconds."
            )
        return position(edge) * (DAY if self.kind == "datetime" and found is date else 1)

    def edge(self, tick: int) -> Point:
        value = self.ruler.value(tick)
        if self.kind == "date":
            return EPOCH + timedelta(days=int(value))
        if self.kind in ("time", "datetime"):
            moment = MIDNIGHT + timedelta(seconds=int(value))
            return moment.time() if self.kind == "time" else moment
        return float(value) if self.kind == "real" or self.places else int(value)

    def spell(self, tick: int) -> str:
        if self.each:
            name, own, shift = self.kind_at(tick)
            return f"{name}: {own.spell(tick - shift)}"
        if self.kind in _EDGES:
            return str(self.edge(tick))
        if self.kind == "duration":
            seconds = self.ruler.value(tick)
            return "-" * (seconds < 0) + _clock(abs(seconds))
        return _numeral(self.ruler.value(tick))

    def bin_of(self, number: float) -> int:
        """The range that holds a point on the number line. Points outside the edges are clamped."""
        return bisect_right(self.cuts, number, 1, len(self.cuts) - 1) - 1


class Kind(NamedTuple):
    """One value of the category that a column's bins go `by`."""

    name: str
    column: Column
    """The column as it is for this kind alone."""
    shift: int
    """What is added to that column's ticks, to put them on the line that all kinds share."""


def _places_of(number: float) -> int:
    return -int(Decimal(repr(number)).normalize().as_tuple().exponent)


def _numeral(number: Decimal) -> str:
    number = number.normalize()
    return f"{number:f}" if abs(number.adjusted()) <= 15 else f"{number:e}"


def _clock(seconds: Decimal) -> str:
    days, rest = divmod(int(seconds), DAY)
    text = f"{rest // 3600}:{rest // 60 % 60:02}:{rest % 60:02}{_numeral(seconds % 1)[1:]}"
    return f"{days}d {text}" if days else text
