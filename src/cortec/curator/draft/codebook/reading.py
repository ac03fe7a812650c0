"""Reading a codebook of any kind."""

import csv
import json
import os
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from cortec import limits
from cortec.curator.draft.codebook.book import (
    MALFORMED,
    Codebook,
    Variable,
    guarded,
)
from cortec.curator.draft.codebook.ddi import ddi
from cortec.curator.draft.codebook.frictionless import frictionless, is_frictionless
from cortec.curator.draft.codebook.nist import nist
from cortec.curator.draft.codebook.redcap import redcap
from cortec.errors import CortecError, quoted
from cortec.files import read_text
from cortec.tables.cells import folded
from cortec.tables.read.source import Source

_STATISTICAL = (".sav", ".zsav", ".dta", ".sas7bdat", ".xpt")


def read_codebook(source: Source) -> dict[str, Codebook]:
    """Each table that it describes, by name."""
    if not isinstance(source.data, str | os.PathLike):
        raise CortecError("A codebook is a file. Give its path.")
    path = os.fspath(source.data)
    if Path(path).suffix.lower() in _STATISTICAL:
        # Imported here because its library is slow to load.
        from cortec.curator.draft.codebook.statistical import statistical

        return {"": statistical(path, source.encoding)}
    if (
        _bytes(path).lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"<")
    ):  # past any byte-order mark
        books = ddi(path, source.encoding)
    else:
        books = _from_text(path, _text(path, source.encoding), source.encoding)
    return {name: _once_each(book) for name, book in books.items()}


def _from_text(path: str, text: str, encoding: str | None) -> dict[str, Codebook]:
    try:
        if not text.lstrip().startswith("{"):
            books = {"": redcap(path, text)}
        elif is_frictionless(document := _document(text)):
            books = frictionless(path, document, lambda file: _document(_text(file, encoding)))
        else:
            variables = [guarded(name.strip(), nist, entry) for name, entry in document.items()]
            books = {"": Codebook(path, variables * any(not one.omitted for one in variables))}
        if not (books := {name: book for name, book in books.items() if any(book.header)}):
            raise CortecError("It describes no column.")
        return books
    except (*MALFORMED, csv.Error) as error:
        reason = error if isinstance(error, CortecError) else f"({quoted(error, 100)})"
        raise CortecError(
            f"Cannot read {path} as a codebook. {reason} It may be a Frictionless schema or "
            "package, DDI, a REDCap data dictionary, NIST's JSON, or an SPSS, Stata or SAS file."
        ) from None


def _bytes(path: str) -> bytes:
    return read_text(path, "codebook", limits.MAX_RELEASE_BYTES, "latin-1").encode("latin-1")


def _text(path: str, encoding: str | None) -> str:
    try:
        return _bytes(path).decode(encoding or "utf-8").removeprefix("\ufeff")
    except UnicodeError:
        raise CortecError(
            f"{path} is not text in the encoding {encoding or 'utf-8'}. Name its encoding, such as "
            "--encoding windows-1252 or --encoding utf-16."
        ) from None


def _document(text: str) -> Any:
    """JSON allows a lone Unicode surrogate, which TOML does not, so it becomes a question mark."""
    return json.loads(json.dumps(json.loads(text), ensure_ascii=False).encode(errors="replace"))


def _once_each(book: Codebook) -> Codebook:
    times = Counter(map(folded, book.header))
    twice = "Open: the codebook describes several columns of this name."
    kept = {
        folded(one.name): one if times[folded(one.name)] == 1 else Variable(one.name, omitted=twice)
        for one in book.variables
    }
    return replace(book, variables=list(kept.values()))
