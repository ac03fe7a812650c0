"""An earlier release, as the rounds that extend it see it. All of it is released already."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Self

from cortec.errors import CortecError
from cortec.release.guarantee import own_cost
from cortec.release.measurement import Measured
from cortec.release.mechanism import Mechanism, Vector
from cortec.release.model import Release, contents
from cortec.release.noisy import ALL_ROWS, NoisyTable, Part
from cortec.release.vectors.score import Score
from cortec.schema.axis import Axes
from cortec.schema.grid import starts
from cortec.schema.model import Schema, keys_of
from cortec.schema.resolve import Layout


@dataclass(frozen=True, eq=False)
class Earlier:
    """What was measured of one view. A first release has nothing."""

    tables: Sequence[NoisyTable] = ()
    vectors: Sequence[Vector] = ()
    cohorts: Sequence[Part] = (ALL_ROWS,)

    @classmethod
    def of(cls, old: Release | None, name: str | None, grid: Layout) -> Self:
        if old is None:
            return cls()
        held = contents(old)
        for stored, column in zip(held.grids[name].columns, grid.columns, strict=True):
            if not set(starts(stored)) <= set(starts(column)):
                raise CortecError(
                    "The release to extend cuts its numbers where this version of cortec does "
                    "not, so it cannot be extended. No budget was spent."
                )
        # A score can be read only where the workload still names its analysis in the same place.
        named = set(enumerate(analysis.text for analysis in grid.analyses))
        vectors = [
            one
            for one in held.measured(name).vectors
            if not isinstance(own := one.function, Score) or (own.analysis, own.formula) in named
        ]
        return cls(held.over(name, grid), vectors, held.cohorts if name is None else (ALL_ROWS,))

    def scopes(self, grid: Layout) -> list[Axes]:
        """The tables that the junction tree must go on holding."""
        tables = Measured.of(grid, self.tables).on(grid.for_links()).counts() if self.tables else []
        return [table.axes for table in tables if not table.crossing]


def part_added(old: Release | None, added: Fraction) -> float:
    """The part of the whole that a step of so much epsilon, or rho, would be."""
    spent = 0.0 if old is None else old.guarantee.rho or float(own_cost(old).epsilon)
    return float(added) / (float(added) + spent)


def whole_schema(old: Release | None, schema: Schema) -> Schema:
    """`schema`, with all that the earlier workload named standing first in its own."""
    if old is None:
        return schema
    keys, before = keys_of(schema), keys_of(old.table_schema)
    pairs = [(keys, before), *((keys["tables"][n], before["tables"][n]) for n in schema.tables)]
    for now, was in pairs:
        now["workload"] = _joined(was.get("workload", {}), now.get("workload", {}))
    return Schema.from_dict(keys)


def _joined(was: dict[str, Any], now: dict[str, Any]) -> dict[str, Any]:
    found = was | now | ({"cohorts": was["cohorts"]} if was.get("cohorts") else {})
    for key in {"levels", "links", "tables", "analyses"} & was.keys() & now.keys():
        found[key] = [*was[key], *(entry for entry in now[key] if entry not in was[key])]
    return found


def renumbered(one: Mechanism, schema: Schema, whole: Schema) -> Mechanism:
    """A score names its analysis by its place, which in the `whole` schema may be another."""
    if whole is schema or not (isinstance(one, Vector) and isinstance(one.function, Score)):
        return one
    place = whole.workload.analyses.index(schema.workload.analyses[one.function.analysis])
    return one.model_copy(update={"function": one.function.model_copy(update={"analysis": place})})
