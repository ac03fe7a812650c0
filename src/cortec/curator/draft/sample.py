"""A public table that keeps its first rows as they are read, to show how its columns relate."""

from collections.abc import Iterator, Sequence

import pyarrow as pa

from cortec.limits import MAX_BINS
from cortec.tables.cells import as_text
from cortec.tables.read.raw import RawTable

_MOST_CELLS = 5_000_000


class Sampled:
    def __init__(self, table: RawTable) -> None:
        self._table, self.name, self.header = table, table.name, table.header
        self.kept: list[pa.RecordBatch] = []
        self.whole = True

    def batches(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        room = _MOST_CELLS // len(columns)
        for batch in self._table.batches(columns):
            self.whole &= batch.num_rows <= room
            if room > 0:
                self.kept.append(batch.slice(0, room))
            room -= batch.num_rows
            yield batch

    def order_of(self, name: str) -> list[str]:
        """The values of a frame's or a Parquet file's ordered category. Empty for other columns."""
        columns = [batch[name] for batch in self.kept]
        if not all(pa.types.is_dictionary(own.type) and own.type.ordered for own in columns):
            return []
        texts = (text for own in columns for text in as_text(own.dictionary).to_pylist())
        values = list(dict.fromkeys(filter(None, texts)))
        return values if len(values) <= MAX_BINS // 50 else []
