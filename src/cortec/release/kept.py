"""Which pairs of columns a release keeps, and how well."""

from dataclasses import dataclass
from itertools import combinations
from typing import Literal

from cortec.errors import many
from cortec.release.contents import Contents

Status = Literal["measured", "follows", "assumed"]


@dataclass(frozen=True)
class Pair:
    first: str
    second: str
    status: Status
    """`follows` if both were measured with some third column other than the target."""
    places: tuple[int, int] = (0, 0)
    """How many values or ranges of each the finest table of the two tells apart."""
    whole: bool = False
    """Whether that is every declared bin of both."""


def kept_pairs(held: Contents) -> list[Pair]:
    layout = held.layout
    finest: dict[tuple[int, int], tuple[int, int]] = {}
    near: list[set[int]] = [set() for _ in layout.axes]
    for table in held.every_table:
        axes = sorted((*table.part.axes, *table.axes), key=lambda axis: (axis.column, -axis.size))
        for a, b in combinations(axes, 2):
            if a.column != b.column and min(a.size, b.size) > 1:
                seen = finest.get((a.column, b.column), (0, 0))
                finest[a.column, b.column] = max(seen, (a.size, b.size), key=lambda n: n[0] * n[1])
                near[a.column].add(b.column)
                near[b.column].add(a.column)
    outcome = {axis.column for axis in layout.outcome}
    found = []
    for a, b in combinations(layout.axes, 2):
        if places := finest.get((a.column, b.column)):
            whole = places[0] >= a.size and places[1] >= b.size
            found.append(Pair(a.name, b.name, "measured", places, whole))
        elif min(a.size, b.size) > 1:
            between = (near[a.column] & near[b.column]) - outcome
            found.append(Pair(a.name, b.name, "follows" if between else "assumed"))
    return found


def kept_sentence(held: Contents) -> str | None:
    statuses = [pair.status for pair in kept_pairs(held)]
    if (measured := statuses.count("measured")) == len(statuses):
        return None
    return (
        f"Of {many(len(statuses), 'pair')} of columns, {measured:,} were measured, "
        f"{statuses.count('follows'):,} follow from other tables and {statuses.count('assumed'):,} "
        "are assumed unrelated. `cortec review` shows which, and `cortec estimate` gives intervals."
    )
