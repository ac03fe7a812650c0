"""Parquet files, streamed."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.parquet as pq

from cortec.errors import CortecError, quoted
from cortec.schema.model import Schema
from cortec.tables.read.header import column_names, places_of
from cortec.tables.read.raw import batch_rows
from cortec.tables.read.source import Source


class Table:
    def __init__(self, path: str, source: Source, schema: Schema | None) -> None:
        self.name = path
        with self._reading(), pq.ParquetFile(pa.OSFile(path)) as file:
            self._stored = file.schema_arrow.names
            self._metadata = file.metadata
        self.header = column_names(self._stored, len(self._stored), source.columns, schema, path)

    def batches(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        stored = [self._stored[i] for i in places_of(self.header, columns)]
        if twice := [name for name in stored if self._stored.count(name) > 1]:
            raise CortecError(f"{self.name} stores {quoted(twice[0])} twice. Export it once.")
        with self._reading(), pa.OSFile(self.name) as content:
            file = pq.ParquetFile(
                content,
                metadata=self._metadata,
                read_dictionary=self._repetitive(stored),
                pre_buffer=False,
                buffer_size=2**20,
            )
            # Arrow also ends a batch with each row group, so equal sizes halve their number.
            size = batch_rows(len(stored))
            if file.num_row_groups and size // 4 < (rows := file.metadata.row_group(0).num_rows):
                size = min(size, rows)
            for batch in file.iter_batches(size, columns=stored):
                yield batch.select(stored).rename_columns(list(columns))

    def _repetitive(self, names: Sequence[str]) -> list[str]:
        """Text columns with few distinct values, which are quickest read as dictionaries."""
        if not self._metadata.num_row_groups:
            return []
        group = self._metadata.row_group(0)
        return [
            chunk.path_in_schema
            for chunk in map(group.column, range(group.num_columns))
            if chunk.path_in_schema in names
            and chunk.physical_type == "BYTE_ARRAY"
            and chunk.has_dictionary_page
        ]

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError) as error:
            raise CortecError(
                f"Cannot read {self.name} as Parquet: {quoted(error, 200)}. "
                "Check that the file is whole, or export it again."
            ) from None
