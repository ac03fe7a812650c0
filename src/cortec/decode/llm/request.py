"""Building each request, and adapting later ones to what the server refuses or cuts short."""

import re
from dataclasses import dataclass

from cortec.decode.llm.batches import Batch, Batcher
from cortec.decode.llm.prompt import Prompt, Prompter
from cortec.decode.llm.settings import LanguageModel
from cortec.errors import CortecError
from cortec.progress import log

_REPLY_ROOM = 1.25  # replies run this much longer than estimated, since models indent their JSON
_THOUGHT_TOKENS = 8_192  # room for a model that cannot be stopped from thinking
_THOUGHT_OFF = {"chat_template_kwargs": {"enable_thinking": False}, "reasoning_effort": "none"}
# Ollama reads only the first, and OpenAI's reasoning models take only the second.
_LIMITS = ("max_tokens", "max_completion_tokens")
_DROP_ORDER = (*_THOUGHT_OFF, "response_format", *_LIMITS)
_BLAMES_LIMIT = re.compile(r"max_(completion_)?tokens|in the completion|output tokens")


@dataclass(frozen=True, eq=False)
class Request:
    number: int
    batch: Batch
    prompt: Prompt
    fields: dict[str, object]
    most_rows: int
    """The limit on a batch when this request was made. Later requests may have a lower one."""
    thinks: bool
    """Whether this request already left the model room to think."""


class Requester:
    def __init__(
        self, settings: LanguageModel, prompter: Prompter, batcher: Batcher, context: int | None
    ) -> None:
        self._most_rows, self._context = settings.batch_rows, context
        self._refused: set[str] = set()
        self._thinks = False
        self._extra = settings.extra_body
        self._prompter = prompter
        self._batcher = batcher

    def draft(self, number: int, cohort: int) -> Request:
        """A request for the cohort's largest batch that fits the model's context."""
        size, context = self._most_rows, self._context
        while True:
            batch = self._batcher.propose(cohort, size)
            prompt = self._prompter.prompt(number, list(batch.blocks.values()))
            needed = round(prompt.tokens + _REPLY_ROOM * prompt.reply_tokens)
            if context is None or needed <= context:
                fields = self._fields(prompt)
                return Request(number, batch, prompt, fields, self._most_rows, self._thinks)
            if batch.size == 1:
                raise CortecError(
                    f"Asking for even one row takes about {needed:,} tokens, and the model's "
                    f"context is {context:,}. Start the server with a larger context, and give "
                    "it as --context if the server does not state it."
                )
            size = max(batch.size * context // needed, 1)

    def shrink(self, rows: int, reason: str) -> None:
        if (rows := max(rows, 1)) < self._most_rows:
            self._most_rows = rows
            log.info(f"{reason} Asking for {rows} {'row' if rows == 1 else 'rows'} at a time.")

    def allow_for_thought(self) -> None:
        if not self._thinks:
            self._thinks = True
            log.info("A reply held no answer. Asking the model not to think, and leaving it room.")

    def simplify(self, request: Request, complaint: str) -> bool:
        """Give up a field that the server may have refused. False if there is none left."""
        ours = [name for name in _DROP_ORDER if name in request.fields and name not in self._extra]
        named = [name for name in ours if name in complaint]
        if not named and "schema" in complaint.lower() and "response_format" in ours:
            named = ["response_format"]
        for name in named or ours[:1]:
            if name not in self._refused:
                self._refused.add(name)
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
        if not self._refused.issuperset(_LIMITS):
            self._refused.update(_LIMITS)
            log.info("The limit on a reply overflowed the context. Asking without one.")
        return True

    def _fields(self, prompt: Prompt) -> dict[str, object]:
        # The limit stops a model that never ends, and is loose enough for one that indents widely.
        limit = 3 * prompt.reply_tokens + 256 + _THOUGHT_TOKENS * self._thinks
        if self._context:
            limit = min(limit, self._context - prompt.tokens)
        names = [name for name in _LIMITS if name not in self._refused]
        optional = {
            **dict.fromkeys(names[:1] if self._extra.keys().isdisjoint(_LIMITS) else (), limit),
            "response_format": {
                "type": "json_schema",
                "json_schema": {"name": "rows", "strict": True, "schema": prompt.reply_schema},
            },
            **(_THOUGHT_OFF if self._thinks else {}),
        }
        kept = {name: value for name, value in optional.items() if name not in self._refused}
        merged = {"messages": prompt.messages, **kept, **self._extra}
        return {name: value for name, value in merged.items() if value is not None}
