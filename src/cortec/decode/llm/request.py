"""Making the next request, in a form that this server has been found to take."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

from cortec.decode.llm.batches import Batch, Batcher
from cortec.decode.llm.prompt import Prompt, Prompter
from cortec.decode.llm.settings import LanguageModel
from cortec.errors import CortecError
from cortec.progress import log

_REPLY_ROOM = 1.25  # over a reply's estimate, since models indent their JSON
_THOUGHT_TOKENS = 8_192  # room for a model that cannot be stopped from thinking
_THOUGHT_OFF = {"chat_template_kwargs": {"enable_thinking": False}, "reasoning_effort": "none"}
# Ollama reads only the first, and OpenAI's reasoning models take only the second.
_LIMITS = ("max_tokens", "max_completion_tokens")
_DROP_ORDER = (*_THOUGHT_OFF, "response_format", *_LIMITS)
_BLAMES_LIMIT = re.compile(r"max_(completion_)?tokens|in the completion|output tokens")


@dataclass(frozen=True)
class Form:
    """What has been learned of the server so far."""

    rows: int
    context: int | None
    refused: frozenset[str] = frozenset()
    thinks: bool = False


@dataclass(frozen=True, eq=False)
class Request:
    number: int
    batch: Batch
    prompt: Prompt
    form: Form
    fields: dict[str, object]


class Requester:
    def __init__(
        self, settings: LanguageModel, prompter: Prompter, batcher: Batcher, context: int | None
    ) -> None:
        self.form = Form(settings.batch_rows, context)
        self._extra = settings.extra_body
        self._prompter = prompter
        self._batcher = batcher
        self._asked: Counter[int] = Counter()

    def draft(self, number: int, cohorts: Iterable[int]) -> Request:
        """The largest batch that fits. Cohorts take turns, so a run cut short holds them all."""
        cohort = min(cohorts, key=lambda c: self._asked[c] / self._batcher.quotas[c])
        size, context = self.form.rows, self.form.context
        while True:
            batch = self._batcher.propose(cohort, size)
            prompt = self._prompter.prompt(number, list(batch.blocks.values()))
            needed = round(prompt.tokens + _REPLY_ROOM * prompt.reply_tokens)
            if context is None or needed <= context:
                return Request(number, batch, prompt, self.form, self._fields(prompt))
            if batch.size == 1:
                raise CortecError(
                    f"Asking for even one row takes about {needed:,} tokens, and the model's "
                    f"context is {context:,}. Start the server with a larger context, and give "
                    "it as --context if the server does not state it."
                )
            size = max(batch.size * context // needed, 1)

    def note_sent(self, request: Request) -> None:
        self._asked[request.batch.cohort] += request.batch.size

    def shrink(self, rows: int, reason: str) -> None:
        if (rows := max(rows, 1)) < self.form.rows:
            self.form = replace(self.form, rows=rows)
            log.info(f"{reason} Asking for {rows} {'row' if rows == 1 else 'rows'} at a time.")

    def allow_for_thought(self) -> None:
        if not self.form.thinks:
            self.form = replace(self.form, thinks=True)
            log.info("A reply held no answer. Asking the model not to think, and leaving it room.")

    def simplify(self, request: Request, complaint: str) -> bool:
        """Give up a field that the server may have refused. False if there is none left."""
        ours = [name for name in _DROP_ORDER if name in request.fields and name not in self._extra]
        named = [name for name in ours if name in complaint]
        if not named and "schema" in complaint.lower() and "response_format" in ours:
            named = ["response_format"]
        for name in named or ours[:1]:
            if name not in self.form.refused:
                self.form = replace(self.form, refused=self.form.refused | {name})
                log.info(f"The server refused a request. Asking without `{name}`.")
        return bool(ours)

    def lift_limit(self, request: Request, complaint: str) -> bool:
        """Give up the limit on a reply if an overflow is blamed on it. False if it is not.

        vLLM refuses a limit that the context has no room for, though the prompt fits. Given none,
        it ends the reply where the context does.
        """
        ours = any(name in request.fields and name not in self._extra for name in _LIMITS)
        if not (ours and _BLAMES_LIMIT.search(complaint)):
            return False
        if not self.form.refused.issuperset(_LIMITS):
            self.form = replace(self.form, refused=self.form.refused.union(_LIMITS))
            log.info("The limit on a reply overflowed the context. Asking without one.")
        return True

    def _fields(self, prompt: Prompt) -> dict[str, object]:
        form = self.form
        # A limit stops a model that runs on, but must not cut one that only indents.
        limit = 3 * prompt.reply_tokens + 256 + _THOUGHT_TOKENS * form.thinks
        if form.context:
            limit = min(limit, form.context - prompt.tokens)
        names = [name for name in _LIMITS if name not in form.refused]
        optional = {
            **dict.fromkeys(names[:1] if self._extra.keys().isdisjoint(_LIMITS) else (), limit),
            "response_format": {
                "type": "json_schema",
                "json_schema": {"name": "rows", "strict": True, "schema": prompt.reply_schema},
            },
            **(_THOUGHT_OFF if form.thinks else {}),
        }
        kept = {name: value for name, value in optional.items() if name not in form.refused}
        merged = {"messages": prompt.messages, **kept, **self._extra}
        return {name: value for name, value in merged.items() if value is not None}
