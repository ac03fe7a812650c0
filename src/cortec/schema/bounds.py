"""`at_least` and `at_most`: one column never lies above another, wherever both have a value.

The model keeps apart the bins that could not hold such a pair. Values inside bins are then drawn
within the limits that the row's other values leave them.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cortec.errors import quoted
from cortec.schema.base import UnknownNameError, in_order
from cortec.schema.column import Column
from cortec.schema.edge import DAY
from cortec.schema.ruler import Numbers

Limits = dict[int, Numbers]
"""For some columns, the lowest and the highest value of each row, as (2, rows). NaN is none."""

_ALIKE = {"real": "integer", "datetime": "date"}


@dataclass(frozen=True)
class Bound:
    lower: int
    upper: int
    key: str = ""
    """The schema's key that states it. It is empty if the bound only follows from others."""
    by_day: tuple[bool, bool] = (False, False)
    """Whether each side is a date and time that is compared with a date."""

    @classmethod
    def of(cls, columns: Sequence[Column], lower: int, upper: int, key: str = "") -> Self:
        types = columns[lower].type, columns[upper].type
        return cls(
            lower, upper, key, (types == ("datetime", "date"), types == ("date", "datetime"))
        )

    @property
    def column(self) -> int:
        """The one that states it."""
        return self.upper if self.key == "at_least" else self.lower

    def ceiling(self, upper: Numbers) -> Numbers:
        """The most that the lower column may be."""
        if self.by_day[0]:
            return (upper + 1) * DAY - 1e-3
        return upper // DAY if self.by_day[1] else upper

    def floor(self, lower: Numbers) -> Numbers:
        return lower // DAY if self.by_day[0] else lower * DAY if self.by_day[1] else lower

    def broken(self, numbers: Mapping[int, Numbers]) -> NDArray[np.bool_]:
        return numbers[self.lower] > self.ceiling(numbers[self.upper])


def comparable(one: Column, other: Column) -> bool:
    return not other.each and _ALIKE.get(one.type, one.type) == _ALIKE.get(other.type, other.type)


def declared_bounds(columns: Mapping[str, Column], given: Collection[int]) -> tuple[Bound, ...]:
    """The bounds that the columns state. `given` holds the indices of a view's context."""
    names, own, found = list(columns), list(columns.values()), []
    for place, (name, column) in enumerate(columns.items()):
        for key, other in (("at_least", column.at_least), ("at_most", column.at_most)):
            if other is None:
                continue
            if other not in columns:
                raise UnknownNameError(other, f"columns.{name}.{key}")
            limit, ends = columns[other], (place, names.index(other))
            if not comparable(column, limit):
                raise ValueError(
                    f"columns.{name}.{key}: {quoted(other)} is not on the scale of this "
                    f"{column.type}, so the two cannot be compared."
                )
            if limit.after and ends[1] not in given:
                raise ValueError(
                    f"columns.{name}.{key}: {quoted(other)} is counted as a difference. Give it "
                    "`at_least` in place of `after`."
                )
            lower, upper = ends[::-1] if key == "at_least" else ends
            found.append(Bound.of(own, lower, upper, key))
    _check_possible(names, own, found)
    return tuple(found)


def _check_possible(names: Sequence[str], columns: Sequence[Column], bounds: list[Bound]) -> None:
    below = {names[b.upper]: [names[a.lower] for a in bounds if a.upper == b.upper] for b in bounds}
    in_order(below, "`at_least` and `at_most` go", "up to")
    whole = {place: whole_range(columns[place], 1) for place in bounded(bounds)}
    for place, (low, high) in narrowed(columns, bounds, whole).items():
        if low > high:
            raise ValueError(
                f"columns.{names[place]}: no value within its edges keeps to `at_least` and "
                "`at_most`, so the rules contradict each other. Correct the edges or a rule."
            )


def bounded(bounds: Sequence[Bound]) -> list[int]:
    """The columns in these bounds. Those that are only named come before those that state one."""
    places = dict.fromkeys(place for bound in bounds for place in (bound.lower, bound.upper))
    return sorted(places, key=lambda place: sum(bound.column == place for bound in bounds))


def ends_of(column: Column) -> Numbers:
    """Each bin's lowest and highest value, as (2, bins)."""
    ends = np.full((2, column.size), np.nan)
    ends[:, : len(column.spans)] = column.ruler.numbers(np.array(column.spans).T)
    return ends


def whole_range(column: Column, rows: int) -> Numbers:
    """The column's outer edges, as limits for each row. A column with `after` has none, since its
    edges are those of a difference."""
    ends = ends_of(column)[(0, 1), (0, len(column.spans) - 1)]
    return np.repeat(np.where(column.after is None, ends, np.nan)[:, None], rows, axis=1)


def narrowed(
    columns: Sequence[Column], bounds: Sequence[Bound], limits: Limits, unsure: Collection[int] = ()
) -> Limits:
    """Tighten `limits` until any value that one column takes leaves a value for each other.

    A column in `unsure` may turn out to be missing, so it limits no other.
    """
    found, moved = {place: own.copy() for place, own in limits.items()}, True
    for _ in range(len(bounds) + 1):
        if not moved:
            break
        moved = False
        for bound in bounds:
            lower, upper = found[bound.lower], found[bound.upper]
            down = (most := bound.ceiling(upper[1])) < lower[1]
            up = (least := bound.floor(lower[0])) > upper[0]
            if bound.upper not in unsure and down.any():
                ruler, moved = columns[bound.lower].ruler, True
                lower[1, down] = ruler.numbers(ruler.ticks_to(most[down]))
            if bound.lower not in unsure and up.any():
                ruler, moved = columns[bound.upper].ruler, True
                upper[0, up] = ruler.numbers(ruler.ticks_from(least[up]))
    return found


def bins_apart(bound: Bound, lower: Numbers, upper: Numbers) -> Iterator[dict[int, set[int]]]:
    """The bins that cannot go together, given the `ends_of` both columns."""
    apart = lower[0][:, None] > bound.ceiling(upper[1])
    for line in np.unique(apart[apart.any(axis=1)], axis=0):
        alike = (apart == line).all(axis=1)
        yield {
            bound.lower: set(np.flatnonzero(alike).tolist()),
            bound.upper: set(np.flatnonzero(line).tolist()),
        }
