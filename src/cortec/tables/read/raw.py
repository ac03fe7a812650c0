"""A table before coding: its header, and its cells as its file has them."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

BATCH_ROWS = 2**17
_BATCH_CELLS = 2**22

RowNumbers = range | NDArray[np.int64]


class RawTable(Protocol):
    @property
    def name(self) -> str:
        """What messages call the table."""

    @property
    def header(self) -> Sequence[str]: ...

    def batches(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        """The cells of these columns of the header, in this order."""


@dataclass(frozen=True)
class Piece:
    """A batch, with the numbers by which a person would find its rows in `file`."""

    batch: pa.RecordBatch
    rows: RowNumbers
    file: str = ""


class Numbered(ABC):
    """A table that numbers its own rows, since its file also holds titles or empty lines."""

    @abstractmethod
    def pieces(self, columns: Sequence[str]) -> Iterator[Piece]: ...

    def batches(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        return (piece.batch for piece in self.pieces(columns))


def pieces(table: RawTable, columns: Sequence[str]) -> Generator[Piece, None, None]:
    if isinstance(table, Numbered):
        yield from table.pieces(columns)
        return
    first = 1
    for batch in table.batches(columns):
        yield Piece(batch, range(first, first + batch.num_rows))
        first += batch.num_rows


def batch_rows(columns: int) -> int:
    """Rows in a batch, so that a wide table takes no more memory than a narrow one."""
    return max(1, min(BATCH_ROWS, _BATCH_CELLS // max(columns, 1)))


def sliced(batch: pa.RecordBatch, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
    """The batch under these names, in parts of the usual size."""
    named, size = batch.rename_columns(list(columns)), batch_rows(len(columns))
    return (named.slice(start, size) for start in range(0, batch.num_rows, size))
