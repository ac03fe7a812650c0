"""A REDCap data dictionary, for the raw export of its project."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import replace

from cortec.curator.draft.codebook.book import Codebook, Variable, point
from cortec.errors import CortecError

# How each heading starts in a downloaded dictionary, and then in one from REDCap's API.
_HEADINGS = {
    "name": ("variable / field name", "field_name"),
    "type": ("field type", "field_type"),
    "label": ("field label", "field_label"),
    "choices": ("choices, calculations", "select_choices"),
    "check": ("text validation type", "text_validation_type"),
    "low": ("text validation min", "text_validation_min"),
    "high": ("text validation max", "text_validation_max"),
    "identifier": ("identifier",),
    "form": ("form name", "form_name"),
    "logic": ("branching logic", "branching_logic"),
}
BOX = {"0": "Unchecked", "1": "Checked"}
_FIXED = {"yesno": {"0": "No", "1": "Yes"}, "truefalse": {"0": "False", "1": "True"}}
_CHECKS = {"number": "real"} | {same: same for same in ("integer", "date", "datetime", "time")}


def redcap(path: str, text: str) -> Codebook:
    separator = max(",;\t", key=text.partition("\n")[0].count)
    header, *rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
    place = {
        key: number
        for number, heading in enumerate(header)
        for key, starts in _HEADINGS.items()
        if heading.strip().lower().startswith(starts)
    }
    if not {"name", "type"} <= place.keys():
        raise CortecError(
            'It has no columns "Variable / Field Name" and "Field Type", as REDCap\'s has.'
        )
    fields = (row + [""] * len(header) for row in rows if any(row))
    variables: list[Variable] = []
    for number, row in enumerate(fields):
        field = dict.fromkeys(_HEADINGS, "") | {key: row[at].strip() for key, at in place.items()}
        found = _variables(field, first=not number)
        variables += (replace(one, form=field["form"], logic=field["logic"]) for one in found)
    # The first field identifies the record, which has a row for each event.
    return Codebook(path, variables, person=variables[0].name if variables else None)


def box_name(field: str, code: str) -> str:
    """A checkbox is exported as one column for each choice."""
    return f"{field}___{re.sub('[^a-z0-9]', '_', code.lower())}"


def _variables(field: dict[str, str], *, first: bool) -> Iterator[Variable]:
    name, kind = field["name"], field["type"].lower()
    words = re.sub("<[^<>]*>", " ", field["label"])  # a label may hold HTML
    pairs = (choice.partition(",") for choice in field["choices"].split("|"))
    choices = {code.strip(): label.strip() for code, _, label in pairs if code.strip()}
    checked = "integer" if kind == "slider" else _CHECKS.get(field["check"].split("_")[0])
    if kind == "descriptive":
        return
    if first or field["identifier"].lower() == "y":
        yield Variable(name, omitted="The codebook has it as an identifier.")
    elif kind in ("radio", "dropdown", *_FIXED):
        yield Variable(name, "category", words, _FIXED.get(kind, choices))
    elif kind == "checkbox":
        for code, label in choices.items():
            yield Variable(box_name(name, code), "category", f"{words}: {label}", BOX)
    elif kind == "calc" or (checked and field["check"] != "time_mm_ss"):
        ends = ("0", "100") if kind == "slider" else ("", "")
        low, high = (
            point(checked, field[key] or end)
            for key, end in zip(("low", "high"), ends, strict=True)
        )
        places = re.match(r"number_(\d)dp", field["check"])
        keys = {"decimals": int(places[1])} if places else {}
        yield Variable(name, checked or "real", words, low=low, high=high, keys=keys)
    else:
        yield Variable(name, omitted="It is free text or a file.")
