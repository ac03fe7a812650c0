"""Accepting a schema or a release either as an object or as the path of its file.

An object is taken as its keys stand now. Its caller may have copied it with changes that nothing
validated, or edited one of its dictionaries after a layout was worked out and cached.
"""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING

from cortec import limits
from cortec.errors import CortecError
from cortec.files import PathLike, read_text
from cortec.progress import log
from cortec.release.impossible import check_holds_rows
from cortec.release.model import Release, renewed
from cortec.release.verify import check_release
from cortec.schema.model import Schema, keys_of

if TYPE_CHECKING:
    from cortec.tables.read.related import Related, Tables
    from cortec.tables.read.source import Data

SchemaLike = Schema | Release | Mapping[str, object] | PathLike
ReleaseLike = Release | PathLike


def as_release(release: ReleaseLike) -> Release:
    if isinstance(release, Release):
        return renewed(release)
    _check_path(release, "release", "cortec.Release")
    return Release.load(release)


def as_checked_release(release: ReleaseLike) -> Release:
    """For a result that rests on the noise being as stated."""
    check_holds_rows(loaded := as_release(release))
    if problems := check_release(loaded).problems:
        log.warning("`cortec verify` rejects this release. %s", problems[0])
    return loaded


def as_schema(schema: SchemaLike) -> Schema:
    given = as_schema_or_release(schema)
    return given.table_schema if isinstance(given, Release) else given


def as_schema_or_release(schema: SchemaLike) -> Schema | Release:
    if isinstance(schema, Release):
        return renewed(schema)
    if isinstance(schema, Schema):
        return Schema.from_dict(keys_of(schema))
    if isinstance(schema, Mapping):
        return Schema.from_dict(schema)
    _check_path(schema, "schema", "cortec.Schema or a mapping of its keys")
    # No TOML document starts with a brace, and every release does.
    if read_text(schema, "schema", limits.MAX_RELEASE_BYTES).lstrip().startswith("{"):
        return Release.load(schema)
    return Schema.load(schema)


def as_tables(data: "Tables", related: "Related", schema: Schema) -> "Data | dict[str, Data]":
    """One table, or for a schema with tables beneath, each of them by its name."""
    from cortec.tables.read.related import by_name, one_table

    if schema.tables:
        return by_name(data, related or {}, [schema.name, *schema.tables])
    if related:
        raise CortecError("--related needs a schema that declares those tables, under [tables].")
    return one_table(data)


def _check_path(given: object, what: str, kind: str) -> None:
    if not isinstance(given, str | os.PathLike):
        raise CortecError(
            f"Cannot read a {type(given).__name__} as a {what}. Give a path, or a {kind}."
        )
