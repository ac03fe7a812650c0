"""Tables in memory: pandas frames, and whatever offers an Arrow stream, as Polars frames do."""

import sys
from collections.abc import Iterator, Sequence
from datetime import datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from cortec.errors import CortecError
from cortec.tables.read.header import column_names, places_of
from cortec.tables.read.raw import RawTable, batch_rows, sliced
from cortec.tables.read.source import Source

if TYPE_CHECKING:
    import pandas

_NAME = "the frame"


def open_frame(source: Source) -> RawTable:
    data: Any = source.data
    # Whoever holds a pandas frame has imported pandas, and nobody else should wait for it.
    if "pandas" in sys.modules and isinstance(data, sys.modules["pandas"].DataFrame):
        return _Pandas(data, source)
    if hasattr(data, "__arrow_c_stream__"):
        return _Stream(data, source)
    raise CortecError(
        f"Cannot read a {type(data).__name__} as a table. Give a path, or a pandas, Polars or "
        "Arrow frame. Collect a lazy frame first."
    )


class _Stream:
    name = _NAME

    def __init__(self, data: Any, source: Source) -> None:
        self._data = data
        try:
            self._unread = pa.RecordBatchReader.from_stream(data)
        except pa.ArrowException:
            raise CortecError(
                f"This {type(data).__name__} is not a table with columns. Give a whole frame."
            ) from None
        names = self._unread.schema.names
        self.header = column_names(names, len(names), source.columns, None, _NAME)

    def batches(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        reader, self._unread = self._unread or pa.RecordBatchReader.from_stream(self._data), None
        places = places_of(self.header, columns)
        for batch in reader:
            yield from sliced(batch.select(places), columns)


class _Pandas:
    """Converted a column at a time, so that a column which is not read cannot fail."""

    name = _NAME

    def __init__(self, frame: "pandas.DataFrame", source: Source) -> None:
        indexed = [name for name in frame.index.names if name and name not in frame.columns]
        self._frame = frame.reset_index(indexed) if indexed else frame
        self._decimal = source.decimal
        names = [str(name) for name in self._frame.columns]
        self.header = column_names(names, len(names), source.columns, None, _NAME)

    def batches(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        places = places_of(self.header, columns)
        cells = [_converted(self._frame.iloc[:, i], self._decimal) for i in places]
        yield from pa.table(cells, names=list(columns)).to_batches(batch_rows(len(columns)))


def _converted(series: "pandas.Series[Any]", decimal: str | None) -> pa.Array:
    import pandas

    kind = series.dtype
    if isinstance(kind, pandas.CategoricalDtype):
        codes = series.cat.codes.to_numpy()
        values = pa.chunked_array(
            [_converted(kind.categories.to_series(), decimal)]
        ).combine_chunks()
        return pa.DictionaryArray.from_arrays(codes, values, mask=codes < 0, ordered=kind.ordered)
    if isinstance(kind, pandas.SparseDtype):
        return _converted(pandas.Series(series.to_numpy()), decimal)
    if (
        kind == "object"
        or kind.kind == "c"
        or isinstance(kind, pandas.IntervalDtype | pandas.PeriodDtype)
    ):
        # Left to Arrow, one cell's type would decide how the others are read.
        if pandas.api.types.infer_dtype(series) != "string":
            cells = series.astype(object).where(series.notna(), None)
            series = pandas.Series([_spelled(cell, decimal) for cell in cells], dtype=object)
        return pa.array(series.astype("string"), pa.string(), from_pandas=True)
    return pa.array(series, from_pandas=True)


def _spelled(cell: object, decimal: str | None) -> object:
    """A cell as a column of its own type spells it, since one odd cell takes that type away."""
    if isinstance(cell, float | Decimal):
        return str(cell).removesuffix(".0").replace(".", decimal or ".")
    if isinstance(cell, datetime):
        return str(cell.replace(tzinfo=None)).removesuffix(" 00:00:00")
    return cell
