"""Calling the model until the pool is full, or until more calls would be wasted."""

import threading
from collections import Counter
from collections.abc import Callable
from queue import SimpleQueue

from cortec.decode.llm.batches import Batcher
from cortec.decode.llm.client import Client, OutOfCallsError, RefusedError, Reply, TooLongError
from cortec.decode.llm.journal import Call, Journal
from cortec.decode.llm.prompt import estimate_tokens
from cortec.decode.llm.reply import answer_in
from cortec.decode.llm.request import Request, Requester
from cortec.decode.pool.rejection import Rejection
from cortec.errors import CortecError
from cortec.model.numeric import Codes
from cortec.progress import Advance

PATIENCE = 12
"""A cohort is given up after this many calls in a row add nothing, and the run after twice that."""

_LEAST_CONTEXT = 1_000  # no real context is smaller, so a shorter prompt cannot have been cut

Reader = Callable[[str], tuple[Codes, Counter[Rejection]]]
"""Turns a reply's text into its valid rows, and a count of why the others were rejected."""


class Calls:
    """Other threads only wait for replies. The caller's thread keeps all state, with no lock."""

    def __init__(
        self, client: Client, requester: Requester, batcher: Batcher, journal: Journal, read: Reader
    ) -> None:
        self._client = client
        self._requester = requester
        self._batcher = batcher
        self._journal = journal
        self._read = read
        self._answers: SimpleQueue[tuple[Request, Reply | Exception]] = SimpleQueue()
        self._number = max((call.number for call in journal.calls), default=0)
        self._fruitless: Counter[int] = Counter()
        self._fruitless_in_all = 0
        self._last_fault = ""
        self._capped = False
        self._failure: Exception | None = None

    def run(self, concurrency: int, advance: Advance) -> str | None:
        """Returns why the pool is not full, if it is not."""
        in_flight = 0
        while True:
            while in_flight < concurrency and self._send_next():
                in_flight += 1
            if not in_flight:
                break
            # Even after a failure, wait for the calls in flight, since they have been paid for.
            request, answer = self._answers.get()
            in_flight -= 1
            self._batcher.release(request.batch)
            if isinstance(answer, Reply):
                advance(self._take(request, answer))
            else:
                self._handle(request, answer)
        if not self._batcher.owing():
            return None
        if self._failure:
            raise self._failure
        if self._capped:
            return f"The cap of {self._client.cap:,} calls was reached (see --max-calls)."
        return f"The model gave nothing usable in {PATIENCE} calls in a row. {self._last_fault}"

    def _send_next(self) -> bool:
        cohorts = [cohort for cohort in self._batcher.owing() if self._fruitless[cohort] < PATIENCE]
        if not cohorts or self._failure or self._capped or self._fruitless_in_all >= 2 * PATIENCE:
            return False
        try:
            request = self._requester.draft(self._number + 1, self._batcher.next_of(cohorts))
        except CortecError as error:
            self._failure = error
            return False
        self._number += 1
        self._batcher.reserve(request.batch)
        # The thread is a daemon, so that Ctrl-C does not wait for a reply that may take minutes.
        threading.Thread(target=self._wait_for, args=(request,), daemon=True).start()
        return True

    def _wait_for(self, request: Request) -> None:
        try:
            self._answers.put((request, self._client.complete(request.fields)))
        except Exception as error:
            self._answers.put((request, error))

    def _take(self, request: Request, reply: Reply) -> int:
        valid, rejected = self._read(reply.text)
        written = valid.shape[1] + rejected.total() - rejected[Rejection.CUT]
        admitted, unneeded = self._batcher.admit(valid)
        rows = admitted.T.tolist()
        rejected += unneeded
        self._journal.record(
            Call(
                number=request.number,
                rows=rows,
                rejected=rejected,
                prompt_tokens=reply.prompt_tokens or request.prompt.tokens,
                reply_tokens=reply.reply_tokens or estimate_tokens(reply.text),
                estimated=not reply.prompt_tokens or reply.reply_tokens is None,
            )
        )
        self._learn_from(request, reply, written)
        if rows:
            self._fruitless[request.batch.cohort] = self._fruitless_in_all = 0
        else:
            self._fruitless[request.batch.cohort] += 1
            self._fruitless_in_all += 1
            self._last_fault = self._describe(reply, rejected)
        return len(rows)

    def _learn_from(self, request: Request, reply: Reply, written: int) -> None:
        """Change later requests if this reply was all thought, or it or its prompt was cut."""
        asked = request.batch.size
        if not (answer_in(reply.text) or reply.refusal or request.thinks):
            self._requester.allow_for_thought()
        elif reply.ending == "length" and written < asked and 2 * asked > request.most_rows:
            self._requester.shrink(max(written, asked // 2), "A reply was cut short.")
        # Ollama drops the start of a long prompt, and only its count of tokens shows it.
        if _LEAST_CONTEXT <= (reply.prompt_tokens or 0) < request.prompt.tokens / 2:
            self._requester.shrink(asked // 2, "The server read only part of a prompt.")

    def _describe(self, reply: Reply, rejected: Counter[Rejection]) -> str:
        if rejected:
            return f"The rows of its last reply were {rejected.most_common(1)[0][0]}."
        if reply.refusal:
            return f"It declined to answer: {self._client.excerpt(reply.refusal)}."
        if not answer_in(reply.text):
            return "Its last reply was empty, as when a model spends it all on thought."
        return f"Its last reply held no row: {self._client.excerpt(reply.text)}."

    def _handle(self, request: Request, error: Exception) -> None:
        if isinstance(error, OutOfCallsError):
            self._capped = True
        elif isinstance(error, TooLongError):
            if self._requester.lift_limit(request, str(error)):
                return
            if request.batch.size > 1:
                self._requester.shrink(request.batch.size // 2, "A prompt overflowed the context.")
            else:
                self._fail(
                    f"{error} Even one row overflows. Give the model a larger context, or lower "
                    "any limit on tokens in --extra-body."
                )
        elif isinstance(error, RefusedError):
            if not self._requester.simplify(request, str(error)):
                self._fail(f"{error} Check --model and --extra-body.")
        else:
            self._failure = self._failure or error

    def _fail(self, message: str) -> None:
        self._failure = self._failure or CortecError(message)
