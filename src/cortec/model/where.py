"""Conditioning the model on `--where`: some values of a column, or a range of them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, time
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from cortec.errors import CortecError, quoted
from cortec.model.distribution import Distribution
from cortec.schema.axis import Axis
from cortec.schema.base import plain
from cortec.schema.column import MISSING_LABEL, Column
from cortec.schema.edge import as_edge
from cortec.schema.resolve import Layout, misplaced

_Point = str | int | float | date | time | None
_Value = _Point | range | slice | Mapping[str, _Point]
Where = Mapping[Any, _Value | Iterable[_Value]]

_LEAST_SHARE = 1e-11  # a smaller group is empty: the fit leaves about 1e-14 in an empty cell
SIGNS = {">=": "min", ">": "above", "<=": "max", "<": "below"}
_ENDS = tuple(SIGNS.values())


def check_where(where: object) -> None:
    if not isinstance(where, Mapping | None):
        raise CortecError('`where` maps columns to values, such as {"sex": "female"}.')


def condition(model: Distribution, where: Where) -> tuple[Distribution, float]:
    """The model within the group, and the group's share of all rows."""
    share = 1.0
    for declared, cells in group(model.layout.declared, where):
        (axis,) = model.layout.over((declared,))
        share *= float(model.table((axis,))[cells].sum())
        if share < _LEAST_SHARE:
            raise CortecError(
                f"No row can meet the condition on {quoted(axis.name)}: the rules or the released "
                "counts leave that group empty. Ask for a wider group."
            )
        model = model.given(axis, cells)
    return model, share


def group(layout: Layout, where: Where) -> Iterator[tuple[Axis, NDArray[np.bool_]]]:
    """For each condition, its axis and a mask of the bins that meet it. A row must meet all."""
    for name, wanted in where.items():
        axis = named_axis(layout, name)
        column, cells = layout.columns[axis.column], np.zeros(axis.size, dtype=np.bool_)
        single = isinstance(wanted, str | Mapping) or _is_run(wanted, column)
        several = isinstance(wanted, Iterable) and not single
        for value in cast("Iterable[Any]", wanted if several else [wanted]):
            if _is_run(value, column):
                value = {"min": value.start, "below": value.stop}
            if isinstance(value, Mapping):
                cells[_places(column, axis, plain(value))] = True
            else:
                cells[_place(column, axis, "" if value is None else str(value).strip())] = True
        yield axis, cells


def named_axis(layout: Layout, name: object) -> Axis:
    """The axis of the column or band that a user named."""
    if (place := find(list(layout.named), str(name).strip())) is None:
        if (place := find(others := list(layout.elsewhere), str(name).strip())) is not None:
            raise CortecError(misplaced(others[place], layout.elsewhere[others[place]]))
        raise CortecError(
            f"The release has no column or band {quoted(name)}. It has {some(list(layout.named))}."
        )
    return list(layout.named.values())[place]


def passes_an_edge(column: Column, ends: Iterable[object]) -> bool:
    """Whether any of these values lies outside the column's outermost edges."""
    return any(not column.cuts[0] <= _point(column, end) <= column.cuts[-1] for end in ends)


def _is_run(value: object, column: Column) -> bool:
    """Whether this is a `range` or `slice` of consecutive values of a numeric column."""
    is_run = isinstance(value, range | slice) and value.step in (None, 1)
    return is_run and bool(column.spans)


def _point(column: Column, value: object) -> float:
    """A number, date or time on the scale of the column's edges, or NaN if it is none."""
    try:
        number = float(value) if isinstance(value, str) else value
    except ValueError:
        number = value
    try:
        return column.position(as_edge(number))
    except ValueError:
        return np.nan


def _place(column: Column, axis: Axis, value: str) -> int:
    """The bin of `axis` that a value names: by its label, its legend, or its only number."""
    code = {label: code for code, label in column.legend.items() if axis.is_full}
    for names in (axis.labels, list(code)):
        if (place := find(names, value or MISSING_LABEL)) is not None:
            return axis.labels.index(names[place] if names is axis.labels else code[names[place]])
    number, hint = _point(column, value), ""
    if column.edges and column.cuts[0] <= number <= column.cuts[-1]:
        place = axis.group_of[column.bin_of(number)]
        low, high = column.spans[column.bin_of(number)]
        if (
            low == high
            and float(column.ruler.value(low)) == number
            and len(axis.groups[place]) == 1
        ):
            return place
        hint = f" The release knows only whole bins: {value} is in {quoted(axis.labels[place])}."
    raise CortecError(
        f"{quoted(value)} is not a value of {quoted(axis.name)}.{hint} "
        f"Choose from {some(axis.labels)}."
    )


def _places(column: Column, axis: Axis, ends: Mapping[str, object]) -> list[int]:
    """The bins of `axis` inside a range. Raises CortecError if the range splits a bin."""
    points = {end: _point(column, value) for end, value in ends.items() if value is not None}
    if column.each:
        raise CortecError(
            f"{quoted(axis.name)} has a scale for each kind. Name its bins: {some(axis.labels)}."
        )
    if not column.spans or points.keys() - set(_ENDS) or np.isnan([*points.values()]).any():
        raise CortecError(
            f"That is no range of {quoted(axis.name)}. Numbers, dates and times take ranges, "
            'such as {"min": 18, "below": 65}, whose ends are written as their edges are.'
        )
    ruler, first, last = column.ruler, column.spans[0][0], column.spans[-1][1]
    for end, point in points.items():
        tick = ruler.tick_from(point) if end in ("min", "below") else ruler.tick_to(point) + 1
        first, last = (max(first, tick), last) if end in _ENDS[:2] else (first, min(last, tick - 1))
    found = []
    for place, bins in enumerate(axis.groups):
        if bins[0] < len(column.spans):
            low, high = column.spans[bins[0]][0], column.spans[bins[-1]][1]
            if first <= low and high <= last:
                found.append(place)
            elif max(first, low) <= min(last, high):
                raise CortecError(
                    f"The release knows only whole bins, and this range of {quoted(axis.name)} "
                    f"cuts {quoted(axis.labels[place])}. Its bins are {some(axis.labels)}."
                )
    return found


def find(names: Sequence[str], name: str) -> int | None:
    """The index of `name`, or else of the only entry that differs from it just in case."""
    if name in names:
        return names.index(name)
    alike = [place for place, other in enumerate(names) if other.casefold() == name.casefold()]
    return alike[0] if len(alike) == 1 else None


def some(names: Sequence[str]) -> str:
    """The first twenty names, quoted for a message."""
    return ", ".join(map(quoted, names[:20])) + (", and more" if len(names) > 20 else "")
