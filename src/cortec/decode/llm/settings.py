"""The settings of the language-model decoder."""

import json
import re
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from urllib.parse import parse_qs, urlsplit

from cortec import limits
from cortec.errors import CortecError, quoted
from cortec.files import PathLike

KEY_VARIABLE = "CORTEC_API_KEY"

_SECRET = re.compile(r"key|token|secret|password|auth|sig", re.I)


@dataclass(frozen=True)
class LanguageModel:
    """A model behind an OpenAI-compatible server, to pass to `cortec.decode` as `decoder=`.

    A key, where the server needs one, is read from the environment variable CORTEC_API_KEY.
    """

    base_url: str
    """The server's address, such as "http://localhost:8000/v1"."""
    model: str
    _: KW_ONLY
    anonymise: bool = False
    """Show the model neutral tokens in place of the schema's names, labels and descriptions."""
    pool_factor: float = 3.0
    """How many rows to ask for, for each row that is kept."""
    batch_rows: int = 25
    """The most rows that one call asks for."""
    concurrency: int = 4
    max_calls: int | None = None
    """The most requests that one run sends. By default, four times the plan and 20 more."""
    timeout: float = 600.0
    """Seconds to wait for a server that sends nothing."""
    context: int | None = None
    """The model's context in tokens. By default, what the server states."""
    input_price: float | None = None
    """The price of a million tokens of prompt."""
    output_price: float | None = None
    """The price of a million tokens of reply."""
    extra_body: Mapping[str, object] = field(default_factory=dict, hash=False)
    """More fields for each request, such as `temperature`. They replace the decoder's own."""
    journal: PathLike | None = None
    """Where to keep finished calls. A journal that is named here outlives a successful run."""

    def __post_init__(self) -> None:
        _check_address(self.base_url)
        if not isinstance(self.model, str) or not self.model.strip():
            raise CortecError("Name the model with --model, as the server lists it.")
        self._check_number("pool_factor", float, 1, 100)
        self._check_number("batch_rows", int, 1, limits.MAX_BATCH_ROWS)
        self._check_number("concurrency", int, 1, limits.MAX_CONCURRENCY)
        self._check_number("timeout", float, 0.01, 86_400)
        for name in ("max_calls", "context"):
            if getattr(self, name) is not None:
                self._check_number(name, int, 1, 10**9)
        if (self.input_price, self.output_price) != (None, None):
            if None in (self.input_price, self.output_price):
                raise CortecError("A cost needs both --input-price and --output-price.")
            self._check_number("input_price", float, 0, 10**9)
            self._check_number("output_price", float, 0, 10**9)
        _check_fields(self.extra_body)

    def _check_number(self, name: str, kind: type[int | float], low: float, high: float) -> None:
        value = getattr(self, name)
        if not (isinstance(value, int | kind) and low <= value <= high):
            raise CortecError(
                f"--{name.replace('_', '-')} must be a {'whole ' * (kind is int)}number from "
                f"{low:,} to {high:,}, not {quoted(value)}."
            )


def _check_address(address: str) -> None:
    # The address is not repeated in these messages, since it may hold a secret.
    try:
        parts = urlsplit(address)
        whole = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except (ValueError, AttributeError):
        whole = False
    if not whole or " " in address or not address.isprintable():
        raise CortecError(
            "--base-url must be a server's whole address, such as http://localhost:8000/v1."
        )
    if "@" in parts.netloc or parts.fragment or any(map(_SECRET.search, parse_qs(parts.query))):
        raise CortecError(
            f"--base-url takes no password, key or fragment. Put a key in {KEY_VARIABLE} instead."
        )


def _check_fields(fields: Mapping[str, object]) -> None:
    try:
        json.dumps({**fields}, allow_nan=False, sort_keys=True)
    except (TypeError, ValueError):
        raise CortecError(
            """--extra-body must be a JSON object, such as '{"temperature": 0.7}'."""
        ) from None
    if taken := sorted(fields.keys() & {"messages", "model", "n", "stream"}):
        raise CortecError(f"--extra-body cannot set {quoted(taken[0])}. Remove it.")
