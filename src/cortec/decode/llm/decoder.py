"""The language-model decoder: it fills a pool and selects rows from it, or previews that run."""

import hashlib
import json
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import platformdirs

from cortec.decode.draw import Draw
from cortec.decode.llm.batches import Batcher
from cortec.decode.llm.journal import Journal, damaged, open_journal
from cortec.decode.llm.prompt import Prompter, joint_tables
from cortec.decode.llm.reply import Row, rows_in
from cortec.decode.llm.request import Requester
from cortec.decode.llm.settings import LanguageModel
from cortec.decode.llm.summary import Usage, log_spent
from cortec.decode.llm.vocabulary import neutral, plain
from cortec.decode.pool.rejection import Rejection
from cortec.decode.pool.selection import Selector, check_pool_size
from cortec.errors import CortecError
from cortec.files import PathLike
from cortec.model.numeric import Codes
from cortec.progress import log, step
from cortec.release.model import as_json, contents

# An estimate of the cost drafts a prompt for this many cohorts at most. There may be hundreds.
_COHORTS_MEASURED = 20


class Decoder:
    def __init__(self, draw: Draw, settings: LanguageModel, seed: int | None) -> None:
        self._draw, self._settings = draw, settings
        self._size = math.ceil(draw.n * (settings.pool_factor if draw.selecting else 1))
        check_pool_size(self._size)
        held = contents(draw.release)
        words = (neutral if settings.anonymise else plain)(draw.release.table_schema)
        self._prompter = Prompter(words, joint_tables(held), held.layout.rules)
        # The template is always seeded, so that dry runs and resumed runs ask for the same counts.
        template = draw.model.sample(self._size, np.random.default_rng(seed or 0))
        tables = [*((axis,) for axis in held.layout.axes), *self._prompter.joint]
        self._selector = Selector(draw)
        self._batcher = Batcher(template, self._selector.strata, tables)
        # The template's hash changes with the size of the pool and with the group that is drawn.
        self._asked = f"{draw.n} {seed} {hashlib.sha256(template.tobytes()).hexdigest()}"

    def preview(self) -> str:
        """The first prompt, and what the run takes if no row is rejected. Calls no server."""
        requester = Requester(self._settings, self._prompter, self._batcher, self._settings.context)
        estimate = self._estimate(requester).lines(self._settings, self._draw.n)
        first = requester.draft(1, self._batcher.next_of(self._batcher.owing()))
        said = [f"--- {turn['role']} ---\n{turn['content']}" for turn in first.prompt.messages]
        return "\n".join([*said, "--- estimate ---", f"Pool: {self._size:,} rows", *estimate])

    @contextmanager
    def rows(self, output: PathLike | None, rng: np.random.Generator) -> Iterator[Codes]:
        """The chosen rows. The journal stays until the block, which saves them, has ended."""
        if not find_spec("openai"):
            raise CortecError("--decoder llm needs the `llm` extra. Run: pip install openai")
        run = self._fingerprint()
        path = self._journal_path(output, run)
        with open_journal(path, run) as journal:
            try:
                pool, own = self._pool(journal, rng)
                yield self._selector.choose(pool, own, rng)
            except (CortecError, KeyboardInterrupt):
                if any(call.rows for call in journal.calls):
                    log.info(f"Finished calls are kept in {path}. The same command carries on.")
                raise
        if self._settings.journal is None:
            path.unlink(missing_ok=True)

    def _pool(self, journal: Journal, rng: np.random.Generator) -> tuple[Codes, int]:
        """A pool that covers the draw, and how many of its rows the model wrote."""
        self._replay(journal)
        try:
            why = self._ask(journal) if self._batcher.owing() else None
        finally:
            if journal.calls:
                log_spent(journal.calls, self._settings, self._draw.n)
        pool = self._batcher.pool()
        if why is None:
            return pool, pool.shape[1]
        mend = "Run again for more calls, try another model"
        covering = self._selector.covering(pool, rng, why=why, mend=mend)
        log.warning(f"{why} The model wrote {pool.shape[1]:,} of a pool of {self._size:,} rows.")
        return covering, pool.shape[1]

    def _ask(self, journal: Journal) -> str | None:
        """Call the model until the pool is full. Returns why it is not full, if it is not."""
        from cortec.decode.llm.calls import Calls
        from cortec.decode.llm.client import Client

        settings = self._settings
        with closing(Client(settings)) as client:
            context = settings.context or client.stated_context()
            requester = Requester(settings, self._prompter, self._batcher, context)
            planned = self._estimate(requester).calls
            client.cap = settings.max_calls or 4 * planned + 20
            log.info(f"About {planned:,} calls are planned, and at most {client.cap:,} allowed.")
            calls = Calls(client, requester, self._batcher, journal, self._read)
            with step("Asking the model for rows", sum(self._batcher.owing().values())) as advance:
                return calls.run(settings.concurrency, advance)

    def _estimate(self, requester: Requester) -> Usage:
        """Scale up each cohort's next request. Small cohorts use the figures of a larger one."""
        owing = self._batcher.owing()
        calls = prompt_tokens = reply_tokens = 0
        for place, cohort in enumerate(sorted(owing, key=owing.__getitem__, reverse=True)):
            if place < _COHORTS_MEASURED:
                sample = requester.draft(1, cohort)
            count = math.ceil(owing[cohort] / sample.batch.size)
            calls += count
            prompt_tokens += count * sample.prompt.tokens
            reply_tokens += owing[cohort] * sample.prompt.reply_tokens // sample.batch.size
        return Usage(calls, prompt_tokens, reply_tokens, estimated=True)

    def _read(self, text: str) -> tuple[Codes, Counter[Rejection]]:
        found = list(rows_in(text, self._prompter.vocabulary))
        rows, rejected = self._selector.acceptable(
            self._as_codes([row for row in found if isinstance(row, tuple)])
        )
        rejected.update(cause for cause in found if isinstance(cause, Rejection))
        return rows, rejected

    def _replay(self, journal: Journal) -> None:
        sizes = [term.column.size for term in self._prompter.vocabulary.terms]
        for call in journal.calls:
            if any(len(row) != len(sizes) or any(map(int.__ge__, row, sizes)) for row in call.rows):
                raise damaged(journal.path)
            self._batcher.admit(self._as_codes(call.rows))
        if journal.calls:
            log.info(f"Carrying on from {len(journal.calls):,} calls in {journal.path}.")

    def _as_codes(self, rows: Sequence[Row]) -> Codes:
        return np.array(rows, np.uint16).reshape(-1, len(self._prompter.vocabulary.terms)).T

    def _fingerprint(self) -> str:
        """A hash of what is asked of which model, by which a journal is matched to its run.

        The server's address is left out, so that a run can carry on after the server has moved.
        """
        settings = self._settings
        # Journals hold replies that were paid for, so a newer file format must give the same hash.
        release = self._draw.release.model_copy(update={"format_version": 1})
        asked = [as_json(release), self._asked]
        of_whom = [settings.model, settings.anonymise, {**settings.extra_body}]
        return hashlib.sha256(json.dumps(asked + of_whom, sort_keys=True).encode()).hexdigest()

    def _journal_path(self, output: PathLike | None, run: str) -> Path:
        if (named := self._settings.journal) is None:
            if output is None:
                return platformdirs.user_cache_path("cortec") / f"{run[:16]}.journal"
            return Path(f"{Path(output)}.journal")
        if output is not None and Path(named).resolve() == Path(output).resolve():
            raise CortecError(f"{named} is also the output. Choose another name for the journal.")
        return Path(named)
