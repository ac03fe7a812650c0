"""Reading a codebook of any kind."""

import csv
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from cortec import limits
from cortec.curator.draft.codebook.documents import frictionless, nist
from cortec.curator.draft.codebook.redcap import redcap
from cortec.curator.draft.codebook.variable import Variable
from cortec.errors import CortecError, quoted
from cortec.files import PathLike, read_text
from cortec.tables.read.source import Source

if TYPE_CHECKING:
    from cortec.tables.read.statistical import Table

_STATISTICAL = (".sav", ".zsav", ".dta", ".sas7bdat", ".xpt")
_MOST_CODES = 100  # of a declared range of missing numbers


@dataclass(frozen=True)
class Codebook:
    name: str
    variables: list[Variable]
    person: str | None = None
    """The variable that identifies people, where the kind of codebook settles that."""
    has_rows: bool = False
    """Whether it is a data file, whose labels may have been made from its rows."""

    @property
    def header(self) -> list[str]:
        return [variable.name for variable in self.variables]


def read_codebook(path: PathLike) -> Codebook:
    name = str(path)
    if Path(path).suffix.lower() in _STATISTICAL:
        from cortec.tables.read.statistical import Table

        table = Table(name, Source(name), None)
        # Not every format states its number of rows, so the first few are read.
        has_rows = next(table.batches(table.header[:1]), None) is not None
        return Codebook(name, list(_statistical(table)), has_rows=has_rows)
    text = read_text(path, "codebook", limits.MAX_RELEASE_BYTES)
    try:
        if not text.lstrip().startswith("{"):
            # A REDCap project's first field identifies the record, which has a row for each event.
            variables = list(redcap(text))
            return Codebook(name, variables, person=variables[0].name if variables else None)
        document = json.loads(text)
        is_frictionless = any(isinstance(document.get(k), list) for k in ("fields", "resources"))
        read = frictionless if is_frictionless or "fields" in document.get("schema", {}) else nist
        return Codebook(name, list(read(document)))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, csv.Error) as error:
        reason = error if isinstance(error, CortecError) else f"({quoted(error, 100)})"
        raise CortecError(
            f"Cannot read {path} as a codebook. {reason} It may be a Frictionless Table Schema, a "
            "REDCap data dictionary, NIST's JSON, or an SPSS, Stata or SAS file."
        ) from None


def _statistical(table: "Table") -> Iterator[Variable]:
    about = table.metadata()
    for name in about.column_names:
        codes = {_code(c): label for c, label in about.variable_value_labels.get(name, {}).items()}
        missing = [code for ends in about.missing_ranges.get(name, ()) for code in _between(**ends)]
        words, text = (
            about.column_names_to_labels.get(name) or "",
            about.readstat_variable_types[name] == "string",
        )
        # Stata's .a to .z are read as empty cells.
        codes = {code: label for code, label in codes.items() if text or not code.isalpha()}
        listed = (
            len(codes.keys() - set(missing)) > 1 and about.variable_measure.get(name) != "scale"
        )
        kind = "category" if text or listed else "date" if table.holds_dates(name) else "real"
        yield Variable(name, kind, words, codes, missing=tuple(missing))


def _code(value: object) -> str:
    return f"{value:.15g}" if isinstance(value, float | int) else str(value).strip()


def _between(lo: object, hi: object) -> list[str]:
    if lo != hi and isinstance(lo, float) and isinstance(hi, float) and hi - lo <= _MOST_CODES:
        return [str(code) for code in range(int(lo), int(hi) + 1)]
    return [_code(end) for end in dict.fromkeys((lo, hi)) if _code(end).strip("-") != "inf"]
