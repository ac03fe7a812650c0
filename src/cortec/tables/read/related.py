"""Finding each of several related tables."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

from cortec.errors import CortecError, quoted
from cortec.schema.model import Schema
from cortec.schema.views import Views
from cortec.tables.cells import folded
from cortec.tables.read.header import search
from cortec.tables.read.opening import open_table
from cortec.tables.read.paths import is_table
from cortec.tables.read.source import Data, Source, as_source, is_spark_frame, url_scheme

Tables: TypeAlias = "Data | Mapping[str, Data]"
Related: TypeAlias = "Mapping[str, Data] | None"


def one_table(data: Tables) -> Data:
    """Where the schema has no tables beneath."""
    if isinstance(data, Mapping):
        raise CortecError("Cannot read a dict as a table. Give a path, or a frame.")
    return data


def tables_given(
    data: Tables, related: Mapping[str, Data], names: Sequence[str]
) -> dict[str, Data]:
    """`names` start with the people's. `data` is their table, a mapping of all, or a folder."""
    given: dict[str, Data] = (
        {**data, **related} if isinstance(data, Mapping) else {names[0]: data, **related}
    )
    if not related and not isinstance(data, Mapping):
        given = _in_folder(data, names) or given
    for name in given.keys() - set(names):
        raise CortecError(f"The schema has no table {quoted(name)}. It has {', '.join(names)}.")
    return {name: _in_database(given[name], name) for name in names if name in given}


def by_name(data: Tables, related: Mapping[str, Data], names: Sequence[str]) -> dict[str, Data]:
    """As `tables_given`, with none missing."""
    given = tables_given(data, related, names)
    for name in (name for name in names if name not in given):
        raise CortecError(
            f"The table {quoted(name)} is missing. Give it as --related {name}=FILE, or name a "
            "folder that holds a file for each table."
        )
    return given


def header_of(data: Data, schema: Schema) -> Sequence[str]:
    source = as_source(data)
    if is_spark_frame(source):
        return list(getattr(source.data, "columns", ()))
    with open_table(source, schema) as table:
        return table.header


def as_headed(views: Views, tables: Mapping[str, Data]) -> Views:
    """A key is taken within the person wherever a table's header has the person's columns too."""
    found = []
    for name, parent in (own for own in views.ownerless.items() if own[0] in tables):
        # Only Spark opens other URLs. Such a table's keys are then checked across all people.
        if url_scheme(as_source(tables[name]).data) in (None, "postgres", "postgresql"):
            header = header_of(tables[name], views.tables[name].schema)
            found += [name] * (not search(header, views.tables[parent].person, name)[1])
    return views.with_person_in(found)


def tables_in(source: Source) -> dict[str, Data]:
    """A folder's tables by name. Nothing if its files share a header, as parts of one table do."""
    if not isinstance(source.data, str | os.PathLike) or not os.path.isdir(source.data):
        return {}
    files, headers = [path for path in Path(source.data).iterdir() if is_table(path)], set()
    for file in files:
        with open_table(replace(source, data=file)) as table:
            headers.add(frozenset(map(folded, table.header)))
    names = [file.name.split(".")[0] for file in files]
    return _in_folder(source, names) if len(headers) > 1 and len(set(names)) == len(names) else {}


def _in_folder(data: Data, names: Sequence[str]) -> dict[str, Data]:
    source = as_source(data)
    if not isinstance(source.data, str | os.PathLike) or not os.path.isdir(source.data):
        return {}
    found: dict[str, Data] = {}
    for path in sorted(Path(source.data).iterdir()):
        if path.suffix == ".toml":  # a schema is named after its people too
            continue
        if (name := path.name.split(".")[0]) in found:
            raise CortecError(f"{source.data} has two files for {quoted(name)}. Remove one.")
        if name in names:
            found[name] = replace(source, data=path)
    return found


def _in_database(data: Data, name: str) -> Data:
    """A database's table is named as in the schema, unless its source says otherwise."""
    source = as_source(data)
    unnamed = source.table is None and source.query is None
    return (
        replace(source, table=name)
        if unnamed and url_scheme(source.data) in ("postgres", "postgresql")
        else data
    )
