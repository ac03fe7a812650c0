"""`cortec init`: draft a schema."""

import tomllib
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from cortec.api.discovery import discover
from cortec.curator.draft.codebook.schema import from_codebook
from cortec.curator.draft.public.schema import from_public
from cortec.curator.draft.request import Request
from cortec.curator.draft.skeleton import skeleton
from cortec.errors import CortecError
from cortec.files import PathLike, check_writable, write_text
from cortec.privacy.budget import Budget
from cortec.schema.model import Schema
from cortec.tables.read.related import Related
from cortec.tables.read.source import Data, Source


@dataclass(frozen=True)
class Draft:
    """A drafted schema.

    Attributes:
        text: The commented TOML.
        schema: What `text` declares, or None if it must be completed first.
        left_out: The columns of the table that it leaves out. `text` says why.
    """

    text: str
    schema: Schema | None
    left_out: tuple[str, ...]


def init(
    data: "Data | None" = None,
    *,
    target: str | None = None,
    public: bool = False,
    epsilon: float | None = None,
    delta: float | None = None,
    person: str | None = None,
    max_rows_per_person: int | None = None,
    only: Sequence[str] | None = None,
    name: str | None = None,
    output: PathLike | None = None,
    codebook: PathLike | Source | None = None,
    weight: str | None = None,
    related: Related = None,
) -> Draft:
    """Draft a schema: by default a skeleton to complete, from the table's header alone.

    Args:
        data: The table. With `public`, it may be a folder of related tables.
        target: The column that analysts will predict.
        public: Read types, values and edges off the table, which must not be private.
        epsilon: Discover them privately instead, and charge this to the ledger.
        delta: The chance allowed that discovery names a value which one person holds.
        person: The column that identifies people. For REDCap, it is the record's by default.
        max_rows_per_person: The most rows that count for one person. A skeleton leaves it to be
            filled in, and otherwise it is 1 by default.
        only: The columns to draft beside the target. By default, all.
        name: The schema's name, and so its account in the ledger. By default, the file's.
        output: A TOML file to write. It must not exist yet.
        codebook: Draft from this public metadata, in place of a table. A `Source` can give its
            `encoding`, and pick one `table` of several.
        weight: The column that holds a survey's weight.
        related: Tables beneath the people, by name. The limit on rows is then theirs.
    """
    budget = _budget(public, epsilon, delta)
    if (data is None) == (codebook is None) or (codebook and (public or budget or related)):
        raise CortecError(
            "Give a table, or else --codebook, which goes with no other way to draft."
        )
    source, limit = codebook or "" if data is None else data, max_rows_per_person
    request = Request(source, related or {}, target, person, limit, weight, only, name)
    if budget is not None:
        return _draft(*discover(request, budget, output))
    if related and person is None and not public:
        raise CortecError("--related needs --person or --public.")
    if output is not None:
        check_writable(output, overwrite=False)
    with ExitStack() as stack:
        if codebook is not None:
            text, left_out = from_codebook(request)
        elif public:
            text, left_out = from_public(request, stack)
        else:
            text, left_out = skeleton(request, stack), []
    if output is not None:
        write_text(output, text, overwrite=False)
    return _draft(text, left_out) if public or codebook else Draft(text, None, ())


def _draft(text: str, left_out: list[str]) -> Draft:
    """A draft is complete if each of its tables has a column, and any weight has a `max`."""
    keys = tomllib.loads(text)
    complete = all("columns" in table for table in (keys, *keys.get("tables", {}).values()))
    complete &= "weight" not in keys or "max" in keys["weight"]
    return Draft(text, Schema.from_dict(keys) if complete else None, tuple(left_out))


def _budget(public: bool, epsilon: float | None, delta: float | None) -> Budget | None:
    if epsilon is None and delta is None:
        return None
    if public:
        raise CortecError(
            "--public reads the table freely, and --epsilon and --delta pay to read it privately. "
            "Choose one."
        )
    if epsilon is None or not delta:
        raise CortecError(
            "Private discovery needs both --epsilon and a --delta above zero, such as "
            "--epsilon 1 --delta 1e-9. Choose delta far below one over the number of people."
        )
    return Budget.of(epsilon, delta)
