"""Rows of one group only: the model conditioned on `COLUMN=VALUE`."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from typing import cast

import numpy as np

from cortec.errors import CortecError, quoted
from cortec.model.distribution import Distribution
from cortec.schema.axis import Axis
from cortec.schema.column import MISSING_LABEL, position
from cortec.schema.resolve import Layout

_Value = str | int | float | date | None
Where = Mapping[str, _Value | Iterable[_Value]]

_LEAST_SHARE = 1e-11  # the fit leaves about 1e-14 in cells that it wants empty


def condition(model: Distribution, where: Where) -> tuple[Distribution, float]:
    """The model within the group, and the group's share of all rows.

    Several values of one column mean any of them, and several columns mean all of them.
    """
    share = 1.0
    for name, wanted in where.items():
        axis = _axis(model.layout, name)
        cells = np.zeros(axis.size, dtype=np.bool_)
        several = isinstance(wanted, Iterable) and not isinstance(wanted, str)
        for value in cast("Iterable[_Value]", wanted if several else [wanted]):
            text = "" if value is None else str(value).strip()
            cells[_place(model.layout, axis, text)] = True
        share *= float(model.table((axis,))[cells].sum())
        if share < _LEAST_SHARE:
            raise CortecError(
                f"No row can meet the condition on {quoted(name)}: the rules or the released "
                "counts leave that group empty. Ask for a wider group."
            )
        model = model.given(axis, cells)
    return model, share


def _axis(layout: Layout, name: str) -> Axis:
    if (place := _find(list(layout.named), name.strip())) is None:
        raise CortecError(
            f"The release has no column or band {quoted(name)}. It has {_some(list(layout.named))}."
        )
    return list(layout.named.values())[place]


def _place(layout: Layout, axis: Axis, value: str) -> int:
    if (place := _find(axis.labels, value or MISSING_LABEL)) is not None:
        return place
    column, hint = layout.columns[axis.column], ""
    try:
        number = position(date.fromisoformat(value) if column.type == "date" else float(value))
    except ValueError:
        number = np.nan
    if column.cuts and column.cuts[0] <= number <= column.cuts[-1]:
        place = axis.group_of[column.bin_of(number)]
        low, high = column.spans[column.bin_of(number)]
        if low == high == round(number * 10**column.places, 6) and len(axis.groups[place]) == 1:
            return place
        hint = f" The release knows only whole bins: {value} is in {quoted(axis.labels[place])}."
    raise CortecError(
        f"{quoted(value)} is not a value of {quoted(axis.name)}.{hint} "
        f"Choose from {_some(axis.labels)}."
    )


def _find(names: Sequence[str], name: str) -> int | None:
    if name in names:
        return names.index(name)
    alike = [place for place, other in enumerate(names) if other.casefold() == name.casefold()]
    return alike[0] if len(alike) == 1 else None


def _some(names: Sequence[str]) -> str:
    return ", ".join(map(quoted, names[:20])) + (", and more" if len(names) > 20 else "")
