"""From bins and numbers to rows in the schema's types, with all that follows from them."""

from collections.abc import Mapping
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cortec.schema.column import Column
from cortec.schema.edge import DAY, position
from cortec.schema.model import Schema, layout, written_names
from cortec.schema.numbers import named_numbers, numbers_at
from cortec.schema.ruler import Numbers
from cortec.tables.arrays import from_numpy, from_texts

Bins = NDArray[np.unsignedinteger[Any]]

_FIRST_DAY, _LAST_DAY = position(date.min), position(date.max)
_WRITABLE = {
    "integer": (-9e18, 9e18),
    "duration": (-9e18, 9e18),
    "date": (_FIRST_DAY, _LAST_DAY),
    "datetime": (_FIRST_DAY * DAY, _LAST_DAY * DAY),
    "time": (0, DAY - 1),
}


def typed_batch(
    schema: Schema, codes: Bins, ticks: Mapping[int, NDArray[np.int64]]
) -> pa.RecordBatch:
    """Rows from their bins, and the ticks of each column that has ranges."""
    return batch_of(schema, codes, numbers_at(layout(schema), ticks))


def batch_of(schema: Schema, codes: Bins, counted: Mapping[int, Numbers]) -> pa.RecordBatch:
    resolved, numbers = layout(schema), named_numbers(layout(schema), codes, counted)
    arrays = {}
    for name, column, bins in zip(resolved.names, resolved.columns, codes, strict=True):
        if column.values:
            arrays[name] = _categories(column, column.values, bins)
            continue
        own = numbers[name]
        for bin_, code in enumerate(column.special, len(column.spans)):
            own = np.where(bins == bin_, code, own)
        arrays[name] = _typed(column.type, column.places, own)
    for name, shape in resolved.derived.items():
        arrays[name] = _typed(shape.type, 0, numbers[name])
    for name in (name for name, band in schema.bands.items() if band.output):
        axis = resolved.named[name]
        column, places = resolved.columns[axis.column], np.array(axis.group_of)[codes[axis.column]]
        arrays[name] = _categories(column, axis.labels[: axis.size - column.nullable], places)
    names = written_names(schema)
    return pa.RecordBatch.from_arrays([arrays[name] for name in names], names)


def _categories(column: Column, labels: tuple[str, ...], places: NDArray[Any]) -> pa.Array:
    absent = places == len(labels) if column.nullable else None
    if column.type == "boolean" and labels == column.values:
        return from_numpy(places == 1, absent)
    return pa.DictionaryArray.from_arrays(
        from_numpy(np.minimum(places.astype(np.int32), len(labels) - 1), absent),
        from_texts(labels),
        ordered=column.ordered,
        safe=False,
    )


def _typed(kind: str, places: int, numbers: Numbers) -> pa.Array:
    gaps = np.isnan(numbers)
    absent = gaps if gaps.any() else None
    if kind == "real":
        return from_numpy(numbers, absent)
    if places:
        numbers = np.rint(numbers * 1e6)
    whole = np.floor(np.where(gaps, 0, numbers).clip(*_WRITABLE[kind]))
    stored = {
        "integer": pa.int64(),
        "date": pa.date32(),
        "time": pa.time32("s"),
        "datetime": pa.timestamp("s"),
        "duration": pa.duration("us" if places else "s"),
    }[kind]
    return from_numpy(whole.astype(f"i{stored.byte_width}"), absent).view(stored)
