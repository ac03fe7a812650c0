"""Accepting a schema or a release either as an object or as the path of its file."""

from cortec import limits
from cortec.files import PathLike, read_text
from cortec.release.model import Release
from cortec.schema.model import Schema

SchemaLike = Schema | Release | PathLike
ReleaseLike = Release | PathLike


def as_release(release: ReleaseLike) -> Release:
    return release if isinstance(release, Release) else Release.load(release)


def as_schema(schema: SchemaLike) -> Schema:
    given = as_schema_or_release(schema)
    return given.table_schema if isinstance(given, Release) else given


def as_schema_or_release(schema: SchemaLike) -> Schema | Release:
    if isinstance(schema, Schema | Release):
        return schema
    # No TOML document starts with a brace, and every release does.
    if read_text(schema, "schema", limits.MAX_RELEASE_BYTES).lstrip().startswith("{"):
        return Release.load(schema)
    return Schema.load(schema)
