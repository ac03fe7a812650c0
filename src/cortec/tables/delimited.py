"""CSV, TSV and other delimited text, streamed. Every cell is read as text."""

import csv
import io
from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.csv

from cortec.schema.model import Schema
from cortec.tables.source import Source


class Table:
    def __init__(self, path: str, source: Source, schema: Schema | None) -> None:
        self.name = path
        with io.TextIOWrapper(pa.input_stream(path), "utf-8-sig") as text:
            line = text.readline()
        self._delimiter = max(",;\t|", key=line.count)
        self.header = [name.strip() for name in next(csv.reader([line], delimiter=self._delimiter))]

    def batches(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        yield from pyarrow.csv.open_csv(
            self.name,
            pyarrow.csv.ReadOptions(column_names=self.header, skip_rows=1),
            pyarrow.csv.ParseOptions(delimiter=self._delimiter),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(columns, pa.string()), include_columns=list(columns)
            ),
        )
