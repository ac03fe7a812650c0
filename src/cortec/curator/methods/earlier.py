"""What `--extend` takes over from the earlier release. All of it is already public."""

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
    """The earlier measurements of one table. For a first release they are empty."""

    tables: Sequence[NoisyTable] = ()
    vectors: Sequence[Vector] = ()
    cohorts: Sequence[Part] = (ALL_ROWS,)

    @classmethod
    def of(cls, old: Release | None, name: str | None, grid: Layout) -> Self:
        if old is None:
            return cls()
        released = contents(old)
        for stored, column in zip(released.grids[name].columns, grid.columns, strict=True):
            if not set(starts(stored)) <= set(starts(column)):
                raise CortecError(
                    "The release to extend cuts its numbers where this version of cortec does "
                    "not, so it cannot be extended. No budget was spent."
                )
        # A score refers to its analysis by position, so it is usable only if that is unchanged.
        named = set(enumerate(analysis.text for analysis in grid.analyses))
        vectors = [
            vector
            for vector in released.measured(name).vectors
            if not isinstance(score := vector.function, Score)
            or (score.analysis, score.formula) in named
        ]
        cohorts = released.cohorts if name is None else (ALL_ROWS,)
        return cls(released.over(name, grid), vectors, cohorts)

    def scopes(self, grid: Layout) -> list[Axes]:
        """The earlier marginals that the junction tree must still hold."""
        tables = Measured.of(grid, self.tables).on(grid.for_links()).counts() if self.tables else []
        return [table.axes for table in tables if not table.crossing]


def part_added(old: Release | None, added: Fraction) -> float:
    """The fraction of the total budget that a step of `added` epsilon, or rho, makes up."""
    spent = 0.0 if old is None else old.guarantee.rho or float(own_cost(old).epsilon)
    return float(added) / (float(added) + spent)


def whole_schema(old: Release | None, schema: Schema) -> Schema:
    """The extended release's schema: `schema`, with the earlier workload listed before its own."""
    if old is None:
        return schema
    keys, before = keys_of(schema), keys_of(old.table_schema)
    pairs = [(keys, before), *((keys["tables"][n], before["tables"][n]) for n in schema.tables)]
    for new_keys, old_keys in pairs:
        new_keys["workload"] = _joined(old_keys.get("workload", {}), new_keys.get("workload", {}))
    return Schema.from_dict(keys)


def _joined(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    joined = old | new | ({"cohorts": old["cohorts"]} if old.get("cohorts") else {})
    for key in {"levels", "links", "tables", "analyses"} & old.keys() & new.keys():
        joined[key] = [*old[key], *(entry for entry in new[key] if entry not in old[key])]
    return joined


def renumbered(mechanism: Mechanism, schema: Schema, whole: Schema) -> Mechanism:
    """Point a score at its analysis's position in the `whole` schema, which may have moved."""
    score = mechanism.function if isinstance(mechanism, Vector) else None
    if whole is schema or not isinstance(score, Score):
        return mechanism
    place = whole.workload.analyses.index(schema.workload.analyses[score.analysis])
    return mechanism.model_copy(update={"function": score.model_copy(update={"analysis": place})})
