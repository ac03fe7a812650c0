"""What a run will take, and what it took."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from cortec.decode.llm.journal import Call
from cortec.decode.llm.settings import LanguageModel
from cortec.decode.pool.rejection import Rejection, acceptance


@dataclass(frozen=True)
class Usage:
    calls: int
    prompt_tokens: int
    reply_tokens: int
    estimated: bool

    def lines(self, settings: LanguageModel, n: int) -> list[str]:
        about = "about " * self.estimated
        lines = [
            f"Calls: {self.calls:,}",
            f"Tokens: {about}{self.prompt_tokens:,} in, {about}{self.reply_tokens:,} out",
        ]
        if settings.input_price is not None and settings.output_price is not None:
            cost = (
                self.prompt_tokens * settings.input_price
                + self.reply_tokens * settings.output_price
            ) / 1e6
            lines.append(f"Cost: {about}{cost:,.4f}, or {1000 * cost / n:,.4f} per 1,000 rows")
        return lines


def spent(calls: Sequence[Call], settings: LanguageModel, n: int) -> list[str]:
    usage = Usage(
        len(calls),
        sum(call.prompt_tokens for call in calls),
        sum(call.reply_tokens for call in calls),
        any(call.estimated for call in calls),
    )
    rejected: Counter[Rejection] = Counter()
    for call in calls:
        rejected.update(call.rejected)
    lines = [*usage.lines(settings, n), acceptance(sum(len(c.rows) for c in calls), rejected)]
    if rowless := sum(not call.rows and not call.rejected for call in calls):
        lines.append(f"Replies with no row: {rowless:,}")
    return lines
