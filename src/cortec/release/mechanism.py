"""The record of one mechanism that ran: a table of noisy counts, a noisy choice or a vector sum."""

import math
from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from cortec import limits
from cortec.errors import quoted
from cortec.privacy.clipping import MAX_NORM, Clipping
from cortec.privacy.costs import Distribution, Noise
from cortec.release.vectors.edges import Edges
from cortec.release.vectors.moments import Moments
from cortec.release.vectors.score import Score
from cortec.schema.amount import ONE, Amount
from cortec.schema.axis import Axis, full_axis, regroup
from cortec.schema.base import Frozen, Number, Whole
from cortec.schema.grid import carried, refine
from cortec.schema.resolve import Layout

EVERYONE = "everyone"

_Count = Annotated[Whole, Field(ge=-(2**63), lt=2**63)]

Purpose = Literal[
    "total",  # rows by outcome, from which the rest of the budget is shared out
    "ranking",  # a column by outcome, from which cohorts and levels are chosen
    "gate",  # the size of each cell of the cohort rule, to compare with the floor
    "balance",  # a cohort's rows by outcome
    "histogram",  # a column, by outcome unless a class of the cohort is under the floor
    "detail",  # a number or a date, on cells inside its declared bins
    "link",  # two or more columns, by outcome or not
    "crossing",  # two to four columns, which the rows are fitted to outside the junction tree
    "level",  # the cells of a level by outcome
    "level_sizes",  # method `paper`: the cells of a level
    "level_positives",  # method `paper`: the cells of a level by outcome, less one class
    "sum",  # the total of an amount in each cell
]


class StoredAxis(Frozen):
    column: str
    band: str | None = Field(default=None, description="The schema's band, where the axis is one.")
    labels: tuple[str, ...] = Field(min_length=1, max_length=limits.MAX_BINS + 1)
    bins: tuple[tuple[Whole, ...], ...] | None = Field(
        default=None,
        description="For each label, the column's bins that it holds, numbered from 0. "
        "Left out where the axis is the column itself or a band.",
    )
    ticks: tuple[Whole, ...] | None = Field(
        default=None,
        min_length=1,
        max_length=limits.MAX_BINS,
        description="Where the axis cuts a column's bins finer: the lowest value of each label, "
        "in units of the column's last decimal place, or in days since 1970.",
    )

    @classmethod
    def of(cls, axis: Axis, layout: Layout) -> Self:
        column = layout.names[axis.column]
        (coarse,), spans = layout.on_declared((axis,)), layout.columns[axis.column].spans
        if coarse.size < axis.size:
            ticks = tuple(spans[bins[0]][0] for bins in axis.groups if bins[0] < len(spans))
            return cls(column=column, labels=axis.labels, ticks=ticks)
        axis = coarse
        if axis.name != column:
            return cls(column=column, band=axis.name, labels=axis.labels)
        return cls(column=column, labels=axis.labels, bins=None if axis.is_full else axis.groups)

    def resolve(self, layout: Layout) -> Axis:
        """The axis, if it is a partition of a column's bins and is labelled as the schema says."""
        axis = layout.declared.named.get(self.band or self.column)
        if axis is None or layout.names[axis.column] != self.column:
            raise ValueError(
                f"the schema has no column or band {quoted(self.band or self.column)}."
            )
        column = layout.declared.columns[axis.column]
        if self.ticks is not None:
            if self.band or self.bins:
                raise ValueError("an axis with `ticks` has no `band` and no `bins`.")
            column = refine(column, self.ticks)
            axis = full_axis(axis.column, axis.name, column)
        if self.bins is not None:
            held = sorted(bin_ for group in self.bins for bin_ in group)
            if self.band or not all(self.bins) or held != list(range(column.size)):
                raise ValueError(f"an axis does not hold each bin of {quoted(self.column)} once.")
            axis = regroup(axis, column, self.bins)
        if axis.labels != self.labels or self.bins not in (None, axis.groups):
            raise ValueError(f"the labels of an axis of {quoted(self.column)} do not fit its bins.")
        onto = layout.columns[axis.column]
        # A layout without these cuts cannot hold the axis, which then stays over its own.
        return carried(axis, column, onto) if onto.size >= column.size else axis


StoredAxes = Annotated[tuple[StoredAxis, ...], Field(max_length=20)]


def store(axes: Sequence[Axis], layout: Layout) -> StoredAxes:
    return tuple(StoredAxis.of(axis, layout) for axis in axes)


class StoredAmount(Frozen):
    axes: StoredAxes
    values: tuple[Whole, ...] = Field(
        max_length=limits.MAX_TABLE_CELLS,
        description="What a row in each cell of these axes adds, the last axis running fastest.",
    )

    @classmethod
    def of(cls, amount: Amount, layout: Layout) -> Self | None:
        return None if amount == ONE else cls(axes=store(amount.axes, layout), values=amount.values)


class _Mechanism(Frozen):
    kind: str
    covers: str = Field(description='"everyone", or the name of the one cohort that was read.')
    table: str | None = Field(default=None, description="The table beneath the people, if any.")
    amount: StoredAmount | None = Field(default=None, description="What a row adds, if not 1.")
    distribution: Distribution
    scale: Number = Field(ge=1e-9, le=1e24)
    sensitivity: Whole = Field(
        ge=1,
        le=limits.MAX_ROWS_PER_PERSON * limits.MAX_AMOUNT,
        description="How far one person can move the input.",
    )
    epsilon: Number | None = Field(default=None, gt=0, description="The cost, under pure epsilon.")
    rho: Number | None = Field(default=None, gt=0, description="The cost, under zCDP.")

    @property
    def noise(self) -> Noise:
        return Noise(self.distribution, self.scale, self.sensitivity)


class Table(_Mechanism):
    """Noisy counts over every cell of its axes. A row falls in at most one cell."""

    kind: Literal["table"]
    purpose: Purpose
    distribution: Literal["discrete_laplace", "discrete_gaussian"]
    axes: StoredAxes
    omitted_class: str | None = Field(
        default=None,
        description="For `level_positives`: the label that the last axis leaves uncounted.",
    )
    counts: tuple[_Count, ...] = Field(
        max_length=limits.MAX_TABLE_CELLS,
        description="The raw noisy integers, with the last axis running fastest.",
    )

    @property
    def shape(self) -> tuple[int, ...]:
        sizes = [len(axis.labels) for axis in self.axes]
        if self.omitted_class is not None:
            sizes[-1] -= 1
        return tuple(sizes)

    @model_validator(mode="after")
    def _check(self) -> Self:
        omits = bool(self.axes) and self.omitted_class in self.axes[-1].labels
        if not (self.purpose == "level_positives") == omits == (self.omitted_class is not None):
            raise ValueError("`level_positives`, and no other table, omits one class.")
        if len(self.counts) != math.prod(self.shape):
            raise ValueError(
                f"it has {len(self.counts):,} counts for {math.prod(self.shape):,} cells."
            )
        return self


class Choice(_Mechanism):
    """A noisy max that picked the next link. Only the winner is released."""

    kind: Literal["choice"]
    distribution: Literal["exponential", "gumbel"]
    candidates: Whole = Field(ge=1)
    chosen: StoredAxes


Function = Annotated[Edges | Moments | Score, Field(discriminator="purpose")]


class Vector(_Mechanism):
    """The noisy sum of a vector of integers, which `function` gives each row from its bins."""

    kind: Literal["vector"]
    distribution: Literal["discrete_laplace", "discrete_gaussian"]
    sensitivity: Whole = Field(
        ge=1,
        le=limits.MAX_ROWS_PER_PERSON * limits.MAX_AMOUNT * MAX_NORM**2,
        description="How far one person can move the input.",
    )
    function: Function
    norm: Whole = Field(
        ge=1,
        le=MAX_NORM,
        description="A longer vector was scaled down to this: in L2 under zCDP, and else in L1.",
    )
    sums: tuple[_Count, ...] = Field(
        max_length=limits.MAX_TABLE_CELLS, description="The raw noisy integers."
    )

    @property
    def clipping(self) -> Clipping:
        return clipping_for(self.function, self.norm, concentrated=self.noise.concentrated)


def clipping_for(function: Function, norm: int, *, concentrated: bool) -> Clipping:
    return Clipping(norm, euclidean=concentrated, products=isinstance(function, Moments))


Mechanism = Annotated[Table | Choice | Vector, Field(discriminator="kind")]
