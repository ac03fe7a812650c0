"""The small tables and lists that stand inside a schema: conditions, keys, summaries, workloads."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from cortec import limits
from cortec.errors import quoted
from cortec.schema.analysis import Family
from cortec.schema.base import Frozen, Number, Text, Whole, require_distinct
from cortec.schema.edge import Edge

SummaryKind = Literal["first", "last", "sum", "count"]

_MOST_KEY_COLUMNS = 10
_Count = Annotated[Whole, Field(ge=-(10**18), le=10**18)]


class Range(Frozen):
    min: Edge | None = None
    below: Edge | None = None


def _as_list(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


Condition = Annotated[tuple[Text | Range, ...], BeforeValidator(_as_list)]


def _as_key(value: object) -> object:
    listed = _as_list(value)
    assert isinstance(listed, list | tuple)
    names = [str(name).strip() for name in listed if isinstance(name, str | int | float)]
    if not 0 < len(names) == len(listed) <= _MOST_KEY_COLUMNS or not all(names):
        raise ValueError(f"name a column, or list up to {_MOST_KEY_COLUMNS} that make one key.")
    require_distinct(map(str.casefold, names), "the key")
    return tuple(names) if len(names) > 1 else names[0]


Key = Annotated[Text | tuple[Text, ...], BeforeValidator(_as_key)]


def columns_of(key: str | tuple[str, ...] | None) -> tuple[str, ...]:
    return (key,) if isinstance(key, str) else key or ()


def key_words(key: str | tuple[str, ...] | None) -> str:
    return " with ".join(map(quoted, columns_of(key)))


class Scale(Frozen):
    """The bins of one kind, in a column whose bins go `by` another."""

    edges: tuple[Whole | Number, ...]
    decimals: Whole | None = None
    step: Whole | Number | None = None


class Discovered(Frozen):
    """The noisy rows that private discovery found in each bin, and the deviation of their noise."""

    counts: tuple[_Count, ...] = Field(max_length=limits.MAX_BINS)
    noise: Whole = Field(ge=1, le=10**18)


class Summary(Frozen):
    """How a column is worked out from the rows beneath."""

    table: Text
    first: Text | None = None
    last: Text | None = None
    sum: Text | None = None
    count: bool = False
    where: dict[str, Condition] = Field(default_factory=dict, max_length=10)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if sum(map(bool, (self.first, self.last, self.sum, self.count))) != 1:
            raise ValueError("name a column in `first`, `last` or `sum`, or set `count = true`.")
        return self

    @property
    def kind(self) -> SummaryKind:
        return "first" if self.first else "last" if self.last else "sum" if self.sum else "count"

    @property
    def source(self) -> str | None:
        return self.first or self.last or self.sum


_Names = Annotated[tuple[Text, ...], Field(max_length=10)]
_Links = Annotated[tuple[tuple[Text, Text], ...], Field(max_length=limits.MAX_LINKS)]
_Table = Annotated[tuple[Text, ...], Field(min_length=2, max_length=4)]
_Tables = Annotated[tuple[_Table, ...], Field(max_length=limits.MAX_NAMED_TABLES)]


class Regression(Frozen):
    """A named analysis of another family than its outcome suggests."""

    regress: str
    family: Family


_Analyses = Annotated[tuple[str | Regression, ...], Field(max_length=limits.MAX_ANALYSES)]
_Share = Annotated[Number, Field(ge=0.01, le=0.9)]


class Workload(Frozen):
    cohorts: _Names | None = None
    levels: tuple[_Names, ...] | None = Field(
        default=None, min_length=1, max_length=limits.MAX_LEVELS
    )
    links: _Links = ()
    tables: _Tables = ()
    analyses: _Analyses = ()
    share: _Share | None = None


class WorkloadBeneath(Frozen):
    """Of a table beneath the people. It may name the columns above it too."""

    links: _Links = ()
    tables: _Tables = ()
    analyses: _Analyses = ()
    share: _Share | None = None
