"""Writing a Frictionless Data Package beside decoded rows, which records where they came from."""

import json
import re
from collections.abc import Mapping, Sequence
from itertools import chain, count
from pathlib import Path
from typing import Any, Literal, NamedTuple

from cortec import limits
from cortec.errors import CortecError
from cortec.files import Drafts, check_writable, read_text
from cortec.release.guarantee import row_limit, unit
from cortec.release.model import Release
from cortec.release.verify import check_release
from cortec.schema.column import Column
from cortec.schema.model import Schema, layout, written_names
from cortec.schema.views import Table, links_of, tables_of
from cortec.tables.formulas import defused
from cortec.tables.write.rows import LABELLED, About, format_of

NAME = "datapackage.json"

_TYPES = {"category": "string", "real": "number"}
# Frictionless reads Parquet through pandas, so it sees a null in pandas' spellings.
_GAPS = ("", "nan", "NaT")
_CLAIMS = ("description", "cortec")
_PROFILE = "tabular-data-resource"

Descriptor = dict[str, Any]
RowSource = Literal["model", "llm", "pool", "prior"]

PRIOR_CAVEAT = (
    "These rows were fitted to a table given as --prior, and are only as private as that table. "
    "They are new rows, but the release's guarantee does not cover what they show of its people."
)


class Origin(NamedTuple):
    """Where rows come from, which decides what may be claimed about their privacy."""

    release: Release
    source: RowSource
    totals: bool

    def about(self, files: Sequence[Path]) -> dict[str, About]:
        """The title and note for each table's file, in formats that can store them."""
        if not any(format_of(file) in LABELLED for file in files):
            return {}
        claims = _claims(*self)
        note = f"{claims['description']} Release SHA-256: {claims['cortec']['release_sha256']}"
        return {
            name: About(table.schema, _title(name, self.source), note)
            for name, table in tables_of(self.release.table_schema).items()
        }


def describes(files: Sequence[Path]) -> bool:
    """Whether a package that cortec wrote lies beside these files, and lists any of them."""
    package = _read(files[0].with_name(NAME)) if files else None
    listed = [resource["path"] for resource in package["resources"]] if package else []
    return any(file.name in listed for file in files)


def check_package(path: Path) -> None:
    check_writable(path)
    if path.exists() and _read(path) is None:
        raise CortecError(
            f"{path} is not a package that cortec wrote, and is never overwritten. Move it, or "
            "write the rows to another folder."
        )


def write_package(origin: Origin, files: Mapping[str, Path], drafts: Drafts) -> None:
    """Describe these files, and keep the entries for other files in the same folder."""
    schema, claims = origin.release.table_schema, _claims(*origin)
    check_package(path := files[schema.name].with_name(NAME))
    package = _read(path) or {"profile": None, "name": _slug(schema.name, 0), "resources": []}
    before = package.pop("resources")
    kept = _still_true(before, path.parent, [file.name for file in files.values()])
    tables, names, taken = tables_of(schema), {}, [resource["name"] for resource in kept]
    for number, name in enumerate(tables):
        slug = _slug(name, number)
        free = chain([slug], (f"{slug}-{copy}" for copy in count(2)))
        names[name] = next(candidate for candidate in free if candidate not in taken)
        taken.append(names[name])
    resources = kept + [
        {"name": names[name], "title": name, "path": files[name].name}
        | {key: claims[key] for key in _CLAIMS}
        | _layout(tables, name, names, format_of(files[name]))
        for name in tables
    ]
    paths = [resource["path"] for resource in (*before, *resources)]
    resources.sort(key=lambda resource: paths.index(resource["path"]))
    # The package as a whole claims only what holds for every table in it.
    if any(resource.get(key) != claims[key] for resource in kept for key in _CLAIMS):
        said = "Each resource says where its rows come from, and what guarantee covers them."
        claims = {"title": "Tables of several origins", "description": said, "cortec": {}}
    else:
        package["name"] = resources[0]["name"]
    tabular = all(resource.get("profile") == _PROFILE for resource in resources)
    package |= {"profile": "tabular-" * tabular + "data-package", **claims, "resources": resources}
    with drafts.of(path) as draft:
        draft.write_bytes(json.dumps(package, indent=2, ensure_ascii=False).encode() + b"\n")


def _read(path: Path) -> Descriptor | None:
    """The package at `path`, or None if cortec did not write it.

    Earlier versions stated their claims only at the top level, so those are copied to each
    resource.
    """
    try:
        package: Descriptor = json.loads(read_text(path, "package", limits.MAX_RELEASE_BYTES))
        shared = {key: package[key] for key in _CLAIMS}
        resources = package["resources"]
        earlier = not any("cortec" in resource for resource in resources)
        for place, resource in enumerate(resources):
            ours = earlier and resource.get("profile") == _PROFILE and "title" in resource
            resources[place] = {"name": resource["name"], "path": resource.get("path")} | resource
            resources[place] |= shared if ours else {}
        return package
    except (ValueError, LookupError, TypeError, RecursionError):
        return None


def _still_true(resources: list[Descriptor], folder: Path, renewed: list[str]) -> list[Descriptor]:
    """The resources without those that are deleted or `renewed`, or foreign keys to those."""
    kept = [
        resource
        for resource in resources
        if resource["path"] not in renewed
        and ("cortec" not in resource or (folder / resource["path"]).exists())
    ]
    lost = [resource["name"] for resource in resources if resource not in kept]
    for schema in (resource.get("schema", {}) for resource in kept if "cortec" in resource):
        keys = schema.pop("foreignKeys", ())
        if keys := [key for key in keys if key["reference"]["resource"] not in lost]:
            schema["foreignKeys"] = keys
    return kept


def _layout(
    tables: Mapping[str, Table], name: str, names: Mapping[str, str], format: str
) -> Descriptor:
    """The part of a resource that describes one table's columns and keys."""
    if format in LABELLED:  # such a file describes its own columns, under its own names and codes
        return {"type": "file", "profile": "data-resource"}
    table, spell = tables[name], defused if "csv" in format else str
    fields = [_field(table.schema, column, spell) for column in written_names(table.schema)]
    described: Descriptor = {"fields": fields}
    if len(tables) > 1:
        fields[:0] = [_key_field(tables, name, column, spell) for column in table.added]
        if key := table.key if table.beneath else table.person:
            described["primaryKey"] = list(map(spell, key))
        if links := links_of(tables, name):
            described["foreignKeys"] = [
                {
                    "fields": list(map(spell, foreign)),
                    "reference": {"resource": names[above], "fields": list(map(spell, referenced))},
                }
                for foreign, above, referenced in links
            ]
    for field in fields:
        limited = field.get("constraints", {})
        if format == "parquet" and not limited.get("required"):
            field["missingValues"] = [gap for gap in _GAPS if gap not in limited.get("enum", ())]
        if format != "parquet" and field["type"] == "duration":
            field["type"] = "string"  # it is written as pandas reads it, and not in ISO 8601
    return {"schema": described, "profile": _PROFILE}


def _title(name: str, source: RowSource) -> str:
    return f"{'Selected' if source == 'pool' else 'Synthetic'} rows: {name}"


def _claims(release: Release, source: RowSource, totals: bool) -> dict[str, Any]:
    """What can truly be said of the rows. A guarantee is repeated only if it covers them."""
    schema, checked = release.table_schema, check_release(release)
    about: dict[str, Any] = {"release_sha256": checked.sha256}
    said = [schema.description]
    if source == "pool":
        said.append(
            "These rows were selected from a table given as --pool, and are only as private as "
            "that table: if it held real people, so do they. No guarantee covers them."
        )
    if source == "prior":
        said.append(PRIOR_CAVEAT)
    if totals:
        said.append(
            "The rows add up to totals that were given as public, which no guarantee covers."
        )
        about["totals"] = True
    if not checked.valid:
        said.append(
            "`cortec verify` rejects the release that was used, so its guarantee cannot be relied "
            f"on. {checked.problems[0]}"
        )
    elif source in ("model", "llm"):
        said.append(
            "No row is a real person's."
            if source == "model"
            else "A language model wrote these rows. The guarantee covers what the release told "
            "it, and not what it remembers from its training."
        )
        said.append(f"The guarantee is for each {unit(schema)}.")
        stated = release.guarantee.model_dump(exclude_none=True)
        about["guarantee"] = stated | {"row_limit": row_limit(schema)}
    return {
        "title": _title(schema.name, source),
        "description": " ".join(filter(None, said)),
        "cortec": about,
    }


def _slug(name: str, number: int) -> str:
    slug = re.sub("[^a-z0-9_]+", "-", name.lower()).strip("-")
    return slug if slug == name.lower() else f"{slug}-{number + 1}".lstrip("-")


def _key_field(tables: Mapping[str, Table], table: str, name: str, spell: Any) -> dict[str, Any]:
    """The field of a key: a new integer, or a copy of a column of the parent's key."""
    for foreign, above, referenced in links_of(tables, table):
        if name in foreign:
            source = referenced[foreign.index(name)]
            if source in tables[above].schema.columns:
                return _field(tables[above].schema, source, spell) | {"name": spell(name)}
            return _key_field(tables, above, source, spell) | {"name": spell(name)}
    return {"name": spell(name), "type": "integer"}


def _field(schema: Schema, name: str, spell: Any) -> dict[str, Any]:
    resolved, field = layout(schema), {"name": spell(name)}
    if name in schema.derived:
        kind, words = resolved.derived[name].type, schema.derived[name].description
        return field | {"type": _TYPES.get(kind, kind)} | ({"description": words} if words else {})
    if name in schema.bands:
        return field | {"type": "string"}
    if name not in schema.columns:
        return field | {"type": "number", "description": "The people that each row stands for."}
    return field | _described(schema.columns[name], spell)


def _described(column: Column, spell: Any) -> dict[str, Any]:
    field: dict[str, Any] = {"type": _TYPES.get(column.type, column.type)}
    if column.description:
        field["description"] = column.description
    if column.type == "datetime":
        field["format"] = "%Y-%m-%d %H:%M:%S"
    constraints: dict[str, Any] = {"required": not column.nullable}
    if column.type == "category":
        values = [v if spell is str else spell(v, column.values) for v in column.values]
        constraints["enum"] = values
        field["categories"] = [
            {"value": written, "label": column.legend.get(value, value)}
            for value, written in zip(column.values, values, strict=True)
        ]
        field["categoriesOrdered"] = column.ordered
    elif column.legend:
        field["labels"] = column.legend
    return field | {"constraints": constraints}
