"""Writing rows in the format that a file's name asks for."""

from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from gzip import GzipFile
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cortec.errors import CortecError
from cortec.files import Drafts, PathLike, check_writable
from cortec.limits import MAX_LABELLED_CELLS
from cortec.schema.model import Schema
from cortec.tables.arrays import from_numpy, from_texts, holds_byte, matches, text_scalar, to_numpy
from cortec.tables.cells import as_text
from cortec.tables.formulas import NUMERAL, RISKY, defused

if TYPE_CHECKING:
    import pandas

FORMATS = ("csv", "csv.gz", "parquet", "xlsx", "dta", "sav")
LABELLED = ("dta", "sav")
"""The formats that hold their own labels."""
_GZIP_LEVEL = 6  # the highest takes three times as long, and saves 6%


class About(NamedTuple):
    """What a labelled file says of its rows."""

    schema: Schema
    title: str
    note: str


def as_frame(batches: Iterable[pa.RecordBatch]) -> "pandas.DataFrame":
    """Categories become categoricals, and integers and booleans keep their type among gaps."""
    import pandas

    table = pa.Table.from_batches(list(batches))
    frame: pandas.DataFrame = table.to_pandas(date_as_object=False)
    gapped: dict[pa.DataType, Any] = {
        pa.int64(): pandas.Int64Dtype(),
        pa.bool_(): pandas.BooleanDtype(),
    }
    for name, cells in zip(table.column_names, table.columns, strict=True):
        if cells.null_count and cells.type in gapped:
            frame[name] = gapped[cells.type].__from_arrow__(cells)
    return frame


def format_of(path: PathLike) -> str:
    for format in FORMATS:
        if str(path).lower().endswith(f".{format}"):
            return format
    raise CortecError(
        f"Cannot tell what format to write {path} in. End its name in one of "
        f".{', .'.join(FORMATS)}."
    )


def check_output(path: PathLike, rows: int | None = None, columns: int = 1) -> None:
    """Refuse now what `write_rows` would refuse after the work."""
    if (format := format_of(path)) == "xlsx":
        from cortec.tables.write.workbook import check_length

        check_length(rows or 0)
    elif format in LABELLED:
        _check_cells(rows or 0, columns)
    check_writable(path)


def write_rows(
    path: PathLike,
    batches: Iterable[pa.RecordBatch],
    among: Drafts | None = None,
    about: About | None = None,
) -> None:
    """Write at least one batch, in the format that the suffix names: whole, or not at all.

    With `among`, the file takes its name only together with those others.
    """
    format, stream = format_of(path), iter(batches)
    first = next(stream)
    stream = chain([first], stream)
    with nullcontext(among) if among else Drafts() as drafts, drafts.of(path) as draft:
        if format in LABELLED:
            from cortec.tables.write.labelled import write_labelled

            assert about is not None
            write_labelled(draft, _gathered(stream), *about, name=Path(path).name)
        elif format == "xlsx":
            from cortec.tables.write.workbook import write_workbook

            write_workbook(draft, first.schema, stream)
        elif format == "parquet":
            _write_parquet(draft, first.schema, stream)
        elif format == "csv.gz":
            # With no name or time in it, so that one seed gives the same bytes twice.
            with open(draft, "wb") as file, GzipFile("", "wb", _GZIP_LEVEL, file, 0) as packed:
                packed.writelines(_csv_bytes(first.schema, stream))
        else:
            with open(draft, "wb") as file:
                file.writelines(_csv_bytes(first.schema, stream))


def _check_cells(rows: int, columns: int) -> None:
    if rows * columns > MAX_LABELLED_CELLS:
        raise CortecError(
            f"Stata and SPSS files are written from memory, with at most {MAX_LABELLED_CELLS:,} "
            f"cells: {MAX_LABELLED_CELLS // columns:,} rows of this table. Lower -n, or write "
            ".csv or .parquet instead."
        )


def _gathered(batches: Iterable[pa.RecordBatch]) -> pa.Table:
    held, rows = [], 0
    for batch in batches:
        _check_cells(rows := rows + batch.num_rows, batch.num_columns)
        held.append(batch)
    return pa.Table.from_batches(held)


def _write_parquet(path: Path, layout: pa.Schema, batches: Iterator[pa.RecordBatch]) -> None:
    import pyarrow.parquet as pq

    categories = [field.name for field in layout if pa.types.is_dictionary(field.type)]
    with (
        pa.OSFile(str(path), "wb") as file,
        pq.ParquetWriter(file, layout, use_dictionary=categories, write_statistics=False) as writer,
    ):
        for batch in batches:
            writer.write_batch(batch)


def _csv_bytes(layout: pa.Schema, batches: Iterator[pa.RecordBatch]) -> Iterator[bytes]:
    comma, newline, nothing = map(text_scalar, (",", "\n", ""))
    yield ",".join(_csv_cells(from_texts(layout.names)).to_pylist()).encode() + b"\n"
    for whole in batches:
        for start in range(0, whole.num_rows, 2**14):
            cells = [_csv_cells(column) for column in whole.slice(start, 2**14).columns]
            # A row of missing values must not look like an empty row, which is skipped.
            blank = np.logical_and.reduce([to_numpy(pc.is_null(c)) for c in cells])
            if blank.any():
                cells[0] = pc.if_else(from_numpy(blank), text_scalar('""'), cells[0])
            lines = pc.binary_join_element_wise(*cells, comma, null_handling="replace")
            lines = pc.binary_join_element_wise(lines, nothing, newline)
            yield lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()].to_pybytes()


def _csv_cells(cells: pa.Array) -> pa.Array:
    """Cells as they stand in a CSV file: quoted only where they must be, and never a formula."""
    if pa.types.is_dictionary(cells.type):
        return _csv_cells(cells.dictionary).take(cells.indices)
    if pa.types.is_duration(cells.type):
        return pc.if_else(cells.is_valid(), as_text(cells), pa.nulls(len(cells), pa.string()))
    texts = cells.cast(pa.string())
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        return texts
    risky = matches(texts, RISKY) & ~matches(texts, NUMERAL)
    if risky.any():
        taken = set(texts.filter(from_numpy(matches(texts, "^'"))).to_pylist())
        safe = [defused(text, taken) for text in texts.filter(from_numpy(risky)).to_pylist()]
        texts = pc.replace_with_mask(texts, from_numpy(risky), from_texts(safe))
    if holds_byte(texts, b',;\t"\r\n'):
        enclosed = pc.replace_substring_regex(
            pc.replace_substring(texts, '"', '""'), r"(?s)^.+$", r'"\0"'
        )
        texts = pc.if_else(from_numpy(matches(texts, r'[,;\t"\r\n]')), enclosed, texts)
    return texts
