"""The guarantee that a release states."""

import math
from fractions import Fraction
from typing import Literal

from cortec.privacy.budget import Budget, exact
from cortec.release.model import Guarantee
from cortec.schema.model import Schema


def discovery_cost(schema: Schema) -> Budget:
    """What finding the schema's bins and categories spent, which every release inherits."""
    origin = schema.origin
    return Budget(exact(origin.epsilon), exact(origin.delta)) if origin else Budget(Fraction(0))


def row_limit(schema: Schema) -> Literal["enforced", "declared, not enforced"]:
    """Enforced only if it was at every look at the private rows, discovery included."""
    origin = schema.origin
    if not schema.privacy.person or (origin and origin.source == "private" and not origin.person):
        return "declared, not enforced"
    return "enforced"


def row_limits_accepted(schema: Schema) -> set[str]:
    """A release from before discovery recorded its limit says "enforced" of its own counts."""
    unrecorded = schema.origin is not None and schema.origin.max_rows_per_person is None
    return {row_limit(schema), *(["enforced"] if unrecorded and schema.privacy.person else [])}


def guarantee_for(schema: Schema, spent: Budget, rho: Fraction | None) -> Guarantee:
    total = spent + discovery_cost(schema)
    return Guarantee(
        epsilon=_at_least(total.epsilon),
        delta=_at_least(total.delta),
        rho=None if rho is None else float(rho),
        row_limit=row_limit(schema),
        schema_source=(
            "written by the curator: taken as public, not covered"
            if schema.origin is None
            else "read off a table declared public: not covered"
            if schema.origin.source == "public"
            else "discovered privately: its cost is in the total"
        ),
    )


def _at_least(amount: Fraction) -> float:
    """A number whose decimal form is not below `amount`."""
    number = float(amount)
    return number if exact(number) >= amount else math.nextafter(number, math.inf)
