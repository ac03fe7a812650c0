"""A Frictionless Table Schema, Data Resource or Data Package, of version 1 or 2.

The `frictionless` library refuses a whole schema for one odd field or for a key of version 2, and
fetches any URL that a descriptor names. So the descriptors are read here.
"""

import os
from collections.abc import Callable, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

from cortec.curator.draft.codebook.book import (
    MALFORMED,
    Codebook,
    Link,
    Variable,
    as_text,
    guarded,
    point,
)
from cortec.errors import CortecError, quoted
from cortec.progress import log
from cortec.schema.column import GROUPINGS
from cortec.tables.read.ddi import check_tables
from cortec.tables.read.header import check_width
from cortec.tables.read.source import url_scheme

Document = Mapping[str, Any]

_TYPES = {"string": "category", "any": "category", "number": "real", "year": "integer"}
_TYPES |= {"yearmonth": "date"}
_TYPES |= {same: same for same in ("integer", "boolean", "date", "time", "datetime", "duration")}


def is_frictionless(document: Document) -> bool:
    schema = document.get("schema")
    lists = (isinstance(document.get(key), list) for key in ("fields", "resources"))
    return any(lists) or isinstance(schema, str) or "fields" in (schema or ())


def frictionless(path: str, document: Document, load: Callable[[str], Any]) -> dict[str, Codebook]:
    """Each table by its file's name, as a folder of related tables has it."""
    # A Table Schema may list `resources` too, as examples.
    whole = (
        [{"schema": document}] if "fields" in document else document.get("resources", [document])
    )
    resources = [one for one in whole if isinstance(one, dict) and one.get("schema")]
    check_tables(len(resources), path)
    given = [as_text(one.get("name")) or f"table{n}" for n, one in enumerate(resources, 1)]
    paths = (one["path"] if isinstance(one.get("path"), str) else "" for one in resources)
    stems = [PurePosixPath(str(one)).name.split(".")[0] for one in paths]
    names = stems if all(stems) and len(set(stems)) == len(stems) else given
    books, renamed = {}, dict(zip(given, names, strict=True))
    for name, resource in zip(names, resources, strict=True):
        try:
            schema = resource["schema"]
            schema = load(_beside(path, schema)) if isinstance(schema, str) else schema
            fields = [one for one in schema["fields"] if isinstance(one, dict)]
            check_width(len(fields), path)
            variables = [guarded(as_text(one.get("name")), _field, one, schema) for one in fields]
            links = tuple(
                Link(_key(one["fields"]), renamed[above], _key(one["reference"]["fields"]))
                for one in schema.get("foreignKeys") or ()
                if renamed.get(above := one["reference"].get("resource"), name) != name
            )
            books[name] = Codebook(path, variables, links=links, alias=given[names.index(name)])
        except MALFORMED as error:
            if len(resources) == 1:
                raise
            log.warning(f"The table {quoted(name)} is left out: {quoted(error, 300)}")
    return books


def _beside(package: str, name: str) -> str:
    folder = Path(os.path.realpath(os.path.dirname(package) or "."))
    found = Path(os.path.realpath(folder / name))
    if url_scheme(name) or not found.is_relative_to(folder) or not found.is_file():
        raise CortecError(
            f"The schema {quoted(name)} is no file in the package's folder, and nothing else is "
            "opened. Save it there, or give it as the codebook."
        )
    return str(found)


def _key(names: Any) -> tuple[str, ...]:
    return tuple(map(as_text, names if isinstance(names, list) else [names]))


def _field(name: str, field: Document, schema: Document) -> Variable:
    field = {key: value for key, value in field.items() if value is not None}
    limits, stated = field.get("constraints", {}), field.get("type", "string")
    if limits.get("unique") or _key(schema.get("primaryKey")) == (name,):
        return Variable(name, omitted="It identifies rows.")
    if stated not in _TYPES:
        return Variable(name, omitted=f"Its type, {quoted(stated)}, cannot be released.")
    codes = _codes(field.get("categories") or limits.get("enum") or ())
    kind = "category" if codes and stated != "boolean" else _TYPES[stated]
    absent = _codes(field.get("missingValues", schema.get("missingValues")) or ())
    format = "%Y-%m" if stated == "yearmonth" else field.get("format", "").removeprefix("fmt:")
    keys: dict[str, Any] = {"ordered": kind == "category" and bool(field.get("categoriesOrdered"))}
    note = ""
    if kind == "datetime" and "%" in format and ":%M" not in format:
        kind, note = "date", "A time of day is read only where it has colons, so the day is kept."
    if kind in ("date", "datetime") and "%" in format:
        keys["format"] = format
    if kind == "boolean" and {"trueValues", "falseValues"} & field.keys():
        # The side that is not given keeps the specification's spellings.
        usual = {"false": ["false", "0"], "true": ["true", "1"]}
        spelled = {v: tuple(_codes(field.get(f"{v}Values") or usual[v])) for v in usual}
        kind, codes, keys = "category", dict.fromkeys(spelled, ""), {"groups": spelled}
    if kind in ("integer", "real") and field.get("groupChar") in GROUPINGS:
        keys["format"] = GROUPINGS[field["groupChar"]]
        keys |= {"decimals": 2} if (kind, field["groupChar"]) == ("real", ".") else {}
    strict = [limits.get(end) for end in ("exclusiveMinimum", "exclusiveMaximum")]
    low, high = (
        point(kind, limits.get(end) if bound is None else bound, keys.get("format"))
        for end, bound in zip(("minimum", "maximum"), strict, strict=True)
    )
    words = (as_text(field.get(one)).rstrip(". ") for one in ("title", "description"))
    return Variable(
        name,
        kind,
        ". ".join(filter(None, words)),
        codes | {code: label for code, label in absent.items() if code},
        low,
        high,
        (strict[0] is not None, strict[1] is not None),
        tuple(filter(None, absent)),
        not limits.get("required"),
        keys,
        note,
    )


def _codes(listed: Any) -> dict[str, str]:
    """From a list of values, each of which may come with a label."""
    if not isinstance(listed, list | tuple):
        raise TypeError("its values are not a list")
    entries = (one if isinstance(one, dict) else {"value": one} for one in listed)
    return {as_text(one["value"]): as_text(one.get("label")) for one in entries}
