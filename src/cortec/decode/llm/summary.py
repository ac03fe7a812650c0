"""The calls, tokens and money that a run is expected to take, or has taken."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from cortec.decode.llm.journal import Call
from cortec.decode.llm.settings import LanguageModel
from cortec.decode.pool.rejection import Rejection, acceptance
from cortec.progress import log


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


def log_spent(calls: Sequence[Call], settings: LanguageModel, n: int) -> None:
    usage = Usage(
        len(calls),
        sum(call.prompt_tokens for call in calls),
        sum(call.reply_tokens for call in calls),
        any(call.estimated for call in calls),
    )
    for line in usage.lines(settings, n):
        log.info(line)
    rejected = sum((Counter(call.rejected) for call in calls), Counter[Rejection]())
    log.info(acceptance(sum(len(call.rows) for call in calls), rejected))
    if rowless := sum(not call.rows and not call.rejected for call in calls):
        log.info(f"Replies with no row: {rowless:,}")
