"""A Frictionless Data Package beside decoded rows, so that they travel with their origin."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from cortec import limits
from cortec.files import Drafts, read_text
from cortec.release.guarantee import row_limit, unit
from cortec.release.model import Release
from cortec.release.verify import check_release
from cortec.schema.column import Column
from cortec.schema.model import Schema, layout, written_names
from cortec.schema.views import Table, links_of, tables_of
from cortec.tables.formulas import defused

NAME = "datapackage.json"

# Durations are written as pandas reads them, which is not ISO 8601.
_TYPES = {"category": "string", "real": "number", "duration": "string"}

RowSource = Literal["model", "llm", "pool", "prior"]

PRIOR_CAVEAT = (
    "These rows were fitted to a table given as --prior, and are only as private as that table. "
    "They are new rows, but the release's guarantee does not cover what they show of its people."
)


def describes(files: Sequence[Path]) -> bool:
    """Whether a package that cortec wrote lies beside these files, and lists any of them."""
    try:
        text = read_text(files[0].with_name(NAME), "package", limits.MAX_RELEASE_BYTES)
        package = json.loads(text)
        listed = [resource["path"] for resource in package["resources"]]
        return "cortec" in package and any(file.name in listed for file in files)
    except (ValueError, LookupError, TypeError, RecursionError):
        return False


def write_package(
    release: Release, source: RowSource, files: Mapping[str, Path], drafts: Drafts, *, totals: bool
) -> None:
    schema = release.table_schema
    tables = tables_of(schema)
    names = {name: _slug(name, number) for number, name in enumerate(tables)}
    resources = []
    for name, table in tables.items():
        spell = defused if ".csv" in files[name].name.lower() else str
        fields = [_field(table.schema, own, spell) for own in written_names(table.schema)]
        described: dict[str, Any] = {"fields": fields}
        if schema.tables:
            fields[:0] = [_key_field(tables, name, own, spell) for own in table.added]
            if key := table.key if table.beneath else table.person:
                described["primaryKey"] = list(map(spell, key))
            if links := links_of(tables, name):
                described["foreignKeys"] = [
                    {
                        "fields": list(map(spell, own)),
                        "reference": {"resource": names[above], "fields": list(map(spell, theirs))},
                    }
                    for own, above, theirs in links
                ]
        resources.append(
            {"name": names[name], "title": name, "path": files[name].name, "schema": described}
        )
    package = {
        "profile": "tabular-data-package",
        "name": names[schema.name],
        **_claims(release, source, totals),
        "resources": [own | {"profile": "tabular-data-resource"} for own in resources],
    }
    with drafts.of(files[schema.name].with_name(NAME)) as draft:
        draft.write_bytes(json.dumps(package, indent=2, ensure_ascii=False).encode() + b"\n")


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
        "title": f"{'Selected' if source == 'pool' else 'Synthetic'} rows: {schema.name}",
        "description": " ".join(filter(None, said)),
        "cortec": about,
    }


def _slug(name: str, number: int) -> str:
    slug = re.sub("[^a-z0-9_]+", "-", name.lower()).strip("-")
    return slug if slug == name.lower() else f"{slug}-{number + 1}".lstrip("-")


def _key_field(tables: Mapping[str, Table], table: str, name: str, spell: Any) -> dict[str, Any]:
    """A fresh number, or the copy of a column above that is a part of its key."""
    for own, above, theirs in links_of(tables, table):
        if name in own:
            source = theirs[own.index(name)]
            if source in tables[above].schema.columns:
                return _field(tables[above].schema, source, spell) | {"name": spell(name)}
            return _key_field(tables, above, source, spell) | {"name": spell(name)}
    return {"name": spell(name), "type": "integer"}


def _field(schema: Schema, name: str, spell: Any) -> dict[str, Any]:
    resolved, found = layout(schema), {"name": spell(name)}
    if name in schema.derived:
        kind, words = resolved.derived[name].type, schema.derived[name].description
        return found | {"type": _TYPES.get(kind, kind)} | ({"description": words} if words else {})
    if name in schema.bands:
        return found | {"type": "string"}
    if name not in schema.columns:
        return found | {"type": "number", "description": "The people that each row stands for."}
    return found | _described(schema.columns[name], spell)


def _described(column: Column, spell: Any) -> dict[str, Any]:
    found: dict[str, Any] = {"type": _TYPES.get(column.type, column.type)}
    if column.description:
        found["description"] = column.description
    if column.type == "datetime":
        found["format"] = "%Y-%m-%d %H:%M:%S"
    constraints: dict[str, Any] = {"required": not column.nullable}
    if column.type == "category":
        values = {own: own if spell is str else spell(own, column.values) for own in column.values}
        constraints["enum"] = list(values.values())
        found["categories"] = [
            {"value": values[v], "label": column.legend.get(v, v)} for v in values
        ]
        found["categoriesOrdered"] = column.ordered
    elif column.legend:
        found["labels"] = column.legend
    return found | {"constraints": constraints}
