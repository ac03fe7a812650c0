"""Which pairs of columns a release keeps, and how well."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, permutations
from typing import Literal

from cortec.errors import many
from cortec.release.contents import Contents
from cortec.release.vectors.moments import Moments
from cortec.schema.amount import ONE
from cortec.schema.axis import Axis

Status = Literal["measured", "follows", "trend", "assumed"]


@dataclass(frozen=True)
class Pair:
    first: str
    second: str
    status: Status
    """`follows` if both were measured with some third column other than the target. Failing
    that, `trend` if only how far the two rise and fall together was measured."""
    places: tuple[int, int] = (0, 0)
    """How many values or ranges of each the finest table of the two tells apart."""
    whole: bool = False
    """Whether that is every declared bin of both."""


def kept_columns(held: Contents) -> dict[str, Axis]:
    """Every counted column. Those of a table beneath the people carry its name."""
    found = {axis.name: axis for axis in held.layout.axes}
    for table, view in held.views.items():
        found |= {f"{table}: {view.layout.names[i]}": view.layout.axes[i] for i in view.own}
    return found


def kept_pairs(held: Contents) -> list[Pair]:
    columns = kept_columns(held)
    finest: dict[tuple[str, str], tuple[int, int]] = {}
    near: dict[str, set[str]] = {name: set() for name in columns}
    for sizes in _measured(held):
        for a, b in permutations((name for name in sizes if sizes[name] > 1), 2):
            finest[a, b] = max(finest.get((a, b), (0, 0)), (sizes[a], sizes[b]), key=math.prod)
            near[a].add(b)
    outcome, found = {axis.name for axis in held.layout.outcome}, []
    scored = _scored(held)
    for a, b in combinations((name for name in columns if columns[name].size > 1), 2):
        if places := finest.get((a, b)):
            whole = places[0] >= columns[a].size and places[1] >= columns[b].size
            found.append(Pair(a, b, "measured", places, whole))
        elif (near[a] & near[b]) - outcome:
            found.append(Pair(a, b, "follows"))
        else:
            found.append(Pair(a, b, "trend" if {a, b} <= scored else "assumed"))
    return found


def _scored(held: Contents) -> set[str]:
    """The columns that have a part in the moments of all pairs."""
    functions = (one.function for one in held.vectors if one.table is None)
    return {own.column for one in functions if isinstance(one, Moments) for own in one.scores}


def _measured(held: Contents) -> Iterator[dict[str, int]]:
    """For each table, how many places it gives to each of its columns."""
    for table in (table for table in held.released[None] if table.amount == ONE):
        axes = sorted((*table.part.axes, *table.axes), key=lambda axis: axis.size)
        yield {held.layout.names[axis.column]: axis.size for axis in axes}
    for name, view in held.views.items():
        names = {}
        for index in (*view.above, *view.own):
            home, at = view.home(index)
            names[index] = (
                f"{home.name}: {home.layout.names[at]}" if home else held.layout.names[at]
            )
        for table in held.released[name]:
            yield {names[axis.column]: axis.size for axis in table.axes if axis.column in names}


def kept_sentence(held: Contents) -> str | None:
    statuses = [pair.status for pair in kept_pairs(held)]
    if (measured := statuses.count("measured")) == len(statuses):
        return None
    follow, assumed = statuses.count("follows"), statuses.count("assumed")
    trends = statuses.count("trend")
    only = f", {trends:,} {'keeps' if trends == 1 else 'keep'} only a trend" * bool(trends)
    return (
        f"Of {many(len(statuses), 'pair')} of columns, {measured:,} "
        f"{'was' if measured == 1 else 'were'} measured, {follow:,} follow{'s' * (follow == 1)} "
        f"from other tables{only} and {assumed:,} {'is' if assumed == 1 else 'are'} assumed "
        "unrelated. `cortec review` shows which, and `cortec estimate` gives intervals."
    )
