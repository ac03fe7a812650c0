"""Whether a cell of a Stata or SPSS file is read as its code or as its value label.

A cell's own code and label, the schema and the settings decide. The file's other labels may have
been made from other people's rows, so they can get the file refused but never change a reading.

Codes too may be made from rows: Stata's `encode` and pandas number whichever values they meet, so
one more person can renumber everyone. Where the labels show signs of that, no code is read.
"""

from collections.abc import Hashable, Mapping

import numpy as np

from cortec.errors import CortecError, quoted
from cortec.schema.codes import listed_codes
from cortec.schema.column import Column
from cortec.tables.arrays import from_texts
from cortec.tables.categories import Spellings
from cortec.tables.cells import folded
from cortec.tables.matching import Matcher
from cortec.tables.numbers import parse_number

Labels = Mapping[str, str]
"""Each code's label."""

_MISSING = object()


def labels_to_read(labels: Labels, column: Column, decimal: str | None, where: str) -> Labels:
    """The labels to read in place of their codes. A schema may declare either."""
    # Where the schema gives a code this very label, the two cannot mean different things.
    legend = {code: folded(label) for code, label in column.legend.items()}
    open_ = {code: label for code, label in labels.items() if legend.get(code) != folded(label)}
    meaning = _meanings([*open_, *open_.values()], column, decimal)
    worded = _declares_words(column, decimal)
    read = {
        code: label
        for code, label in open_.items()
        if (meaning[label] is _MISSING and not column.values)
        or (column.values and meaning[code] is None)
        or (worded and meaning[label] is not None)
    }
    declared = [code for code, label in open_.items() if meaning[label] not in (None, _MISSING)]
    at_odds = [code for code in declared if meaning[code] != meaning[labels[code]]]
    doubtful = []
    if column.values:
        # The schema's choice stands only if the file's labels, taken together, bear it out.
        known = [sum(meaning[t] is not None for t in texts) for texts in (open_.values(), open_)]
        if worded != (known[0] >= known[1]):
            doubtful = [
                code
                for code, label in open_.items()
                if None not in (meaning[code], meaning[label]) and meaning[code] != meaning[label]
            ]
    moved = [code for code, label in open_.items() if folded(label) in legend.values()]
    if _are_ranks(labels) and (at_odds or moved or (declared and _are_sorted(labels, decimal))):
        doubtful += [
            code
            for code, label in open_.items()
            if code not in read
            and meaning[code] != meaning[label]
            and not label.startswith((f"{code} ", f"{code}. ", f"{code}+"))
            and (meaning[code] is not _MISSING or column.other is not None)
        ]
    if doubtful:
        raise CortecError(
            f"{where} stores the code {doubtful[0]} with the label {quoted(labels[doubtful[0]])}, "
            "and the schema may mean either.\nIf it means the labels, save the column as plain "
            "text or numbers (in Stata, with `decode`). If it means the codes, give the column "
            "the file's `labels` in the schema, or save it without value labels."
        )
    return read


def check_identifiers(labels: Labels, where: str) -> None:
    """Identifiers are read as codes, and help to choose which of a person's rows count."""
    if len(set(labels.values())) == len(labels) > 1 and _are_ranks(labels):
        raise CortecError(
            f"{where} numbers people by their labels, so one more person would change the "
            "others' identifiers.\nSave the column as text (in Stata, with `decode`)."
        )


def _meanings(texts: list[str], column: Column, decimal: str | None) -> dict[str, Hashable]:
    """The bin or number that the schema takes each text for. None if it has no place for it."""
    spellings, gap = Spellings(column, decimal), column.size - 1 if column.nullable else None
    bins = [spellings.bin_of(text) if spellings.knows(text) else None for text in texts]
    meanings: dict[str, Hashable] = {
        text: _MISSING if bin_ is not None and bin_ == gap else bin_
        for text, bin_ in zip(texts, bins, strict=True)
    }
    if not column.values:
        matched = Matcher(column, decimal).match(from_texts(texts))
        assert matched.numbers is not None
        for text, number in zip(texts, matched.by_row(matched.numbers).tolist(), strict=True):
            if meanings[text] is None and not np.isnan(number):
                meanings[text] = number
    return meanings


def _declares_words(column: Column, decimal: str | None) -> bool:
    """Whether some value that the schema expects in a cell is no number, and so is a label."""
    spelled = [code for code, _ in listed_codes(column.groups)]
    spelled += [v for v in column.values if v != column.other and v not in column.groups]
    return any(parse_number(text, decimal) is None for text in spelled)


def _are_ranks(labels: Labels) -> bool:
    """Whether the codes count up from 0 or 1 with no gap, as those made from rows do."""
    return any(labels.keys() == {str(n + first) for n in range(len(labels))} for first in (0, 1))


def _are_sorted(labels: Labels, decimal: str | None) -> bool:
    """Whether the labels rise with their ranks, as text or with numbers first."""
    texts = [labels[code] for code in sorted(labels, key=int)]

    def numbers_first(text: str) -> tuple[float, str]:
        number = parse_number(text, decimal)
        return np.inf if number is None else number, text.casefold()

    return texts in (sorted(texts), sorted(texts, key=numbers_first))
