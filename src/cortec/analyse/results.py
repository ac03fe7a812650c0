"""The answers to one question, with what is needed to show them."""

from dataclasses import dataclass

from cortec.analyse.answers import Answer
from cortec.analyse.question import Question
from cortec.schema.resolve import Layout


@dataclass(frozen=True, eq=False)
class Result:
    question: Question
    layout: Layout
    answers: list[Answer]
    level: float
    ratios: bool
    """Whether the answers are odds, rate or hazard ratios, for which 1 means no effect."""
