"""Each column's distinct cells, with the number of rows that hold each.

A cell is read by itself, whatever the other cells hold, and the row limit picks among a person's
rows by those rows alone. So one person adds at most their limit to a column's counts, and changes
nothing else.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cortec.curator.count.hashing import text_hashes
from cortec.curator.count.people import Owned, first_rows, joined
from cortec.curator.kinds import MISSING_AMONG_NUMBERS, two_digit_years
from cortec.errors import CortecError, quoted
from cortec.progress import step
from cortec.tables.arrays import from_numpy, from_texts, matches, to_numpy
from cortec.tables.cells import as_text, identifiers
from cortec.tables.code.findings import Findings, Sighting
from cortec.tables.dates import parse_dates
from cortec.tables.numbers import Mark, parse_numbers
from cortec.tables.read.raw import RawTable

COMPACT_DATE = "^(19|20)[0-9]{6}$"


@dataclass(frozen=True)
class Frequencies:
    texts: pa.Array
    counts: NDArray[np.int64]
    numbers: NDArray[np.float64]
    """The number in each text, or NaN."""

    @property
    def fingerprint(self) -> int:
        """The same for the same cells, in any order."""
        hashes = text_hashes(self.texts.cast(pa.large_string()))
        return int((hashes * self.counts.astype(np.uint64)).sum())

    def where(self, chosen: NDArray[np.bool_]) -> "Frequencies":
        texts = self.texts.filter(from_numpy(chosen))
        return Frequencies(texts, self.counts[chosen], self.numbers[chosen])

    def spelled(self, spellings: Sequence[str]) -> NDArray[np.bool_]:
        """Which texts are empty, NaN or one of `spellings`, in any letter case."""
        lowered = from_texts([spelling.lower() for spelling in ("", "nan", *spellings)])
        return to_numpy(pc.is_in(pc.utf8_lower(self.texts), lowered))

    def padded(self) -> NDArray[np.bool_]:
        """Which texts are codes with leading zeros, such as 007."""
        return matches(self.texts, "^0[0-9]+$")

    def days(self, format: str | None) -> NDArray[np.float64]:
        """The date in each text, in days since 1970, or NaN."""
        days = np.full(len(self.counts), np.nan)
        tried = np.isnan(self.numbers) | matches(self.texts, COMPACT_DATE)
        days[tried] = parse_dates(self.where(tried).texts, format, two_digit_years())[0]
        return days


def read_frequencies(
    table: RawTable,
    columns: Sequence[str],
    decimal: str | None,
    *,
    person: str | None = None,
    limit: int = 1,
) -> list[Frequencies]:
    """Count each of `columns`, over at most `limit` rows a person if `person` is named."""
    heaps = [_Heap() for _ in columns]
    with step(f"Reading {table.name}") as advance:
        batches: Iterable[list[pa.Array]] = _texts(table, columns, person, decimal)
        if person is not None:
            batches = _limited(list(batches), limit)
        for batch in batches:
            for heap, texts in zip(heaps, batch, strict=True):
                heap.add(texts)
            advance(len(batch[0]))
        findings, counted = Findings(), []
        for name, heap in zip(columns, heaps, strict=True):
            texts, counts = heap.merged()
            numbers, marks = parse_numbers(texts, decimal)
            counted.append(seen := Frequencies(texts, counts, numbers))
            findings.rows = int(counts.sum())
            # The reader refuses a doubtful 1,234 among numbers, and edges must not rest on one.
            filled = counts[~seen.spelled(MISSING_AMONG_NUMBERS)].sum()
            if 2 * counts[~np.isnan(numbers)].sum() > filled:
                for mark, first in zip(*np.unique(marks, return_index=True), strict=True):
                    findings.marks.setdefault(Mark(mark), Sighting(name, texts[first].as_py()))
    findings.report(table.name)
    return counted


def _texts(
    table: RawTable, columns: Sequence[str], person: str | None, decimal: str | None
) -> Iterator[list[pa.Array]]:
    """Batches of cells as text, with the person's identifier last."""
    names = [*columns] if person is None else [*columns, person]
    for batch in table.batches(names):
        texts = []
        for name, cells in zip(names, batch.columns, strict=True):
            try:
                texts.append(identifiers(cells) if name == person else as_text(cells, decimal))
            except pa.ArrowException:
                raise CortecError(
                    f"{table.name}: column {quoted(name)} holds values of type {cells.type} that "
                    "are not text, numbers or dates. Convert it, or name the others with --only."
                ) from None
        if person is not None and matches(texts[-1], "^$").any():
            raise CortecError(
                f"{table.name}: column {quoted(person)} has empty cells or words for missing, such "
                "as NA, but must say whose each row is. Fill in the identifiers, or remove "
                "those rows."
            )
        yield texts


def _limited(batches: list[list[pa.Array]], limit: int) -> Iterator[list[pa.Array]]:
    """The rows within the limit. There are no bins yet, so each cell's hash stands for its bin."""
    if not batches:
        return
    rows = [
        Owned(np.array([text_hashes(texts) for texts in cells]), people)
        for *cells, people in ([t.cast(pa.large_string()) for t in batch] for batch in batches)
    ]
    kept = np.zeros(sum(len(part.people) for part in rows), bool)
    kept[first_rows(joined(rows), limit)[0]] = True
    for batch in batches:
        here, kept = np.split(kept, [len(batch[0])])
        yield [texts.filter(from_numpy(here)) for texts in batch[:-1]]


class _Heap:
    """Counts that are merged whenever they have doubled, which keeps the work linear."""

    def __init__(self) -> None:
        self._texts = [from_texts([])]
        self._counts = [np.zeros(0, np.int64)]

    def add(self, texts: pa.Array) -> None:
        encoded = texts.dictionary_encode()
        self._texts.append(encoded.dictionary)
        self._counts.append(np.bincount(to_numpy(encoded.indices)))
        if sum(map(len, self._texts)) > 2 * len(self._texts[0]):
            self.merged()

    def merged(self) -> tuple[pa.Array, NDArray[np.int64]]:
        encoded = pa.concat_arrays(self._texts).dictionary_encode()
        counts = np.zeros(len(encoded.dictionary), np.int64)
        np.add.at(counts, to_numpy(encoded.indices), np.concatenate(self._counts))
        self._texts, self._counts = [encoded.dictionary], [counts]
        return encoded.dictionary, counts
