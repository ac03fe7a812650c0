"""The release: one document that holds all that was learned from a private table."""

import hashlib
import json
from functools import cached_property
from typing import Annotated, Final, Literal, Self

from pydantic import Field, ValidationError, model_validator

from cortec import limits
from cortec.errors import CortecError, explain
from cortec.files import PathLike, read_text, write_text
from cortec.release.contents import ChosenWorkload, Contents
from cortec.release.mechanism import Mechanism
from cortec.release.text import readable_json
from cortec.schema.base import Frozen, Number
from cortec.schema.model import Schema, keys_of

FORMAT_VERSION: Final = 3

Method = Literal["linked", "paper"]
SchemaSource = Literal[
    "written by the curator: taken as public, not covered",
    "read off a table declared public: not covered",
    "discovered privately: its cost is in the total",
    "read off the labels of a file that has rows: not covered",
]


class Guarantee(Frozen):
    """What one person, with all their rows, can lose by this file."""

    epsilon: Number = Field(gt=0, description="The total, with what discovering the schema spent.")
    delta: Number = Field(ge=0, lt=1, description="The total; 0 for pure differential privacy.")
    rho: Number | None = Field(default=None, gt=0, description="Under zCDP, the mechanisms' total.")
    discovery_rho: Number | None = Field(
        default=None,
        gt=0,
        description="Where one budget covered discovery too: its rho, which adds to `rho`.",
    )
    row_limit: Literal["enforced", "declared, not enforced"]
    schema_source: SchemaSource


class Release(Frozen):
    """Noisy counts with their public schema. Reading and decoding one costs no privacy."""

    format_version: Literal[1, 2, 3] = Field(description="Format 1 becomes 2 on loading.")
    method: Method
    guarantee: Guarantee
    extends: tuple[Annotated[str, Field(pattern="^[0-9a-f]{64}$")], ...] = Field(
        default=(),
        max_length=limits.MAX_STEPS - 1,
        description="The SHA-256 of each earlier release whose mechanisms and cost this one holds.",
    )
    table_schema: Schema = Field(alias="schema")
    workload: ChosenWorkload
    mechanisms: tuple[Mechanism, ...] = Field(min_length=1, max_length=limits.MAX_MECHANISMS)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a release. This checks its form; `cortec.verify` checks its guarantee."""
        return cls._from_json(
            read_text(path, "release", limits.MAX_RELEASE_BYTES, "utf-8"), str(path)
        )

    def save(self, path: PathLike) -> None:
        """Write the release to a new file. An existing file is never overwritten."""
        write_text(path, as_json(self), overwrite=False)

    def __repr__(self) -> str:
        return (
            f"<Release of {self.table_schema.name!r}: method {self.method}, "
            f"epsilon {self.guarantee.epsilon:g}, {len(self.mechanisms)} mechanisms>"
        )

    @classmethod
    def _from_json(cls, text: str, source: str) -> Self:
        try:
            document = json.loads(text.removeprefix("\ufeff"), object_pairs_hook=_without_repeats)
            if "\\u" in text:  # an escape can spell half a character, which cannot be written out
                json.dumps(document, ensure_ascii=False).encode()
        except (ValueError, RecursionError) as error:
            reason = "it nests too deeply" if isinstance(error, RecursionError) else error
            raise CortecError(
                f"{source} is not a whole release ({reason}). It may be cut off or edited: "
                "get a fresh copy."
            ) from None
        version = document.get("format_version") if isinstance(document, dict) else None
        if type(version) is not int:
            raise CortecError(f"{source} is not a release: it has no format_version.")
        if version > FORMAT_VERSION:
            raise CortecError(
                f"{source} has format version {version}, and this cortec reads up to "
                f"{FORMAT_VERSION}. Upgrade cortec to open it."
            )
        try:
            loaded = cls.model_validate(document)
        except ValidationError as error:
            raise CortecError(f"{source} is not a valid release: {explain(error)}") from None
        vars(loaded)["_fingerprint"] = hashlib.sha256(text.encode()).hexdigest()
        return loaded

    @model_validator(mode="before")
    @classmethod
    def _migrate(cls, document: object) -> object:
        """Format 2 only adds optional fields, whose defaults mean what format 1 meant."""
        if isinstance(document, dict) and document.get("format_version") == 1:
            return document | {"format_version": 2}
        return document

    @model_validator(mode="after")
    def _check(self) -> Self:
        newer = self._contents.vectors or self.extends or self.guarantee.discovery_rho
        if newer and self.format_version < 3:
            raise ValueError("only format 3 has vector sums, `extends` or `discovery_rho`.")
        vars(self)["_as_validated"] = self._state()
        return self

    def _state(self) -> list[object]:
        """The fields as they are now. Only the schema has parts that can be edited in place."""
        fields = (getattr(self, name) for name in Release.model_fields)
        return [repr(keys_of(self.table_schema)), *fields]

    @cached_property
    def _contents(self) -> Contents:
        return Contents(self.table_schema, self.workload, self.mechanisms, 1 + len(self.extends))

    @cached_property
    def _fingerprint(self) -> str:
        return hashlib.sha256(as_json(self).encode()).hexdigest()


def renewed(release: Release) -> Release:
    """The release itself or, if it was copied or edited since it was validated, a fresh one."""
    if vars(release).get("_as_validated") == release._state():
        return release
    return Release._from_json(as_json(release), "The edited release")


def fingerprint(release: Release) -> str:
    """The SHA-256 of the file that it was loaded from, or else of the one that it would save."""
    return release._fingerprint


def contents(release: Release) -> Contents:
    return release._contents


def as_json(release: Release) -> str:
    return readable_json(release.model_dump(mode="json", exclude_defaults=True, warnings=False))


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    # A reviewer would read the first of two equal keys, and a parser the last.
    merged = dict(pairs)
    if len(merged) != len(pairs):
        raise ValueError("a key stands twice in one object")
    return merged
