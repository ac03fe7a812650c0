"""Codebooks in JSON: a Frictionless Table Schema, and NIST's data dictionary."""

from collections.abc import Iterator, Mapping
from typing import Any

from cortec.curator.draft.codebook.variable import Variable
from cortec.errors import CortecError
from cortec.schema.edge import as_edge

_TYPES = {"string": "category", "any": "category", "number": "real", "year": "integer"}
_KEPT = ("category", "integer", "real", "boolean", "date", "time", "datetime", "duration")


def frictionless(document: Mapping[str, Any]) -> Iterator[Variable]:
    """A Table Schema, or a resource or a package that holds one."""
    if len(resources := document.get("resources", [document])) != 1:
        raise CortecError("The data package has several tables. Give the Table Schema of one.")
    schema = resources[0].get("schema", resources[0])
    key = schema.get("primaryKey", [])
    for field in schema["fields"]:
        limits, kind = field.get("constraints", {}), field.get("type", "string")
        listed = field.get("categories") or limits.get("enum") or ()
        codes = {
            _value(one): one.get("label", "") if isinstance(one, dict) else "" for one in listed
        }
        kind = "category" if codes and kind != "boolean" else _TYPES.get(kind, kind)
        missing = [*map(_value, field.get("missingValues", schema.get("missingValues", [])))]
        keys: dict[str, Any] = {"ordered": True} if field.get("categoriesOrdered") else {}
        if kind == "date" and "%" in field.get("format", ""):
            keys["format"] = field["format"]
        if kind == "boolean" and {"trueValues", "falseValues"} & field.keys():
            spelled = {v: field.get(f"{v}Values", [v]) for v in ("false", "true")}
            kind, codes, keys = "category", dict.fromkeys(spelled, ""), {"groups": spelled}
        ends = [
            limits.get(end, limits.get(f"exclusive{end.title()}")) for end in ("minimum", "maximum")
        ]
        low, high = (
            None if end is None else as_edge(float(end) if kind in ("integer", "real") else end)
            for end in ends
        )
        omitted = "" if kind in _KEPT else f"Its type, {kind}, cannot be released."
        if limits.get("unique") or key in (field["name"], [field["name"]]):
            omitted = "It identifies rows."
        words = ". ".join(
            field[own].rstrip(". ") for own in ("title", "description") if field.get(own)
        )
        yield Variable(
            field["name"],
            kind,
            words,
            codes,
            low,
            high,
            tuple(filter(None, missing)),
            not limits.get("required"),
            keys,
            omitted,
        )


def nist(document: Mapping[str, Any]) -> Iterator[Variable]:
    """Each column's `values` hold codes with their labels, and for a number `min` and `max`."""
    for name, entry in document.items():
        codes = dict(entry.get("values", {}))
        low, high = codes.pop("min", None), codes.pop("max", None)
        kind = (
            "category" if low is None else "integer" if type(low) is type(high) is int else "real"
        )
        labels = {code: str(label) for code, label in codes.items()}
        yield Variable(name, kind, entry.get("description", ""), labels, low, high, nullable=False)


def _value(entry: object) -> str:
    value = entry["value"] if isinstance(entry, dict) else entry
    return str(value).lower() if isinstance(value, bool) else str(value)
