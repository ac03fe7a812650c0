"""The labels, formats and missing codes of an SPSS, Stata or SAS file."""

from dataclasses import replace
from typing import Any

from cortec.curator.draft.codebook.book import (
    Codebook,
    Variable,
    as_text,
    guarded,
    labelled,
    with_missing,
)
from cortec.tables.read.source import Source
from cortec.tables.read.statistical import Table

_ROWS = (
    "It has rows. Stata, SPSS and pandas often make a file's value labels from its rows, so a "
    "label may be a value that one person holds."
)
_PARTIAL = "Labels may cover only some values. Add any others, or name an `other`."


def statistical(path: str, encoding: str | None) -> Codebook:
    table = Table(path, Source(path, encoding=encoding), None)
    # Not every format states its number of rows, so the first few are read.
    has_rows = next(table.batches(table.header[:1]), None) is not None
    about = table.metadata()
    variables = [guarded(name, _variable, about, table.clock(name)) for name in about.column_names]
    return Codebook(path, variables, from_rows=_ROWS * has_rows)


def _variable(name: str, about: Any, clock: str | None) -> Variable:
    stored, words = about.readstat_variable_types[name], as_text(about.column_names_to_labels[name])
    labels = about.variable_value_labels.get(name, {}).items()
    # Stata's .a to .z are read as empty cells.
    codes = {
        as_text(c): as_text(w) for c, w in labels if isinstance(c, str) == (stored == "string")
    }
    ranges = [(span["lo"], span["hi"]) for span in about.missing_ranges.get(name, ())]
    if stored == "string":
        variable = Variable(name, "category", words, codes)
        variable = replace(variable, missing=tuple(as_text(code) for code, _ in ranges))
    elif clock:
        return Variable(name, clock, words)
    else:
        variable = Variable(name, "integer" if stored.startswith("int") else "real", words, codes)
        variable = labelled(with_missing(variable, ranges), about.variable_measure.get(name, ""))
    partial = variable.type == "category" and codes
    return replace(variable, note=f"{_PARTIAL}{variable.note}") if partial else variable
