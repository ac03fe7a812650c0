"""Whether a cell of a Stata or SPSS file is read as its code or as its value label.

A cell's own code and label, the schema and the settings decide. The file's other labels may have
been made from other people's rows, so they can get the file refused but never change a reading.

Codes too may be made from rows: Stata's `encode` and pandas number whichever values they meet, so
one more person can renumber everyone. Where the labels show signs of that, no code is read.
"""

import math
import re
from collections.abc import Hashable, Mapping
from typing import NamedTuple

import numpy as np

from cortec.errors import CortecError, quoted
from cortec.schema.codes import listed_codes
from cortec.schema.column import Column
from cortec.tables.arrays import from_texts
from cortec.tables.cells import folded
from cortec.tables.matching import Matcher
from cortec.tables.numbers import parse_number

Labels = Mapping[str, str]
"""Each code's label."""

_MISSING = object()


def labels_to_read(labels: Labels, column: Column, decimal: str | None, where: str) -> Labels:
    """The labels to read in place of their codes. A schema may declare either."""
    choice = _Choice(labels, column, decimal)
    for code in (*choice.contested(), *choice.renumbered()):
        raise CortecError(
            f"{where} stores the code {code} with the label {quoted(labels[code])}, and the schema "
            "may mean either.\nIf it means the labels, save the column as plain text or numbers "
            "(in Stata, with `decode`). If it means the codes, give the column the file's `labels` "
            "in the schema, or save it without value labels."
        )
    return {pair.code: pair.label for pair in choice.pairs if choice.reads_label(pair)}


def check_identifiers(labels: Labels, where: str) -> None:
    """Identifiers are read as codes, and help to choose which of a person's rows count."""
    if 2 * len(set(labels.values())) > len(labels) > 1 and _are_ranks(labels):
        raise CortecError(
            f"{where} numbers people by their labels, so one more person would change the "
            "others' identifiers.\nSave the column as text (in Stata, with `decode`)."
        )


class _Pair(NamedTuple):
    code: str
    label: str
    by_code: Hashable
    by_label: Hashable
    """The bin or number that the schema takes each for. None if it does not declare it."""

    @property
    def labels_a_value(self) -> bool:
        return self.by_label not in (None, _MISSING)

    @property
    def agrees(self) -> bool:
        """Whether the label settles the code, as `3` or `3 or more` does."""
        return self.by_code == self.by_label or bool(
            re.match(rf"{re.escape(self.code)}(?![.,]?[0-9])", self.label)
        )


class _Choice:
    def __init__(self, labels: Labels, column: Column, decimal: str | None) -> None:
        self._labels, self._column, self._decimal = labels, column, decimal
        self._worded = _declares_words(column, decimal)
        self._legend = {code: folded(label) for code, label in column.legend.items()}
        meanings = self._meanings([*labels, *labels.values()])
        # Where the schema gives a code this very label, the two cannot mean different things.
        self.pairs = [
            _Pair(code, label, meanings[code], meanings[label])
            for code, label in labels.items()
            if self._legend.get(code) != folded(label)
        ]

    def reads_label(self, pair: _Pair) -> bool:
        if not self._column.values:
            return pair.by_label is _MISSING
        return pair.by_code is None or (self._worded and pair.by_label is not None)

    def contested(self) -> list[str]:
        """The codes with two meanings, if the file as a whole is against the schema's choice."""
        lead = sum((p.by_label is not None) - (p.by_code is not None) for p in self.pairs)
        if not self._column.values or self._worded == (lead >= 0):
            return []
        both = (pair for pair in self.pairs if None not in (pair.by_code, pair.by_label))
        return [pair.code for pair in both if pair.by_code != pair.by_label]

    def renumbered(self) -> list[str]:
        """The codes that would be read, if there are signs that they were made from rows."""
        if not _are_ranks(self._labels):
            return []
        coded = [pair for pair in self.pairs if not self.reads_label(pair)]
        if moved := [pair.code for pair in coded if folded(pair.label) in self._legend.values()]:
            return moved
        named = [pair for pair in self.pairs if pair.labels_a_value]
        signs = any(pair.by_code != pair.by_label for pair in named)
        if catches_all := self._column.other is not None:
            # A label that the schema does not declare may then be meant for its catch-all.
            signs |= bool(named) and _are_sorted(self._labels, self._decimal)
            numbers = (p for p in coded if parse_number(p.label, self._decimal) is not None)
            signs |= not all(pair.agrees for pair in numbers)
        return [
            pair.code
            for pair in coded
            if signs
            and not pair.agrees
            and (catches_all or pair.by_code is not _MISSING or pair.labels_a_value)
        ]

    def _meanings(self, texts: list[str]) -> dict[str, Hashable]:
        column, matcher = self._column, Matcher(self._column, self._decimal)
        matched = matcher.match(from_texts(texts))
        spelled, bins = matched.entries.to_pylist(), matched.bins.tolist()
        found: list[Hashable] = []
        for place, (text, bin_) in enumerate(zip(spelled, bins, strict=True)):
            if not matcher.knows(text):
                number = math.nan if matched.numbers is None else float(matched.numbers[place])
                found.append(None if math.isnan(number) else number)
            elif column.nullable and bin_ == column.size - 1:
                found.append(_MISSING)
            else:  # among codes, the catch-all's name is no sign that labels are meant
                is_name = folded(text) == folded(column.other or "") and not text.isdigit()
                found.append(None if is_name and not self._worded else bin_)
        places = matched.by_row(np.arange(len(found))).tolist()
        return {text: found[place] for text, place in zip(texts, places, strict=True)}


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
        return math.inf if number is None else number, text.casefold()

    return texts in (sorted(texts), sorted(texts, key=numbers_first))
