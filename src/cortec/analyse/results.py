"""The answers to one question, with what is needed to show them."""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress

from cortec.analyse.answers import Answer
from cortec.analyse.question import Question
from cortec.pages.render import interval_cells, interval_header
from cortec.schema.resolve import Layout


@dataclass(frozen=True, eq=False)
class Result:
    question: Question
    layout: Layout
    answers: list[Answer]
    level: float
    ratios: bool
    """Whether the answers are odds, rate or hazard ratios, for which 1 means no effect."""

    @property
    def title(self) -> str:
        """The question, with the rows that it is about."""
        among = (
            f"{axis.name} is {' or '.join(compress(axis.labels, places))}"
            for axis, places in self.question.where
        )
        return ", where ".join(filter(None, (self.answers[0].question, " and ".join(among))))

    @property
    def in_per_cent(self) -> bool:
        return self.question.kind in ("share", "survival")

    @cached_property
    def notes(self) -> list[str]:
        return list(dict.fromkeys(one.note for one in self.answers if one.note))

    @property
    def header(self) -> list[str]:
        time = self.question.names[0] if self.question.kind == "survival" else ""
        return [*(axis.name for axis in self.question.by), time, *interval_header(self.level), ""]

    def group(self, one: Answer) -> list[str]:
        return [self.layout.worded(name, label) for name, label in one.by.items()]

    def line(self, one: Answer) -> list[str]:
        """An answer as text, under `header`. The terminal and the page both show it."""
        binned = self.question.kind in ("share", "total")
        term = self.layout.worded(self.question.names[0], one.term) if binned else one.term
        note = f"[{self.notes.index(one.note) + 1}]" if one.note else ""
        if one.estimate is None or one.low is None or one.high is None:
            return [*self.group(one), term, "withheld", "", "", f"not measured {note}"]
        figures = one.estimate, one.standard_error or 0.0, one.low, one.high
        cells = interval_cells(
            *figures, "ratio" if self.ratios else "share" if self.in_per_cent else "number"
        )
        return [*self.group(one), term, *cells, note and f"not measured {note}"]
