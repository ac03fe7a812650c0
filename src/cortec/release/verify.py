"""Recomputing a release's guarantee from its noise scales, its amounts and its schema."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

from cortec.limits import MAX_ZCDP_EPSILON, MIN_EPSILON
from cortec.privacy.budget import MAX_DELTA, MIN_DELTA, Budget, compose, exact
from cortec.release.guarantee import (
    converted,
    discovery_cost,
    discovery_rho,
    row_limits_accepted,
    schema_source,
)
from cortec.release.impossible import impossible_counts
from cortec.release.mechanism import EVERYONE, Vector
from cortec.release.missing import misnamed_cohorts, missing_tables
from cortec.release.model import Release, contents, fingerprint
from cortec.schema.amount import ONE

UNPROVABLE = (
    "that no count was changed, unless you compare its SHA-256 with the approved one (--sha256)",
    "that the noise was really drawn at these scales, or that rows added these amounts and vectors",
    "that the list of mechanisms is complete",
    "that no person has more rows than the limit",
    "that the schema was fixed without reading the table, or cost what it states",
)

_ROUNDING = 1e-9  # scales are rounded up, so the true cost may lie this far under the stated one
# Costs are cut to this grid, as the exact sum of thousands of unlike ones has a million digits.
_GRID = 2**256


@dataclass(frozen=True)
class Verification:
    valid: bool
    epsilon: float
    """Recomputed from the scales, for each person, with what discovering the schema spent."""
    delta: float
    problems: tuple[str, ...]
    sha256: str = ""
    """The file's fingerprint, which the review page shows too."""

    def __bool__(self) -> bool:
        """So that `if verify(release):` cannot accept a rejected file."""
        return self.valid


def check_release(release: Release) -> Verification:
    stated, schema = release.guarantee, release.table_schema
    problems = list(_mispriced(release))
    # Loading has already shown from the schema that no two cohorts share a cell.
    cost = compose(
        (
            None if each.covers == EVERYONE else each.covers,
            Fraction(math.floor(each.noise.cost * _GRID), _GRID),
        )
        for each in release.mechanisms
    )
    inherited, shared = discovery_cost(schema), stated.discovery_rho
    if shared and not _is_of_discovery(release):
        problems.append("Its discovery_rho is not what the discovery of its schema spent.")
        shared = None
    delta = inherited.delta if shared else exact(stated.delta) - inherited.delta
    if stated.rho is None:
        own = Budget(cost)
    elif delta >= exact(MIN_DELTA) and 1e-20 < cost < 2 * MAX_ZCDP_EPSILON:
        own = Budget(converted(cost, delta, shared), delta)
    else:
        own = Budget(cost)
        problems.append("It uses zCDP, and its delta or its rho is out of range.")
    # The same noise gives any epsilon at some delta, so a large delta could hide a weak release.
    if max(delta, inherited.delta) > MAX_DELTA * (1 + _ROUNDING):
        problems.append(
            f"It states delta {stated.delta:.6g}, and no spend may have more than {MAX_DELTA:g}. "
            "With so large a delta, its epsilon promises little."
        )
    total = own if shared else own + inherited
    # Rounding the sum of two deltas up can buy a smaller epsilon. Rho still shows what is missing.
    loose = "epsilon" if stated.rho is not None and inherited.delta and not shared else None
    for name, found, claimed in (
        ("epsilon", total.epsilon, exact(stated.epsilon)),
        ("delta", total.delta, exact(stated.delta)),
        ("rho", cost, cost if stated.rho is None else Fraction(stated.rho)),
    ):
        if found > claimed:
            problems.append(
                f"It states {name} {float(claimed):.10g}, but its scales give {float(found):.10g}."
            )
        elif name != loose and not math.isclose(found, claimed, rel_tol=_ROUNDING):
            problems.append(
                f"It states {name} {float(claimed):.10g}, but its mechanisms account for only "
                f"{float(found):.10g}: one is missing from the list, or a figure was edited."
            )
    expected = schema_source(schema)
    if stated.row_limit not in row_limits_accepted(schema) or stated.schema_source != expected:
        problems.append("What it says of the row limit or the schema's source is not the schema's.")
    held = contents(release)
    problems += [
        *misnamed_cohorts(held),
        *missing_tables(release, held),
        *impossible_counts(release),
    ]
    spent = float(total.epsilon), float(total.delta)
    return Verification(not problems, *spent, tuple(problems), fingerprint(release))


def _is_of_discovery(release: Release) -> bool:
    stated, cost = release.guarantee, discovery_cost(release.table_schema)
    usable_delta = exact(MIN_DELTA) <= cost.delta <= exact(MAX_DELTA)
    priced = usable_delta and cost.epsilon >= exact(MIN_EPSILON) / 2
    return bool(priced and stated.rho) and math.isclose(
        stated.discovery_rho or 0, discovery_rho(release.table_schema), rel_tol=1e-12
    )


def _mispriced(release: Release) -> Iterator[str]:
    held, limit = contents(release), release.table_schema.privacy.max_rows_per_person
    concentrated = release.guarantee.rho is not None
    for number, mechanism in enumerate(release.mechanisms, 1):
        noise = mechanism.noise
        stated, unused = (mechanism.epsilon, mechanism.rho)[:: -1 if concentrated else 1]
        amount = held.amount_of(mechanism)
        rows = limit if mechanism.table is None else held.views[mechanism.table].reach
        reach = amount.reach(rows, held.layout_of(mechanism).rows_by_bin)
        reach *= mechanism.clipping.reach if isinstance(mechanism, Vector) else 1
        if noise.sensitivity != reach:
            unit = "units" if amount != ONE or isinstance(mechanism, Vector) else "rows"
            yield f"Mechanism {number} allows for {noise.sensitivity} {unit} a person, not {reach}."
        elif noise.concentrated != concentrated or stated is None or unused is not None:
            yield f"Mechanism {number} mixes pure epsilon with zCDP."
        elif not math.isclose(stated, noise.cost, rel_tol=_ROUNDING):
            yield (
                f"Mechanism {number} states a cost of {stated:.10g}, but its scale of "
                f"{noise.scale:.10g} gives {float(noise.cost):.10g}."
            )
