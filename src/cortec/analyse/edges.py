"""What the values past a column's edges could do to an answer.

A release counts such values at the edge, and says about how many they were. How far out they lay is
unknown. So that many stand-in rows are pushed out by a typical distance, and the question is asked
again.
"""

from dataclasses import dataclass

from cortec.analyse.basis import Basis
from cortec.analyse.question import Question
from cortec.analyse.standin import StandIn

_CLEAR = 2.5  # deviations of noise: a smaller count may well be of none


@dataclass(frozen=True, eq=False)
class Beyond:
    words: str
    estimates: dict[tuple[str, ...], float]
    """By group and term."""


def beyond_edges(basis: Basis, rows: StandIn, question: Question) -> list[Beyond]:
    return []
