"""The guarantee that a release states."""

import math
from fractions import Fraction
from typing import Literal

from cortec.privacy.budget import Budget, exact
from cortec.release.model import Guarantee, Release, SchemaSource
from cortec.schema.keys import key_words
from cortec.schema.model import Schema

_LARGEST_RHO = 10_000  # four times as much is still within what OpenDP can convert
_SOURCES: dict[str | None, SchemaSource] = {
    None: "written by the curator: taken as public, not covered",
    "public": "read off a table declared public: not covered",
    "private": "discovered privately: its cost is in the total",
    "labels": "read off the labels of a file that has rows: not covered",
}


def discovery_cost(schema: Schema) -> Budget:
    """What finding the schema's bins and categories spent, which every release inherits."""
    origin = schema.origin
    return Budget(exact(origin.epsilon), exact(origin.delta)) if origin else Budget(Fraction(0))


def discovery_rho(schema: Schema) -> Fraction:
    from cortec.privacy.threshold import rho_beside_thresholds

    return rho_beside_thresholds(discovery_cost(schema))


def rho_left(schema: Schema, whole: Budget) -> Fraction:
    """The rho left for a release, if the `whole` budget also covers its schema's discovery."""
    from cortec.privacy.threshold import rho_beside_thresholds

    if whole.delta != discovery_cost(schema).delta:
        raise RuntimeError("a joint budget has the delta of its discovery")
    return Fraction(math.nextafter(float(rho_beside_thresholds(whole) - discovery_rho(schema)), 0))


def own_cost(release: Release) -> Budget:
    """The release's cost without its discovery. If one budget covered both, they share its
    delta."""
    stated, inherited = release.guarantee, discovery_cost(release.table_schema)
    delta = exact(stated.delta) - (0 if stated.discovery_rho else inherited.delta)
    return Budget(exact(stated.epsilon) - inherited.epsilon, delta * (stated.rho is not None))


def converted(rho: Fraction, delta: Fraction, discovery: float | None) -> Fraction:
    """The epsilon that `rho` gives. With a `discovery`, its rho is added, and its thresholds take
    half of the delta."""
    from cortec.privacy.mechanisms import epsilon_of

    return epsilon_of(rho + Fraction(discovery), delta / 2) if discovery else epsilon_of(rho, delta)


def unit(schema: Schema) -> str:
    """Whom epsilon is for. No schema says whether its key is a person's or a household's."""
    key = schema.privacy.person
    return "person" if key is None else f"value of {key_words(key)}"


def member_epsilon(guarantee: Guarantee, schema: Schema) -> float | None:
    """What one of several people under one key can lose, at the same delta. None if unknown.

    Taking one member out changes the key's rows, which is to remove the key and add it again. Two
    steps cost twice a pure epsilon, and four times a rho.
    """
    if not guarantee.delta:
        return 2 * guarantee.epsilon
    if guarantee.rho is None or discovery_cost(schema).delta or guarantee.rho > _LARGEST_RHO:
        return None
    from cortec.privacy.mechanisms import epsilon_of

    return float(epsilon_of(4 * Fraction(guarantee.rho), exact(guarantee.delta)))


def row_limit(schema: Schema) -> Literal["enforced", "declared, not enforced"]:
    """Enforced only if it was at every look at the private rows, discovery included."""
    origin = schema.origin
    if not schema.privacy.person or (origin and origin.source == "private" and not origin.person):
        return "declared, not enforced"
    return "enforced"


def row_limits_accepted(schema: Schema) -> set[str]:
    """What `verify` accepts. If discovery recorded no limit, a release may say "enforced" too."""
    unrecorded = schema.origin is not None and schema.origin.max_rows_per_person is None
    return {row_limit(schema), *(["enforced"] if unrecorded and schema.privacy.person else [])}


def schema_source(schema: Schema) -> SchemaSource:
    return _SOURCES[schema.origin.source if schema.origin else None]


def guarantee_for(
    schema: Schema,
    spent: Budget,
    rho: Fraction | None,
    old: Release | None = None,
    *,
    joint: bool = False,
) -> Guarantee:
    """The guarantee of mechanisms that `spent` so much, together with those of an `old` release.

    If `joint`, what was spent covers the schema's discovery too.
    """
    earlier = old.guarantee.discovery_rho if old else None
    shared = float(discovery_rho(schema)) if joint else earlier
    if old is not None and rho is None:
        spent += own_cost(old)
    elif old is not None and rho is not None:
        # Both are rounded up, so that `verify` never finds more than is stated.
        rho = Fraction(math.nextafter(float(rho + Fraction(old.guarantee.rho or 0)), math.inf))
        delta = discovery_cost(schema).delta if shared else spent.delta
        spent = Budget(converted(rho, delta, shared) * (1 + Fraction(1, 10**12)), delta)
    total = spent if shared else spent + discovery_cost(schema)
    return Guarantee(
        epsilon=_at_least(total.epsilon),
        delta=_at_least(total.delta),
        rho=None if rho is None else float(rho),
        discovery_rho=shared,
        row_limit=row_limit(schema),
        schema_source=schema_source(schema),
    )


def _at_least(amount: Fraction) -> float:
    """A number whose decimal form is not below `amount`."""
    number = float(amount)
    return number if exact(number) >= amount else math.nextafter(number, math.inf)
