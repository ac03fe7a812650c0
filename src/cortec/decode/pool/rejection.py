"""Why a row did not join the pool."""

from collections.abc import Mapping
from enum import StrEnum


class Rejection(StrEnum):
    CUT = "cut short"
    MALFORMED = "malformed"
    OUTSIDE = "outside the domain"
    FORBIDDEN = "forbidden"
    UNWANTED = "outside --where"
    REPEATED = "repeated"
    SURPLUS = "not owed"


def acceptance(accepted: int, rejected: Mapping[Rejection, int]) -> str:
    causes = ", ".join(f"{rejected[cause]:,} {cause}" for cause in Rejection if rejected.get(cause))
    return f"Rows: {accepted:,} accepted, {sum(rejected.values()):,} rejected" + (
        f" ({causes})" if causes else ""
    )
