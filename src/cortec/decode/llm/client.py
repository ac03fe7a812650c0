"""The connection to an OpenAI-compatible server. No other module sees the key.

The `openai` client retries 408, 409, 429 and 5xx, timeouts and dropped connections, and obeys a
Retry-After of up to two minutes. Left alone, it would also follow redirects and send whatever
OPENAI_API_KEY, OPENAI_ORG_ID or OPENAI_CUSTOM_HEADERS hold to any server. Here it does neither.
"""

import json
import os
import re
import threading
from collections.abc import Mapping
from typing import Annotated
from urllib.parse import urlsplit

import httpx2
import openai
from pydantic import AliasPath, BaseModel, Field, ValidationError

from cortec.decode.llm.settings import KEY_VARIABLE, LanguageModel
from cortec.errors import CortecError, quoted
from cortec.progress import log

RETRIES = 4  # with the client's growing delays, four retries outlast a fault of a few seconds
OLLAMA_CONTEXT = 4_096  # Ollama's default on a small GPU

_HEADERS = {"accept", "accept-encoding", "content-length", "content-type", "user-agent"}
_LOOPBACK = re.compile(r"localhost|127(\.[0-9]+){3}|::1")
_OVERFLOW = re.compile(
    r"context[ _](size|length|window)|max_model_len|model length|too long|input token count", re.I
)
_DELAY_IN_BODY = re.compile(r'"retryDelay":\s*"([0-9.]+)s"')


class OutOfCallsError(Exception):
    """The cap on calls left no room for this request."""


class RefusedError(Exception):
    """The server did not take the request as it stood, and might take a plainer one."""


class TooLongError(RefusedError):
    """The request does not fit the model's context."""


_Count = Annotated[int, Field(ge=0, le=10**9)] | None


class _Part(BaseModel):
    type: str = "text"
    text: str = ""


class _Message(BaseModel):
    content: str | list[_Part] | None = None
    refusal: str | None = None


class Reply(BaseModel):
    """The parts of a chat completion that are used. A server may send null for almost any."""

    choices: list[dict[str, object]]
    message: _Message | None = Field(None, validation_alias=AliasPath("choices", 0, "message"))
    ending: str | None = Field(None, validation_alias=AliasPath("choices", 0, "finish_reason"))
    prompt_tokens: _Count = Field(None, validation_alias=AliasPath("usage", "prompt_tokens"))
    written: _Count = Field(None, validation_alias=AliasPath("usage", "completion_tokens"))
    total: _Count = Field(None, validation_alias=AliasPath("usage", "total_tokens"))

    @property
    def text(self) -> str:
        content = (self.message and self.message.content) or ""
        if isinstance(content, str):
            return content
        return "".join(part.text for part in content if part.type == "text")

    @property
    def refusal(self) -> str:
        return (self.message and self.message.refusal) or ""

    @property
    def reply_tokens(self) -> int | None:
        if self.total and self.prompt_tokens:
            # Some servers count reasoning only in the total, and it is billed as output.
            return max(self.written or 0, self.total - self.prompt_tokens)
        return self.written


class _Listed(BaseModel):
    id: str
    owned_by: str | None = None
    max_model_len: _Count = None
    n_ctx: _Count = Field(None, validation_alias=AliasPath("meta", "n_ctx"))


class _Listing(BaseModel):
    data: list[_Listed]


class _OpenAI(openai.OpenAI):
    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        """Fixed headers, since the OPENAI_* variables could replace any of the client's own."""
        kind = "application/json"
        return {"Accept": kind, "Content-Type": kind, "User-Agent": self.user_agent}


class Client:
    """Safe to share between threads."""

    def __init__(self, settings: LanguageModel) -> None:
        self._settings = settings
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        if not re.fullmatch(r"[!-~]*", self._key):
            raise CortecError(f"{KEY_VARIABLE} holds a space or an odd character. Set it again.")
        address = urlsplit(settings.base_url)
        # The query is kept apart, or the client would append paths to it and errors would show it.
        self._url, self._query = address._replace(query="").geturl(), address.query
        local = bool(_LOOPBACK.fullmatch(address.hostname or ""))
        if self._key and address.scheme == "http" and not local:
            log.warning(f"The key travels unencrypted to {address.hostname}. Prefer https.")
        self._lock = threading.Lock()
        self.sent = 0
        """Requests for a completion so far, retries included."""
        self.cap = settings.max_calls
        try:
            self._openai = _OpenAI(
                base_url=self._url,
                api_key="unused",
                max_retries=RETRIES,
                timeout=httpx2.Timeout(settings.timeout, connect=min(settings.timeout, 10)),
                http_client=openai.DefaultHttpxClient(
                    follow_redirects=False,
                    # What is meant for this machine must not leave it through a proxy.
                    trust_env=not local,
                    event_hooks={"request": [self._sending], "response": [_note_delay]},
                ),
            )
        except (httpx2.InvalidURL, ValueError, ImportError, OSError) as error:
            raise CortecError(
                f"Cannot set up a connection to {self._url} ({type(error).__name__}). "
                "Check the address, and the proxy and certificate variables."
            ) from None

    def close(self) -> None:
        with self._lock:
            self.cap = 0
        self._openai.close()

    def stated_context(self) -> int | None:
        """The model's context in tokens, if the server's list of models tells it."""
        brief = self._openai.with_options(max_retries=0, timeout=min(self._settings.timeout, 10))
        try:
            listed = _Listing.model_validate_json(brief.get("/models", cast_to=bytes)).data
        except (openai.OpenAIError, ValidationError):
            return None
        for entry in listed:
            # llama.cpp answers to any name with the one model that it has.
            ours = entry.id == self._settings.model or len(listed) == 1
            if ours and (stated := entry.max_model_len or entry.n_ctx):
                return stated
        # Ollama states no context, and silently cuts a longer prompt, which gives rows that ignore
        # the release. It can be recognised by the owner that it lists for its models.
        return OLLAMA_CONTEXT if any(entry.owned_by == "library" for entry in listed) else None

    def complete(self, fields: Mapping[str, object]) -> Reply:
        """One completion. A CortecError means that asking again, in any form, would not help."""
        server = f"The server at {self._url}"
        body = {"model": self._settings.model, **fields}
        try:
            answer = self._openai.post("/chat/completions", body=body, cast_to=bytes)
        except openai.APIStatusError as error:
            raise self._explained(server, error.response) from None
        except openai.APITimeoutError as error:
            if isinstance(error.__cause__, httpx2.ConnectTimeout):
                raise CortecError(
                    f"{server} accepts no connection. Check that it runs at that address, and "
                    "that no firewall is in the way."
                ) from None
            raise CortecError(
                f"{server} sent nothing for {self._settings.timeout:g} seconds, {RETRIES + 1} "
                "times. Raise --timeout, or lower --concurrency or --batch-rows."
            ) from None
        except openai.APIConnectionError as error:
            raise CortecError(
                f"{server} cannot be reached, or drops the connection: "
                f"{self.excerpt(str(error.__cause__))}. Check that it runs at that address."
            ) from None
        try:
            return Reply.model_validate(json.loads(answer))
        except (ValueError, RecursionError):
            raise CortecError(
                f"{server} answered with something other than a chat completion: "
                f"{self.excerpt(answer.decode(errors='replace'))}. Check --base-url."
            ) from None

    def excerpt(self, text: str) -> str:
        """The start of a server's text, less any word that holds a piece of the key."""
        key = self._key
        pieces = {key[i : i + 6] for i in range(len(key) - 5)} | {key[-4:]} - {""}
        words = text[:2_000].split()
        kept = ("[key]" if any(piece in word for piece in pieces) else word for word in words)
        return quoted(" ".join(kept), 300)

    def _sending(self, request: httpx2.Request) -> None:
        """Runs before each attempt: allow only known headers, add the key, and count the call."""
        for name in set(request.headers) - _HEADERS:
            del request.headers[name]
        request.url = request.url.copy_with(params=self._query)
        request.headers["host"] = request.url.netloc.decode()
        if self._key:
            request.headers["authorization"] = f"Bearer {self._key}"
        if request.method == "POST":
            with self._lock:
                if self.cap is not None and self.sent >= self.cap:
                    raise OutOfCallsError
                self.sent += 1

    def _explained(self, server: str, response: httpx2.Response) -> Exception:
        status = response.status_code
        if status in (401, 403):
            # The body is left out, because servers often repeat some of the key in it.
            mend = f"Check the key in {KEY_VARIABLE}" if self._key else f"Set {KEY_VARIABLE}"
            return CortecError(f"{server} denied access (HTTP {status}). {mend}.")
        if status < 400:
            return CortecError(
                f"{server} redirects elsewhere (HTTP {status}), and redirects are not followed. "
                "Give the final address as --base-url."
            )
        said = f"{server} answered HTTP {status}: {self.excerpt(response.text)}."
        if status == 429:
            return CortecError(f"{said} It stayed busy. Wait, or lower --concurrency.")
        if status == 413 or _OVERFLOW.search(response.text):
            return TooLongError(said)
        if status in (400, 422):
            return RefusedError(said)
        if status in (404, 405):
            return CortecError(f"{said} Check --model, and --base-url, which often ends in /v1.")
        return CortecError(f"{said} See the server's log, or try again later.")


def _note_delay(response: httpx2.Response) -> None:
    """Copy Gemini's delay from the body to Retry-After, or every retry would come too soon."""
    if response.status_code == 429 and "retry-after" not in response.headers:
        response.read()
        if delay := _DELAY_IN_BODY.search(response.text):
            response.headers["retry-after"] = delay[1]
