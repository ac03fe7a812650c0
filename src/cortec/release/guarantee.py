"""The guarantee that a release states."""

import math
from fractions import Fraction

from cortec.privacy.budget import Budget, exact
from cortec.release.model import Guarantee
from cortec.schema.model import Schema


def discovery_cost(schema: Schema) -> Budget:
    """What finding the schema's bins and categories spent, which every release inherits."""
    origin = schema.origin
    return Budget(exact(origin.epsilon), exact(origin.delta)) if origin else Budget(Fraction(0))


def guarantee_for(schema: Schema, spent: Budget, rho: Fraction | None) -> Guarantee:
    total = spent + discovery_cost(schema)
    return Guarantee(
        epsilon=_at_least(total.epsilon),
        delta=_at_least(total.delta),
        rho=None if rho is None else float(rho),
        row_limit="enforced" if schema.privacy.person else "declared, not enforced",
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
